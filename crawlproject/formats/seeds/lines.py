"""Seeds as they are typed: one URL or host name, or several on a line."""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

from crawlproject.formats.addresses import literal
from crawlproject.formats.passwords import redact_seed
from crawlproject.formats.printing import escape, printable
from crawlproject.formats.textfiles import unwrap
from crawlproject.formats.urls import can_exist, origin, resolve, suffix_list

MAX_SHOWN = 200  # characters of a bad line
_COMMENT = re.compile(r"(?:^|\s)#.*", re.DOTALL)
HTTP = re.compile(r"https?:", re.IGNORECASE)
OTHER_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:/|(?:mailto|tel|javascript|data|about|urn):", re.IGNORECASE)
_BARE = re.compile(
    r"(?://)?(?:[^\s/?#@:]+:[^\s/?#@]*@)?(?P<host>\[[0-9A-Fa-f:.]+\]|[^\s/\\?#@:,;|\"'<>()]+)"
    r"(?::(?P<port>[0-9]+))?(?:[/?#].*)?"
)
_SCHEME_AND_USER = re.compile(r"[a-z]+://(?:[^/?#@:,;]*:(?![0-9]+[,;])[^/?#@]*@)?", re.IGNORECASE)
_NEXT_ITEM = re.compile(r"[,;|]([^,;|]*)")
_URL_OR_END = re.compile(r"[,;|]{0,64}+(?:$|[\"'<]?[a-z]+://)", re.IGNORECASE)
_QUOTED_URL_OR_END = re.compile(r"[,;|]{0,64}+(?:$|[\"'<][a-z]+://)", re.IGNORECASE)
_HOST = re.compile(r"https?://([^/?#,;|]{1,300})", re.IGNORECASE)
_PRIVATE_SUFFIXES = {"test", "example", "invalid", "localhost", "local", "internal", "lan", "corp", "home"}
FILE_END = re.compile(
    r"\.(?:txt|text|csv|tsv|tab|lst|list|urls|seeds|dat|log|xml|rss|atom|gz|bz2|xz|zip|jsonl?|jl|html?|php"
    r"|xls[xmb]?|ods|numbers|docx?|rtf|pdf)$",
    re.IGNORECASE,
)


class BadSeed(NamedTuple):
    """A line that could not be read as a seed, or that was ambiguous."""

    line: int
    """The line of the file, or the place among typed seeds, from 1. It is 0 for a fault of a whole sitemap."""
    text: str
    """Safe to print: short, and with no credentials or control characters."""
    reason: str


def as_url(text: str) -> str | None:
    """Return the URL that ``text`` means, which may be a bare host name."""
    if not HTTP.match(text):
        scheme = _implied_scheme(text)
        if not scheme:
            return None
        text = f"{scheme}://{text.removeprefix('//')}"
    url = resolve(text)
    # Browsers let a host hold "," or ";", but then it is a row that was split wrongly.
    return url if url and can_exist(origin(url)) else None


def _implied_scheme(text: str) -> str | None:
    bare = _BARE.fullmatch(text)
    if not bare or (":" in text and OTHER_SCHEME.match(text)):
        return None
    host, port = bare["host"].lower().removesuffix("."), bare["port"]
    name, _, suffix = host.rpartition(".")
    local = suffix == "localhost" or literal(host) is not None
    # A browser would read "3.14" as an IP address, and "12:30" as one with a port.
    if not local and (not suffix[:1].isalpha() or len(suffix) < 2 or not (name or port)):
        return None
    if FILE_END.match("." + suffix):
        return None
    return "https" if port == "443" or not (local or port) else "http"


def is_surely_url(text: str) -> bool:
    """Return whether ``text`` is a URL and not other data. Unlike ``as_url``, it refuses J.Smith and Node.js."""
    if as_url(text) is None:
        return False
    if HTTP.match(text):
        return True
    bare = _BARE.fullmatch(text)
    if not bare or " " in text:
        return False
    host = bare["host"].lower().removesuffix(".")
    suffix = host.rpartition(".")[2]
    return literal(host) is not None or (_is_suffix(suffix) if "." in host else host == "localhost")


def _is_suffix(label: str) -> bool:
    return label in _PRIVATE_SUFFIXES or label.startswith("xn--") or label in _top_level_domains()


@cache
def _top_level_domains() -> frozenset[str]:
    return frozenset(suffix.rpartition(".")[2] for suffix in suffix_list().tlds)


def as_seed(text: str, line: int) -> str | BadSeed:
    return as_url(text) or BadSeed(line, shown(text), _reason(text))


def _reason(text: str) -> str:
    if HTTP.match(text):
        return "malformed URL"
    if OTHER_SCHEME.match(text):
        return "only http and https URLs can be crawled"
    if re.fullmatch(r"[^\s@/]+@[^\s@/]+", text):
        return "an e-mail address, not a URL"
    return "not a URL or a host name"


def shown(text: str) -> str:
    """Return ``text`` shortened, and without credentials or control characters, for a message."""
    text = redact_seed(text)
    return printable(text if len(text) <= MAX_SHOWN else text[: MAX_SHOWN - 1] + "…", escape)


def split_items(source: str, is_line: bool = False) -> Iterator[str]:
    """Split typed text, or a line of a file, into its URLs and host names."""
    return (item for word in source.split() for item in _split(word, is_line))


def _split(word: str, is_line: bool) -> Iterator[str]:
    """Split at each comma, semicolon or bar, unless it is part of a URL's password, path or query."""
    start, in_path, in_query = 0, False, False
    position = 0
    while True:
        if position == start and (scheme := _SCHEME_AND_USER.match(word, start)):
            position = scheme.end()
        following = _NEXT_ITEM.search(word, position)
        if not following:
            break
        passed = word[position : following.start()]
        in_query = in_query or "?" in passed or "#" in passed
        in_path = in_path or "/" in passed
        position = following.start() + 1
        if in_query:
            # A query may list URLs, and their hosts must not become seeds.
            is_end = bool(_QUOTED_URL_OR_END.match(word, position)) or _host(word, start) == _host(word, position) != ""
        elif in_path:
            # A line that is a whole URL may end in a list of names: https://h.test/compare/a.org,b.org
            takes_hosts = not (is_line and HTTP.match(word, start))
            is_end = bool(_URL_OR_END.match(word, position)) or (takes_hosts and is_surely_url(following[1]))
        else:
            is_end = True
        if is_end:
            if piece := unwrap(word[start : following.start()]):
                yield piece
            start, in_path, in_query = position, False, False
    if piece := unwrap(word[start:]):
        yield piece


def _host(word: str, position: int) -> str:
    """Return the host of the URL that begins at ``position``, or "" if none does."""
    match = _HOST.match(word, position)
    return match[1].lower() if match else ""


def ambiguous_part(url: str) -> str | None:
    """Return the first part of ``url`` that follows a separator and could have been meant as another seed."""
    path, _, query = url.replace("#", "?").partition("?")
    in_path = filter(is_surely_url, _NEXT_ITEM.findall(path.split("/", 3)[-1]))
    return next(chain(in_path, filter(HTTP.match, _NEXT_ITEM.findall(query))), None)


def with_warning(seed: str | BadSeed, line: int) -> Iterator[str | BadSeed]:
    """Yield ``seed``, and then a warning if it could have been meant as two."""
    yield seed
    if isinstance(seed, str) and (part := ambiguous_part(seed)):
        yield BadSeed(line, shown(part), "read as part of the URL before it; if it is a seed, put a space before it")


def from_line(text: str, line: int) -> Iterator[str | BadSeed]:
    """Yield the seeds on a line of a plain list."""
    if text.startswith("{"):
        yield as_seed(_json_url(text) or text, line)
        return
    for part in re.split(r"[,;|]\s+|\t", _COMMENT.sub("", text)):
        part = unwrap(part)
        seeds = [as_seed(item, line) for item in split_items(part, is_line=True)]
        if len(part.split()) == 1 or all(isinstance(seed, str) for seed in seeds):
            yield from seeds
        elif any(isinstance(seed, str) for seed in seeds):
            # "https://h.test/annual report" may be one URL, or a URL and a remark.
            yield BadSeed(line, shown(part), "has a space: write %20 in a URL, and # before a remark")
        else:
            yield BadSeed(line, shown(part), _reason(part))


def _json_url(text: str) -> str | None:
    """Return the ``url`` of a line of JSON, as in a feed or in our own results."""
    try:
        url = json.loads(text).get("url")
    except (ValueError, RecursionError):
        return None
    return url if isinstance(url, str) else None
