"""``scrapy results broken``."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from crawlproject.commands import _rows
from crawlproject.commands._rows import Column

if TYPE_CHECKING:
    from crawlproject.results.broken import BrokenLink

SUMMARY = "List the broken links, each with the pages that hold it."
COLUMNS = [Column(name) for name in ("url", "verdict", "reason", "status", "sources")]
MAX_SOURCES = 10


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--unverified", action="store_true", help="also the links that could not be checked")
    parser.add_argument("--redirected", action="store_true", help="also the links that work through a redirect")
    parser.add_argument("--all", action="store_true", help="both of these, and the faults on the ignore list")
    parser.add_argument("--ignore", action="append", default=[], metavar="PATTERN", help="leave out these URLs too")
    parser.add_argument("--ignore-file", metavar="FILE", help="the same, one a line")
    parser.add_argument("--all-sources", action="store_true", help=f"in text, more than {MAX_SOURCES} pages a link")


def run(opts: argparse.Namespace) -> bool:
    from scrapy.settings import Settings
    from scrapy.utils.conf import arglist_to_dict

    from crawlproject.options import ignored_links
    from crawlproject.results import broken
    from crawlproject.results.source import Source
    from crawlproject.results.wording import counted

    own = Settings({"CRAWL_CHECK_IGNORE": opts.ignore, "CRAWL_CHECK_IGNORE_FILE": opts.ignore_file})
    ignore = [*ignored_links(own), *ignored_links(Settings(arglist_to_dict(opts.set)))]
    every = (*broken.VERDICTS, broken.IGNORED)
    shown = [verdict for verdict in every if opts.all or verdict == broken.BROKEN or getattr(opts, verdict, False)]
    with closing(Source([Path(folder).expanduser() for folder in opts.folders])) as source:
        rows = list(broken.broken(source, every if opts.format == "text" else shown, ignore))
        meta = source.store.meta()
    if opts.format != "text":
        _rows.print_rows(map(asdict, rows), opts.format, COLUMNS)
        return True

    counts = Counter(row.verdict for row in rows)
    lines = [line for row in rows if row.verdict in shown for line in _lines(row, opts.all_sources)]
    lines.append(f"{counted(counts[broken.BROKEN], 'broken link') if counts[broken.BROKEN] else 'No broken links'}.")
    if others := broken.others(counts, shown):
        lines.append(f"Also {others}: --all lists them.")
    if not meta.get("ended"):
        lines.append("The crawl is still running or was interrupted, so there may be more.")
    if "ignored_links" not in meta.get("notes", {}):
        lines.append("This crawl was no check. `scrapy crawl check` also tries fragments, files and off-site links.")
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        print(_rows.printable(line).encode(encoding, "backslashreplace").decode(encoding))
    return True


def _lines(row: BrokenLink, all_sources: bool) -> Iterator[str]:
    yield row.url
    yield f"  {row.verdict}: {row.reason}"
    sources = row.sources if all_sources else row.sources[:MAX_SOURCES]
    for source in sources:
        text = f'  "{source.text}"' if source.text else ""
        yield f"  on {source.url}{text}" + (f"  as {source.link}" if source.link != row.url else "")
    if rest := len(row.sources) - len(sources):
        yield f"  and {rest:,} more: --all-sources lists them"
    if not row.sources:
        yield "  a seed"
    yield ""
