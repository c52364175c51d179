"""Every known URL's numbers, as arrays indexed by id, and the log that makes them durable."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crawlproject.model import TIERS, CrawlError, Flag, Kind, Reason, State
from strategies.contract import Floats, Ids, Mask

MAX_URLS = 2_000_000_000  # ids are 32 bits wide

_COLUMNS = {
    "key": "<u8",
    "site": "<i4",
    "parent": "<i4",
    "depth": "<i4",
    "priority": "<i4",
    "boost": "<f4",
    "flags": "<u2",
    "state": "u1",
    "reason": "u1",
    "kind": "u1",
    "lane": "i1",
    "score": "<f8",
    "original": "<i4",
    "lineage": "<u4",
    "ancestors": "u1",
    "before": "u1",
}
_ATTRIBUTES = {name: name for name in _COLUMNS} | {"lane": "tier"}  # a column's own name is stored, and never changes
_OWN = "strategy."  # keeps a strategy's names apart from ours


class LogEntry(NamedTuple):
    rows: NDArray[np.void]
    """An ``id`` field, and one for each column or for only one of the numbers. Later values replace earlier ones."""
    ends_sweep: bool
    """Every row has been logged since the previous such entry, so that one and all before it can go."""
    is_sweep: bool = False


class Cells:
    """The table's columns as memoryviews, which read and write one value in half of numpy's time."""

    __slots__ = tuple(_ATTRIBUTES.values())

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class UrlTable:
    """A row of numbers for each URL. Whoever changes a row calls :meth:`touch`, so that the next commit logs it.

    Each commit also logs as many bytes of an endless sweep over the table. That bounds the log
    without a checkpoint, which would stall a large crawl. Arrays are longer than the table and
    are replaced as it grows: don't keep one across :meth:`append`.
    """

    SWEEP_ROWS = 250_000

    key: NDArray[np.uint64]
    site: Ids
    parent: Ids
    depth: Ids
    priority: NDArray[np.int32]
    boost: NDArray[np.float32]
    flags: NDArray[np.uint16]
    state: NDArray[np.uint8]
    reason: NDArray[np.uint8]
    kind: NDArray[np.uint8]
    tier: NDArray[np.int8]
    score: Floats
    original: Ids
    """One more than the id of the page that it duplicates; else 0."""
    lineage: NDArray[np.uint32]
    ancestors: NDArray[np.uint8]
    before: NDArray[np.uint8]
    """The reason that it had before it was queued for a revisit."""

    def __init__(self, size: int = 0, log: Iterable[NDArray[np.void]] = (), *, logs_whole_rows: bool = False) -> None:
        self.size = size
        self._logs_whole_rows = logs_whole_rows
        self.columns: dict[str, NDArray[Any]] = {}
        self.numbers: dict[str, NDArray[Any]] = {}
        """The strategy's columns by its own names, ``score`` included."""
        self.local_columns: set[str] = set()
        self.cells = Cells()
        for name, dtype in _COLUMNS.items():
            self._put(name, np.zeros(size + 1024, dtype))
        self._replay(log)
        self._touched: list[int] = []
        self._touched_arrays: list[Ids] = []
        self._touched_numbers: dict[str, list[Ids]] = {}
        self._numbers_owed: dict[str, int] = {}
        """For a number that has changed everywhere: below which id it has yet to be logged."""
        self._logged = size
        self._sweep_at = 0
        self._sweep_owed = 0
        self.urgency = np.zeros(0, np.float64)
        """Takes the place of the score in the tiers of revisits. It is not logged."""
        self.end_revisits(np.flatnonzero(self.flagged(Flag.REVISIT)).astype(np.int32))

    def _replay(self, log: Iterable[NDArray[np.void]]) -> None:
        written = set()  # a column of zeros takes no memory until it is written, and many stay so
        for rows in log:
            ids = rows["id"].astype(np.intp)
            for name in (rows.dtype.names or ())[1:]:
                values = rows[name]
                if name not in self.columns:
                    self._put(name, np.zeros(len(self.key), values.dtype))
                elif self.columns[name].dtype != values.dtype and name.startswith(_OWN):  # another strategy's
                    self._put(name, self.columns[name].astype(values.dtype))
                if name in written or values.any():
                    written.add(name)
                    self.columns[name][ids] = values

    def _put(self, name: str, column: NDArray[Any]) -> None:
        self.columns[name] = column
        if name in _COLUMNS:
            setattr(self, _ATTRIBUTES[name], column)
            setattr(self.cells, _ATTRIBUTES[name], column.data)
        if name == "score" or name.startswith(_OWN):
            self.numbers[name.removeprefix(_OWN)] = column

    def declare(self, numbers: Mapping[str, str], local: Iterable[str] = ()) -> None:
        """Keep exactly these numbers for the strategy, besides ``score``. Workers don't share the ``local`` ones."""
        self.local_columns = {_OWN + name for name in local}
        for name in self.numbers.keys() - numbers.keys() - {"score"}:
            del self.numbers[name], self.columns[_OWN + name]
        for name in numbers.keys() - {"score"}:
            old = self.numbers.get(name, np.zeros(len(self.key), numbers[name]))
            self._put(_OWN + name, old.astype(numbers[name], copy=False))

    def append(self) -> int:
        """Add a row of zeros and return its id."""
        if self.size == len(self.key):
            if self.size >= MAX_URLS:
                raise CrawlError(f"A crawl holds at most {MAX_URLS:,} URLs.")
            for name in list(self.columns):
                grown = np.zeros(min(2 * self.size, MAX_URLS), self.columns[name].dtype)
                if self.columns[name].any():  # zeros take no memory until they are written
                    grown[: self.size] = self.columns[name]
                self._put(name, grown)
        self.size += 1
        return self.size - 1

    def has(self, url_id: int, flag: int) -> bool:
        return bool(self.cells.flags[url_id] & flag)

    def mark(self, url_id: int, flag: int) -> None:
        self.cells.flags[url_id] |= flag
        self._touched.append(url_id)

    def unmark(self, url_id: int, flag: int) -> None:
        self.cells.flags[url_id] &= ~flag
        self._touched.append(url_id)

    def is_guess(self, url_id: int) -> bool:
        """Return whether a URL is only a guess at a sitemap's address, or where one redirects, and has given none."""
        is_unnamed = self.kind.item(url_id) == Kind.SITEMAP and self.depth.item(url_id) == 0
        return is_unnamed and not self.has(url_id, Flag.LISTING)

    def guesses(self) -> NDArray[np.bool_]:
        """Return :meth:`is_guess` for all URLs."""
        is_unnamed: NDArray[np.bool_] = (self.kind[: self.size] == Kind.SITEMAP) & (self.depth[: self.size] == 0)
        return is_unnamed & ~self.flagged(Flag.LISTING)

    def flagged(self, flag: int) -> Mask:
        return (self.flags[: self.size] & flag).astype(bool)

    def set_state(self, url_id: int, state: int, reason: int = 0) -> None:
        self.cells.state[url_id] = state
        self.cells.reason[url_id] = reason
        self._touched.append(url_id)

    def begin_revisits(self, ids: Ids, tier: int) -> None:
        self.before[ids], self.reason[ids] = self.reason[ids], int(Reason.NONE)
        self.state[ids], self.tier[ids] = State.QUEUED, tier
        self.flags[ids] = self.flags[ids] & ~np.uint16(Flag.COUNTED) | Flag.REVISIT
        self.touch(ids)

    def end_revisits(self, ids: Ids) -> None:
        """Put URLs back as they were before they were queued for a revisit."""
        reason = self.reason[ids] = self.before[ids]
        done, skipped = reason < Reason.OUT_OF_SCOPE, reason < Reason.DOWNLOAD_ERROR
        self.state[ids] = np.select([done, skipped], [State.DONE, State.SKIPPED], State.FAILED)
        self.tier[ids] = np.array([TIERS[kind] for kind in sorted(TIERS)])[self.kind[ids]]
        self.flags[ids] &= ~np.uint16(Flag.REVISIT)
        self.touch(ids)

    def touch(self, ids: Ids | int) -> None:
        if isinstance(ids, np.ndarray):
            self._touched_arrays.append(ids)
        else:
            self._touched.append(ids)

    def touch_number(self, number: str, ids: Ids | None = None) -> None:
        """Mark one of the strategy's numbers as changed, for these URLs or for all.

        That is far less to log than rows.
        """
        name = number if number == "score" else _OWN + number
        if ids is None and self._logs_whole_rows:
            self.touch_all()
        elif ids is None:
            self._numbers_owed[name] = self.size
        elif self._logs_whole_rows:
            self.touch(ids)
        else:
            self._touched_numbers.setdefault(name, []).append(ids)

    def touch_all(self) -> None:
        """Note that any row may have changed."""
        self.ask_for_sweep()

    def ask_for_sweep(self) -> None:
        """Log every row anew, which frees the older log. It is spread over enough commits to keep each one quick."""
        self._sweep_owed = self.size

    @property
    def has_changes(self) -> bool:
        touched = self._touched or self._touched_arrays or self._touched_numbers
        return bool(touched or self._sweep_owed or self._numbers_owed) or self._logged < self.size

    def forget_changes(self) -> None:
        self._touched, self._touched_arrays, self._touched_numbers, self._logged = [], [], {}, self.size

    def changed(self) -> Ids:
        """The rows that are new or have been touched as a whole since the last commit."""
        touched = self._old([np.array(self._touched, np.int32), *self._touched_arrays])
        return np.concatenate([touched, np.arange(self._logged, self.size, dtype=np.int32)])

    def _old(self, parts: list[Ids]) -> Ids:
        """Return the ids that have been logged before, sorted and distinct. ``np.unique`` is several times slower."""
        ids = np.concatenate(parts)
        ids = np.sort(ids[ids < self._logged])
        return ids.compress(np.diff(ids, prepend=-1) != 0)

    def _changed_parts(self, *, complete: bool) -> list[tuple[Ids, Collection[str]]]:
        parts: list[tuple[Ids, Collection[str]]] = [(self.changed(), self.columns)]
        parts += [(self._old(ids), [name]) for name, ids in self._touched_numbers.items()]
        for name, end in list(self._numbers_owed.items()):
            start = self._numbers_owed[name] = 0 if complete else max(0, end - 4 * self.SWEEP_ROWS)
            parts.append((np.arange(start, end, dtype=np.int32), [name]))
            if not start:
                del self._numbers_owed[name]
        self.forget_changes()
        return parts

    def dirty_rows(self, *, complete: bool) -> Iterator[LogEntry]:
        """Return the rows to log now. With ``complete``, nothing is left for a later commit."""
        logged = 0
        for ids, names in self._changed_parts(complete=complete):
            for start in range(0, len(ids), self.SWEEP_ROWS):
                rows = self._rows(ids[start : start + self.SWEEP_ROWS], names)
                logged += rows.nbytes
                yield LogEntry(rows, False)
        earned = logged // (4 + sum(column.itemsize for column in self.columns.values()))
        owed = self._sweep_owed if complete else min(self._sweep_owed, self.SWEEP_ROWS)
        count = min(max(owed, min(earned, self.SWEEP_ROWS)), self.size)
        while count:
            start = self._sweep_at
            end = min(start + min(count, self.SWEEP_ROWS), self.size)
            count -= end - start
            self._sweep_owed = max(0, self._sweep_owed - (end - start))
            self._sweep_at = end % self.size
            yield LogEntry(self._rows(np.arange(start, end), self.columns), end == self.size, is_sweep=True)

    def _rows(self, ids: NDArray[Any], names: Collection[str]) -> NDArray[np.void]:
        """Return these columns of these rows. ``ids`` must be sorted and distinct."""
        rows = np.empty(len(ids), [("id", "<i4"), *((name, self.columns[name].dtype) for name in names)])
        rows["id"] = ids
        first, last = ids.item(0), ids.item(-1)
        where = slice(first, last + 1) if last - first < len(ids) else ids.astype(np.intp)
        for name in names:
            rows[name] = self.columns[name][where]
        return rows
