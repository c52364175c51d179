"""``scrapy results report``."""

import argparse
import sys
from pathlib import Path

from crawlproject.commands import _rows
from crawlproject.model import CrawlError
from crawlproject.results import output
from crawlproject.results.source import opened
from crawlproject.results.survey import Survey

SUMMARY = "Write a report of the crawl, as one HTML file that needs no network."
PRINTS_ROWS = False
NAME = "report.html"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="FILE", help=f"write or replace this file, or - (default: DIR/{NAME})"
    )


def run(opts: argparse.Namespace) -> None:
    from crawlproject.results.report import render

    paths = [Path(path).expanduser() for path in opts.folders]
    # A report gets passed on, so it doesn't tell where on this machine the crawl lies.
    names = [path.name if path.is_absolute() else str(path) for path in paths]
    with opened(paths) as source:
        page = render(Survey(source), names).encode(errors="backslashreplace")
    if opts.output in ("-", "/dev/stdout"):
        sys.stdout.buffer.write(page)
        return
    place = Path(opts.output or paths[0]).expanduser()
    target = place / NAME if place.is_dir() else place
    try:
        with output.whole(target) as file:
            file.write(page)
    except CrawlError as error:
        if opts.output:
            raise
        raise CrawlError(f"{error} Name another file with -o.") from None
    _rows.say(f"The report is in {target}. Open it in a browser.")
