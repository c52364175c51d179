"""One host's queued URLs, in an order that may change at any time."""

from array import array
from heapq import heappop, heappush
from math import inf
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.table import UrlTable
from crawlproject.model import REVISIT_TIERS, State, Tier
from strategies.contract import Ids

Entry: TypeAlias = tuple[float, float, float, int]
"""Negated tier, priority and boosted score, then the id: the smallest goes first."""

_FIRST: Entry = (-inf, 0, 0, 0)
_LAST: Entry = (inf, 0, 0, 0)


def entry(table: UrlTable, url_id: int) -> Entry:
    cells = table.cells
    tier: int = cells.tier[url_id]
    if tier in REVISIT_TIERS and url_id < len(table.urgency):
        boosted = table.urgency.item(url_id)
    else:
        score, boost = cells.score[url_id], cells.boost[url_id]
        boosted = score * boost if score > 0 else score / boost
    return -tier, -cells.priority[url_id], -boosted, url_id


def sort_keys(table: UrlTable, ids: NDArray[Any]) -> list[NDArray[Any]]:
    """Return :func:`entry` for many URLs, as four columns."""
    at = ids.astype(np.intp)  # else numpy converts them for each column
    score, boost = table.score[at], table.boost[at]
    if (boost != 1).any():
        score = np.where(score > 0, score * boost, score / boost)
    tier = table.tier[at]
    if len(table.urgency):
        again = ((tier == Tier.REVISIT) | (tier == Tier.DUE)) & (ids < len(table.urgency))
        score[again] = table.urgency[ids[again]]
    return [-tier, -table.priority[at], -score, ids]


def best_of_each(keys: list[NDArray[Any]], groups: Ids, count: int) -> tuple[list[NDArray[Any]], Ids]:
    """Return the smallest row of :func:`sort_keys` in each of ``count`` groups, and the groups that have one."""
    for column in range(len(keys)):
        key = keys[column]
        if len(key) and key.min() < key.max():
            least = np.full(count, key.max())
            np.minimum.at(least, groups, key)
            tied = np.flatnonzero(key == least[groups])
            keys, groups = [key[tied] for key in keys], groups[tied]
    return keys, groups


def entries(keys: list[NDArray[Any]]) -> list[Entry]:
    return list(zip(*[key.tolist() for key in keys], strict=True))


class Queue:
    """One host's queued URLs: an array of all, and a small heap of the best.

    Invariant: every queued URL whose entry is at most ``_cut`` is in the heap. So a score that
    changes far from the front costs one comparison, and a URL far from the front four bytes.
    Nothing is removed when it changes: stale entries and members are dropped as they are met.
    """

    __slots__ = ("_cut", "_heap", "_members", "pending")

    MIN_FRONT = 2
    MAX_FRONT = 16_384
    FEW = 32
    """Up to this many members are sorted faster without numpy."""
    CHUNK = 1 << 19
    """A longer queue is searched in parts, to spare memory."""

    def __init__(self) -> None:
        self._members = array("i")
        self._heap: list[Entry] = []
        self._cut = _LAST
        self.pending = 0

    @property
    def threshold(self) -> float:
        """The negated score above which a page of priority 0 need not be offered."""
        tier, priority, score, _ = self._cut
        if tier == priority == 0:
            return score
        return inf if (tier, priority) > (0, 0) else -inf

    def add(self, item: Entry) -> bool:
        """Take a newly queued URL. Return whether it may now be the best."""
        self._members.append(item[3])
        self.pending += 1
        return self.offer(item)

    def offer(self, item: Entry) -> bool:
        """Take a member's new entry. Return whether it may now be the best."""
        if item > self._cut:
            return False
        heap = self._heap
        heappush(heap, item)
        if len(heap) > 2 * self.MIN_FRONT and len(heap) > 2 * (front := self._front_size()):
            heap.sort()
            del heap[front:]
            self._cut = heap[-1]
        return heap[0] is item

    def extend(self, ids: Ids) -> None:
        self._members.frombytes(ids.astype(np.intc).tobytes())
        self.pending += len(ids)
        self.reset()

    def extract(self, table: UrlTable, site: int) -> Ids:
        """Remove and return the queued URLs of one site."""
        ids = self._queued(table)
        leaving = table.site[ids] == site
        self._members, self.pending = array("i"), 0
        self.extend(np.unique(ids[~leaving]))
        return np.unique(ids[leaving])

    def reset(self, best: Entry | None = None) -> None:
        """Forget the order, except for the best entry if the caller knows it."""
        self._heap, self._cut = ([best], best) if best else ([], _FIRST)

    def best(self, table: UrlTable) -> Entry | None:
        if not self.pending:
            self._members, self._heap, self._cut = array("i"), [], _LAST
            return None
        heap = self._heap
        while heap:
            url_id = heap[0][3]
            if table.cells.state[url_id] == State.QUEUED and heap[0] == entry(table, url_id):
                return heap[0]
            heappop(heap)
        self._refill(table)
        return self._heap[0]

    def _front_size(self) -> int:
        # A fixed share of the members makes a refill cost the same for each pop, whatever the queue's size.
        return min(self.MIN_FRONT + (self.pending >> 5), self.MAX_FRONT)

    def _queued(self, table: UrlTable) -> Ids:
        ids = np.frombuffer(self._members, np.intc)
        queued: Ids = ids[table.state[ids] == State.QUEUED]  # take() and compress() need eight more bytes for each
        return queued

    def _refill(self, table: UrlTable) -> None:
        if len(self._members) <= self.FEW:
            state = table.cells.state
            self._members = array("i", {url_id for url_id in self._members if state[url_id] == State.QUEUED})
            ordered, count = sorted([entry(table, url_id) for url_id in self._members]), self._front_size()
            self._heap, self._cut = ordered[:count], ordered[count - 1] if len(ordered) > count else _LAST
            return
        ids = self._queued(table)
        if len(ids) > self.pending:  # a URL that came back before its first membership was dropped
            ids = np.unique(ids)
        self._members = array("i")
        self._members.frombytes(ids.astype(np.intc, copy=False).view(np.uint8).data)
        count = self._front_size()
        has_more = len(ids) > count
        if len(ids) > self.CHUNK:
            parts = np.array_split(ids, 1 + len(ids) // self.CHUNK)
            ids = np.concatenate([part[_smallest(sort_keys(table, part), count)] for part in parts])
        keys = sort_keys(table, ids)
        chosen = _smallest(keys, count)
        self._heap = entries([key[chosen] for key in keys])
        self._cut = self._heap[-1] if has_more else _LAST


def _smallest(keys: list[NDArray[Any]], count: int) -> NDArray[np.intp]:
    """Return the positions of the ``count`` smallest rows, in order, in linear time."""
    if len(keys[0]) <= max(512, count):
        return np.lexsort(keys[::-1])[:count]
    chosen, tied, room = [], np.arange(len(keys[0])), count
    for key in keys:
        values = key[tied]
        if values.min() < values.max():
            limit = np.partition(values, room - 1)[room - 1]
            chosen.append(tied[values < limit])
            room -= len(chosen[-1])
            tied = tied[values == limit]
    found = np.concatenate([*chosen, tied[:room]])
    return found[np.lexsort([key[found] for key in keys[::-1]])]
