"""``scrapy results top``."""

from __future__ import annotations

import argparse
import shlex
import sys
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from scrapy.exceptions import UsageError

from crawlproject.commands import _rows
from crawlproject.commands._rows import Column

SUMMARY = "List the most important pages, by their PageRank in the crawled graph."
COLUMNS = [Column("score", "rank", ".3%"), Column("inlinks", "links in"), Column("url"), Column("title")]
TEXT_ROWS = 20


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-n", "--limit", type=int, metavar="N", help=f"how many rows (default: {TEXT_ROWS} as text, otherwise all)"
    )
    parser.add_argument("--queued", action="store_true", help="list the best pages that are not fetched yet")


def run(opts: argparse.Namespace) -> bool:
    from crawlproject.frontier.folder import explained
    from crawlproject.results.source import Source
    from crawlproject.results.survey import Survey
    from crawlproject.results.top import top

    if opts.limit is not None and opts.limit < 1:
        raise UsageError("--limit must be at least 1.", print_help=False)
    limit = opts.limit or (TEXT_ROWS if opts.format == "text" else None)

    def rows() -> Iterator[_rows.Row]:
        """The printing stays outside, or a closed pipe would pass for a fault of the folder."""
        with closing(Source([Path(path).expanduser() for path in opts.folders])) as source, explained(source.path):
            yield from map(vars, top(Survey(source), limit, queued=opts.queued))

    first = list(islice(pages := rows(), 1))
    _rows.print_rows(chain(first, pages), opts.format, COLUMNS[:3] if opts.queued else COLUMNS)
    if not first:
        lack = "No page is queued" if opts.queued else "No page has been fetched without an error"
        print(_rows.printable(f"{lack}. See: scrapy results status {shlex.join(opts.folders)}"), file=sys.stderr)
    return True
