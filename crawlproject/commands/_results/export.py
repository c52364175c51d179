"""``scrapy results export``."""

import argparse
import gzip
import io
import re
import shlex
import signal
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from scrapy.exceptions import UsageError

from crawlproject.commands import _moments, _rows
from crawlproject.results import CrawlError, ExportedPage, open_crawl, output
from crawlproject.results.export import cdxj, documents, graph, wacz
from crawlproject.results.export.marks import Since
from crawlproject.results.source import opened
from crawlproject.results.wording import counted

SUMMARY = "Export the pages with their text (jsonl, csv), the link graph (graphml, edges) or the archive (cdxj, wacz)."
PRINTS_ROWS = False

PAGE_FORMATS = ("jsonl", "csv")
FORMATS = (*PAGE_FORMATS, "graphml", "edges", "cdxj", "wacz")
_EXTENSIONS = {name: name for name in FORMATS} | {"jl": "jsonl", "ndjson": "jsonl", "tsv": "edges", "edgelist": "edges"}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", help="write or replace this file; .gz compresses (default: stdout)")
    add("--format", choices=FORMATS, help="default: by the extension of FILE, else jsonl")
    pages = parser.add_argument_group("pages")
    choice = pages.add_mutually_exclusive_group().add_argument
    choice(
        "--since",
        type=_since,
        metavar="WHEN",
        help="only what was added, changed or removed after a run (its number), a time (2027-01-31, 7d) or a mark",
    )
    choice("--mark-file", metavar="FILE", help="only what is new since the last export with this FILE, with no gap")
    add = pages.add_argument
    add("--text", choices=("main", "all", "none"), help="main, the default, leaves out menus, footers and the like")
    add("--noindex", action="store_true", help="also the pages that say noindex")
    add("--unique", action="store_true", help="leave out the pages that duplicate another")


def _since(text: str) -> Since:
    if re.fullmatch(r"[0-9]{1,7}", text):  # more digits are a date, or Unix time
        return int(text)
    return text if text.startswith("mark") else _moments.moment(text)


def run(opts: argparse.Namespace) -> None:
    target = None if opts.output in (None, "-", "/dev/stdout") else Path(opts.output).expanduser()
    form = _format(opts, target)
    with _tidy_exit():
        if form in PAGE_FORMATS:
            _export_pages(opts, form, target)
            return
        with opened(opts.folders) as source:
            if form == "wacz" and target:
                with output.whole(target) as file:
                    wacz.write(source, file)
            else:
                lines = {"graphml": graph.graphml, "edges": graph.edge_list}
                with _text_output(target) as out:
                    out.writelines(lines[form](source) if form in lines else cdxj.lines(source, cdxj.files(source)))
    if target:
        _rows.say(f"Wrote {target}.")


def _format(opts: argparse.Namespace, target: Path | None) -> str:
    name = target.name.lower() if target else ".jsonl"
    form = opts.format or _EXTENSIONS.get(name.removesuffix(".gz").rpartition(".")[2])
    for_pages = opts.since is not None or opts.mark_file or opts.text or opts.noindex or opts.unique
    if target and target.is_dir():
        problem = f"{target} is a folder. Name a file, such as {target / 'pages.jsonl'}."
    elif form is None:
        problem = f"The name {target} doesn't say what to export. End it in, or add --format, {'|'.join(FORMATS)}."
    elif form == "wacz" and (target is None or name.endswith(".gz")):
        problem = "A WACZ file is a ZIP file, and needs a name: -o crawl.wacz"
    elif for_pages and form not in PAGE_FORMATS:
        problem = f"--since, --mark-file, --text, --noindex and --unique are for jsonl and csv, not for {form}."
    elif opts.unique and (opts.mark_file or opts.since is not None):
        problem = "--unique is for whole exports: a duplicate can replace its original without changing itself."
    elif target and opts.mark_file and target.resolve() == Path(opts.mark_file).expanduser().resolve():
        problem = "--mark-file and -o need a file each."
    else:
        return str(form)
    raise UsageError(problem, print_help=False)


@contextmanager
def _tidy_exit() -> Iterator[None]:
    """Turn SIGTERM into an ordinary exit, so that the draft of the file is deleted."""
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _text_output(target: Path | None) -> Iterator[TextIO]:
    if target is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        with output.explained("the export"):
            yield sys.stdout
            sys.stdout.flush()
        return
    with output.whole(target) as file:
        stream: Any = gzip.GzipFile("", "wb", 6, file) if target.suffix.lower() == ".gz" else file
        with io.TextIOWrapper(stream, "utf-8", newline="") as text:
            yield text


def _export_pages(opts: argparse.Namespace, form: str, target: Path | None) -> None:
    counts, lacking, reasons = Counter[str](), Counter[str](), dict[str, str]()

    def rows(pages: Iterable[ExportedPage]) -> Iterator[dict[str, Any]]:
        for page in pages:
            counts[page.change] += 1
            if (kind := page.detail.partition(":")[0]) in (documents.NOT_ARCHIVED, documents.UNREADABLE):
                lacking[kind] += 1
                reasons.setdefault(kind, page.detail.partition(": ")[2] or cdxj.HOW_TO_ARCHIVE)
            yield vars(page)

    with open_crawl(*opts.folders) as crawl, ExitStack() as stack:
        since = opts.since
        if opts.mark_file:  # it is replaced last, and only if the export is whole
            mark_file = Path(opts.mark_file).expanduser()
            stack.enter_context(output.whole(mark_file)).write(f"{crawl.mark}\n".encode())
            since = (mark_file.is_file() and mark_file.read_text("utf-8-sig", "replace").strip()) or None
        pages = crawl.pages(since=since, text=opts.text or "main", noindex=opts.noindex, unique=opts.unique)
        with _text_output(target) as out:
            if form == "csv":
                _rows.write_csv(rows(pages), list(ExportedPage.__annotations__), out, _cell)
            else:
                _rows.print_rows(rows(pages), form, out=out)
            if since is None and not counts:
                if next(crawl.pages(text="none", noindex=True), None):
                    raise CrawlError("Every page of this crawl says noindex. Add --noindex to export them.")
                raise CrawlError(f"This crawl has no pages yet. See: scrapy results status {shlex.join(opts.folders)}")
    for kind, count in lacking.items():
        _rows.say(f"Warning: no text for {counted(count, 'page')} ({kind}). {reasons[kind]}")
    if lacking[documents.UNREADABLE]:
        verify = f"scrapy folder verify {shlex.join(opts.folders)}"
        _rows.say(f"A refresh archives them again, and the next export has their text. To list the damage: {verify}")
    told = ", ".join(f"{counts[change]:,} {change}" for change in ("added", "changed", "removed"))
    following = "" if opts.mark_file or opts.unique else f" For what comes after: --since {crawl.mark}"
    _rows.say(f"Exported {counted(counts.total(), 'page')}{'' if since is None else f': {told}'}.{following}")


def _cell(value: object) -> object:
    """Make a value safe for a spreadsheet. Unlike a table's cell, it keeps its line breaks and tabs."""
    if not isinstance(value, str):
        return value
    lines = re.split(r"\r\n?|\n", value)
    text = "\n".join("\t".join(map(_rows.printable, line.split("\t"))) for line in lines)
    return _rows.without_formula(text)
