"""The folders that a merge reads, and array helpers for it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crawlproject.model import Change, State
from crawlproject.storage.sqlite import SqliteStore

Numbers = NDArray[np.int64]

VISIT = np.dtype(
    [("id", "i8"), ("url", "i8"), ("run", "i8"), ("time", "f8"), ("change", "i1"), ("record", "i8"), ("reads", "?")]
)
# A visit that failed, was refused or found no change, and that stored no links, has left the earlier ones standing.
_VISITS = f"""SELECT id, url, run, time, change, coalesce(record, 0), id IN (SELECT visit FROM links)
    OR (state IN ({State.DONE}, {State.AWAITING}) AND change != {Change.UNCHANGED:d}
        AND (coalesce(status, 0) < 400 OR status IN (404, 410)))
    FROM visits ORDER BY id"""


class NewIds(NamedTuple):
    """The ids in the merged store, each array indexed by a folder's own ids."""

    runs: Numbers
    visits: Numbers
    records: Numbers
    urls: Numbers


class Part:
    """One of the folders to merge, with its URL table and the numbers of its visits in memory."""

    def __init__(self, path: Path, store: SqliteStore) -> None:
        self.path = path
        self.store = store
        self.crawl = str(store.notes().get("crawl") or path)
        """The id that the workers of one crawl share. Any other folder is a crawl of its own."""
        self.runs = store.runs()
        saved = store.load()
        self.meta = saved.meta
        self.sites = list(saved.sites)
        self.hosts = dict(saved.hosts)
        self.table = saved.table()
        self.visits = np.fromiter(store.select(_VISITS), VISIT)
        self.visits["time"] = np.maximum.accumulate(self.visits["time"])  # a folder's order holds if its clock jumps
        self.records = int(next(store.select("SELECT coalesce(max(rowid), 0) FROM records"))[0])


def split(values: NDArray[Any], sizes: Sequence[int]) -> list[NDArray[Any]]:
    """Undo the concatenation of the folders' arrays."""
    return np.split(values, np.cumsum(sizes)[:-1])


def places(order: NDArray[Any]) -> Numbers:
    """Return each element's position in an order, which is the inverse permutation."""
    found = np.empty(len(order), np.int64)
    found[order] = np.arange(len(order))
    return found


def best(groups: Numbers, *merits: NDArray[Any]) -> Numbers:
    """Return the index of each group's greatest member, comparing ``merits`` in turn. Groups count from 0."""
    order = np.lexsort((*reversed(merits), groups))
    return order[np.flatnonzero(np.diff(groups[order], append=-1))]
