"""PageRank of a stored crawl."""

from collections.abc import Callable, Iterator

import numpy as np

from crawlproject.frontier.duplicates.merging import seen_edges
from crawlproject.frontier.model import Flag
from crawlproject.frontier.store import Store
from crawlproject.frontier.table import UrlTable
from strategies.contract import Edges, Floats
from strategies.graph.pagerank import pagerank

CACHED_LINKS = 50_000_000  # 200 MB; a larger graph is read again for each sweep


def ranking(table: UrlTable, store: Store) -> Callable[[], Floats]:
    """Take a snapshot, and return the function that ranks it by id. Another thread may call that."""
    included, version = table.flagged(Flag.INCLUDED), store.graph_version()
    original = table.original[: table.size].copy()

    def edges() -> Iterator[Edges]:
        return (seen_edges(chunk, original, included) for chunk in store.edges(version))

    def rank() -> Floats:
        teleport = (included & (original == 0)).astype(np.float64)
        chunks, links = list[Edges](), 0
        for chunk in edges():
            chunks.append(chunk)
            if (links := links + len(chunk.targets)) > CACHED_LINKS:
                chunks.clear()
                return pagerank(edges, teleport, tolerance=1e-4)
        return pagerank(lambda: chunks, teleport, tolerance=1e-5)

    return rank
