"""``scrapy results rules``."""

from __future__ import annotations

import argparse
import sys
from dataclasses import asdict

from crawlproject.commands import _rows
from crawlproject.commands._rows import Column

SUMMARY = "List the learned URL rules and the parked families, with their evidence and the URLs that they save."
COLUMNS = [Column("kind"), Column("saved"), Column("text", "what"), Column("evidence")]


def add_options(parser: argparse.ArgumentParser) -> None:
    pass


def run(opts: argparse.Namespace) -> bool:
    from crawlproject.results import open_crawl

    with open_crawl(*opts.folders) as crawl:
        found = crawl.findings()
    _rows.print_rows(map(asdict, found), opts.format, COLUMNS)
    if not found:
        print("No rule or trap budget withholds any URL of this crawl.", file=sys.stderr)
    return True
