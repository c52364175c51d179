"""What one version of a response shows, as lines to compare with another's and to print in a diff."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from w3lib.encoding import read_bom
from xxhash import xxh3_128_hexdigest

from crawlproject.formats import blocks, content, html, selectors, tags, urls
from crawlproject.formats.encoding import decode
from strategies.duplicates.signatures import SHELL_TEXT
from strategies.revisit.noise import LINK

MAX_CACHED_HREF = 256

_TEXT_TYPE = re.compile(r"\s*+(?:text/|[^;]*?(?:json|xml|javascript|ecmascript|yaml))", re.IGNORECASE)
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_OPEN, _CLOSE = b"\1", b"\2"  # around the number of a line that goes after its block
_ASIDE = re.compile(rb"\x01([^\x02]*+)\x02")
_VALUE = rb"""\s*+=\s*+(?:"([^"]*+)|'([^']*+)|([^\s>]*+))"""
_HREF = re.compile(rb"\s(?i:href)" + _VALUE)
_STYLE = re.compile(rb"url\(\s*+(?:[\"']|&quot;)?+([^\"'()\s&]{1,2000}+)")
_SPECIAL = re.compile(
    rb"<(?=[!aAbBeEfFiImMoOsSvV])(?:!--(?s:.*?)(?:-->|\Z)"
    rb"|(?i:(script|style))\b([^>]*+)>?(?:(?<=/>)|((?:(?>[^<]++|<(?!/(?i:script|style))))*+)(?:<[^>]*+>?)?)"
    rb"|(?i:(a|area|base|meta|img|image|source|video|audio|embed|object|i?frame))(?=[\s/>])"
    rb"""((?:(?>[^>=]++|=\s*+(?>"[^"<]*+"|'[^'<]*+')?))*+)>?)"""
)
_STYLED = re.compile(rb"<[A-Za-z][^<>]*+>")
_REFRESH = re.compile(rb"""refresh""", re.IGNORECASE)
_REFRESH_URL = re.compile(rb"""\burl\s*+=\s*+['"]?+([^\s'"]++)""", re.IGNORECASE)
_CACHE_BUSTER = re.compile(r"\?(?:(?:v|ver|version|t|ts|_|cb)=[\w.-]*+|\d++)$")
_PROSE = re.compile(rb"<(?:p|h[1-6]|li|td)\b[^<>]*+>\s*+(?!</|loading)\S", re.IGNORECASE)
_NOSCRIPT = re.compile(rb"<noscript.*?(?:</noscript|\Z)", re.IGNORECASE | re.DOTALL)
_AFTER_TAG = re.compile(r">\s*+(?=<[^/])")


def check_selector(css: str) -> None:
    """Raise ValueError, with the reason, unless :func:`lines` can use it."""
    selectors.check(css)


def lines(
    body: bytes, url: str, content_type: str, ignore: Sequence[str] = (), *, scripts: bool = False
) -> list[bytes]:
    """One UTF-8 line for each block of text, followed by those of its links and pictures. Any bytes will do.

    ``ignore`` holds CSS selectors of parts to leave out. Without ``scripts``, only JSON-LD counts, and the scripts of a
    page that has hardly anything else.
    """
    if html.is_html(content_type, body):
        return _page(body, url, content_type, ignore, scripts)
    is_text = "/" not in content_type or _TEXT_TYPE.match(content_type)
    if not is_text or (_BINARY.search(body, 0, 1024) and not read_bom(body)[0]):
        return [f"file: {len(body):,} bytes, digest {xxh3_128_hexdigest(body)}".encode()]
    return _text(decode(body, content_type)[0])


def _text(text: str) -> list[bytes]:
    """JSON and XML are often one long line, so they get one for each value."""
    start = text.lstrip()[:1]
    if start == "<":
        text = _AFTER_TAG.sub(">\n", text)
    elif start in ("{", "["):
        with suppress(ValueError, RecursionError):
            # Keys are sorted, since many servers write them in any order.
            text = json.dumps(json.loads(text, parse_float=_number), indent=0, ensure_ascii=False, sort_keys=True)
    return list(filter(None, map(bytes.rstrip, text.encode(errors="replace").splitlines())))


def _number(written: str) -> float | str:
    """Rounding must not hide a change."""
    return float(written) if len(written) < 16 and "e" not in written.lower() else written


def _page(body: bytes, url: str, content_type: str, ignore: Sequence[str], scripts: bool) -> list[bytes]:
    markup = body
    if ignore or not body.isascii() or b"\0" in body or b"\x1b" in body:
        text = decode(body, content_type)[0]
        markup = (selectors.without(text, ignore) if ignore else text).encode(errors="replace")
    found = _References(url)
    markup = _SPECIAL.sub(found.take, markup.translate(None, blocks.BREAK + _OPEN + _CLOSE))
    if b"url(" in markup:
        markup = _STYLED.sub(found.take_background, markup)
    shown = blocks.marked(markup, links=False)
    if b"&" in shown:
        shown = tags.unescape(shown.decode(errors="replace")).encode(errors="replace")

    result, size = [], 0
    for block in shown.replace(b"\xc2\xa0", b" ").split(blocks.BREAK):
        parts = _ASIDE.split(block) if _OPEN in block else [block]
        if words := b" ".join(b"".join(parts[::2]).split()):
            result.append(words)
            size += len(words)
        if len(parts) > 1:
            result += [found.asides[int(number)] for number in parts[1::2]]
    # A short page with a heading or a paragraph of its own is no shell.
    is_shell = size < SHELL_TEXT and not _PROSE.search(_NOSCRIPT.sub(b"", markup))
    for is_data, code in found.scripts:
        if is_data or scripts or is_shell:
            result += [b"script: " + line.lstrip() for line in _text(code.decode(errors="replace"))]
    return result


class _References:
    """Takes comments, scripts and styles out of the markup, and puts marks in place of links and pictures."""

    def __init__(self, url: str) -> None:
        self._base = urls.resolve(url) or "about:blank"
        self._folder = urls.resolve(".", self._base)
        self._has_base = False
        self.asides: list[bytes] = []
        self.scripts: list[tuple[bool, bytes]] = []

    def take(self, match: re.Match[bytes]) -> bytes:
        raw, raw_attributes, code, name, written = match.groups(b"")
        name = name.lower()
        if name in (b"a", b"area", b"base"):
            href = b"".join(found.groups(b"")).strip() if (found := _HREF.search(written)) else b""
            if name == b"base":
                self._rebase(href)
            elif href and href[0] != ord("#"):
                return self._mark(LINK + self._address(href))
        elif name == b"meta":
            if _REFRESH.search(written) and (found := _REFRESH_URL.search(written)):
                return self._mark(LINK + self._address(found[1]))
        elif name:
            source, alt = content.picture(written)
            if source or alt:
                label = tags.unescape(alt.decode(errors="replace")).encode(errors="replace")
                return self._mark(b" ".join([b"picture:", self._address(source) if source else b"", *label.split()]))
        elif raw.lower() == b"script":
            if code := code.strip():
                self.scripts.append((b"ld+json" in raw_attributes.lower(), code))
            elif source := content.picture(raw_attributes)[0]:
                self.scripts.append((False, _CACHE_BUSTER.sub("", self._address(source).decode()).encode()))
        return b""

    def take_background(self, match: re.Match[bytes]) -> bytes:
        return match[0] + b"".join(self._mark(b"picture: " + self._address(url)) for url in _STYLE.findall(match[0]))

    def _rebase(self, href: bytes) -> None:
        """Only the first <base> counts, and not a long one, which every link would repeat."""
        if href and not self._has_base and len(href) <= html.MAX_BASE:
            self._base = urls.resolve(tags.value(href.decode(errors="replace")), self._base) or self._base
            self._folder, self._has_base = urls.resolve(".", self._base), True

    def _mark(self, line: bytes) -> bytes:
        self.asides.append(line)
        return b"\1%d\2" % (len(self.asides) - 1)

    def _address(self, href: bytes) -> bytes:
        if href.startswith(b"data:"):
            return b"data:" + xxh3_128_hexdigest(href).encode()
        # Most links mean the same throughout a folder.
        if len(href) <= MAX_CACHED_HREF and href[:1] not in b"?#" and (b":" not in href or b"://" in href):
            return _cached_address(href, self._folder)
        return _address(href, self._base)


def _address(href: bytes, base: str | None) -> bytes:
    written = tags.value(f'"{href.decode(errors="replace")}"')
    return b" ".join((urls.link(written, base) or urls.redact(written)).encode(errors="replace").split())


_cached_address = lru_cache(html.CACHED_LINKS)(_address)
