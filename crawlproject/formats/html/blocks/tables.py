"""Tells tables of data from tables that lay out a page, and sets the cells of the former in a grid."""

import re
from dataclasses import dataclass, field

from turbohtml import Element

from crawlproject.formats.html.blocks.parts import Heading, Line, Listing, Part, Table, leaves
from crawlproject.formats.markdown.inline import CODE, STRONG, Run

MAX_GROWTH = 20
"""Spans are ignored if they would make a grid of more than this many places for each cell."""
MAX_CELL_BLOCKS = 3
MAX_CELL_CHARACTERS = 1_000
"""A table without header cells lays out the page if one of its cells holds more than either."""

_SPAN = re.compile(r"\s*+\+?(\d{1,5})", re.ASCII)


@dataclass(slots=True)
class _Cell:
    element: Element
    parts: list[Part] = field(default_factory=list)

    @property
    def is_header(self) -> bool:
        return self.element.tag == "th"


class OpenTable:
    """A table that is being read."""

    def __init__(self, element: Element) -> None:
        self.caption: list[Part] = []
        self.is_layout = element.attr("role") in ("presentation", "none")
        self._rows: list[list[_Cell]] = []

    def add_row(self) -> None:
        self._rows.append([])

    def add_cell(self, element: Element) -> list[Part]:
        """Start a cell, and return the list that takes its content."""
        if not self._rows:
            self.add_row()
        self._rows[-1].append(cell := _Cell(element))
        return cell.parts

    def close(self) -> list[Part]:
        """Return the caption and the table, or else all that its cells hold."""
        cells = [cell for row in self._rows for cell in row]
        if not self.is_layout and _hold_data(cells):
            rows = _without_blanks(_grid(self._rows, MAX_GROWTH * len(cells)))
            if any(len(row) > 1 for row in rows) or (len(rows) > 1 and cells[0].is_header):
                return [*self.caption, Table(rows, _has_header(self._rows))]
        parts = self.caption
        for cell in cells:
            parts += cell.parts
        return parts


def _hold_data(cells: list[_Cell]) -> bool:
    has_headers = any(cell.is_header for cell in cells)
    for cell in cells:
        size = 0
        for part in leaves(cell.parts):
            if isinstance(part, Table) or (isinstance(part, Listing) and "\n" in part.code):
                return False
            if isinstance(part, Heading) and not has_headers:
                return False
            if not isinstance(part, Listing):
                size += sum(len(run.text) for line in part.lines for run in line)
        if not has_headers and (len(cell.parts) > MAX_CELL_BLOCKS or size > MAX_CELL_CHARACTERS):
            return False
    return True


def _lines(cell: _Cell) -> list[Line]:
    lines: list[Line] = []
    for part in leaves(cell.parts):
        if isinstance(part, Listing):
            lines.append([Run(part.code, (CODE,))])
        elif not isinstance(part, Table):
            lines += part.lines
    return lines


def _grid(rows: list[list[_Cell]], budget: int) -> list[list[list[Line]]]:
    """Return the rows with an empty cell in each further place that a cell spans (HTML §4.9.12.1)."""
    grid = []
    taken_until: dict[int, int] = {}  # by column, the first row that no cell from above reaches
    for number, row in enumerate(rows):
        places: list[list[Line]] = []
        for cell in row:
            while taken_until.get(len(places), 0) > number:
                places.append([])
            width = _span(cell, "colspan") or 1
            if cell is row[-1]:  # Authors write colspan=100 for "the rest of the row".
                width = min(width, MAX_GROWTH)
            if len(places) + width > budget:
                return [list(map(_lines, row)) for row in rows]
            height = _span(cell, "rowspan") or len(rows)
            if height > 1:
                taken_until.update(dict.fromkeys(range(len(places), len(places) + width), number + height))
            places += [_lines(cell), *([] for _ in range(width - 1))]
        budget -= len(places)
        grid.append(places)
    return grid


def _span(cell: _Cell, name: str) -> int:
    found = _SPAN.match(cell.element.attr(name) or "")
    return int(found[1]) if found else 1


def _without_blanks(rows: list[list[list[Line]]]) -> list[list[list[Line]]]:
    """Return a grid without its empty rows and columns."""
    used = {column for row in rows for column, cell in enumerate(row) if cell}
    return [[cell for column, cell in enumerate(row) if column in used] for row in rows if any(row)]


def _has_header(rows: list[list[_Cell]]) -> bool:
    first = next([cell for cell in row if cell.parts] for row in rows if any(cell.parts for cell in row))
    if all(cell.is_header for cell in first) or first[0].element.matches("thead > tr > *"):
        return True
    runs = (run for cell in first for line in _lines(cell) for run in line)
    return all(STRONG in run.marks for run in runs if run.text.strip())
