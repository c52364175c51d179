"""``scrapy results hosts``."""

import argparse

from crawlproject import hints
from crawlproject.commands import _moments, _rows
from crawlproject.commands._rows import Column
from crawlproject.results.hosts import HostStatus, hosts
from crawlproject.results.source import opened
from crawlproject.results.survey import Survey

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
    _rows.add_limit_option(parser)


def run(opts: argparse.Namespace) -> None:
    with opened(opts.folders) as source:
        count, found = hosts(Survey(source), opts.limit)
    _rows.print_rows(
        (_row(host, opts.format) for host in found), opts.format, COLUMNS, fields=HostStatus.__annotations__
    )
    if not count:
        _rows.say(f"The crawl has no host to ask. See: {hints.question('status', *opts.folders)}")


def _row(host: HostStatus, form: str) -> _rows.Row:
    if host.paused_until and form == "text":
        return vars(host) | {"trouble": f"paused until {_moments.shown(host.paused_until)}: {host.trouble}"}
    return vars(host)
