"""From a URL's key to its id, in 6 to 12 bytes a URL."""

from collections.abc import Sequence
from secrets import randbelow

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.table import UrlTable
from strategies.contract import Ids

UNKNOWN = -1


class KeyIndex:
    """Finds a URL's id by its key.

    A hash table with linear probing. A slot holds one more than an id, or 0; the keys stay in the URL table.
    When it is two thirds full a larger one is filled beside it, a chunk at a time, so that growing never stalls.
    """

    MIN_SLOTS = 1 << 14
    CHUNK = 1 << 16
    BULK = 32
    """Fewer keys are found faster one by one."""

    def __init__(self, table: UrlTable) -> None:
        self._table = table
        length = self.MIN_SLOTS
        while 3 * table.size >= 2 * length:
            length *= 2
        self._use(_empty(length))
        for start in range(0, table.size, self.CHUNK):
            _insert(self._slots, table.key[start : min(start + self.CHUNK, table.size)], start)

    def _use(self, slots: Ids) -> None:
        self._slots, self._cells, self._length = slots, slots.data, len(slots)
        self._next: Ids | None = None
        self._copied = 0

    def get(self, key: int) -> int:
        cells, keys, length = self._cells, self._table.cells.key, self._length
        at = key % length
        while (found := cells[at]) and keys[found - 1] != key:
            at = (at + 1) % length
        return found - 1

    def find(self, keys: Sequence[int]) -> Ids:
        """Return the ids of many keys. One probe in bulk settles most keys, and lets their cache misses overlap."""
        if len(keys) < self.BULK:
            return np.array(list(map(self.get, keys)), np.int32)
        wanted = np.array(keys, np.uint64)
        ids: Ids = self._slots.take((wanted % self._length).view(np.int64)) - 1
        cells, get = ids.data, self.get
        for i in ((self._table.key.take(ids) != wanted) & (ids != UNKNOWN)).nonzero()[0].tolist():
            cells[i] = get(keys[i])
        return ids

    def add(self, key: int, url_id: int) -> None:
        """Take the table's newest row, whose key has been written."""
        cells, length = self._cells, self._length
        at = key % length
        while cells[at]:
            at = (at + 1) % length
        cells[at] = url_id + 1
        if 3 * url_id >= 2 * length and url_id % (1 + self.CHUNK // 256) == 0:
            self._grow(url_id + 1)

    def _grow(self, size: int) -> None:
        if self._next is None:
            self._next = _empty(2 * self._length)
        start, self._copied = self._copied, min(self._copied + self.CHUNK, size)
        _insert(self._next, self._table.key[start : self._copied], start)
        if self._copied == size:
            self._use(self._next)


def _empty(length: int) -> Ids:
    """Make an empty array of slots.

    Its exact length is random, so that no site can choose URLs that crowd into one run of slots.
    """
    return np.zeros((length + randbelow(1 + length // 128)) | 1, np.int32)


def _insert(slots: Ids, keys: NDArray[np.uint64], first_id: int) -> None:
    at = (keys % len(slots)).view(np.int64)
    values = np.arange(first_id + 1, first_id + 1 + len(keys), dtype=np.int32)
    while len(values):
        free = slots[at] == 0
        slots[at[free]] = values[free]  # of those that meet in a slot, one stays
        left = slots[at] != values
        at, values = (at[left] + 1) % len(slots), values[left]
