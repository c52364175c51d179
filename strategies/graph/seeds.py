"""Chooses seeds that cover different parts of a known graph."""

from collections.abc import Callable, Iterable, Iterator
from heapq import heapify, heappop, heappush
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from strategies.contract import Floats, Ids, Mask

SKETCHES = 24
CANDIDATES = 300
SWAPS = 50
CORE_DENSITY = 0.5
HITS_SWEEPS = 60


class Seed(NamedTuple):
    node: int
    gain: float
    """The rank within two links of it that no earlier seed reaches."""


def propose(links: csr_array, rank: Floats, method: str, count: int) -> list[Seed]:
    """Up to ``count`` seeds, best first. ``links[i, j]`` is 1 if page i links to page j."""
    left, seeds = rank.copy(), []
    reach = {node: _near(links, node) for node in METHODS[method](links, rank, count)}
    heap = sorted((-np.inf, node) for node in reach)
    while heap:
        node = heappop(heap)[1]
        gain = float(left[reach[node]].sum())
        if heap and gain < -heap[0][0]:
            heappush(heap, (-gain, node))
        else:
            seeds.append(Seed(node, gain))
            left[reach[node]] = 0
    return seeds


def _near(links: csr_array, node: int) -> Ids:
    """The distinct pages within two links of one."""
    first = links.indices[links.indptr[node] : links.indptr[node + 1]]
    starts, counts = links.indptr[first], links.indptr[first + 1] - links.indptr[first]
    second = links.indices[np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]
    pages = np.concatenate([[node], first, second])
    seen_at = np.empty(links.shape[0], np.intp)  # untouched entries cost nothing, so this beats sorting
    seen_at[pages] = order = np.arange(len(pages))
    return pages.compress(seen_at[pages] == order).astype(np.int32)


def _estimate_reach(links: csr_array, rank: Floats, rng: np.random.Generator) -> Floats:
    """For every page at once, about how much rank lies within two links (Cohen 1997).

    Give each page an exponential time with its rank as the rate: the least time in a set has their sum as its rate.
    """
    linking = np.flatnonzero(np.diff(links.indptr))
    total = np.zeros(len(rank))
    for _ in range(SKETCHES):
        least = rng.exponential(size=len(rank)) / np.maximum(rank, 1e-30)
        for _hop in range(2 if len(linking) else 0):
            least[linking] = np.minimum(
                least[linking], np.minimum.reduceat(least[links.indices], links.indptr[linking])
            )
        total += least
    return (SKETCHES - 1) / total


def coverage(links: csr_array, rank: Floats, count: int) -> list[int]:
    """Choose seeds by greedy coverage, then try swaps: an early seed may add little once the later ones are there."""
    seeds = list(islice(_greedy(links, rank), count))
    candidates = np.argsort(-_estimate_reach(links, rank, np.random.default_rng(0)))[:CANDIDATES].tolist()
    reach = {node: _near(links, node) for node in [*seeds, *candidates]}
    times_covered = np.bincount(np.concatenate([reach[node] for node in seeds]), minlength=len(rank))
    for place, seed in enumerate(seeds[:SWAPS]):
        times_covered[reach[seed]] -= 1
        left = rank * (times_covered == 0)
        seeds[place] = max([seed, *candidates], key=lambda node: float(left[reach[node]].sum()))
        times_covered[reach[seeds[place]]] += 1
    return seeds


def _greedy(links: csr_array, rank: Floats) -> Iterator[int]:
    """Yield seeds, each of which adds the most rank within two links.

    A page's gain only falls as seeds are chosen, so it is counted again only when it comes to the top (Leskovec et al.
    2007). Every page is a candidate, and starts with a generous estimate.
    """
    left, rng = rank.copy(), np.random.default_rng(0)
    bounds = np.full(len(rank), np.inf)
    while left.any():
        bounds = np.minimum(bounds, 1.5 * _estimate_reach(links, left, rng))
        heap = list(zip((-bounds).tolist(), range(len(rank)), strict=True))
        heapify(heap)
        # Pages of one site often share a gain, and lose it together. Estimating anew then beats counting each.
        work_left, chosen = SKETCHES * (links.nnz + len(rank)), False
        while heap and (work_left > 0 or not chosen) and left.any():
            node = heappop(heap)[1]
            near = _near(links, node)
            gain = bounds[node] = left[near].sum()
            work_left -= 2000 + 4 * len(near)
            if heap and gain < -heap[0][0]:
                heappush(heap, (-gain, node))
            elif not gain:
                return
            else:
                left[near], bounds[node], chosen = 0, 0, True
                yield node


def communities(links: csr_array, rank: Floats, count: int) -> Iterator[int]:
    """Daneshpajouh, Nasiri and Ghodsi 2008: take the best hub of the top bipartite core, remove the core, repeat."""
    into = links.T.tocsr()
    alive = np.ones(len(rank), bool)
    for _ in range(count):
        if (scores := _hits(links, into, alive)) is None:
            return
        hub, authority = scores
        hubs, authorities = _core(links, into, alive, hub, authority)
        yield int(hubs[0])
        alive[hubs] = alive[authorities] = False


def _hits(links: csr_array, into: csr_array, alive: Mask) -> tuple[Floats, Floats] | None:
    """Hub and authority scores among the remaining pages (Kleinberg 1999); ``None`` if no link is left."""
    hub = alive / max(alive.sum(), 1)
    for _ in range(HITS_SWEEPS):
        authority = (into @ hub) * alive
        hub, before = (links @ authority) * alive, hub
        if not hub.any():
            return None
        hub /= hub.sum()
        if np.abs(hub - before).sum() < 1e-4:
            break
    return hub, authority


def _core(links: csr_array, into: csr_array, alive: Mask, hub: Floats, authority: Floats) -> tuple[Ids, Ids]:
    """The pages that link to the top authority, best first, and the best authorities for which they stay dense."""
    top = int(authority.argmax())
    hubs = into.indices[into.indptr[top] : into.indptr[top + 1]]
    hubs = hubs[alive[hubs]]
    hubs = hubs[np.argsort(-hub[hubs], kind="stable")]
    votes = np.bincount(links[hubs].indices, minlength=len(alive)) * alive
    linked = np.flatnonzero(votes)
    linked = linked[np.argsort(-authority[linked], kind="stable")]
    density = np.cumsum(votes[linked]) / (len(hubs) * np.arange(1, len(linked) + 1))
    return hubs, linked[np.logical_and.accumulate(density >= CORE_DENSITY)].astype(np.int32)


METHODS: dict[str, Callable[[csr_array, Floats, int], Iterable[int]]] = {
    "coverage": coverage,
    "communities": communities,
}
