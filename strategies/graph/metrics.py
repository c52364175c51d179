"""The papers' measures of a crawl order. ``rank`` is the true PageRank of every page, and 0 for one out of reach."""

import numpy as np

from strategies.contract import Floats, Ids


def gathered(rank: Floats, order: Ids) -> Floats:
    """The rank held after each fetch. Its mean is the average cumulative PageRank (Baeza-Yates et al. 2005)."""
    return np.cumsum(rank[order])


def hot_found(rank: Floats, order: Ids, share: float) -> Floats:
    """The share of the hot pages held after each fetch (Cho et al. 1998): the top ``share`` by rank, with ties."""
    levels = _levels(rank)
    count = max(1, round(share * np.count_nonzero(rank)))
    hot = levels >= np.partition(levels, -count)[-count]
    return np.cumsum(hot[order] / hot.sum())


def order_tau(rank: Floats, order: Ids) -> float | None:
    """1 if pages came in the order of their rank, and -1 if in reverse (Baeza-Yates et al. 2005)."""
    return tau(-np.arange(len(order), dtype=np.float64), rank[order])


def tau(first: Floats, second: Floats) -> float | None:
    """Kendall's tau-b; ``None`` where one side is all ties."""
    from scipy.stats import kendalltau  # slow to import

    first, second = _levels(first), _levels(second)
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    return float(kendalltau(first, second, method="asymptotic" if len(first) > 2 else "exact").statistic)


def gap_closed(value: float, bfs: float, omniscient: float) -> float | None:
    """0 for as good as breadth-first and 1 for as good as omniscient; ``None`` if there is no gap to close."""
    return (value - bfs) / (omniscient - bfs) if omniscient - bfs > 1e-9 else None


def _levels(values: Floats) -> Floats:
    """Rounded to 30 bits, so that equal ranks tie even if they were summed in different orders."""
    fractions, exponents = np.frexp(values)
    levels: Floats = np.ldexp(np.round(fractions * 2**30) / 2**30, exponents)
    return levels
