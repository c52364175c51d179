"""``scrapy results markup``."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from crawlproject import hints
from crawlproject.commands import _rows
from crawlproject.commands._exits import FAULTS
from crawlproject.commands._progress import Progress
from crawlproject.commands._rows import Column
from crawlproject.formats.markup import MarkupFault
from crawlproject.formats.markup.wording import MESSAGES
from crawlproject.formats.urls import redact
from crawlproject.results import CrawlError, markup, pages
from crawlproject.results.known import KnownUrls
from crawlproject.results.markup import Checked, Group
from crawlproject.results.source import Source, opened
from crawlproject.wording import counted

SUMMARY = "List HTML errors, duplicate ids, and missing titles and alt texts, with line and column."
NOT_CHECKED = (
    "Not checked: which elements and attributes exist, where they may stand and what values they take, ARIA, "
    "heading levels, and CSS. The W3C's validator checks these: https://validator.w3.org/nu/"
)
_FIELDS = ("code", "message", "element", "url", "line", "column", "excerpt")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = NOT_CHECKED
    parser.add_argument("url", metavar="URL", nargs="?", help="list every fault of this page")
    parser.add_argument("--all", action="store_true", help="list every occurrence, instead of each fault once")
    for name, verb in (("--only", "report only"), ("--ignore", "leave out")):
        text = f"{verb} these, such as missing-alt,old-doctype"
        parser.add_argument(name, type=_codes, action="extend", default=[], metavar="CODES", help=text)
    parser.add_argument("--exit-code", action="store_true", help=f"exit with {FAULTS} if there is a fault, for CI")


def _codes(text: str) -> list[str]:
    codes = [code.strip() for code in text.split(",")]
    if unknown := [code for code in codes if code not in MESSAGES]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is no code. Choose from {', '.join(sorted(MESSAGES))}")
    return codes


def run(opts: argparse.Namespace) -> None:
    ignored = set(opts.ignore)
    if opts.only:  # A page that was not checked to its end may have the wanted fault too.
        ignored |= MESSAGES.keys() - {*opts.only, "not-checked"}
    counts: Counter[str] = Counter()
    with opened(opts.folders) as source:
        wanted = pages.current(source, [_url_id(source, opts.url)] if opts.url else None)
        found = _tallied(markup.checked(source, wanted, ignored), counts, opts)
        if opts.url or opts.all:
            _print((_row(url, fault) for url, faults in found for fault in faults), opts.format, _FIELDS)
        else:
            _print(map(_group_row, markup.grouped(found)), opts.format, ("pages", "occurrences", *_FIELDS, "varies"))
    print(_summary(counts, bool(ignored)), NOT_CHECKED, sep="\n", file=sys.stderr)
    if opts.exit_code and counts["faults"]:
        raise SystemExit(FAULTS)


def _url_id(source: Source, url: str) -> int:
    if (url_id := KnownUrls(source).find(url)) is None:
        raise CrawlError(
            f"The crawl has never met {redact(url)}. For similar ones: {hints.question('why', 'DIR', 'URL')}"
        )
    return url_id


def _tallied(found: Iterable[Checked], counts: Counter[str], opts: argparse.Namespace) -> Iterator[Checked]:
    progress = Progress()
    try:
        for url, faults in found:
            counts.update(pages=1, faulty=bool(faults), faults=len(faults))
            if faults and opts.all and sys.stdout.isatty():
                progress.clear()
            yield url, faults
            progress.show(f"Checked {counted(counts['pages'], 'page')}: {counted(counts['faults'], 'fault')}")
    finally:
        progress.clear()
    if counts["pages"]:
        return
    if opts.url:
        raise CrawlError(f"The crawl has archived no HTML page at that URL. See: {hints.question('why', 'DIR', 'URL')}")
    raise CrawlError(
        f"This crawl has archived no HTML page. See what it has with `{hints.question('status', 'DIR')}`, or crawl "
        f"with `{hints.new_crawl()}`. Another project's pages are archived only if it asks."
    )


def _row(url: str, fault: MarkupFault) -> _rows.Row:
    return {field: url if field == "url" else getattr(fault, field) for field in _FIELDS}


def _group_row(group: Group) -> _rows.Row:
    counts = {"pages": group.pages, "occurrences": group.occurrences}
    return {**counts, **_row(group.url, group.fault), "varies": group.varies}


def _print(rows: Iterable[_rows.Row], form: str, fields: Iterable[str]) -> None:
    if form != "text":
        _rows.print_rows(rows, form, [Column(field) for field in fields])
        return
    # As a table, a message, a URL and an excerpt would be wider than any terminal.
    for row in rows:
        place, message = f"{row['url']}:{row['line']}:{row['column']}", f"{row['message']} [{row['code']}]"
        if "pages" in row:
            count = f"{counted(row['pages'], 'page')}, {counted(row['occurrences'], 'time')}"
            lines = [f"{count}: {'(and the like) ' * row['varies']}{message}", f"    {place}"]
        else:
            lines = [f"{place}: {message}"]
        if row["excerpt"]:
            lines.append(f"    {row['excerpt']}")
        _rows.print_lines(lines)


def _summary(counts: Counter[str], is_filtered: bool) -> str:
    pages, kinds = counted(counts["pages"], "HTML page"), " of the chosen kinds" * is_filtered
    if not counts["faults"]:
        return f"No markup faults{kinds} in {pages}."
    return f"{counted(counts['faults'], 'fault')}{kinds} on {counts['faulty']:,} of {pages}."
