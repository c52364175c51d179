"""An earlier crawl's PageRank, for the strategies that start from it."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.graph import Snapshot
from crawlproject.model import Flag
from crawlproject.results import folders, source
from strategies.contract import Floats


class Ranks:
    """Maps a URL's key to its PageRank, in 16 bytes a URL. The average page has rank 1.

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
    with source.opened(folders.listed(path)) as crawl:
        store = crawl.store
        table = store.load().table()
        included, rank = table.flagged(Flag.INCLUDED), Snapshot(table, store).ranks
        keys = table.key[: table.size][included]
        del table
        return Ranks(keys, rank()[included])
