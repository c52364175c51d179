"""The complete link graph that a simulated crawl runs on. Strategies see only the part that was fetched."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject.formats import urls
from crawlproject.results.ranks import Ranks
from strategies.contract import Edges, Floats, Ids, Mask
from strategies.graph.pagerank import pagerank

NAMELESS = "http://graph.invalid/"
"""The URL of every page in a graph without URLs. A number in it would show the ids to the strategies."""


@dataclass(frozen=True, kw_only=True, eq=False)
class WebGraph:
    """Pages are *nodes*, numbered from 0. Node ``n`` links to ``targets[offsets[n]:offsets[n + 1]]``."""

    offsets: NDArray[np.int64]
    targets: Ids
    seeds: Ids
    urls: Sequence[str] | None = None
    labels: Sequence[str] | None = None
    """What the file calls each node, where that is neither a URL nor the node's number."""
    page_order: bool = False
    """Whether a node's links are in the order in which its page has them."""
    anchors: Sequence[str] | None = None
    """One for each of ``targets``."""
    titles: Sequence[str] | None = None

    @classmethod
    def from_edges(
        cls,
        size: int,
        sources: NDArray[Any],
        targets: NDArray[Any],
        seeds: Sequence[int] | Ids,
        anchors: Sequence[str] | None = None,
        **details: Any,
    ) -> WebGraph:
        """Build a graph without self-links and repeated links, keeping each node's links in the order given."""
        kept = np.unique(sources.astype(np.int64) * size + targets, return_index=True)[1]
        kept.sort()
        kept = kept[sources[kept] != targets[kept]]
        kept = kept[np.argsort(sources[kept], kind="stable")]
        return cls(
            offsets=np.concatenate([[0], np.cumsum(np.bincount(sources[kept], minlength=size))]),
            targets=targets[kept].astype(np.int32),
            seeds=np.array(list(dict.fromkeys(seeds)), np.int32),
            anchors=None if anchors is None else [anchors[i] for i in kept.tolist()],
            **details,
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def links(self, node: int) -> Ids:
        return self.targets[self.offsets.item(node) : self.offsets.item(node + 1)]

    def url(self, node: int) -> str:
        return NAMELESS if self.urls is None else self.urls[node]

    def name(self, node: int) -> str:
        """Return a node's URL, or else its label or number."""
        names = self.urls or self.labels
        return names[node] if names else str(node)

    @cached_property
    def keys(self) -> NDArray[np.uint64]:
        """The frontier's key for each node, by which an earlier crawl knows it too."""
        keys = np.fromiter((urls.key(self.name(node)) for node in range(len(self))), np.uint64, len(self))
        repeated = np.ones(len(self), bool)
        repeated[np.unique(keys, return_index=True)[1]] = False
        for node in np.flatnonzero(repeated).tolist():  # published graphs have a few URLs twice
            keys[node] = urls.key(f"{self.name(node)}#{node}")
        return keys

    @cached_property
    def reachable(self) -> Mask:
        """The nodes that a crawl from the seeds can find."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import breadth_first_order

        size, targets = len(self), np.concatenate([self.targets, self.seeds])  # one more node links to the seeds
        offsets = np.append(self.offsets, len(targets))
        matrix = csr_array((np.ones(len(targets)), targets, offsets), shape=(size + 1, size + 1))
        found = np.zeros(size + 1, bool)
        found[breadth_first_order(matrix, size, return_predecessors=False)] = True
        return found[:size]

    @cached_property
    def rank(self) -> Floats:
        """The true PageRank, taken on the reachable part. It sums to 1."""
        return self.rank_within(self.reachable)

    def edges(self, part: Mask) -> Edges:
        """Return the links that have both ends in a part."""
        sources = np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))
        kept = part[sources] & part[self.targets]
        degrees = np.bincount(sources[kept], minlength=len(self))[part]
        return Edges(np.flatnonzero(part).astype(np.int32), degrees.astype(np.int32), self.targets[kept])

    def rank_within(self, part: Mask) -> Floats:
        """Return the PageRank as if the other nodes did not exist."""
        chunks = [self.edges(part)]
        rank = pagerank(lambda: chunks, part.astype(np.float64), tolerance=1e-9)
        return rank / (rank.sum() or 1)

    def ranks(self) -> Ranks:
        """Return the ranks that a complete earlier crawl would have found."""
        return Ranks(self.keys[self.reachable], self.rank[self.reachable])

    def earlier(self, lacking: float, seed: int = 0) -> Ranks:
        """Return the ranks of a simulated earlier crawl that missed a random share of the pages."""
        nodes = np.flatnonzero(self.reachable)
        part = self.reachable.copy()
        part[np.random.default_rng(seed).choice(nodes, round(lacking * len(nodes)), replace=False)] = False
        return Ranks(self.keys[part], self.rank_within(part)[part])
