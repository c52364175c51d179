"""``scrapy results broken``."""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from scrapy.settings import Settings

from crawlproject import hints
from crawlproject.commands import _rows
from crawlproject.commands._rows import Column
from crawlproject.linkcheck.folders import is_check
from crawlproject.options import ignored_links
from crawlproject.results import CrawlError, broken
from crawlproject.results.broken import BrokenLink
from crawlproject.results.link_status import BROKEN
from crawlproject.results.source import opened
from crawlproject.wording import counted

SUMMARY = "List the broken links, each with the pages that hold it."
COLUMNS = [Column(name) for name in ("url", "verdict", "reason", "status", "sources")]
MAX_SOURCES = 10


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A link is broken if a visitor would fail too: an error such as 404, an unknown host, a redirect loop, a "
        "missing #fragment, or a page that its site calls missing. It is unverified if the answer proves nothing: "
        "401, 403, 429, another site's time-out, an untrusted certificate, or a robots.txt that forbids it. Only a "
        "check, not a crawl, covers fragments and other sites."
    )
    parser.add_argument("--unverified", action="store_true", help="also the links that could not be checked")
    parser.add_argument("--redirected", action="store_true", help="also the links that work through a redirect")
    parser.add_argument("--all", action="store_true", help="both of these, the ignored links, and every source")
    parser.add_argument("--ignore", action="append", default=[], metavar="PATTERN", help="leave out these URLs too")
    parser.add_argument("--ignore-file", metavar="FILE", help="the same, one a line")


def run(opts: argparse.Namespace) -> None:
    own = Settings({"CRAWL_CHECK_IGNORE": opts.ignore, "CRAWL_CHECK_IGNORE_FILE": opts.ignore_file})
    every = (*broken.VERDICTS, broken.IGNORED)
    shown = [verdict for verdict in every if opts.all or verdict == BROKEN or getattr(opts, verdict, False)]
    with opened(opts.folders) as source:
        rows = broken.broken(source.store, every if opts.format == "text" else shown, ignored_links(own))
        if not rows and not any(source.store.select("SELECT 1 FROM visits LIMIT 1")):
            raise CrawlError(f"This crawl has tried no link yet. See: {hints.question('status', *opts.folders)}")
        has_ended, was_check = source.store.meta().get("ended"), is_check(source.store)
    if opts.format == "text":
        _rows.print_lines(line for row in rows if row.verdict in shown for line in _lines(row, opts.all))
        counts = Counter(row.verdict for row in rows)
        if counts[BROKEN]:
            _rows.say(f"{counted(counts[BROKEN], 'broken link')}.")
        else:
            _rows.say(f"{broken.none_broken(rows, 'No broken links')}.")
        if others := broken.others(counts, shown):
            _rows.say(f"Also {others}: --all lists them.")
    else:
        _rows.print_rows(map(asdict, rows), opts.format, COLUMNS)
    if not has_ended:
        _rows.say("The crawl is still running or was interrupted, so there may be more.")
    if not was_check:
        check = "crawlproject check" if hints.is_console() else "scrapy crawl check"
        _rows.say(f"This crawl was no check. `{check}` also tries fragments, files and off-site links.")


def _lines(row: BrokenLink, all_sources: bool) -> Iterator[str]:
    yield row.url
    yield f"  {row.verdict}: {row.reason}"
    sources = row.sources if all_sources else row.sources[:MAX_SOURCES]
    for source in sources:
        text = f'  "{source.text}"' if source.text else ""
        yield f"  on {source.url}{text}" + (f"  as {source.link}" if source.link != row.url else "")
    if rest := len(row.sources) - len(sources):
        yield f"  and {rest:,} more: --all lists them"
    if not row.sources:
        yield "  a seed"
    yield ""
