"""Measures the quality of a simulated crawl's order."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from crawlproject.simulation.order import Crawled
from crawlproject.simulation.web import WebGraph
from strategies.contract import Ids
from strategies.graph import metrics

CHECKPOINTS = (1, 10, 25)
"""Percentages of the reachable pages."""
HOT = 0.1


def average_cumulative_pagerank(graph: WebGraph, order: Ids) -> float:
    return float(metrics.gathered(graph.rank, order).mean())


def pages_at(graph: WebGraph, percent: float) -> int:
    return max(1, round(int(graph.reachable.sum()) * percent / 100))


def estimate_tau(graph: WebGraph, fetched: Ids) -> float | None:
    """Return how well PageRank on the fetched pages agrees with their true rank (Boldi et al. 2004)."""
    part = np.zeros(len(graph), bool)
    part[fetched] = True
    return metrics.tau(graph.rank_within(part)[fetched], graph.rank[fetched])


def measure(graph: WebGraph, order: Ids, hot: float = HOT) -> dict[str, float | None]:
    """Return every figure by its name. It is ``None`` at a checkpoint that the crawl did not reach."""
    rank, found = metrics.gathered(graph.rank, order), metrics.hot_found(graph.rank, order, hot)
    counts = {percent: pages_at(graph, percent) for percent in CHECKPOINTS}
    figures: dict[str, float | None] = {"average_cumulative_pagerank": float(rank.mean())}
    for name, curve in (("pagerank", rank), ("hot", found)):
        figures |= {f"{name}_at_{p}": float(curve[n - 1]) if n <= len(order) else None for p, n in counts.items()}
    figures["pagerank_at_end"] = min(float(rank[-1]), 1.0)
    figures["tau_order"] = metrics.order_tau(graph.rank, order)
    figures["tau_estimate"] = estimate_tau(graph, order[: counts[25]]) if counts[25] <= len(order) else None
    return figures


def compare(graph: WebGraph, crawls: Mapping[str, Crawled], hot: float = HOT) -> list[dict[str, Any]]:
    """Return a row for each crawl. ``gap_closed`` needs crawls named bfs and omniscient, of as many pages."""
    rows: dict[str, dict[str, Any]] = {
        name: {
            "strategy": name,
            **measure(graph, crawl.order, hot),
            "pages": len(crawl.order),
            "seconds": crawl.seconds,
        }
        for name, crawl in crawls.items()
    }
    baselines = [rows[name] for name in ("bfs", "omniscient") if name in rows]
    for row in rows.values():
        ends = [other["average_cumulative_pagerank"] for other in baselines if other["pages"] == row["pages"]]
        row["gap_closed"] = metrics.gap_closed(row["average_cumulative_pagerank"], *ends) if len(ends) == 2 else None
    return list(rows.values())
