"""``scrapy results search``."""

import argparse
import re
from dataclasses import asdict
from typing import Any

from crawlproject import hints
from crawlproject.commands import _rows
from crawlproject.commands._progress import Progress
from crawlproject.results.search import SearchHit, search
from crawlproject.results.search.query import parse
from crawlproject.results.source import opened

SUMMARY = "Search the pages' text, titles and anchor text, in any script."
COLUMNS = [_rows.Column(name) for name in ("url", "score", "title", "snippet", "missing")]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Only quotes are an operator. If no page has every word, it tries their beginnings, and then gives the pages "
        "with some of them. Pages that are gone, denied or say noindex are left out. The first search builds an "
        "index."
    )
    parser.add_argument("words", metavar="WORDS", nargs="*", help="""what to find; '"a phrase"' keeps its order""")
    _rows.add_limit_option(parser, 10)
    parse_option = parser._parse_optional

    def only_known(word: str) -> Any:
        """Treat only our own options as options: people search for words such as --force and -static."""
        is_option = word.partition("=")[0] in parser._option_string_actions or re.fullmatch("-n[0-9]+", word)
        return parse_option(word) if is_option else None

    parser._parse_optional = only_known  # type: ignore[method-assign, assignment]


def run(opts: argparse.Namespace) -> None:
    query, progress = " ".join(opts.words), Progress()

    def show(done: int, total: int) -> None:
        if done < total:
            progress.show(f"Indexing: {done:,} of {total:,} pages")
        else:
            progress.clear()

    with opened(opts.folders) as source:
        try:
            hits = search(source, query, opts.limit, show, _rows.say)
        except KeyboardInterrupt:
            progress.clear()
            _rows.say("Stopped. The next search goes on with the index from here.")
            raise
    if not parse(query):
        _rows.say(
            f"There is no word to search for. Put some after the folder: {hints.question('search', 'DIR', 'WORDS')}"
        )
    elif not hits:
        _rows.say("No page matches.")
    elif hits[0].missing:
        _rows.say("No page has all the words. These have some of them.")
    if opts.format == "text":
        _print(hits)
    else:
        _rows.print_rows(map(asdict, hits), opts.format, COLUMNS)


def _print(hits: list[SearchHit]) -> None:
    """Print a field a line, since a terminal would mix up the columns of right-to-left text."""
    for number, hit in enumerate(hits, 1):
        lines = (hit.title, hit.url, hit.snippet, f"Without: {', '.join(hit.missing)}" if hit.missing else "")
        first, *rest = filter(None, lines)
        if number > 1:
            print()
        _rows.print_lines([f"{number:>2}. {first}", *(f"    {line}" for line in rest)])
