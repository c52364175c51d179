"""What a merge holds of each folder: its numbers, and what its ids become."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.table import UrlTable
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


def crawl_id(store: SqliteStore) -> str | None:
    """What the workers of one crawl have in common; ``None`` for an embedded crawl."""
    found = store.meta().get("notes", {}).get("crawl")
    return None if found is None else str(found)


class Part:
    """One folder. The attributes without a value are arrays by the folder's own ids, which the merge fills in."""

    run_ids: Numbers
    visit_ids: Numbers
    record_ids: Numbers
    url_ids: Numbers
    changes: NDArray[np.int8]
    """By visit: what it found, given the other folders' visits."""
    knows_best: NDArray[np.bool_]
    """By URL: whether this folder's row is the one that is kept."""
    read_last: NDArray[np.bool_]
    """By URL: whether this folder's links are the current ones."""

    def __init__(self, path: Path, store: SqliteStore) -> None:
        self.path = path
        self.store = store
        self.crawl = crawl_id(store) or str(path)
        self.runs = store.runs()
        saved = store.load()
        self.meta = saved.meta
        self.sites = list(saved.sites)
        self.hosts = dict(saved.hosts)
        table = saved.table()
        self.size = table.size
        self.rows = _rows(table)
        self.visits = np.fromiter(store.select(_VISITS), VISIT)
        self.visits["time"] = np.maximum.accumulate(self.visits["time"])  # a folder's order holds if its clock jumps
        self.records = int(next(store.select("SELECT coalesce(max(rowid), 0) FROM records"))[0])


def _rows(table: UrlTable) -> NDArray[np.void]:
    """The table as it logs itself, so with whatever columns it has."""
    size = table.size
    if not size:
        table.append()  # an empty table logs nothing, not even its columns
    table.forget_changes()
    table.touch_all()
    return np.concatenate([entry.rows for entry in table.changes(complete=True)])[:size]


def split(values: NDArray[Any], sizes: Sequence[int]) -> list[NDArray[Any]]:
    """Undo the concatenation of the folders' arrays."""
    return np.split(values, np.cumsum(sizes)[:-1])


def places(order: NDArray[Any]) -> Numbers:
    """Where each element stands in an order."""
    found = np.empty(len(order), np.int64)
    found[order] = np.arange(len(order))
    return found


def best(groups: Numbers, *merits: NDArray[Any]) -> Numbers:
    """The index of each group's greatest member, by the first merit, then the next. Groups are numbered from 0."""
    order = np.lexsort((*reversed(merits), groups))
    return order[np.flatnonzero(np.diff(groups[order], append=-1))]
