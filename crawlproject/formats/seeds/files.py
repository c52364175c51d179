"""Reads seeds from a file, which may be a list, a table, a crawler's output or a sitemap."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from crawlproject.formats import sitemaps
from crawlproject.formats.seeds import lines, records
from crawlproject.formats.seeds.lines import BadSeed, as_url, from_line, shown
from crawlproject.formats.seeds.tables import SEPARATORS, SIMPLE_LINE, URL_TITLE, best_table, from_table
from crawlproject.formats.textfiles import HASH_COMMENT, PADDING, SAMPLE_ROWS, Line, TextFile, UnreadableError, unwrap

# "#" alone is the title of a column of numbers, and ``` surrounds a list that was pasted from a chat or a wiki.
_COMMENT = re.compile(rf"{HASH_COMMENT}(?![,;\t|])|```|//\s")
_FILE_START = re.compile(r"~|\.\.?(?:[/\\]|$)|/(?!/)|\\|[A-Za-z]:[/\\](?!/)")


class SeedError(ValueError):
    """The source as a whole cannot be used. The message is meant for the user."""


def as_path(source: str) -> Path | None:
    """Return the file that ``source`` names, whether or not it exists, or None if ``source`` is seeds."""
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
    items = list(lines.split_items(source))
    if any(map(lines.is_surely_url, items)):
        return None
    if lines.FILE_END.search(source):
        # "wiki.intra/map.xml" is on a host, but "lists.old/seeds.txt" is in a folder that exists.
        return path if not as_url(source) or Path(source.partition("/")[0]).is_dir() else None
    return None if any(map(as_url, items)) or re.search("[:@]", source) else path


def from_file(path: Path) -> Iterator[str | BadSeed]:
    """Yield the seeds in a file. The first step raises ``SeedError`` if the file cannot be used at all."""
    name = shown(str(path))
    try:
        file = TextFile(path, _COMMENT, partial=True)
    except UnreadableError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            hint = "" if path.is_absolute() else f" in {shown(str(Path.cwd()))}"
            raise SeedError(f"There is no seed file {name}{hint}. For a site, begin with https://.") from None
        if isinstance(error.__cause__, IsADirectoryError):
            raise SeedError(f"{name} is a folder. Give the path of a file that lists the seeds.") from None
        raise SeedError(f"The seed file {name} cannot be read: {error.reason}.") from None
    start = file.open().read(sitemaps.SNIFF_SIZE).lstrip()
    is_sheet = bool({".csv", ".tsv"} & set(Path(name.lower()).suffixes) or file.declared_separator())
    if records.XML_START.match(start):
        yield from records.from_xml(file.open().read())
    elif start.startswith("<") and sitemaps.is_xml_sitemap(start):
        sitemap = sitemaps.parse(path.read_bytes() if path.is_file() else file.utf8, "")  # it may name its encoding
        yield from (*sitemap.pages, *sitemap.sitemaps)
        if sitemap.problem:
            yield BadSeed(0, name, sitemap.problem)
        return
    elif re.match(r"<(?:!doctype|html|\?xml)", start, re.IGNORECASE):
        raise SeedError(f"The seed file {name} is HTML or XML, but no sitemap. Save it as text or CSV.")
    else:
        yield from _from_text(file, is_sheet)
    if file.problem:
        yield BadSeed(file.utf8.count(b"\n") + 1, name, f"the rest of the file cannot be read: {file.problem}")


def _from_text(file: TextFile, is_sheet: bool) -> Iterator[str | BadSeed]:
    sample = list(islice(file.lines(), SAMPLE_ROWS))
    if sample and records.JSON_START.match(sample[0][1].lstrip(PADDING)):
        return records.from_json(file.open().read())
    if table := best_table(file, sample, is_sheet):
        return from_table(file, table)
    return _from_list(file, _last_title(sample, is_sheet))


def _from_list(file: TextFile, last_title: int) -> Iterator[str | BadSeed]:
    for line, text in file.lines():
        text = text.strip(PADDING)
        if line <= last_title:
            continue
        if SIMPLE_LINE.fullmatch(text) and (url := as_url(text)):
            yield url
        elif not URL_TITLE.fullmatch(unwrap(text)):
            for seed in from_line(text, line):
                yield from lines.with_warning(seed, line)


def _last_title(sample: list[Line], is_sheet: bool) -> int:
    """Return the number of the last line of the titles above a single column, or 0."""
    last = 0
    for line, text in sample:
        if URL_TITLE.fullmatch(unwrap(text.rstrip(SEPARATORS))):
            return line
        if any(isinstance(seed, str) for seed in from_line(text.strip(PADDING), line)):
            return last if is_sheet else 0
        if lines.OTHER_SCHEME.match(unwrap(text)):  # a failed URL is no title
            break
        last = line
    is_all_titles = not sample or last == sample[-1][0]
    return last if is_sheet and not is_all_titles else 0
