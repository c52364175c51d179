"""The link graph at one moment, and its PageRank."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.originals import seen_edges
from crawlproject.frontier.partitioning import Partitioning
from crawlproject.frontier.store import Store
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Flag
from strategies.contract import Edges, Floats
from strategies.graph.pagerank import pagerank


class Snapshot:
    """The link graph at one moment. Another thread may read it while the crawl goes on.

    Among other workers it has one node more than the table, for all the URLs that this worker has never heard of.
    """

    CACHED_LINKS = 16_000_000  # 64 MB; a larger graph is read again for each sweep

    def __init__(self, table: UrlTable, store: Store, partitioning: Partitioning | None = None) -> None:
        self.size = table.size
        self._store = store
        self._version = store.graph_version()
        self._others = partitioning.incoming_edges(table.size) if partitioning else None
        has_copies = table.original[: self.size].any()  # if not, its zeros take no memory
        self._original = (
            self.column(table.original) if has_copies else np.zeros(self.size + bool(self._others), np.int32)
        )
        self.included = self.column(table.flagged(Flag.INCLUDED)) & (self._original == 0)
        self._cache: list[Edges] | None = None

    def column(self, values: NDArray[Any], rest: int = 0) -> NDArray[Any]:
        """Return a copy of one of the strategy's numbers, with a value for each node."""
        return np.concatenate([values[: self.size], np.full(1 if self._others else 0, rest, values.dtype)])

    def edges(self) -> Iterator[Edges]:
        return self._read() if self._cache is None else iter(self._cache)

    def _read(self) -> Iterator[Edges]:
        chunks: list[Edges] = []
        links = 0
        for chunk in self._chunks():
            links += len(chunk.targets)
            chunks = [*chunks, chunk] if links <= self.CACHED_LINKS else []
            yield chunk
        self._cache = chunks if links <= self.CACHED_LINKS else None

    def _chunks(self) -> Iterator[Edges]:
        for chunk in self._store.edges(self._version):
            yield seen_edges(chunk, self._original, self.included)
        if self._others:
            wanted = np.append(self.included[:-1], True)
            yield from (seen_edges(chunk, self._original, wanted) for chunk in self._others())

    def ranks(self) -> Floats:
        """PageRank by id. A page without links to it has 1."""
        return pagerank(self.edges, self.included.astype(np.float64), tolerance=1e-5)[: self.size]
