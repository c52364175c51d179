"""Pictures of simulated crawls. This module needs the ``plot`` extra."""

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, StrMethodFormatter

from crawlproject.simulation import measures
from crawlproject.simulation.changes import Changes
from crawlproject.simulation.revisit import Revisited
from crawlproject.simulation.web import WebGraph
from strategies.contract import Floats, Ids
from strategies.graph import metrics

POINTS = 500
ESTIMATES = (0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
"""Where in a crawl its estimate of the ranks is judged. Each takes a PageRank computation."""

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe and Ito's, colour-blind safe
_STYLES = [{"color": colour, "linestyle": line} for line in ("-", "--", "-.") for colour in _COLOURS]
_BASELINES = {"bfs": {"color": "#888888"}, "omniscient": {"color": "black", "linestyle": ":"}}


def draw(graph: WebGraph, orders: Mapping[str, Ids], path: Path, title: str, hot: float = measures.HOT) -> None:
    """Plot the crawl orders, with a panel for each measure. The file's suffix chooses its format."""
    figure = Figure(figsize=(11, 8.5), layout="constrained")
    (gathered, found), (estimate, agreement) = figure.subplots(2, 2)
    pages = int(graph.reachable.sum())
    styles = cycle(_STYLES)
    for row, (name, order) in enumerate(orders.items()):
        style: dict[str, Any] = _BASELINES.get(name) or next(styles)
        _curve(gathered, metrics.gathered(graph.rank, order), pages, label=name, **style)
        _curve(found, metrics.hot_found(graph.rank, order, hot), pages, **style)
        counts = np.unique([max(1, round(share * len(order))) for share in ESTIMATES])
        taus = np.array([measures.estimate_tau(graph, order[:count]) for count in counts], float)
        estimate.plot(counts / pages, taus, marker="o", markersize=3, **style)
        bars = agreement.barh(row, metrics.order_tau(graph.rank, order) or 0, color=style["color"], height=0.6)
        agreement.bar_label(bars, fmt="%.2f", padding=3)

    gathered.set(title="PageRank gathered")
    found.set(title=f"Hot pages found (the top {100 * hot:g}% by PageRank)")
    estimate.set(title="PageRank of the crawled part against the true one", ylabel="Kendall's tau")
    for axes in (gathered, found, estimate):
        axes.set(xlabel="pages fetched", xlim=(0, 1.01 * max(map(len, orders.values())) / pages))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
    for axes in (gathered, found):
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    agreement.set(title="Order of fetching against order of PageRank", xlabel="Kendall's tau")
    agreement.set_yticks(range(len(orders)), [name.rpartition(".")[2] for name in orders])
    agreement.axvline(0, color="black", linewidth=0.8)
    agreement.margins(x=0.2)
    agreement.invert_yaxis()
    _save(figure, path, title, len(orders))


def draw_revisits(changes: Changes, runs: Mapping[str, Revisited], path: Path, title: str) -> None:
    """Plot how stale each policy leaves the copies, and where it spends its visits."""
    figure = Figure(figsize=(11, 8), layout="constrained")
    (stale, age), (course, spent) = figure.subplots(2, 2, height_ratios=(2, 3))
    counts = np.array([len(times) for times in changes.times])
    kinds = np.unique(np.log2(counts + 1).astype(int), return_inverse=True)[1]  # pages that change about as often
    sizes = np.bincount(kinds)
    days = np.linspace(0, changes.days, 25)
    styles = cycle(_STYLES)
    for row, (name, run) in enumerate(runs.items()):
        style: dict[str, Any] = _BASELINES["bfs"] if name == "uniform" else next(styles)
        stale.bar_label(stale.barh(row, 1 - run.freshness, color=style["color"]), fmt="{:.2%}", padding=3)
        age.bar_label(age.barh(row, run.age, color=style["color"]), fmt="{:.3g}", padding=3)
        course.plot((days[1:] + days[:-1]) / 2, 1 - run.staleness(days), label=name, **style)
        visits = np.bincount(kinds, run.visits) / sizes
        spent.plot(np.bincount(kinds, counts) / sizes, visits, marker="o", markersize=3, **style)

    stale.set(title="Share of time that a copy is stale")
    stale.xaxis.set_major_formatter(PercentFormatter(1))
    age.set(title="Average age of a copy, in days")
    for axes in (stale, age):
        axes.set_yticks(range(len(runs)), [name.rpartition(".")[2] for name in runs])
        axes.margins(x=0.15)
        axes.invert_yaxis()
    course.set(title="Freshness over time", xlabel="days", xlim=(0, changes.days))
    course.yaxis.set_major_formatter(PercentFormatter(1))
    spent.set(title="Where the visits go", xlabel="changes of a page", ylabel="visits to it", xscale="symlog")
    spent.set(xlim=(0, None), ylim=(0, None))
    spent.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
    for axes in (course, spent):
        axes.grid(alpha=0.3)
    _save(figure, path, title, len(runs))


def _save(figure: Figure, path: Path, title: str, entries: int) -> None:
    figure.legend(loc="outside lower center", ncols=min(entries, 6), frameon=False)
    figure.suptitle(title, parse_math=False)
    figure.savefig(path, dpi=110)


def _curve(axes: Axes, values: Floats, pages: int, **style: Any) -> None:
    counts = np.unique(np.linspace(0, len(values), POINTS).round().astype(int))
    axes.plot(counts / pages, np.concatenate([[0], values])[counts], **style)
