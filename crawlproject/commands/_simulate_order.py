"""``scrapy simulate order``. numpy and the frontier are imported only once it runs."""

from __future__ import annotations

import argparse
import math
import os
import sys
from collections.abc import Callable
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scrapy.exceptions import UsageError

from crawlproject.commands import _rows
from crawlproject.commands._progress import Progress
from crawlproject.commands._rows import Column, say

if TYPE_CHECKING:
    from crawlproject.results.ranks import Ranks
    from crawlproject.simulation.order import Crawled
    from crawlproject.simulation.web import WebGraph
    from strategies import Strategy

SUMMARY = "Compare how early each strategy fetches the pages with the most PageRank."
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_options(parser: argparse.ArgumentParser) -> None:
    count = _number(int, 1, 2**31 - 1, "a whole number, 1 or more")
    seconds = _number(float, 0, 1e6, "a number of seconds, such as 15 or 0.5")
    parser.usage = "%(prog)s (GRAPH | --generate PAGES) [options]"
    add = parser.add_argument
    add("graph", nargs="?", metavar="GRAPH", help="a crawl's folder, a graph's folder or an edge list")
    add("--strategies", metavar="NAMES", help="names or dotted paths, separated by commas (default: the main ones)")
    _rows.add_format_option(parser)
    add("--plot", type=Path, metavar="FILE", help="also draw the results into a .png, .svg or .pdf file")
    add("--limit", type=count, metavar="PAGES", help="stop each crawl after this many pages")
    add("--hot", type=_share, default=0.1, metavar="SHARE", help="the top share of pages that are hot (default: 0.1)")

    add = parser.add_argument_group("the web").add_argument
    add("--seeds", help="ids or URLs, separated by commas or in a file (default: the graph's own, or its first page)")
    add("--generate", type=count, metavar="PAGES", help="generate a web of this many pages")
    add("--sites", type=count, metavar="N", help="its number of sites (default: one for each 100 pages)")
    whole = _number(int, 0, math.inf, "a whole number, 0 or more")
    add("--random-seed", type=whole, default=0, metavar="N", help="for all that is drawn by chance (default: 0)")

    add = parser.add_argument_group("connections and politeness").add_argument
    add("--connections", type=count, default=1, metavar="N", help="pages in flight (default: 1)")
    add("--delay", type=seconds, default=0.0, metavar="SECONDS", help="a host's rest after each page (default: 0)")
    add("--per-host", type=count, metavar="N", help="pages in flight on a host (default: 1 with a delay, else any)")
    add("--response-time", type=seconds, default=1.0, metavar="SECONDS", help="a page's average time (default: 1)")

    group = parser.add_argument_group("what the strategies are told")
    add = group.add_mutually_exclusive_group().add_argument
    add("--earlier", type=Path, metavar="DIR", help="an earlier crawl's folder, or an earlier graph")
    add(
        "--earlier-lacks", type=_share, metavar="SHARE", help="make up an earlier crawl without this share of the pages"
    )
    add = group.add_argument
    add("--topic", default="", metavar="WORDS", help="words for the focused strategy")
    add("--coverage", type=_share, default=0.0, metavar="SHARE", help="the guaranteed share at which rankmass stops")


def _number(kind: Callable[[str], float], low: float, high: float, wanted: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")
        return value

    return parse


_share = _number(
    lambda text: float(text[:-1]) / 100 if text.endswith("%") else float(text), 0, 1, "a share, such as 0.2 or 20%"
)


def run(options: argparse.Namespace) -> bool:
    """A strategy that fails is named, and the others are still compared."""
    from crawlproject.frontier.scoring import StrategyError
    from crawlproject.simulation import measures, order

    _check(options)
    strategies = _strategies(options)
    graph = _graph(options)
    earlier = _earlier(options, graph)
    pages = min(int(graph.reachable.sum()), options.limit or len(graph))
    passed_on = ("connections", "per_host", "delay", "response_time", "limit", "topic", "coverage")
    conditions = {name: getattr(options, name) for name in passed_on}
    crawls: dict[str, Crawled] = {}
    progress = Progress()
    for number, (name, strategy) in enumerate(strategies.items(), 1):

        def report(done: int, label: str = f"{name} ({number} of {len(strategies)})") -> None:
            progress.show(f"{label}: {done:,} of {pages:,} pages")

        try:
            crawls[name] = order.simulate(
                graph, strategy, earlier=earlier, seed=options.random_seed, progress=report, **conditions
            )
        except StrategyError as error:
            progress.clear()
            say(f"Error: {error}")
        finally:
            progress.clear()
    try:
        _rows.print_rows(rows := measures.compare(graph, crawls, options.hot), options.format, _columns(options, rows))
    finally:  # also if nobody reads the rows
        if options.plot and crawls:
            _plot(options, graph, crawls)
    return len(crawls) == len(strategies)


def _check(options: argparse.Namespace) -> None:
    """Whatever would otherwise fail only after a long run."""
    from crawlproject.model import CrawlError

    if (options.graph is None) == (options.generate is None):
        raise UsageError("Give either a GRAPH or --generate PAGES. See: scrapy simulate order -h")
    if options.sites and not options.generate:
        raise UsageError("--sites goes with --generate.")
    if options.plot:
        if options.plot.suffix.lower() not in PLOT_SUFFIXES:
            raise UsageError(f"--plot takes a file whose name ends in one of {', '.join(PLOT_SUFFIXES)}.")
        if not options.plot.parent.is_dir():
            raise CrawlError(f"Cannot write {options.plot}: there is no folder {options.plot.parent}.")
        if find_spec("matplotlib") is None:
            raise CrawlError("--plot needs matplotlib: install it, or this package's plot extra.")


def _strategies(options: argparse.Namespace) -> dict[str, type[Strategy]]:
    from crawlproject.model import CrawlError
    from crawlproject.options import strategy_class
    from crawlproject.simulation.order import SIMULATED
    from strategies.selection import DEFAULT

    has_earlier = options.earlier is not None or options.earlier_lacks is not None
    asked_for = {"historical": has_earlier, "focused": options.topic, "rankmass": options.coverage}
    names = (options.strategies or "").replace(",", " ").split()
    usual = ["bfs", "backlinks", "opic", "pagerank", *filter(asked_for.get, asked_for), DEFAULT, "omniscient"]
    found = {}
    for name in names or usual:
        if "." in name:
            sys.path.append(str(Path.cwd()))  # outside a project, Scrapy doesn't look for modules here
            found[name] = strategy_class(name, "One of --strategies")
        elif name.lower() in SIMULATED:
            found[name.lower()] = SIMULATED[name.lower()]
        else:
            raise CrawlError(
                f"There is no strategy called {name!r}. Did you mean {get_close_matches(name, SIMULATED, 1, 0)[0]!r}? "
                f"Choices: {', '.join(SIMULATED)}, or the dotted path of a class."
            )
    for name, option in (("historical", "--earlier or --earlier-lacks"), ("focused", "--topic")):
        if not asked_for[name] and any(issubclass(strategy, SIMULATED[name]) for strategy in found.values()):
            say(f"Warning: {name} has little to go by without {option}.")
    return found


def _graph(options: argparse.Namespace) -> WebGraph:
    from crawlproject.simulation import graphs, synthetic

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
    from crawlproject.simulation import graphs

    if options.earlier_lacks is not None:
        return graph.earlier(options.earlier_lacks, options.random_seed)
    return graphs.earlier_ranks(options.earlier, graph) if options.earlier else None


def _columns(options: argparse.Namespace, rows: list[dict[str, Any]]) -> list[Column]:
    from crawlproject.simulation.measures import CHECKPOINTS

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
    return [column for column in columns if not rows or any(row[column.field] is not None for row in rows)]


def _plot(options: argparse.Namespace, graph: WebGraph, crawls: dict[str, Crawled]) -> None:
    from crawlproject.model import CrawlError
    from crawlproject.simulation import plots

    name = Path(options.graph).absolute().name if options.graph else "A generated web"
    orders = {strategy: crawl.order for strategy, crawl in crawls.items()}
    try:
        plots.draw(graph, orders, options.plot, f"{name}: {int(graph.reachable.sum()):,} pages", options.hot)
    except OSError as error:
        raise CrawlError(f"Cannot write {options.plot}: {error.strerror}.") from error
