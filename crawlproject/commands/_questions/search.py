"""``scrapy results search``."""

from __future__ import annotations

import argparse
import io
import re
import sys
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scrapy.exceptions import UsageError

from crawlproject.commands import _rows

if TYPE_CHECKING:
    from crawlproject.results.search import SearchHit

SUMMARY = "Search the pages' text, titles and anchor text, in any script."
COLUMNS = [_rows.Column(name) for name in ("url", "score", "title", "snippet", "missing")]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", metavar="WORDS", nargs="*", help="""what to find; '"a phrase"' keeps its order""")
    parser.add_argument("-n", "--limit", type=int, default=10, metavar="N", help="how many pages (default: 10)")
    parse = parser._parse_optional

    def only_known(word: str) -> Any:
        """People search for --force and -static, which argparse would refuse, or take for -s."""
        is_option = word.partition("=")[0] in parser._option_string_actions or re.fullmatch("-n[0-9]+", word)
        return parse(word) if is_option else None

    parser._parse_optional = only_known  # type: ignore[method-assign, assignment]


def run(opts: argparse.Namespace) -> bool:
    from crawlproject.results.search import search
    from crawlproject.results.search.query import parse
    from crawlproject.results.source import Source

    if opts.limit < 1:
        raise UsageError("--limit must be at least 1.", print_help=False)
    query = " ".join(opts.words)
    with closing(Source([Path(path).expanduser() for path in opts.folders])) as source:
        try:
            hits = search(source, query, opts.limit, _Progress(), _say)
        except KeyboardInterrupt:
            print("\nStopped. The next search goes on with the index from here.", file=sys.stderr)
            raise SystemExit(130) from None
    if not parse(query):
        _say("There is no word to search for. Put some after the folder: scrapy results search DIR WORDS")
    elif not hits:
        _say("No page matches.")
    elif hits[0].missing:
        _say("No page has all the words. These have some of them.")
    if opts.format == "text":
        _print(hits)
    else:
        _rows.print_rows(map(asdict, hits), opts.format, COLUMNS)
    return True


def _print(hits: list[SearchHit]) -> None:
    """A field a line: a terminal would mix up the columns of right-to-left text."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for number, hit in enumerate(hits, 1):
        lines = (hit.title, hit.url, hit.snippet, f"Without: {', '.join(hit.missing)}" if hit.missing else "")
        print("\n" * (number > 1) + f"{number:>2}.", "\n    ".join(map(_rows.printable, filter(None, lines))))


class _Progress:
    """One line that changes in a terminal, and a line every ten seconds in a log."""

    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty()
        self._due = 0.0

    def __call__(self, done: int, total: int) -> None:
        if done == total or time.monotonic() >= self._due:
            self._due = time.monotonic() + (0.2 if self._is_live else 10)
            end = "\r" if self._is_live and done < total else "\n"
            print(f"Indexing: {done:,} of {total:,} page{'s' * (total != 1)}", end=end, file=sys.stderr, flush=True)


def _say(text: str) -> None:
    print(_rows.printable(text), file=sys.stderr)
