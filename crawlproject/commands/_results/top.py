"""``scrapy results top``."""

import argparse
from collections.abc import Iterator
from itertools import chain, islice

from crawlproject import hints
from crawlproject.commands import _rows
from crawlproject.commands._rows import Column
from crawlproject.results.source import opened
from crawlproject.results.survey import Survey
from crawlproject.results.top import RankedPage, top

SUMMARY = "List the most important pages, by their PageRank in the crawled graph."
COLUMNS = [Column("score", "rank", ".3%"), Column("inlinks", "links in"), Column("url"), Column("title")]
TEXT_ROWS = 20


def add_options(parser: argparse.ArgumentParser) -> None:
    _rows.add_limit_option(parser, told=f"{TEXT_ROWS} as text, otherwise all")
    parser.add_argument("--queued", action="store_true", help="list the best pages that are not fetched yet")


def run(opts: argparse.Namespace) -> None:
    limit = opts.limit or (TEXT_ROWS if opts.format == "text" else None)

    def rows() -> Iterator[_rows.Row]:
        """Yield the rows. They are printed outside, or a full disk would be blamed on the crawl's folder."""
        with opened(opts.folders) as source:
            yield from map(vars, top(Survey(source), limit, queued=opts.queued))

    columns = COLUMNS[:3] if opts.queued else COLUMNS
    first = list(islice(pages := rows(), 1))
    _rows.print_rows(chain(first, pages), opts.format, columns, fields=RankedPage.__annotations__)
    if not first:
        lack = "No page is queued" if opts.queued else "No page has been fetched without an error"
        _rows.say(f"{lack}. See: {hints.question('status', *opts.folders)}")
