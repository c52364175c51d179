"""Seeds in a file: its encoding, and whether it is a list, a table or a sitemap."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from urllib.parse import unquote

from crawlproject.formats import sitemaps
from crawlproject.formats.seeds.lines import (
    FILE_END,
    OTHER_SCHEME,
    PADDING,
    BadSeed,
    as_url,
    from_line,
    is_surely_url,
    shown,
    split_items,
    unwrap,
    with_warning,
)
from crawlproject.formats.seeds.tables import SIMPLE_LINE, URL_TITLE, Line, best_table, from_table

SAMPLE_LINES = 200  # that a file's layout is judged from
_SEPARATORS = "\t,;|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
_FILE_START = re.compile(r"~|\.\.?(?:[/\\]|$)|/(?!/)|\\|[A-Za-z]:[/\\](?!/)")
_BINARY_START = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF-", b"{\\rtf", b"\xfd7zXZ", b"BZh9", b"(\xb5/\xfd")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


class SeedError(ValueError):
    """The source as a whole cannot be used. The message is meant for the user."""


def as_path(source: str) -> Path | None:
    """The file that `source` names, whether or not it exists; None if `source` is seeds."""
    if source.lower().startswith("file://"):
        source = unquote(source[len("file://") :].removeprefix("localhost"))
    elif "://" in source:
        return None
    path = Path(source)
    try:
        path = path.expanduser()
        # Mirroring tools name folders after hosts, so example.org is still a host.
        if path.exists() and not (path.is_dir() and as_url(source)):
            return path
    except (OSError, RuntimeError, ValueError):  # too long for a name, not ours to see, or an unknown ~user
        pass
    if _FILE_START.match(source):
        return path
    items = list(split_items(source))
    if any(map(is_surely_url, items)):
        return None
    if FILE_END.search(source):
        # "wiki.intra/map.xml" is on a host, but "lists.old/seeds.txt" is in a folder that exists.
        return path if not as_url(source) or Path(source.partition("/")[0]).is_dir() else None
    return None if any(map(as_url, items)) or re.search("[:@]", source) else path


def from_file(path: Path) -> Iterator[str | BadSeed]:
    name = shown(str(path))
    line = 0

    def numbered(lines: Iterable[str]) -> Iterator[Line]:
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
        hint = "" if path.is_absolute() else f" in {shown(str(Path.cwd()))}"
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


def _from_lines(lines: Iterator[Line], is_sheet: bool) -> Iterator[str | BadSeed]:
    lines = _without_preamble(lines)
    sample: list[Line] = []
    try:
        sample.extend(islice(lines, SAMPLE_LINES))
    except (OSError, EOFError, zlib.error) as error:  # what was read comes first
        lines = _failing(error)
    separators = _SEPARATORS
    if sample and (declared := _SEPARATOR_LINE.fullmatch(sample[0][1])):
        separators, is_sheet, sample = declared[1], True, sample[1:]
    if table := best_table(sample, separators, is_sheet):
        yield from from_table(chain(sample, lines), table)
        return
    last_title = _last_title(sample, is_sheet)
    for line, text in chain(sample, lines):
        text = text.strip(PADDING)
        if line <= last_title:
            continue
        if SIMPLE_LINE.fullmatch(text) and (url := as_url(text)):
            yield url
        elif not URL_TITLE.fullmatch(unwrap(text)):
            for seed in from_line(text, line):
                yield from with_warning(seed, line)


def _failing(error: Exception) -> Iterator[Line]:
    yield from ()
    raise error


def _without_preamble(lines: Iterator[Line]) -> Iterator[Line]:
    """Drop leading comments and blank lines, which may outnumber the sample."""
    for line, text in lines:
        if text.strip(PADDING) and not re.match(r"\s*#(?![,;\t|])", text):
            yield line, text
            break
    yield from lines


def _last_title(sample: list[Line], is_sheet: bool) -> int:
    """The number of the last line of the titles above a single column, or 0."""
    last = 0
    for line, text in sample:
        if URL_TITLE.fullmatch(unwrap(text.rstrip(_SEPARATORS))):
            return line
        if any(isinstance(seed, str) for seed in from_line(text.strip(PADDING), line)):
            return last if is_sheet else 0
        if OTHER_SCHEME.match(unwrap(text)):  # a failed URL is no title
            break
        last = line
    return last if is_sheet and last < (sample[-1][0] if sample else 0) else 0
