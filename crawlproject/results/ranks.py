"""An earlier crawl's PageRank, for the strategies that start from it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier import folder
from crawlproject.frontier.duplicates.merging import seen_edges
from crawlproject.frontier.model import Flag
from strategies.contract import Edges, Floats
from strategies.graph.pagerank import pagerank

CACHED_LINKS = 50_000_000  # 200 MB; a larger graph is read again for each sweep


class Ranks:
    """From a URL's key to its rank, in 16 bytes a URL. The average page has rank 1.

    The object is the frontier's ``earlier`` lookup, and ``values`` is ``Context.earlier_ranks``.
    """

    def __init__(self, keys: NDArray[np.uint64], ranks: Floats) -> None:
        order = np.argsort(keys)
        self._keys = keys[order]
        self.values: Floats = ranks[order] / (ranks.mean() if len(ranks) else 1)

    def __len__(self) -> int:
        return len(self._keys)

    def __call__(self, key: int) -> float | None:
        at = int(self._keys.searchsorted(np.uint64(key)))
        return float(self.values.item(at)) if at < len(self._keys) and self._keys.item(at) == key else None


def read(path: Path) -> Ranks:
    """Rank every URL that was in a crawl's scope, fetched or not. Raise :class:`CrawlError` if it cannot be read."""
    with folder.reading(path) as store:
        table = store.load().table()
        included, version = table.flagged(Flag.INCLUDED), store.graph_version()
        keys, original = table.key[: table.size][included], table.original
        del table
        teleport = (included & (original[: len(included)] == 0)).astype(np.float64)

        def edges() -> Iterator[Edges]:
            return (seen_edges(chunk, original, included) for chunk in store.edges(version))

        if sum(len(chunk.targets) for chunk in store.edges(version)) <= CACHED_LINKS:
            chunks = list(edges())
            rank = pagerank(lambda: chunks, teleport, tolerance=1e-5)
        else:
            rank = pagerank(edges, teleport, tolerance=1e-4)
    return Ranks(keys, rank[included])
