"""``scrapy results export``."""

import argparse
import gzip
import io
import os
import re
import shlex
import signal
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TextIO, get_args

from scrapy.exceptions import UsageError

from crawlproject import hints
from crawlproject.commands import _moments, _rows
from crawlproject.commands._progress import Progress
from crawlproject.formats import html
from crawlproject.formats.extraction import Text, Wanted
from crawlproject.results import CrawlError, ExportedChunk, ExportedPage, contents, output, pages
from crawlproject.results.export import cdxj, graph, marks, mirror, rows, wacz
from crawlproject.results.export.core import Export
from crawlproject.results.export.marks import Since
from crawlproject.results.export.selection import REFRESH, Selection, VisitedSince
from crawlproject.results.source import Source, opened
from crawlproject.wording import counted

SUMMARY = "Export the pages (jsonl, csv, markdown), the link graph (graphml, edges) or the archive (cdxj, wacz)."
PRINTS_ROWS = False

PAGE_FORMATS = ("jsonl", "csv")
FILE_FORMATS = (*PAGE_FORMATS, "graphml", "edges", "cdxj", "wacz")
FORMATS = (*FILE_FORMATS, "markdown")
_PAGE_OPTIONS = ("since", "mark_file", "text", "metadata", "field", "chunks", "noindex", "unique", "visited_since")
_EXTENSIONS = {name: name for name in FILE_FORMATS}
_EXTENSIONS |= {"jl": "jsonl", "ndjson": "jsonl", "tsv": "edges", "edgelist": "edges"}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A selector is XPath if it starts with /, ./, (, a function or an axis, and otherwise CSS, with ::text and "
        "::attr(NAME) as in Scrapy. To get only its first match, write it like (//h2)[1]. A mark file moves on once "
        "the export is written, so keep the export until you have loaded it. To replay a wacz, crawl with -s "
        "CRAWL_ASSETS=True."
    )
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", help="write or replace this file; .gz compresses (default: stdout)")
    add("--format", choices=FORMATS, help="default: by the extension of FILE, else jsonl; markdown writes a folder")
    group = parser.add_argument_group("pages")
    choice = group.add_mutually_exclusive_group().add_argument
    choice(
        "--since",
        type=_since,
        metavar="WHEN",
        help="only what was added, changed or removed after a run (its number), a time (2027-01-31, 7d) or a mark",
    )
    choice("--mark-file", metavar="FILE", help="only what is new since the last export with this FILE, with no gap")
    add = group.add_argument
    add("--text", choices=get_args(Text), help="main, the default, and markdown leave out menus, footers and the like")
    add("--metadata", action="store_true", help="add the language, author, dates and structured data")
    add(
        "--field",
        action="append",
        type=_field,
        metavar="NAME=SELECTOR",
        help="add what this CSS or XPath selector finds; may be repeated",
    )
    size = _rows.number(int, 1, 10**15, "a number of characters, such as 1500")
    add("--chunks", type=size, metavar="N", help="a row for each chunk of at most N characters, not for each page")
    add("--noindex", action="store_true", help="also the pages that say noindex")
    add("--unique", action="store_true", help="leave out the pages that duplicate another")
    add(
        "--visited-since",
        type=_visited_since,
        metavar="WHEN",
        help="leave out, or remove, the pages not visited since a run (its number), a time (30d) or, "
        f"with '{REFRESH}', the latest refresh that finished",
    )


def _since(text: str) -> Since:
    return text if text.startswith("mark") else _run_or_moment(text)


def _visited_since(text: str) -> VisitedSince:
    return REFRESH if text.lower() == REFRESH else _run_or_moment(text)


def _run_or_moment(text: str) -> int | datetime:
    is_run = re.fullmatch(r"[0-9]{1,7}", text)  # more digits are a date, or Unix time
    return int(text) if is_run else _moments.moment(text)


def _field(text: str) -> tuple[str, str]:
    name, _, selector = (part.strip() for part in text.partition("="))
    if not selector or not re.fullmatch(r"[^\[\]()/]+", name):  # else the "=" is the selector's own
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=SELECTOR, such as 'price=.price::text'")
    try:
        html.check_field(selector)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return name, selector


def run(opts: argparse.Namespace) -> None:
    target = None if opts.output in (None, "-", "/dev/stdout") else Path(opts.output).expanduser()
    form = _format(opts, target)
    if problem := _conflict(opts, form, target):
        raise UsageError(problem, print_help=False)
    with _tidy_exit():
        if form == "markdown" and target:
            _export_markdown(opts, target)
        elif form in PAGE_FORMATS:
            _export_pages(opts, form, target)
        else:
            _export_file(opts, form, target)


def _format(opts: argparse.Namespace, target: Path | None) -> str:
    if opts.format:
        return str(opts.format)
    if target is None:
        return "jsonl"
    if target.is_dir() or opts.output.endswith(("/", os.sep)):
        if opts.text == "markdown":
            return "markdown"
        if target.is_dir():
            raise UsageError(f"{_name_a_file(target)} Or add --format markdown to fill it.", print_help=False)
    if form := _EXTENSIONS.get(target.name.lower().removesuffix(".gz").rpartition(".")[2]):
        return form
    problem = f"The name {target} doesn't say what to export. End it in, or add --format, {'|'.join(FILE_FORMATS)}."
    raise UsageError(f"{problem} For a folder of .md files, add --format markdown.", print_help=False)


def _name_a_file(folder: Path) -> str:
    return f"{folder} is a folder. Name a file, such as {folder / 'pages.jsonl'}."


def _conflict(opts: argparse.Namespace, form: str, target: Path | None) -> str | None:
    """Return what is wrong with these options together, if anything is."""
    given = [name for name in _PAGE_OPTIONS if getattr(opts, name) is not None and getattr(opts, name) is not False]
    if repeated := [name for name, count in Counter(name for name, _ in opts.field or ()).items() if count > 1]:
        return f"--field {repeated[0]} is given twice. Give each field a name of its own."
    if form == "markdown":
        return _markdown_conflict(opts, target)
    if target and target.is_dir():
        return _name_a_file(target)
    if form == "wacz" and (target is None or target.name.lower().endswith(".gz")):
        return "A WACZ file is a ZIP file, and needs a name: -o crawl.wacz"
    if given and form not in PAGE_FORMATS:
        return f"--{given[0].replace('_', '-')} is for jsonl and csv, not for {form}."
    needs_mark = opts.chunks or opts.unique or opts.visited_since is not None
    if needs_mark and opts.since is not None and not isinstance(opts.since, str):
        return f"{marks.NEEDS_MARK} Use --mark-file, or give --since the mark of an earlier export."
    if opts.chunks and opts.text == "none":
        return "Chunks are made of text, so --chunks doesn't go with --text none."
    if target and opts.mark_file and target.resolve() == Path(opts.mark_file).expanduser().resolve():
        return "--mark-file and -o need a file each."
    return None


def _markdown_conflict(opts: argparse.Namespace, target: Path | None) -> str | None:
    if target is None or target.is_file():
        return "--format markdown writes a folder: -o FOLDER. For Markdown in rows, use --text markdown."
    if opts.since is not None or opts.mark_file:
        return "A folder of Markdown files keeps its own mark. Leave out --since and --mark-file."
    if opts.chunks or opts.text not in (None, "markdown"):
        return "A folder of Markdown files holds whole pages' main text. Leave out --chunks and --text."
    return None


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


def _export_file(opts: argparse.Namespace, form: str, target: Path | None) -> None:
    """Export the link graph or the archive."""
    with opened(opts.folders) as source:
        if form == "wacz" and target:
            with output.whole(target) as file:
                wacz.write(source, file)
        else:
            with _text_output(target) as out:
                out.writelines(_lines(source, form))
    if target:
        _rows.say(f"Wrote {target}.")


def _lines(source: Source, form: str) -> Iterable[str]:
    if form == "cdxj":
        return cdxj.lines(source, cdxj.files(source))
    return graph.graphml(source) if form == "graphml" else graph.edge_list(source)


def _export_pages(opts: argparse.Namespace, form: str, target: Path | None) -> None:
    counts, progress = Counter[str](), Progress()
    selection = Selection(opts.noindex, opts.unique, opts.visited_since)
    wanted = Wanted(opts.text or "main", opts.metadata, dict(opts.field or ()))
    columns = rows.columns(wanted, of_chunks=bool(opts.chunks))

    def cells(found: Iterable[ExportedPage | ExportedChunk]) -> Iterator[dict[str, Any]]:
        for row in found:
            counts[row.change] += 1
            yield {name: getattr(row, name) for name in columns}

    show = None if target is None and sys.stdout.isatty() else partial(_show, progress)  # never between the rows
    since = opts.since
    mark_file = Path(opts.mark_file).expanduser() if opts.mark_file else None
    mark = marks.take([Path(path).expanduser() for path in opts.folders])
    with opened(opts.folders) as source, ExitStack() as stack:
        stack.callback(progress.clear)
        if mark_file and mark_file.is_file():
            since = mark_file.read_text("utf-8-sig", "replace").strip() or None
        export = Export(source, mark, since, selection, wanted, chunk_size=opts.chunks or 0, progress=show)
        if mark_file:  # it is replaced last, and only if the export is whole
            stack.enter_context(output.whole(mark_file)).write(f"{export.mark}\n".encode())
        found = cells(export.chunks() if opts.chunks else export.pages())
        with _text_output(target) as out:
            if form == "csv":
                _rows.write_csv(found, columns, out, _cell)
            else:
                _rows.print_rows(found, form, out=out)
            if since is None and not export.extractor.pages_read:
                raise _nothing_to_export(source, opts)
    _warn_without_text(export, opts)
    following = "" if mark_file else f" For what comes after: --since {export.mark}"
    exported = counted(counts.total(), "chunk" if opts.chunks else "page")
    changes = "" if since is None else f": {_changes(counts)}"
    _rows.say(f"Exported {exported}{changes}.{following}")


def _export_markdown(opts: argparse.Namespace, target: Path) -> None:
    progress = Progress()
    selection = Selection(opts.noindex, opts.unique, opts.visited_since)
    wanted = Wanted("markdown", opts.metadata, dict(opts.field or ()))
    mark = marks.take([Path(path).expanduser() for path in opts.folders])
    with opened(opts.folders) as source, ExitStack() as stack:
        stack.callback(progress.clear)
        counts, export = mirror.write(source, mark, target, selection, wanted, partial(_show, progress))
    _warn_without_text(export, opts)
    _rows.say(f"Markdown files in {target}: {_changes(counts)}.")
    if counts["blocked"]:
        raise CrawlError(f"No file was written for {counted(counts['blocked'], 'page')}: one of yours is in the way.")


def _changes(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[change]:,} {change}" for change in (rows.ADDED, rows.CHANGED, rows.REMOVED))


def _show(progress: Progress, done: int, total: int) -> None:
    progress.show(f"Exporting: {done:,} of {counted(total, 'page')}")


def _nothing_to_export(source: Source, opts: argparse.Namespace) -> CrawlError:
    if not opts.noindex and {page.noindex for page in pages.current(source)} == {True}:
        return CrawlError("Every page of this crawl says noindex. Add --noindex to export them.")
    return CrawlError(f"This crawl has no pages yet. See: {hints.question('status', *opts.folders)}")


def _warn_without_text(export: Export, opts: argparse.Namespace) -> None:
    extractor = export.extractor
    for lack, cause, count in extractor.gaps():
        warning = f"Warning: {lack} {counted(count, 'page')} ({cause})."
        if cause == contents.NOT_ARCHIVED:
            warning += f" {cdxj.HOW_TO_ARCHIVE}"
        elif example := extractor.examples[cause]:
            warning += f" {'For example' if count > 1 else 'Detail'}: {example}"
        _rows.say(warning)
    if extractor.without_text[contents.UNREADABLE]:
        verify = f"{hints.command('folder')} verify {shlex.join(opts.folders)}"
        _rows.say(f"A refresh archives them again, and the next export has their text. To list the damage: {verify}")


def _cell(value: object) -> object:
    """Make a value safe for a spreadsheet. Unlike a table's cell, it keeps its line breaks and tabs."""
    if isinstance(value, list | dict):
        return _rows.as_json(value)
    if not isinstance(value, str):
        return value
    lines = re.split(r"\r\n?|\n", value)
    text = "\n".join("\t".join(map(_rows.printable, line.split("\t"))) for line in lines)
    return _rows.without_formula(text)
