"""Seeds as people type and save them: a few URLs, a list in a text file, a spreadsheet's CSV, or a sitemap.

A file's layout is judged from its first lines, and the rest streams. A line that cannot be read is handed
back with its number, never guessed at.
"""

import csv
import gzip
import io
import json
import re
import zlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cache, lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from crawlproject.formats import sitemaps
from crawlproject.formats.addresses import literal
from crawlproject.formats.urls import can_exist, origin, redact, resolve

SAMPLE_LINES = 200  # that a file's layout is judged from
MAX_CELL_LINES = 100  # a quote still open after so many lines is a stray one
MAX_SHOWN = 200  # characters of a bad line

_SEPARATORS = "\t,;|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
_COMMENT = re.compile(r"(?:^|\s)#.*", re.DOTALL)
# What copying from documents and joining files leave around a URL.
_PADDING = " \t\r\n\f\v\xa0\u202f\u3000\ufeff\u200b\u200e\u200f\u2060\x1a"
_QUOTES = {'"': '"', "'": "'", "<": ">", "“": "”", "‘": "’"}

_HTTP = re.compile(r"https?:", re.IGNORECASE)
_OTHER_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:/|(?:mailto|tel|javascript|data|about|urn):", re.IGNORECASE)
_BARE = re.compile(
    r"(?://)?(?:[^\s/?#@:]+:[^\s/?#@]*@)?(?P<host>\[[0-9A-Fa-f:.]+\]|[^\s/\\?#@:,;|\"'<>()]+)"
    r"(?::(?P<port>[0-9]+))?(?:[/?#].*)?"
)
_SIMPLE_LINE = re.compile(r"[^\s,;|\"]+")
_SCHEME_AND_USER = re.compile(r"[a-z]+://(?:[^/?#@:,;]*:(?![0-9]+[,;])[^/?#@]*@)?", re.IGNORECASE)
_NEXT_ITEM = re.compile(r"[,;|]([^,;|]*)")
_URL_OR_END = re.compile(r"[,;|]{0,64}+(?:$|[\"'<]?[a-z]+://)", re.IGNORECASE)
_PRIVATE_SUFFIXES = {"test", "example", "invalid", "localhost", "local", "internal", "lan", "corp", "home"}

_FILE_START = re.compile(r"~|\.\.?(?:[/\\]|$)|/(?!/)|\\|[A-Za-z]:[/\\](?!/)")
_FILE_END = re.compile(
    r"\.(?:txt|text|csv|tsv|tab|lst|list|urls|seeds|dat|log|xml|rss|atom|gz|bz2|xz|zip|jsonl?|jl|html?|php"
    r"|xls[xmb]?|ods|numbers|docx?|rtf|pdf)$",
    re.IGNORECASE,
)
_BINARY_START = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF-", b"{\\rtf", b"\xfd7zXZ", b"BZh9", b"(\xb5/\xfd")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")

_URL_WORDS = r"(?:url|uri|link|seed|web ?site|web ?page|home ?page|site|domain|host(?: ?name)?|address)"
_URL_TITLE = re.compile(rf"(?:(?:start|seed|page|site|web)[ _-]?)?{_URL_WORDS}(?:e?s)?:?", re.IGNORECASE)
_URL_IN_TITLE = re.compile(_URL_WORDS, re.IGNORECASE)
_OTHER_TITLE = re.compile(r"image|logo|icon|photo|refer|source|parent|mail|file|note|comment", re.IGNORECASE)

_Line = tuple[int, str]
_Row = tuple[int, list[str]]


class SeedError(ValueError):
    """The source as a whole cannot be used. The message is meant for the user."""


class BadSeed(NamedTuple):
    #: The line of the file, or the place among typed seeds, from 1. It is 0 for a fault of a whole sitemap.
    line: int
    #: Safe to print: short, and with no credentials or control characters.
    text: str
    reason: str


def read(source: str) -> Iterator[str | BadSeed]:
    """The seeds in `source`, which is URLs or host names between commas or spaces, or a file's path.

    Seeds are absolute http(s) URLs, with their credentials. `SeedError` is raised by this call, not later.
    """
    source = _unwrap(source)
    if not source.strip(", "):
        raise SeedError("No seeds were given: pass URLs separated by commas, or the path of a file.")
    if path := _as_path(source):
        seeds = _from_file(path)
        # Starting the generator opens and checks the file, and makes sure that it will be closed.
        first = next(seeds, None)
        if first is None:
            raise SeedError(f"The seed file {_shown(str(path))} holds no URLs.")
        return chain([first], seeds)
    return (_seed(item, number) for number, item in enumerate(_items(source), 1))


# One seed


def _url(text: str) -> str | None:
    """The URL that `text` means, which may be a bare host name."""
    if not _HTTP.match(text):
        scheme = _implied_scheme(text)
        if not scheme:
            return None
        text = f"{scheme}://{text.removeprefix('//')}"
    url = resolve(text)
    # Browsers let a host hold "," or ";", but then it is a row that was split wrongly.
    return url if url and can_exist(origin(url)) else None


def _implied_scheme(text: str) -> str | None:
    bare = _BARE.fullmatch(text)
    if not bare or (":" in text and _OTHER_SCHEME.match(text)):
        return None
    host, port = bare["host"].lower().removesuffix("."), bare["port"]
    name, _, suffix = host.rpartition(".")
    local = suffix == "localhost" or literal(host) is not None
    # A browser would read "3.14" as an IP address, and "12:30" as one with a port.
    if not local and (not suffix[:1].isalpha() or len(suffix) < 2 or not (name or port)):
        return None
    if _FILE_END.match("." + suffix):
        return None
    return "https" if port == "443" or not (local or port) else "http"


def _is_surely_url(text: str) -> bool:
    """Stricter than `_url`, for telling a URL from other data: `J.Smith` and `Node.js` are no hosts."""
    if _url(text) is None:
        return False
    if _HTTP.match(text):
        return True
    bare = _BARE.fullmatch(text)
    if not bare or " " in text:
        return False
    host = bare["host"].lower().removesuffix(".")
    suffix = host.rpartition(".")[2]
    return literal(host) is not None or (_is_suffix(suffix) if "." in host else host == "localhost")


@lru_cache(maxsize=4096)
def _is_suffix(label: str) -> bool:
    return label in _PRIVATE_SUFFIXES or label.startswith("xn--") or label in _top_level_domains()


@cache
def _top_level_domains() -> frozenset[str]:
    from tldextract import TLDExtract  # slow to import, and a list of whole URLs never asks

    suffixes = TLDExtract(cache_dir=None, suffix_list_urls=()).tlds
    return frozenset(suffix.rpartition(".")[2] for suffix in suffixes)


def _seed(text: str, line: int) -> str | BadSeed:
    return _url(text) or BadSeed(line, _shown(text), _reason(text))


def _reason(text: str) -> str:
    if _HTTP.match(text):
        return "malformed URL"
    if _OTHER_SCHEME.match(text):
        return "only http and https URLs can be crawled"
    if re.fullmatch(r"[^\s@/]+@[^\s@/]+", text):
        return "an e-mail address, not a URL"
    return "not a URL or a host name"


def _shown(text: str) -> str:
    # `redact` knows only URLs that have their scheme, and a bad seed may have lost or mangled it.
    text = re.sub(r"(?<![^\s,;|/])[^\s,;|/:@]++:(?!//)(?<!mailto:)[^\s@]{0,128}+@", "", redact(text))
    text = text if len(text) <= MAX_SHOWN else text[: MAX_SHOWN - 1] + "…"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _unwrap(text: str) -> str:
    text = text.strip(_PADDING)
    if len(text) > 1 and _QUOTES.get(text[0]) == text[-1] and text[0] not in text[1:-1]:
        return text[1:-1].strip(_PADDING)
    return text


# Several seeds on a line


def _items(source: str) -> Iterator[str]:
    return (item for word in source.split() for item in _split(word))


def _split(word: str) -> Iterator[str]:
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
        if (
            not (in_path or in_query)
            or _URL_OR_END.match(word, position)
            or (not in_query and _is_surely_url(following[1]))
        ):
            if piece := _unwrap(word[start : following.start()]):
                yield piece
            start, in_path, in_query = position, False, False
    if piece := _unwrap(word[start:]):
        yield piece


def _from_line(text: str, line: int) -> Iterator[str | BadSeed]:
    """The seeds on a line of a plain list."""
    if text.startswith("{"):
        yield _seed(_json_url(text) or text, line)
        return
    for part in re.split(r"[,;|]\s+|\t", _COMMENT.sub("", text)):
        part = _unwrap(part)
        seeds = [_seed(item, line) for item in _items(part)]
        if len(part.split()) == 1 or all(isinstance(seed, str) for seed in seeds):
            yield from seeds
        elif any(isinstance(seed, str) for seed in seeds):
            # "https://h.test/annual report" may be one URL, or a URL and a remark.
            yield BadSeed(line, _shown(part), "has a space: write %20 in a URL, and # before a remark")
        else:
            yield BadSeed(line, _shown(part), _reason(part))


def _json_url(text: str) -> str | None:
    """The `url` of a line of JSON, as in a feed or in our own results."""
    try:
        url = json.loads(text).get("url")
    except (ValueError, RecursionError):
        return None
    return url if isinstance(url, str) else None


# Files


def _as_path(source: str) -> Path | None:
    """The file that `source` names, whether or not it exists; None if `source` is seeds."""
    if source.lower().startswith("file://"):
        source = unquote(source[len("file://") :].removeprefix("localhost"))
    elif "://" in source:
        return None
    path = Path(source)
    try:
        path = path.expanduser()
        # Mirroring tools name folders after hosts, so example.org is still a host.
        if path.exists() and not (path.is_dir() and _url(source)):
            return path
    except (OSError, RuntimeError, ValueError):  # too long for a name, not ours to see, or an unknown ~user
        pass
    if _FILE_START.match(source):
        return path
    items = list(_items(source))
    if any(map(_is_surely_url, items)):
        return None
    if _FILE_END.search(source):
        # "wiki.intra/map.xml" is on a host, but "lists.old/seeds.txt" is in a folder that exists.
        return path if not _url(source) or Path(source.partition("/")[0]).is_dir() else None
    return None if any(map(_url, items)) or re.search("[:@]", source) else path


def _from_file(path: Path) -> Iterator[str | BadSeed]:
    name = _shown(str(path))
    line = 0

    def numbered(lines: Iterable[str]) -> Iterator[_Line]:
        nonlocal line
        for line, text in enumerate(lines, 1):
            if not text.startswith("```"):  # a list pasted from a chat or a wiki
                yield line, sitemaps.mend(text).rstrip("\n").lstrip("\ufeff")

    try:
        with ExitStack() as stack:
            file = _open(path, stack)
            head = file.peek(sitemaps.SNIFF_SIZE)[: sitemaps.SNIFF_SIZE]
            encoding = sitemaps.wide_encoding(head) or "utf-8-sig"
            start = head.decode(encoding, "replace")
            if head.startswith(_BINARY_START) or len(_CONTROL.findall(start)) > 2 + len(start) // 100:
                raise SeedError(f"The seed file {name} is not text. If it is a spreadsheet, save it as CSV.")
            if start.lstrip().startswith("<") and sitemaps.is_xml_sitemap(start):
                yield from _from_sitemap(file.read(sitemaps.MAX_SIZE + 1), name)
                return
            if re.match(r"\s*<(?:!doctype|html|\?xml)", start, re.IGNORECASE):
                raise SeedError(f"The seed file {name} is HTML or XML, but no sitemap. Save it as text or CSV.")
            errors = "surrogateescape" if encoding == "utf-8-sig" else "replace"
            lines = numbered(io.TextIOWrapper(file, encoding, errors))
            yield from _from_lines(lines, is_sheet=bool({".csv", ".tsv"} & set(Path(name.lower()).suffixes)))
    except FileNotFoundError:
        hint = "" if path.is_absolute() else f" in {_shown(str(Path.cwd()))}"
        raise SeedError(f"There is no seed file {name}{hint}. For a site, begin with https://.") from None
    except IsADirectoryError:
        raise SeedError(f"{name} is a folder. Give the path of a file that lists the seeds.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error)
        if not line:
            raise SeedError(f"The seed file {name} cannot be read: {cause}.") from None
        yield BadSeed(line + 1, name, f"the rest of the file cannot be read: {cause}")


def _open(path: Path, stack: ExitStack) -> io.BufferedReader | gzip.GzipFile:
    """Open without seeking, so that a pipe works too."""
    if "\0" in str(path):
        raise FileNotFoundError(path)
    file = stack.enter_context(path.open("rb"))
    if file.peek(2).startswith(sitemaps.GZIP_MAGIC):
        return stack.enter_context(gzip.GzipFile(fileobj=file))
    return file


def _from_sitemap(body: bytes, name: str) -> Iterator[str | BadSeed]:
    sitemap = sitemaps.parse(body, "")
    yield from sitemap.pages
    yield from sitemap.sitemaps
    if sitemap.problem:
        yield BadSeed(0, name, sitemap.problem)


def _from_lines(lines: Iterator[_Line], is_sheet: bool) -> Iterator[str | BadSeed]:
    lines = _without_preamble(lines)
    sample: list[_Line] = []
    try:
        sample.extend(islice(lines, SAMPLE_LINES))
    except (OSError, EOFError, zlib.error) as error:  # what was read comes first
        lines = _failing(error)
    separators = _SEPARATORS
    if sample and (declared := _SEPARATOR_LINE.fullmatch(sample[0][1])):
        separators, is_sheet, sample = declared[1], True, sample[1:]
    if table := _best_table(sample, separators, is_sheet):
        yield from _from_table(chain(sample, lines), table)
        return
    last_title = _last_title(sample, is_sheet)
    for line, text in chain(sample, lines):
        text = text.strip(_PADDING)
        if line <= last_title:
            continue
        if _SIMPLE_LINE.fullmatch(text) and (url := _url(text)):
            yield url
        elif not _URL_TITLE.fullmatch(_unwrap(text)):
            yield from _from_line(text, line)


def _failing(error: Exception) -> Iterator[_Line]:
    yield from ()
    raise error


def _without_preamble(lines: Iterator[_Line]) -> Iterator[_Line]:
    """Drop leading comments and blank lines, which may outnumber the sample."""
    for line, text in lines:
        if text.strip(_PADDING) and not re.match(r"\s*#(?![,;\t|])", text):
            yield line, text
            break
    yield from lines


def _last_title(sample: list[_Line], is_sheet: bool) -> int:
    """The number of the last line of the titles above a single column, or 0."""
    last = 0
    for line, text in sample:
        if _URL_TITLE.fullmatch(_unwrap(text.rstrip(_SEPARATORS))):
            return line
        if any(isinstance(seed, str) for seed in _from_line(text.strip(_PADDING), line)):
            return last if is_sheet else 0
        if _OTHER_SCHEME.match(_unwrap(text)):  # a failed URL is no title
            break
        last = line
    return last if is_sheet and last < (sample[-1][0] if sample else 0) else 0


# Tables


class _Table(NamedTuple):
    separator: str
    column: int
    #: The line of the title row, or 0.
    titles: int
    title: str


def _best_table(sample: list[_Line], separators: str, is_sheet: bool) -> _Table | None:
    """The separator and column that explain the sample best, or None if a plain list explains it as well."""
    if sample and sample[0][1].startswith("{"):
        return None
    candidates = [found for separator in separators if (found := _table(sample, separator))]
    if not candidates:
        return None
    (has_titles, fitting), table = max(candidates, key=lambda candidate: candidate[0])
    if has_titles:
        return table
    # Without titles, "https://h.test/a,b" is one URL in a text file and two cells in a spreadsheet.
    lines = [list(_from_line(text.strip(_PADDING), line)) for line, text in sample]
    listed = sum(all(isinstance(seed, str) for seed in seeds) for seeds in lines if seeds)
    # A line that is nothing but URLs is a list, whatever the file is called.
    several = sum(len(seeds) > 1 and all(isinstance(s, str) and _is_surely_url(s) for s in seeds) for seeds in lines)
    if fitting > listed or (is_sheet and fitting == listed and several < listed):
        return table
    return None


def _table(sample: list[_Line], separator: str) -> tuple[tuple[bool, int], _Table] | None:
    """The sample read with one separator, and how well that fits: titles or none, and how many rows."""
    if not any(separator in text for _, text in sample):
        return None
    rows = list(_rows(iter(sample), separator))
    hits = [[n for n, cell in enumerate(cells) if _is_surely_url(cell)] for _, cells in rows]
    titles = _title_row(rows, hits)
    line, names = rows[titles] if titles >= 0 else (0, [])
    data = list(zip(rows, hits, strict=True))[titles + 1 :]
    weights: Counter[int] = Counter({n: 0 for n, name in enumerate(names) if _URL_TITLE.fullmatch(name)})
    for (_, cells), columns in data:
        # A whole URL says more than a dotted word, or than an IP address.
        weights.update({n: 3 if _HTTP.match(cells[n]) else 1 if literal(cells[n]) else 2 for n in columns})
    if not weights:
        return None
    titled = dict(enumerate(names))
    column = max(weights, key=lambda n: (weights[n] > 0, _rank(titled.get(n, "")), weights[n], -n))
    widths = [len(cells) for (_, cells), columns in data if column in columns]
    fitting = sum(width > 1 for width in widths)
    if (len(names) == 1 and _URL_TITLE.fullmatch(names[0])) or 2 * fitting < len(widths):
        return None
    has_titles = len(names) > 1 and (_rank(titled.get(column, "")) > 0 or 2 * widths.count(len(names)) > len(widths))
    return (has_titles, fitting), _Table(separator, column, line, titled.get(column, ""))


def _title_row(rows: list[_Row], hits: list[list[int]]) -> int:
    """The index of the row that names the columns, or -1. A report's heading may stand above it."""
    first = next((index for index, columns in enumerate(hits) if columns), len(rows))
    # The heading may itself hold a URL, so a row that plainly names the URL's column is sought further down.
    named = [
        index
        for index, (_, cells) in enumerate(rows[: first + 4])
        if not hits[index] and any(map(_URL_TITLE.fullmatch, cells))
    ]
    if above := [index for index in named if index < first]:
        return above[-1]
    if named and all(len(list(filter(None, cells))) <= 2 for _, cells in rows[: named[0]]):
        below = set(chain.from_iterable(hits[named[0] :]))
        cells = rows[named[0]][1]
        if any(n < len(cells) and _URL_TITLE.fullmatch(cells[n]) for n in below):
            return named[0]
    # Otherwise it is the row above the first attempt at a URL, good or bad.
    failed = (index for index, (_, cells) in enumerate(rows[:first]) if any(map(_OTHER_SCHEME.match, cells)))
    return next(failed, first) - 1


def _rank(title: str) -> int:
    """How strongly a column's title suggests that it holds the seeds."""
    if _OTHER_TITLE.search(title):
        return -1
    return bool(_URL_IN_TITLE.search(title)) + bool(_URL_TITLE.fullmatch(title))


def _from_table(lines: Iterator[_Line], table: _Table) -> Iterator[str | BadSeed]:
    for line, cells in _rows(lines, table.separator):
        cell = cells[table.column] if table.column < len(cells) else ""
        if line <= table.titles or (cell and cell == table.title):  # joined files repeat their titles
            continue
        if not cell:
            yield BadSeed(line, _shown(table.separator.join(cells)), f"no URL in column {table.column + 1}")
        elif _SIMPLE_LINE.fullmatch(cell):
            yield _seed(cell, line)
        else:
            seeds = list(_from_line(cell, line))
            # A cell has clear ends, so a space in it can only belong to the URL.
            whole = len(seeds) == 1 and isinstance(seeds[0], BadSeed) and _HTTP.match(cell)
            yield from [_seed(cell, line)] if whole else seeds


def _rows(lines: Iterator[_Line], separator: str) -> Iterator[_Row]:
    """The cells of each row that is neither blank nor a comment, with the line that it begins on."""
    ahead: deque[_Line] = deque()

    def continuation(first: str) -> Iterator[str]:
        """Feed a quoted cell that spans lines, keeping them in case its quote proves to be a stray one."""
        yield first + "\n"
        for index in range(MAX_CELL_LINES):
            if index == len(ahead):
                ahead.extend(islice(lines, 1))
            if index < len(ahead):
                yield ahead[index][1] + "\n"

    while item := ahead.popleft() if ahead else next(lines, None):
        line, text = item
        if text.startswith("#") and text[1:2] != separator:  # "#" alone is the title of a column of numbers
            continue
        cells = text.split(separator)
        if '"' in text:
            reader = csv.reader(continuation(text), delimiter=separator, skipinitialspace=True, strict=True)
            try:
                cells = next(reader)
            except csv.Error:
                pass
            else:
                for _ in range(reader.line_num - 1):
                    ahead.popleft()
        cells = [_unwrap(cell) for cell in cells]
        if any(cells):
            yield line, cells
