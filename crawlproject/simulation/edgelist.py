"""Edge lists: a link on each line, from one id, URL or name to another."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crawlproject.formats import urls
from crawlproject.simulation.textfiles import TextFile, shown
from crawlproject.simulation.web import GraphError

SAMPLE_LINES = 200
SEPARATORS = ("\t", "->", ";", ",", "|", None)  # None is any white space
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
    separator: str | None
    columns: tuple[int, int]
    kind: str
    first_line: int
    header: list[str]


def read(file: TextFile, pages: int | None = None) -> EdgeList:
    """With ``pages``, the file must hold ids below that number."""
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
        skipped, separator = layout.first_line - 1, layout.separator
        pairs = np.loadtxt(
            file.open(),
            np.int64,
            delimiter=separator,
            skiprows=skipped,
            usecols=layout.columns,
            ndmin=2,
            quotechar='"',
            comments=None,
        )
        if pairs.min() >= 0 and (pages is None or pairs.max() < pages):
            return pairs

    def node(cell: str) -> int | None:
        value = _id(cell)
        return value if value is None or pages is None or value < pages else None

    return _pairs(file, layout, node, ID if pages is None else f"an id from 0 to {pages - 1}, one for each listed URL")


def _pairs(file: TextFile, layout: _Layout, node: Callable[[str], int | None], wanted: str) -> NDArray[np.int64]:
    found = array("q")
    for number, cells in _rows(file, layout.separator):
        if number < layout.first_line or cells == layout.header:  # joined files repeat their header
            continue
        for column in layout.columns:
            if column >= len(cells) or not cells[column]:
                raise file.error(number, f"a link needs a source and a target, but found {shown(' '.join(cells))}.")
            if (value := node(cells[column])) is not None:
                found.append(value)
            elif layout.kind == URL and column == layout.columns[1] and _NO_PAGE.match(cells[column]):
                found.append(found[-1])  # a crawl would not follow it; as a self-link it is dropped
            else:
                raise file.error(number, f"expected {wanted}, but found {shown(cells[column])}.")
    return np.array(found, np.int64).reshape(-1, 2)


def _rows(file: TextFile, separator: str | None) -> Iterator[tuple[int, list[str]]]:
    lines = file.lines()
    for number, line in lines:
        if '"' in line and separator != "->":
            # The reader takes more lines only while a quoted cell, such as an anchor text, goes on.
            text = _continued(line if separator else line.strip().replace("\t", " "), lines)
            try:
                cells = next(csv.reader(text, delimiter=separator or " ", skipinitialspace=True))
            except csv.Error:
                raise file.error(number, "a quotation mark is never closed.") from None
        else:
            cells = line.split(separator)
        cells = [cell.strip().strip("\"'") if separator == "->" else cell.strip() for cell in cells]
        if any(cells):
            yield number, cells


def _continued(line: str, lines: Iterator[tuple[int, str]]) -> Iterator[str]:
    yield line
    yield from (text for _, text in lines)
    raise csv.Error


def _id(cell: str) -> int | None:
    if len(cell) <= 18 and cell.isdecimal():
        return int(cell)
    if _NUMBER.fullmatch(cell) and (value := Decimal(cell.replace(",", "."))) == int(value):
        return int(value)
    return None


def _kind(cell: str) -> str:
    return ID if _id(cell) is not None else URL if _URL.match(cell) else NAME


def _layout(file: TextFile) -> _Layout:
    """The separator and the columns that explain most of the first lines."""
    first = next(file.lines(), None)
    if first is None:
        raise GraphError(f"{file.path} holds no links.")
    if first[1].lstrip().startswith(("<", "{", "[")) and not _URL.match(first[1].lstrip()[1:]):
        raise file.error(first[0], "this looks like XML or JSON. Save the graph as an edge list: source, target.")
    candidates = [found for separator in SEPARATORS if (found := _candidate(file, separator))]
    if not candidates:
        raise file.error(first[0], f"expected two ids or two URLs on each line, but found {shown(first[1])}.")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _candidate(file: TextFile, separator: str | None) -> tuple[tuple[bool, int], _Layout] | None:
    rows: list[tuple[int, list[str]]] = []
    with suppress(GraphError):  # it is raised again, if this is the separator
        rows.extend(islice(_rows(file, separator), SAMPLE_LINES))
    for at, (_, cells) in enumerate(rows):
        if (columns := _titled(cells)) is not None:
            if not (body := rows[at + 1 :]):
                raise GraphError(f"{file.path} holds no links, only a header.")
            kinds = [_kind(row[columns[0]]) for _, row in body if len(row) > max(columns)]
            kind = max((URL, ID, NAME), key=kinds.count)
            return (True, len(kinds)), _Layout(separator, columns, kind, body[0][0], cells)
    for kind in (URL, ID):
        hits = [[column for column, cell in enumerate(cells) if _kind(cell) == kind] for _, cells in rows]
        if links := [at for at, columns in enumerate(hits) if len(columns) >= 2]:
            start = links[0]
            header = rows[start - 1][1] if start else []
            has_index = header[:1] == [""] and all(len(hits[at]) > 2 for at in links)  # as a data frame writes it
            (source, target), count = Counter(tuple(hits[at][has_index:][:2]) for at in links).most_common(1)[0]
            # Lines above the first link are titles, unless they hold half a link: those are to be reported.
            halves = (at for at in range(start) if source in hits[at] or (target in hits[at] and separator))
            start = next(halves, start)
            if start == links[0] and _is_matrix_market(file):
                start = min(start + 1, len(rows) - 1)  # its first line gives the size
            header = rows[start - 1][1] if start else []
            return (True, count), _Layout(separator, (source, target), kind, rows[start][0], header)
    if rows and all(len(cells) == 2 for _, cells in rows):
        first = {_kind(cell) for cell in rows[0][1]}  # an id or a URL beside a name is a mistake, to be reported
        kind = next(kind for kind in (URL, ID, NAME) if kind in first)
        return (False, len(rows)), _Layout(separator, (0, 1), kind, rows[0][0], [])
    return None


def _titled(cells: list[str]) -> tuple[int, int] | None:
    """The columns that a header calls the source and the target."""
    titles = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    source, target = ([at for at, title in enumerate(titles) if name.fullmatch(title)] for name in (_SOURCE, _TARGET))
    return (source[0], target[0]) if source and target else None


def _is_matrix_market(file: TextFile) -> bool:
    return file.open().readline().startswith("%%MatrixMarket")
