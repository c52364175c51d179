"""From a URL's key to its id, in 12 bytes a URL."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from strategies.contract import Ids

UNKNOWN = -1


class KeyIndex:
    """Sorted arrays for the bulk, and a dict for the newest keys, which is merged in when it fills up."""

    RECENT = 1 << 17

    def __init__(self, keys: NDArray[np.uint64]) -> None:
        self._ids = np.argsort(keys).astype(np.int32)
        self._keys = keys[self._ids]
        self._recent: dict[int, int] = {}

    def get(self, key: int) -> int:
        found = self._recent.get(key, UNKNOWN)
        if found == UNKNOWN and len(self._keys):
            at = int(self._keys.searchsorted(np.uint64(key)))
            if at < len(self._keys) and self._keys.item(at) == key:
                return int(self._ids.item(at))
        return found

    def find(self, keys: Sequence[int]) -> Ids:
        recent = self._recent.get
        ids = np.array([recent(key, UNKNOWN) for key in keys], np.int32)
        if len(self._keys):
            wanted = np.array(keys, np.uint64)
            at = self._keys.searchsorted(wanted)
            np.copyto(ids, self._ids.take(at, mode="clip"), where=self._keys.take(at, mode="clip") == wanted)
        return ids

    def add(self, key: int, url_id: int) -> None:
        self._recent[key] = url_id
        if len(self._recent) >= self.RECENT:
            self._merge()

    def _merge(self) -> None:
        keys = np.fromiter(self._recent, np.uint64)
        ids = np.fromiter(self._recent.values(), np.int32)
        order = np.argsort(keys)
        at = self._keys.searchsorted(keys[order])
        self._keys = np.insert(self._keys, at, keys[order])
        self._ids = np.insert(self._ids, at, ids[order])
        self._recent = {}
