"""``scrapy results hosts``."""

from __future__ import annotations

import argparse
import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from scrapy.exceptions import UsageError

from crawlproject.commands import _moments, _rows
from crawlproject.commands._rows import Column

if TYPE_CHECKING:
    from crawlproject.results.hosts import HostStatus

SUMMARY = "List the hosts with their pages, queues and errors, the gap between requests, and any pause."
COLUMNS = [
    Column("host"),
    *(Column(name, spec=",") for name in ("pages", "queued", "errors", "forbidden")),
    Column("response_time", "response (s)", ".3f"),
    Column("gap", "gap (s)", ".3f"),
    Column("gap_reason", "set by"),
    Column("trouble"),
]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--limit", type=int, metavar="N", help="how many rows (default: all)")


def run(opts: argparse.Namespace) -> bool:
    from crawlproject.frontier.folder import explained
    from crawlproject.results.hosts import hosts
    from crawlproject.results.source import Source
    from crawlproject.results.survey import Survey

    if opts.limit is not None and opts.limit < 1:
        raise UsageError("--limit must be at least 1.", print_help=False)
    with closing(Source([Path(path).expanduser() for path in opts.folders])) as source, explained(source.path):
        count, found = hosts(Survey(source), opts.limit)
    _rows.print_rows((_row(host, opts.format) for host in found), opts.format, COLUMNS)
    if not count:
        message = f"The crawl has no host to ask. See: scrapy results status {shlex.join(opts.folders)}"
        print(_rows.printable(message), file=sys.stderr)
    return True


def _row(host: HostStatus, form: str) -> _rows.Row:
    if host.paused_until is None:
        return vars(host)
    if form == "text":
        return vars(host) | {"trouble": f"paused until {_moments.shown(host.paused_until)}: {host.trouble}"}
    return vars(host) | {"paused_until": host.paused_until.isoformat(timespec="seconds")}
