"""Edge lists: a link on each line, from one id, URL or name to another."""

import re
from array import array
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crawlproject.formats import urls
from crawlproject.formats.textfiles import WHITE_SPACE, FileError, Row, TextFile, quoted

SEPARATORS = ("\t", "->", ";", ",", "|", WHITE_SPACE)
ID, URL, NAME = "an id", "a URL", "a name"

# A data frame with a gap writes 7 as 7.0, R writes 1e+05, and numpy 7.000e+00. From 1E+11 on, spreadsheets drop digits.
_NUMBER = re.compile(r"\d{1,18}[.,]0{1,2}|\d(?:\.\d{1,20})?[eE]\+(?:0?\d|10)")
_URL = re.compile(r"https?://", re.IGNORECASE)
_NO_PAGE = re.compile(r"(?:mailto|tel|javascript|ftp|data):", re.IGNORECASE)
_SOURCE = re.compile(r"(?:source|src|from|origin|parent|referr?er|foundon)(?:node|page)?(?:id|url)?")
_TARGET = re.compile(r"(?:target|destination|dest|dst|to|child)(?:node|page)?(?:id|url)?")


class EdgeList(NamedTuple):
    pairs: NDArray[np.int64]
    """A row for each link: the file's own ids, or positions in ``names``."""
    names: list[str]
    kind: str


@dataclass(frozen=True)
class _Layout:
    separator: str
    columns: tuple[int, int]
    kind: str
    first_line: int
    header: list[str]


def read(file: TextFile, pages: int | None = None) -> EdgeList:
    """Return the links in a file. With ``pages``, it must hold ids below that number."""
    layout = _layout(file)
    if layout.kind == ID:
        return EdgeList(_ids(file, layout, pages), [], ID)
    if pages is not None:
        raise file.error(layout.first_line, f"expected ids, as there is a list of URLs, but found {layout.kind}.")
    nodes: dict[str, int] = {}
    spellings: dict[str, int] = {}

    def node(cell: str) -> int | None:
        if cell not in spellings:
            if not (name := urls.link(cell) if layout.kind == URL else cell):
                return None
            spellings[cell] = nodes.setdefault(name, len(nodes))
        return spellings[cell]

    return EdgeList(_pairs(file, layout, node, layout.kind), list(nodes), layout.kind)


def _ids(file: TextFile, layout: _Layout, pages: int | None) -> NDArray[np.int64]:
    with suppress(ValueError, TypeError):  # numpy is ten times as fast, but takes only tidy files and names no line
        separator = None if layout.separator == WHITE_SPACE else layout.separator
        rows = islice(file.open(), layout.first_line - 1, None)
        pairs = np.loadtxt(rows, np.int64, None, separator, usecols=layout.columns, ndmin=2, quotechar='"')
        if pairs.min() >= 0 and (pages is None or pairs.max() < pages):
            return pairs

    def node(cell: str) -> int | None:
        value = _id(cell)
        return value if value is None or pages is None or value < pages else None

    return _pairs(file, layout, node, ID if pages is None else f"an id from 0 to {pages - 1}, one for each listed URL")


def _pairs(file: TextFile, layout: _Layout, node: Callable[[str], int | None], wanted: str) -> NDArray[np.int64]:
    found = array("q")
    for number, cells in file.rows(layout.separator):
        if number < layout.first_line or cells == layout.header:  # joined files repeat their header
            continue
        for column in layout.columns:
            if column >= len(cells) or not cells[column]:
                raise file.error(number, f"a link needs a source and a target, but found {quoted(' '.join(cells))}.")
            if (value := node(cells[column])) is not None:
                found.append(value)
            elif layout.kind == URL and column == layout.columns[1] and _NO_PAGE.match(cells[column]):
                found.append(found[-1])  # a crawl would not follow it; as a self-link it is dropped
            else:
                raise file.error(number, f"expected {wanted}, but found {quoted(cells[column])}.")
    return np.array(found, np.int64).reshape(-1, 2)


def _id(cell: str) -> int | None:
    if len(cell) <= 18 and cell.isdecimal():
        return int(cell)
    if _NUMBER.fullmatch(cell) and (value := Decimal(cell.replace(",", "."))) == int(value):
        return int(value)
    return None


def _kind(cell: str) -> str:
    if _id(cell) is not None:
        return ID
    return URL if _URL.match(cell) else NAME


def _layout(file: TextFile) -> _Layout:
    """Return the separator and the columns that explain most of the first lines."""
    first = next(file.lines(), None)
    if first is None:
        raise FileError(f"{file.path} holds no links.")
    if first[1].lstrip().startswith(("<", "{", "[")) and not _URL.match(first[1].lstrip()[1:]):
        raise file.error(first[0], "this looks like XML or JSON. Save the graph as an edge list: source, target.")
    if (layout := file.sniff(SEPARATORS, partial(_fit, file))) is None:
        raise file.error(first[0], f"expected two ids or two URLs on each line, but found {quoted(first[1])}.")
    return layout


def _fit(file: TextFile, separator: str, rows: list[Row]) -> tuple[int, _Layout] | None:
    """Return a layout for the rows that one separator makes, and as its score the number of links found."""
    for at, (_, cells) in enumerate(rows):
        if (columns := _titled(cells)) is not None:
            if not (body := rows[at + 1 :]):
                raise FileError(f"{file.path} holds no links, only a header.")
            kinds = [_kind(row[columns[0]]) for _, row in body if len(row) > max(columns)]
            kind = max((URL, ID, NAME), key=kinds.count)
            return len(kinds), _Layout(separator, columns, kind, body[0][0], cells)
    for kind in (URL, ID):
        hits = [[column for column, cell in enumerate(cells) if _kind(cell) == kind] for _, cells in rows]
        if links := [at for at, columns in enumerate(hits) if len(columns) >= 2]:
            start = links[0]
            header = rows[start - 1][1] if start else []
            has_index = header[:1] == [""] and all(len(hits[at]) > 2 for at in links)  # as a data frame writes it
            (source, target), count = Counter(tuple(hits[at][has_index:][:2]) for at in links).most_common(1)[0]
            # Lines above the first link are titles, unless they hold half a link: those are to be reported.
            halves = (
                at for at in range(start) if source in hits[at] or (target in hits[at] and separator != WHITE_SPACE)
            )
            start = next(halves, start)
            if start == links[0] and file.utf8.startswith(b"%%MatrixMarket"):
                start = min(start + 1, len(rows) - 1)  # its first line gives the size
            header = rows[start - 1][1] if start else []
            return count, _Layout(separator, (source, target), kind, rows[start][0], header)
    if rows and all(len(cells) == 2 for _, cells in rows):
        first = {_kind(cell) for cell in rows[0][1]}  # an id or a URL beside a name is a mistake, to be reported
        kind = next(kind for kind in (URL, ID, NAME) if kind in first)
        return -1, _Layout(separator, (0, 1), kind, rows[0][0], [])
    return None


def _titled(cells: list[str]) -> tuple[int, int] | None:
    """Return the columns that a header calls the source and the target."""
    titles = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    source, target = ([at for at, title in enumerate(titles) if name.fullmatch(title)] for name in (_SOURCE, _TARGET))
    return (source[0], target[0]) if source and target else None
