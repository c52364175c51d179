"""``scrapy results``: answers from a crawl's folder. Scrapy loads this for every command, so it imports lazily."""

from __future__ import annotations

import argparse
import sys

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from crawlproject.commands import _rows


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "seeds DIR [options]"

    def short_desc(self) -> str:
        return "Read a crawl's results"

    def long_desc(self) -> str:
        return (
            "seeds: propose seeds from different communities of a crawl's folder, a graph folder or an edge list. "
            "Save the output, and give the file to -a seeds=."
        )

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        _rows.add_format_option(parser)
        parser.add_argument("-n", "--limit", type=int, default=10, metavar="N", help="how many rows (default: 10)")
        parser.add_argument(
            "--method",
            choices=("coverage", "communities"),
            default="coverage",
            help="greedy coverage of PageRank (default), or the hubs of HITS communities by Daneshpajouh et al.",
        )

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlproject.frontier.model import CrawlError

        if unknown := [word for word in args if word.startswith("-")]:
            raise UsageError(f"There is no option {unknown[0]}.")
        if len(args) != 2 or args[0] != "seeds":
            raise UsageError("Name what to show and one folder, as in: scrapy results seeds crawls/example")
        if opts.limit < 1:
            raise UsageError("--limit must be at least 1.")
        try:
            with _rows.quiet_pipe():
                _seeds(args[1], opts)
        except CrawlError as error:
            print(f"Error: {_rows.printable(str(error))}", file=sys.stderr)
            self.exitcode = 1


def _seeds(path: str, opts: argparse.Namespace) -> None:
    import numpy as np
    from scipy.sparse import csr_array

    from crawlproject.simulation import graphs
    from strategies.graph.seeds import propose

    graph = graphs.load(path)
    links = csr_array((np.ones(len(graph.targets)), graph.targets, graph.offsets), shape=(len(graph), len(graph)))
    seeds = propose(links, graph.rank_within(np.ones(len(graph), bool)), opts.method, opts.limit)
    if opts.format != "text":
        _rows.print_rows(({"url": graph.name(node), "score": gain} for node, gain in seeds), opts.format)
        return
    total, count = sum(seed.gain for seed in seeds), f"{len(seeds)} seed{'s' * (len(seeds) != 1)}"
    print(f"# {count} by {opts.method}, with {total:.1%} of the PageRank within two links")
    if len(seeds) < opts.limit:
        print(f"# There are no more: {'all is covered' if opts.method == 'coverage' else 'no community is left'}.")
    for node, gain in seeds:
        print(f"{_rows.printable(graph.name(node))}  # adds {gain:.1%}")
