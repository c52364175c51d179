"""``scrapy results seeds``."""

import argparse
from pathlib import Path

import numpy as np

from crawlproject.commands import _rows
from crawlproject.wording import counted

SUMMARY = (
    "Propose seeds from different communities of a crawl's folder, a graph folder or an edge list. "
    "Save the output, and give the file to -a seeds=."
)


def add_options(parser: argparse.ArgumentParser) -> None:
    _rows.add_limit_option(parser, 10)
    parser.add_argument(
        "--method",
        choices=("coverage", "communities"),
        default="coverage",
        help="greedy coverage of PageRank (default), or the hubs of HITS communities by Daneshpajouh et al.",
    )


def run(opts: argparse.Namespace) -> None:
    from scipy.sparse import csr_array

    from crawlproject.simulation import graphs, recorded
    from strategies.graph.seeds import propose

    paths = [Path(path).expanduser() for path in opts.folders]
    graph = recorded.read(*paths) if len(paths) > 1 else graphs.load(paths[0])
    links = csr_array((np.ones(len(graph.targets)), graph.targets, graph.offsets), shape=(len(graph), len(graph)))
    seeds = propose(links, graph.rank_within(np.ones(len(graph), bool)), opts.method, opts.limit)
    if opts.format != "text":
        rows = ({"url": graph.name(node), "score": gain} for node, gain in seeds)
        _rows.print_rows(rows, opts.format, fields=("url", "score"))
        return
    total, count = sum(seed.gain for seed in seeds), counted(len(seeds), "seed")
    print(f"# {count} by {opts.method}, with {total:.1%} of the PageRank within two links")
    if len(seeds) < opts.limit:
        print(f"# There are no more: {'all is covered' if opts.method == 'coverage' else 'no community is left'}.")
    _rows.print_lines(f"{graph.name(node)}  # adds {gain:.1%}" for node, gain in seeds)
