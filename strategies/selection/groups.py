"""Computes figures over groups of URLs, such as those of one folder."""

from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from strategies.contract import Graph, Ids
from strategies.selection.blocks import OfIds, Subset, blocks, float_type


def text_hash(text: str) -> int:
    return crc32(text.encode("utf-8", "replace"))


class Groups:
    """A partition of the URLs into groups. Each method returns a figure for each group, computed over ``pages``.

    There may be as many groups as URLs, so the methods work in place where they can.
    """

    def __init__(self, of: Ids, size: int) -> None:
        self.of = of
        """Each URL's group."""
        self.size = size

    @classmethod
    def by_site(cls, graph: Graph) -> "Groups":
        return cls(graph.site, int(graph.site.max()) + 1)

    @classmethod
    def by_parent(cls, graph: Graph) -> "Groups":
        """Group the URLs by the id of the page that first showed them. The seeds' -1 is one more group, the last."""
        return cls(graph.parent, len(graph) + 1)

    @classmethod
    def by_hash(cls, graph: Graph, number: str) -> "Groups":
        """Group the URLs by a number. Sorting (hash, id) pairs takes less time and memory than ``np.unique``."""
        pairs = np.empty((len(graph), 2), "<u4")
        ids, hashes = pairs[:, 0], pairs[:, 1]
        hashes[:] = graph._read_once(number)
        for block in blocks(len(graph)):
            ids[block] = np.arange(block.start, block.stop)
        pairs.view("<u8").reshape(-1).sort()
        of, last = np.zeros(len(graph), np.int32), 0
        for block in blocks(len(graph) - 1):
            groups = last + (hashes[1:][block] != hashes[block]).cumsum(dtype=np.int32)
            of[ids[1:][block].astype(np.intp)], last = groups, groups.item(-1)
        return cls(of, last + 1)

    def _of(self, ids: NDArray[np.intp]) -> NDArray[np.intp]:
        return self.of[ids].astype(np.intp)  # the type that ufunc.at() is fastest with

    def counts(self, pages: Subset) -> Ids:
        counts = np.zeros(self.size, np.int32)
        for ids in pages:
            np.add.at(counts, self._of(ids), np.int32(1))
        return counts

    def log_counts(self, pages: Subset) -> NDArray[Any]:
        """Return the logarithm of one more than each group's pages."""
        logarithms: NDArray[np.float32] = np.log1p(self.counts(pages), dtype=np.float32)
        return logarithms

    def sums(self, pages: Subset, values: OfIds) -> NDArray[Any]:
        sums = np.zeros(self.size, float_type(self.size))
        for ids in pages:
            np.add.at(sums, self._of(ids), values(ids).astype(sums.dtype, copy=False))  # equal types are far faster
        return sums

    def maxima(self, pages: Subset, values: OfIds) -> NDArray[Any]:
        """Return each group's greatest value, or 0 if it has none of the pages."""
        greatest = np.full(self.size, -np.inf)
        for ids in pages:
            np.maximum.at(greatest, self._of(ids), values(ids).astype(greatest.dtype, copy=False))
        return np.where(np.isfinite(greatest), greatest, 0)

    def per_page(self, sums: NDArray[Any], pages: Subset, more: int = 1) -> NDArray[Any]:
        """Divide ``sums``, in place, by each group's pages and ``more``."""
        counts = self.counts(pages)
        counts += more
        sums /= counts
        return sums

    def excess(self, pages: Subset, values: OfIds) -> NDArray[Any]:
        """Return how far each group's mean is above the overall mean, smoothed by one average page."""
        mean = pages.mean(values)
        return self.per_page(self.sums(pages, lambda ids: values(ids) - mean), pages)
