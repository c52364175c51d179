"""``scrapy results report``."""

from __future__ import annotations

import argparse
import sys
from contextlib import closing
from pathlib import Path

from crawlproject.commands import _rows

SUMMARY = "Write a report of the crawl, as one HTML file that needs no network."
PRINTS_ROWS = False
NAME = "report.html"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "-O", "--output", metavar="FILE", help=f"write or replace this file, or - (default: DIR/{NAME})"
    )


def run(opts: argparse.Namespace) -> bool:
    from crawlproject.frontier.folder import explained
    from crawlproject.frontier.model import CrawlError
    from crawlproject.results.report import render
    from crawlproject.results.source import Source
    from crawlproject.results.survey import Survey

    paths = [Path(path).expanduser() for path in opts.folders]
    # A report gets passed on, so it doesn't tell where on this machine the crawl lies.
    names = [path.name if path.is_absolute() else str(path) for path in paths]
    with closing(Source(paths)) as source, explained(source.path):
        file = None if opts.output == "-" else _file(opts.output or paths[0], source.folders)
        page = render(Survey(source), names).encode(errors="backslashreplace")
    if file is None:
        sys.stdout.buffer.write(page)
        return True
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(page)
    except OSError as error:
        raise CrawlError(f"Cannot write {file}: {error.strerror}. Name another file with -o.") from error
    print(f"The report is in {_rows.printable(str(file))}. Open it in a browser.", file=sys.stderr)
    return True


def _file(wanted: str | Path, folders: list[Path]) -> Path:
    from crawlproject.frontier.model import CrawlError

    file = Path(wanted).expanduser()
    if file.is_dir():
        return file / NAME
    is_inside = any(file.resolve().is_relative_to(folder.resolve()) for folder in folders)
    if is_inside and file.exists() and file.suffix.lower() not in (".html", ".htm"):
        raise CrawlError(f"{file} belongs to the crawl. Name another file with -o.")
    return file
