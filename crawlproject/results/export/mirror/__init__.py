"""Exports a crawl's pages to a folder of Markdown files."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from crawlproject.formats import documents
from crawlproject.formats.extraction import Wanted
from crawlproject.model import CrawlError
from crawlproject.results.contents import Progress
from crawlproject.results.export.core import Export
from crawlproject.results.export.mirror.updating import sync
from crawlproject.results.export.rows import ExportedPage
from crawlproject.results.export.selection import Selection
from crawlproject.results.source import Source


def write(
    source: Source, mark: str, folder: Path, selection: Selection, wanted: Wanted, progress: Progress | None
) -> tuple[Counter[str], Export]:
    """Bring the folder up to date. Return the outcomes of :func:`sync`, and the export that gave its rows."""
    export = Export(source, mark, None, selection, wanted, progress=progress)  # a bad argument leaves the folder alone

    def pages(since: str | None) -> Iterator[ExportedPage]:
        nonlocal export
        export = Export(source, mark, since, selection, wanted, progress=progress)
        yield from export.pages()
        if since is None and not export.extractor.pages_read:  # before the files of an earlier export are deleted
            raise CrawlError(f"{source.path} has no pages to export, so {folder} is left as it is.")

    # Without `visited_since`, which may differ each time: a mark allows for that.
    options = ascii(
        (selection.noindex, selection.unique, wanted.metadata, dict(wanted.fields), documents.is_installed())
    )
    outcomes = sync(pages, lambda: export.mark, options, folder)
    return outcomes, export
