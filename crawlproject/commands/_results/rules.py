"""``scrapy results rules``."""

import argparse
from dataclasses import asdict

from crawlproject.commands import _rows
from crawlproject.commands._rows import Column
from crawlproject.results import Finding, open_crawl

SUMMARY = "List the learned URL rules and the suspected traps, with their evidence and the URLs that they save."
COLUMNS = [Column("kind"), Column("saved"), Column("text", "what"), Column("evidence")]


def run(opts: argparse.Namespace) -> None:
    with open_crawl(*opts.folders) as crawl:
        found = crawl.findings()
    _rows.print_rows(map(asdict, found), opts.format, COLUMNS, fields=Finding.__annotations__)
    if not found:
        _rows.say("No rule or trap budget withholds any URL of this crawl.")
