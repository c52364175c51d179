"""Computes figures over groups of URLs, such as those of one folder."""

from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray


def text_hash(text: str) -> int:
    return crc32(text.encode("utf-8", "replace"))


class Groups:
    """A partition of the URLs into groups. Each method takes the ``pages`` to compute its figure over."""

    def __init__(self, of: NDArray[Any]) -> None:
        self.of = of
        self._size = int(of.max()) + 1

    @classmethod
    def by_hash(cls, hashes: NDArray[Any]) -> "Groups":
        """Group the URLs by equal hashes. Sorting (hash, id) pairs takes less time and memory than ``np.unique``."""
        pairs = np.empty((len(hashes), 2), "<u4")
        pairs[:, 0], pairs[:, 1] = np.arange(len(hashes), dtype=np.uint32), hashes
        pairs.view("<u8").reshape(-1).sort()
        of = np.zeros(len(hashes), np.int32)
        of[pairs[1:, 0]] = np.cumsum(pairs[1:, 1] != pairs[:-1, 1], dtype=np.int32)
        return cls(of)

    def sums(self, pages: NDArray[Any], values: NDArray[Any] | None = None) -> NDArray[Any]:
        return np.bincount(self.of[pages], values, self._size)

    def maxima(self, pages: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
        """Return each group's greatest value, or 0 if it has none of the pages."""
        greatest = np.full(self._size, -np.inf)
        np.maximum.at(greatest, self.of[pages], values)
        return np.where(np.isfinite(greatest), greatest, 0)

    def count(self, pages: NDArray[Any]) -> NDArray[Any]:
        """For each URL, the logarithm of one more than its group's pages."""
        logarithms: NDArray[np.float32] = np.log1p(self.sums(pages), dtype=np.float32)
        return logarithms.take(self.of)

    def mean(self, pages: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
        """Return for each URL how far its group's mean is above the overall mean, smoothed by one average page."""
        return np.take(self.sums(pages, values - values.mean()) / (self.sums(pages) + 1), self.of)
