"""Files with a page and a value on each line: the time of a change, or a weight."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crawlproject.formats.durations import DAY
from crawlproject.formats.textfiles import WHITE_SPACE, FileError, Row, TextFile, find, quoted
from crawlproject.simulation.changes import Changes
from strategies.contract import Floats

SEPARATORS = ("\t", ";", ",", "|", WHITE_SPACE)

_UNIX = re.compile(r"(\d{9,10}|\d{12,13}|\d{15,16}|\d{18,19})(?:[.,](\d+))?")  # seconds, down to nanoseconds
_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ]+(\d\d?)(:.*?))?(?: ?(?:UTC|GMT))?")
_ID = re.compile(r"\d{1,15}(?:\.0+)?")  # a data frame with a gap writes 7 as 7.0
_NO_NAME = re.compile(r"|nan|n/a|null|#.*", re.IGNORECASE)
_PAGE_TITLE = re.compile(r"(?:page)?(?:url|uri|address)|page(?:id|name)?")


class _Value(NamedTuple):
    parse: Callable[[str], float | None]
    title: re.Pattern[str]
    wanted: str


def load(path: Path) -> Changes:
    """Read a file of changes, or a folder with a ``changes`` file and perhaps ``urls``, whose line i is page i.

    The history lasts from its first change to its last. A line without a time names a page that never changes.
    """
    listing = None
    if path.is_dir():
        listing = find(path, "urls")
        if (found := find(path, "changes")) is None:
            raise FileError(f"{path} has no changes.tsv or changes.csv, with a page and a time on each line.")
        path = found
    names = [line.strip() for _, line in TextFile(listing).lines()] if listing else []
    ids = _ids(names)
    times: list[set[float]] = [set() for _ in names]
    file = TextFile(path)
    for number, name, time in _pairs(file, _TIME):
        if name not in ids:
            if listing:
                raise file.error(number, f"{quoted(name)} is neither in {listing.name} nor an id below {len(names):,}.")
            ids[name] = len(names)
            names.append(name)
            times.append(set())
        if time is not None:
            times[ids[name]].add(time)
    start, end = min(min(page) for page in times if page), max(max(page) for page in times if page)
    if start == end:
        raise FileError(f"{path} covers no time: all its changes are at one moment.")
    return Changes(names, [[(time - start) / DAY for time in sorted(page)] for page in times], (end - start) / DAY)


def weights(path: Path, changes: Changes) -> Floats:
    """Return each page's importance, scaled to a mean of 1. A page that the file leaves out has 1 before that."""
    file, found = TextFile(path), np.ones(len(changes))
    ids = {name: page for page, name in enumerate(changes.names)}
    if not any(name.isdigit() for name in ids):
        ids = _ids(list(changes.names))
    for number, name, weight in _pairs(file, _WEIGHT):
        if name not in ids:
            raise file.error(number, f"the history has no page {quoted(name)}.")
        found[ids[name]] = 1 if weight is None else weight
    if not found.any():
        raise FileError(f"All the weights in {path} are 0.")
    found /= found.max()
    found /= found.mean()
    return found


def _ids(names: list[str]) -> dict[str, int]:
    return {key: page for page, name in enumerate(names) for key in (name, str(page))}


def _pairs(file: TextFile, value: _Value) -> Iterator[tuple[int, str, float | None]]:
    """Yield each line's number, page and value."""

    def fit(separator: str, rows: list[Row]) -> tuple[int, str]:
        return sum(_has_pair(cells, value) for _, cells in _split_once(rows, separator)), separator

    separator = file.sniff(SEPARATORS, fit) or ","
    above: list[Row] = []
    rows = _split_once(file.rows(separator), separator)
    for number, cells in rows:
        above.append((number, cells))
        if _has_pair(cells, value):
            break
    else:
        if not above:
            raise FileError(f"{file.path} is empty.")
        number, cells = above[:2][-1]
        raise file.error(number, f"expected a page and {value.wanted}, but found {quoted(separator.join(cells))}.")
    page, column, header = _columns(file, above, value)
    # Above the first value, a lone cell of several words is a title, and not a page that never changes.
    first = [(number, cells) for number, cells in above if number > header[0] and not _is_title(cells)]
    for number, cells in chain(first, rows):
        if cells == header[1]:  # joined files repeat their header
            continue
        name, text = (cells[index] if index < len(cells) else "" for index in (page, column))
        if _NO_NAME.fullmatch(name) or (not text and any(map(_time, name.split()[1:]))):
            raise file.error(number, f"expected a page and {value.wanted}, but found {quoted(' '.join(cells))}.")
        if (parsed := value.parse(text)) is None and text:
            raise file.error(number, f"expected {value.wanted}, but found {quoted(text)}.")
        yield number, str(int(float(name))) if _ID.fullmatch(name) else name, parsed


def _columns(file: TextFile, rows: list[Row], value: _Value) -> tuple[int, int, Row]:
    """Return the page's column, the value's, and the header. ``rows`` end with the first that has a value."""
    number, first = rows[-1]
    valued = [index for index, cell in enumerate(first) if value.parse(cell) is not None]
    for header in reversed(rows[:-1]):
        titles = [re.sub(r"[\W_]", "", cell.lower()) for cell in header[1]]
        named = [index for index in valued if index < len(titles) and value.title.search(titles[index])]
        if named or any(title.isalpha() for title in titles[valued[-1] : valued[-1] + 1]):
            break
    else:
        header, titles, named = (0, []), [], []
    column = named[0] if named else valued[-1]
    others = [index for index, cell in enumerate(first) if cell and index != column]
    pages = [index for index in others if index < len(titles) and _PAGE_TITLE.fullmatch(titles[index])]
    if not pages and len(others) > 1:
        raise file.error(number, f"which of these is the page? Head its column page or url: {quoted(' '.join(first))}.")
    return (pages or others)[0], column, header


def _is_title(cells: list[str]) -> bool:
    return not any(cells[1:]) and " " in cells[0] and not _time(cells[0].split(maxsplit=1)[1])


def _has_pair(cells: list[str], value: _Value) -> bool:
    return sum(map(bool, cells)) > 1 and any(value.parse(cell) is not None for cell in cells)


def _split_once(rows: Iterable[Row], separator: str) -> Iterator[Row]:
    """Yield the rows, but with white space as the separator, all after the page as one cell: a time has spaces."""
    for number, cells in rows:
        yield number, [cells[0], " ".join(cells[1:])] if separator == WHITE_SPACE else cells


def _time(text: str) -> float | None:
    """Return a Unix time, in UTC unless it names a zone. 01/02/2024 could be either of two days, and is no time."""
    if unix := _UNIX.fullmatch(text):
        return float(f"{unix[1]}.{unix[2] or 0}") / 1000.0 ** ((len(unix[1]) - 9) // 3)
    with suppress(ValueError, OverflowError):
        if date := _DATE.fullmatch(text):
            year, month, day, hour, rest = date.groups()
            moment = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour or 0:0>2}{rest or ''}")
        elif text.endswith("GMT"):  # as in Last-Modified
            moment = parsedate_to_datetime(text)
        else:
            return None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def _weight(text: str) -> float | None:
    with suppress(ValueError):
        return float(text) if 0 <= float(text) < math.inf else None
    return None


_TIME = _Value(_time, re.compile("time|date|when|change|modified"), "a Unix or year-first time (2024-01-31 12:00)")
_WEIGHT = _Value(_weight, re.compile("weight|importance|score|rank"), "a weight such as 2 or 0.5")
