"""Seeds in a spreadsheet's CSV: which separator, which row of titles and which column."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from crawlproject.formats.addresses import literal
from crawlproject.formats.seeds.lines import (
    HTTP,
    OTHER_SCHEME,
    BadSeed,
    ambiguous_part,
    as_seed,
    from_line,
    is_surely_url,
    shown,
)
from crawlproject.formats.textfiles import HASH_COMMENT, PADDING, SAMPLE_ROWS, Line, Row, TextFile, unwrap

SEPARATORS = "\t,;|"
SIMPLE_LINE = re.compile(r"[^\s,;|\"]+")
_URL_WORDS = r"(?:url|uri|link|seed|web ?site|web ?page|home ?page|site|domain|host(?: ?name)?|address)"
URL_TITLE = re.compile(rf"(?:(?:start|seed|page|site|web)[ _-]?)?{_URL_WORDS}(?:e?s)?:?", re.IGNORECASE)
_URL_IN_TITLE = re.compile(_URL_WORDS, re.IGNORECASE)
_OTHER_TITLE = re.compile(r"image|logo|icon|photo|refer|source|parent|mail|file|note|comment", re.IGNORECASE)


class _Table(NamedTuple):
    separator: str
    column: int
    titles: int
    """The line of the title row, or 0."""
    title: str
    has_titles: bool
    fitting: int
    """How many of the first rows have a URL in the column, and other cells."""
    is_regular: bool = False
    """Whether the whole file follows RFC 4180, as a program writes it. Its cells may then span any number of lines."""


def best_table(file: TextFile, sample: list[Line], is_sheet: bool) -> _Table | None:
    """Return the separator and column that explain the file best, or None if a plain list explains it as well."""
    if not sample:
        return None
    line, first = sample[0]
    names = first.split(",")
    if "url" in names and len(names) > 1 and not first.startswith("#") and _is_regular(file, len(names)):
        return _Table(",", names.index("url"), line, "url", True, 0, is_regular=True)
    table = file.sniff([one for one in SEPARATORS if any(one in text for _, text in sample)], _fit)
    if table is None or table.has_titles:
        return table
    # Without titles, "https://h.test/a,b" is one URL in a text file and two cells in a spreadsheet.
    lines = [list(from_line(text.strip(PADDING), line)) for line, text in sample]
    listed = sum(all(isinstance(seed, str) for seed in seeds) for seeds in lines if seeds)
    # A line that is nothing but URLs is a list, whatever the file is called.
    several = sum(map(_is_several_urls, lines))
    if table.fitting > listed or (is_sheet and table.fitting == listed and several < listed):
        return table
    return None


def _is_regular(file: TextFile, width: int) -> bool:
    try:
        return all(len(cells) == width for _, cells in _strict_rows(file))
    except csv.Error:
        return False


def _strict_rows(file: TextFile) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), min(len(file.utf8), 2**31 - 1)))  # a cell may hold a page's text
    reader, line = csv.reader(file.open(), strict=True), 1
    for cells in reader:
        if any(cells := list(map(unwrap, cells))) and not re.match(HASH_COMMENT, cells[0]):
            yield line, cells
        line = reader.line_num + 1


def _is_several_urls(seeds: list[str | BadSeed]) -> bool:
    urls = [seed for seed in seeds if isinstance(seed, str) and is_surely_url(seed)]
    return len(urls) == len(seeds) and (len(urls) > 1 or any(map(ambiguous_part, urls)))


def _fit(separator: str, rows: list[Row]) -> tuple[int, _Table] | None:
    """Return a score and a layout for the rows that one separator makes. A row of titles outweighs all others."""
    hits = [[n for n, cell in enumerate(cells) if is_surely_url(cell)] for _, cells in rows]
    titles = _title_row(rows, hits)
    line, names = rows[titles] if titles >= 0 else (0, [])
    data = list(zip(rows, hits, strict=True))[titles + 1 :]
    weights: Counter[int] = Counter({n: 0 for n, name in enumerate(names) if URL_TITLE.fullmatch(name)})
    for (_, cells), columns in data:
        weights.update({n: _weight(cells[n]) for n in columns})
    if not weights:
        return None
    titled = dict(enumerate(names))
    column = max(weights, key=lambda n: (weights[n] > 0, _rank(titled.get(n, "")), weights[n], -n))
    widths = [len(cells) for (_, cells), columns in data if column in columns]
    fitting = sum(width > 1 for width in widths)
    if (len(names) == 1 and URL_TITLE.fullmatch(names[0])) or 2 * fitting < len(widths):
        return None
    has_titles = len(names) > 1 and (_rank(titled.get(column, "")) > 0 or 2 * widths.count(len(names)) > len(widths))
    table = _Table(separator, column, line, titled.get(column, ""), has_titles, fitting)
    return has_titles * SAMPLE_ROWS + fitting, table


def _weight(cell: str) -> int:
    """Return how strongly a cell suggests a column of seeds: a whole URL most, and an IP address least."""
    if HTTP.match(cell):
        return 3
    return 1 if literal(cell) else 2


def _title_row(rows: list[Row], hits: list[list[int]]) -> int:
    """Return the index of the row that names the columns, or -1. A report's heading may stand above it."""
    first = next((index for index, columns in enumerate(hits) if columns), len(rows))
    # The heading may itself hold a URL, so a row that plainly names the URL's column is sought further down.
    named = [
        index
        for index, (_, cells) in enumerate(rows[: first + 4])
        if not hits[index] and any(map(URL_TITLE.fullmatch, cells))
    ]
    if above := [index for index in named if index < first]:
        return above[-1]
    if named and all(len(list(filter(None, cells))) <= 2 for _, cells in rows[: named[0]]):
        below = set(chain.from_iterable(hits[named[0] :]))
        cells = rows[named[0]][1]
        if any(n < len(cells) and URL_TITLE.fullmatch(cells[n]) for n in below):
            return named[0]
    # Otherwise it is the row above the first attempt at a URL, good or bad.
    failed = (index for index, (_, cells) in enumerate(rows[:first]) if any(map(OTHER_SCHEME.match, cells)))
    return next(failed, first) - 1


def _rank(title: str) -> int:
    """Return how strongly a column's title suggests that it holds the seeds."""
    if _OTHER_TITLE.search(title):
        return -1
    return bool(_URL_IN_TITLE.search(title)) + bool(URL_TITLE.fullmatch(title))


def from_table(file: TextFile, table: _Table) -> Iterator[str | BadSeed]:
    rows = _strict_rows(file) if table.is_regular else file.rows(table.separator)
    for line, cells in rows:
        cell = cells[table.column] if table.column < len(cells) else ""
        if line <= table.titles or (cell and cell == table.title):  # joined files repeat their titles
            continue
        if not cell:
            yield BadSeed(line, shown(table.separator.join(cells)), f"no URL in column {table.column + 1}")
        elif SIMPLE_LINE.fullmatch(cell):
            yield as_seed(cell, line)
        else:
            seeds = list(from_line(cell, line))
            # A cell has clear ends, so a space in it can only belong to the URL.
            whole = len(seeds) == 1 and isinstance(seeds[0], BadSeed) and HTTP.match(cell)
            yield from [as_seed(cell, line)] if whole else seeds
