"""``scrapy simulate order``."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from scrapy.exceptions import UsageError

from crawlproject import hints
from crawlproject.commands._rows import Column, number, say
from crawlproject.commands._simulate import common
from crawlproject.frontier.scoring import StrategyError
from crawlproject.results.ranks import Ranks
from crawlproject.simulation import graphs, order, synthetic
from crawlproject.simulation.measures import CHECKPOINTS, compare
from crawlproject.simulation.order import SIMULATED, Crawled
from crawlproject.simulation.web import WebGraph
from strategies import Strategy
from strategies.selection import DEFAULT

SUMMARY = "Compare how early each strategy fetches the pages with the most PageRank."


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Columns: 'average' is the PageRank gathered so far, averaged over all fetches. 'gap' puts that on a scale "
        "from bfs (0%) to omniscient (100%), which knows the true ranks. 'PR@10%' is the PageRank gathered after a "
        "tenth of the pages, and 'hot@10%' the share of the hot pages found by then. 'tau-order' is Kendall's tau "
        "between the order of fetching and the true ranks, and 'tau-est' that between the ranks computed from the "
        "first quarter of the pages and their true ranks. A graph's folder has edges.tsv, and may have urls.txt (line "
        "1 is id 0), seeds.txt, and a file named page-order if links are in the order of their page. Failures, "
        "robots.txt and sitemaps are not simulated."
    )
    count = number(int, 1, 2**31 - 1, "a whole number, 1 or more")
    seconds = number(float, 0, 1e6, "a number of seconds, such as 15 or 0.5")
    parser.usage = "%(prog)s (GRAPH | --generate PAGES) [options]"
    add = parser.add_argument
    add("graph", nargs="?", metavar="GRAPH", help="a crawl's folder, a graph's folder or an edge list")
    add("--strategies", metavar="NAMES", help="names or dotted paths, separated by commas (default: the main ones)")
    add("--limit", type=count, metavar="PAGES", help="stop each crawl after this many pages")
    add("--hot", type=_share, default=0.1, metavar="SHARE", help="the top share of pages that are hot (default: 0.1)")

    add = parser.add_argument_group("the web").add_argument
    add("--seeds", help="ids or URLs, separated by commas or in a file (default: the graph's own, or its first page)")
    add("--generate", type=count, metavar="PAGES", help="generate a web of this many pages")
    add("--sites", type=count, metavar="N", help="its number of sites (default: one for each 100 pages)")

    add = parser.add_argument_group("connections and politeness").add_argument
    add("--connections", type=count, default=1, metavar="N", help="pages in flight (default: 1)")
    add("--delay", type=seconds, default=0.0, metavar="SECONDS", help="a host's rest after each page (default: 0)")
    add("--per-host", type=count, metavar="N", help="pages in flight on a host (default: 1 with a delay, else any)")
    add("--response-time", type=seconds, default=1.0, metavar="SECONDS", help="a page's average time (default: 1)")

    group = parser.add_argument_group("what the strategies are told")
    add = group.add_mutually_exclusive_group().add_argument
    add("--earlier", type=Path, metavar="DIR", help="an earlier crawl's folder, or an earlier graph")
    add("--earlier-lacks", type=_share, metavar="SHARE", help="make up an earlier crawl that lacks this share of pages")
    add = group.add_argument
    add("--topic", default="", metavar="WORDS", help="words for the focused strategy")
    add("--coverage", type=_share, default=0.0, metavar="SHARE", help="the guaranteed share at which rankmass stops")


_share = number(
    lambda text: float(text[:-1]) / 100 if text.endswith("%") else float(text), 0, 1, "a share, such as 0.2 or 20%"
)


def run(options: argparse.Namespace) -> bool:

    if (options.graph is None) == (options.generate is None):
        raise UsageError(f"Give either a GRAPH or --generate PAGES. See: {hints.command('simulate')} order -h")
    if options.sites and not options.generate:
        raise UsageError("--sites goes with --generate.")
    strategies = _strategies(options)
    graph = _graph(options)
    pages = min(int(graph.reachable.sum()), options.limit or len(graph))
    passed_on = ("connections", "per_host", "delay", "response_time", "limit", "topic", "coverage")
    conditions = {name: getattr(options, name) for name in passed_on}
    conditions |= {"earlier": _earlier(options, graph), "seed": options.random_seed}

    def simulate(strategy: type[Strategy], show: Callable[[str], None]) -> Crawled:
        return order.simulate(graph, strategy, progress=lambda n: show(f"{n:,} of {pages:,} pages"), **conditions)

    table, plot = partial(_table, options, graph), partial(_plot, options, graph)
    return common.compare(options, strategies, simulate, StrategyError, table, plot)


def _strategies(options: argparse.Namespace) -> dict[str, type[Strategy]]:

    has_earlier = options.earlier is not None or options.earlier_lacks is not None
    asked_for = {"historical": has_earlier, "focused": options.topic, "rankmass": options.coverage}
    usual = ["bfs", "backlinks", "opic", "pagerank", *filter(asked_for.get, asked_for), DEFAULT, "omniscient"]
    found = common.classes("strategy", options.strategies, usual, SIMULATED, Strategy)
    for name, option in (("historical", "--earlier or --earlier-lacks"), ("focused", "--topic")):
        if not asked_for[name] and any(issubclass(strategy, SIMULATED[name]) for strategy in found.values()):
            say(f"Warning: {name} has little to go by without {option}.")
    return found


def _graph(options: argparse.Namespace) -> WebGraph:

    if options.generate:
        graph = synthetic.generate(options.generate, options.sites, options.random_seed)
    else:
        graph = graphs.load(options.graph)
    if options.seeds:
        is_file = os.path.isfile(options.seeds)  # noqa: PTH113 - Path raises for a long list of seeds
        graph = graphs.with_seeds(graph, Path(options.seeds) if is_file else options.seeds)
    reached = int(graph.reachable.sum())
    seeds = graph.name(graph.seeds.item(0)) if len(graph.seeds) == 1 else f"{len(graph.seeds):,} seeds"
    if reached < len(graph) / 2:
        say(f"Warning: only {reached:,} of {len(graph):,} pages can be reached from {seeds}. --seeds names others.")
    elif options.format == "text":
        say(f"{len(graph):,} pages and {len(graph.targets):,} links; {reached:,} can be reached from {seeds}")
    return graph


def _earlier(options: argparse.Namespace, graph: WebGraph) -> Ranks | None:

    if options.earlier_lacks is not None:
        return graph.earlier(options.earlier_lacks, options.random_seed)
    return graphs.earlier_ranks(options.earlier, graph) if options.earlier else None


def _table(options: argparse.Namespace, graph: WebGraph, crawls: dict[str, Crawled]) -> common.Table:

    rows = compare(graph, crawls, options.hot)
    columns = [
        Column("strategy"),
        Column("average_cumulative_pagerank", "average", ".3f"),
        Column("gap_closed", "gap", "z.0%"),
        *(Column(f"pagerank_at_{percent}", f"PR@{percent}%", ".1%") for percent in CHECKPOINTS),
        Column("hot_at_10", "hot@10%", ".1%"),
        Column("tau_order", "tau-order", "z.2f"),
        Column("tau_estimate", "tau-est", "z.2f"),
    ]
    if options.limit or options.coverage:
        columns += [Column("pages", spec=","), Column("pagerank_at_end", "PR@end", ".1%")]
    if options.connections > 1 or options.delay:
        columns.append(Column("seconds", spec=",.0f"))
    return rows, [column for column in columns if not rows or any(row[column.field] is not None for row in rows)]


def _plot(options: argparse.Namespace, graph: WebGraph, crawls: dict[str, Crawled]) -> None:
    from crawlproject.simulation import plots

    name = Path(options.graph).absolute().name if options.graph else "A generated web"
    orders = {strategy: crawl.order for strategy, crawl in crawls.items()}
    plots.draw(graph, orders, options.plot, f"{name}: {int(graph.reachable.sum()):,} pages", options.hot)
