"""``scrapy results changes``."""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from scrapy.exceptions import UsageError

from crawlproject.commands import _moments, _rows
from crawlproject.commands._rows import Column
from crawlproject.formats.urls import redact
from crawlproject.results import CrawlError, CrawlResults, PageChange, PageVersion, open_crawl
from crawlproject.wording import timestamp
from strategies.revisit.alignment import hunks

SUMMARY = "List the pages that are new, changed or gone, or show how one page changed."
COLUMNS = [Column("change"), Column("fetched_at", "found"), Column("url"), Column("note")]
VERSION_COLUMNS = [
    Column("number", "version"),
    Column("run"),
    Column("change"),
    Column("fetched_at", "found"),
    Column("confirmed_at", "last seen"),
    Column("note"),
]
_COLOURS = {"-": "31", "+": "32", "@": "36"}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", nargs="?", help="show this page's latest change as a diff")
    choice = parser.add_mutually_exclusive_group().add_argument
    choice("--since", type=_moments.moment, metavar="WHEN", help="such as 2027-01-31, '2027-01-31 18:00' or 7d")
    choice("--run", type=int, metavar="N", help="in this run, counted from 1 (default: the latest)")
    choice("--versions", action="store_true", help="list the versions of URL")
    choice("--between", type=int, nargs=2, metavar=("OLD", "NEW"), help="compare these two versions of URL")
    choice("--show", type=int, metavar="N", help="print this version of URL as it is archived")


def run(opts: argparse.Namespace) -> None:
    url = opts.url
    if not url and (opts.versions or opts.between or opts.show is not None):
        raise UsageError("--versions, --between and --show need a URL after DIR.", print_help=False)
    with open_crawl(*opts.folders) as crawl:
        if opts.run is not None and opts.run not in (numbers := [run.number for run in crawl.runs()]):
            raise CrawlError(f"There is no run {opts.run}: the latest is {max(numbers, default=0)}.")
        if not url:
            _list(crawl, opts)
        elif not (versions := crawl.versions(url)):
            raise CrawlError(_unknown(crawl, url))
        elif opts.versions:
            _rows.print_rows((_row(version, opts.format) for version in versions), opts.format, VERSION_COLUMNS)
        elif opts.show is not None:
            _show(crawl, _version(versions, opts.show))
        elif pair := _pair(versions, opts):
            _diff(crawl, *pair, opts.format)
        else:
            _rows.say(f"{versions[0].url} was not found changed {_period(crawl, opts)}.")


def _list(crawl: CrawlResults, opts: argparse.Namespace) -> None:
    counts = Counter(dict.fromkeys(("new", "changed", "gone"), 0))

    def rows() -> Iterator[_rows.Row]:
        for change in crawl.changes(since=opts.since, run=opts.run):
            counts[change.change] += 1
            yield _row(change, opts.format)

    _rows.print_rows(rows(), opts.format, COLUMNS, fields=PageChange.__annotations__)
    if not counts.total():
        _rows.say(f"No page was found new, changed or gone {_period(crawl, opts)}.")
    elif opts.format == "text":
        _rows.say(f"{', '.join(f'{count:,} {name}' for name, count in counts.items())} {_period(crawl, opts)}.")


def _period(crawl: CrawlResults, opts: argparse.Namespace) -> str:
    if opts.since:
        return f"since {_moments.shown(opts.since)}"
    for run in reversed(crawl.runs()):
        if opts.run in (None, run.number):
            ending = "" if run.ended_at else ", not ended"
            return f"in run {run.number} ({run.mode}, started {_moments.shown(run.started_at)}{ending})"
    return "yet"


def _row(found: PageChange | PageVersion, form: str) -> _rows.Row:
    write = _moments.shown if form == "text" else timestamp
    row: dict[str, Any] = {name: write(v) if isinstance(v, datetime) else v for name, v in vars(found).items()}
    if "record" in row:
        row["archived"] = row.pop("record") is not None
    return row | {"note": _note(found)} if form == "text" else row


def _note(found: PageChange | PageVersion) -> str:
    return found.detail or (f"HTTP {found.status}" if found.change == "gone" else found.title)


def _unknown(crawl: CrawlResults, url: str) -> str:
    if status := crawl.url(url):
        facts = ", ".join(filter(None, (status.state, status.reason, f"HTTP {status.status}" if status.status else "")))
        return f"{status.url} has no versions, since it has never been fetched as a page ({facts})."
    nearest = "".join(f" Did you mean {known}?" for known in crawl.nearest(redact(url), 1))
    return f"The crawl has never met {redact(url)}.{nearest}"


def _version(versions: list[PageVersion], number: int) -> PageVersion:
    if not 1 <= number <= len(versions):
        raise CrawlError(f"{versions[0].url} has no version {number}: its latest is {len(versions)}.")
    return versions[number - 1]


def _pair(versions: list[PageVersion], opts: argparse.Namespace) -> tuple[PageVersion | None, PageVersion] | None:
    if opts.between:
        return _version(versions, opts.between[0]), _version(versions, opts.between[1])
    if opts.since:
        found = [version for version in versions if version.fetched_at >= opts.since]
    else:
        found = versions[-1:] if opts.run is None else [version for version in versions if version.run == opts.run]
    if not found:
        return None
    # A page that comes back is compared with what it last showed.
    earlier = [v for v in versions[: found[0].number - 1] if v.has_content or not found[-1].has_content]
    # In a period that starts before the first fetch, that is the oldest version to compare with.
    return next(iter(earlier[-1:] or found[:-1]), None), found[-1]


def _show(crawl: CrawlResults, version: PageVersion) -> None:
    page = crawl.page(version.url, version.number)
    if page is None:
        raise CrawlError(f"Version {version.number} of {version.url} was not archived.")
    if sys.stdout.isatty():
        _rows.print_lines(page.text.splitlines())
    else:
        sys.stdout.buffer.write(page.body)


def _diff(crawl: CrawlResults, old: PageVersion | None, new: PageVersion, form: str) -> None:
    lines = crawl.diff(old, new)
    if form != "text":
        _rows.print_rows([{**_row(new, form), "compared_with": old and old.number, "diff": lines}], form)
        return
    lines = list(map(_rows.printable, lines))
    _rows.print_lines([new.url, f"--- {_heading(old)}", f"+++ {_heading(new)}"])
    _rows.write_lines(_coloured(lines) if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else lines)
    if not lines:
        _rows.say("These versions show the same text, links and pictures.")


def _heading(version: PageVersion | None) -> str:
    if version is None:
        return "no earlier content"
    note = version.detail or ("" if version.has_content else f"HTTP {version.status}")
    return ", ".join(
        filter(None, (f"version {version.number}", _moments.shown(version.fetched_at), version.change, note))
    )


def _coloured(lines: list[str]) -> Iterator[str]:
    """Colour a diff. Where one line replaces another, the words that differ are inverted: lines may be long."""
    marks = f" {''.join(line[0] for line in lines)} "
    for n, line in enumerate(lines):
        words = line[1:].split(" ")
        first = n - (line[0] == "+")
        if first >= 0 and marks[first + 1 : first + 3] == "-+" and marks[first] != "-" and marks[first + 3] != "+":
            for hunk in hunks(lines[first][1:].split(" "), lines[first + 1][1:].split(" ")):
                for place in hunk[n - first]:
                    words[place] = f"\x1b[7m{words[place]}\x1b[27m"
        yield f"\x1b[{_COLOURS[line[0]]}m{line[0]}{' '.join(words)}\x1b[m" if line[0] in _COLOURS else line
