"""Builds one URL table from the tables of several folders. The caller chooses which rows to keep."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.table import UrlTable
from crawlproject.model import NO_PARENT, Flag, State

Rows = NDArray[np.void]

_LASTING_FLAGS = Flag.SEED | Flag.INCLUDED | Flag.LINKS_SCORED | Flag.VISITED | Flag.LISTING
_FINAL_STATES = (State.SKIPPED, State.DONE, State.AWAITING, State.FAILED)


def stack_rows(tables: Sequence[UrlTable], site_ids: Sequence[Sequence[int]]) -> Rows:
    """Return all the tables' rows, with the columns that they share. URL ids become indices into the result."""
    columns = [[(name, column.dtype) for name, column in table.columns.items()] for table in tables]
    shared = [column for column in columns[0] if all(column in own for own in columns)]
    stack, start = np.zeros(sum(table.size for table in tables), [("id", "<i4"), *shared]), 0
    for table, sites in zip(tables, site_ids, strict=True):
        rows = stack[start : start + table.size]
        for name, _ in shared:
            rows[name] = table.columns[name][: table.size]
        rows["site"] = np.array(sites, np.int32)[rows["site"]]
        rows["parent"][rows["parent"] != NO_PARENT] += start
        rows["original"][rows["original"] > 0] += start
        start += table.size
    return stack


def merge_rows(rows: Rows, new_ids: NDArray[Any], kept: NDArray[Any], routes: NDArray[Any]) -> UrlTable:
    """Return a table whose URL ``n`` is ``rows[kept[n]]``, with the depth and parent of ``rows[routes[n]]``."""
    merged, parents = rows[kept], rows["parent"][routes]
    merged["id"], merged["depth"] = np.arange(len(merged)), rows["depth"][routes]
    merged["parent"] = _without_cycles(np.where(parents == NO_PARENT, NO_PARENT, new_ids[parents]))
    merged["original"] = np.where(merged["original"] > 0, new_ids[merged["original"] - 1] + 1, 0)
    np.bitwise_or.at(merged["flags"], new_ids, rows["flags"] & _LASTING_FLAGS)
    merged["state"][~np.isin(merged["state"], _FINAL_STATES)] = State.QUEUED
    table = UrlTable(len(merged), [merged])
    table.touch_all()
    return table


def _without_cycles(parents: NDArray[Any]) -> NDArray[Any]:
    """Cut each cycle of parents. Workers can disagree on which page found which, but every chain must end."""
    above = np.append(parents, NO_PARENT)  # the added element is its own parent
    for _ in range(len(parents).bit_length()):
        above = above[above]
    parents[above[above != NO_PARENT]] = NO_PARENT
    return parents
