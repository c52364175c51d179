"""Exports pages or their chunks: all of them, or what an index needs to catch up."""

from collections.abc import Iterable, Iterator
from typing import get_args

from crawlproject.formats import html
from crawlproject.formats.extraction import Text, Wanted
from crawlproject.model import CrawlError
from crawlproject.results.contents import Progress
from crawlproject.results.export import changes, marks, rows
from crawlproject.results.export.comparison import Comparison
from crawlproject.results.export.extractor import Extractor
from crawlproject.results.export.rows import ADDED, CHANGED, ExportedChunk, ExportedPage
from crawlproject.results.export.selection import Selection, judged
from crawlproject.results.pages import Latest
from crawlproject.results.source import Source
from crawlproject.storage import folder


class Export:
    """One export of pages, or of chunks of ``chunk_size`` characters. Its arguments are checked at once."""

    def __init__(
        self,
        source: Source,
        mark: str,
        since: marks.Since | None,
        selection: Selection,
        wanted: Wanted,
        *,
        chunk_size: int = 0,
        progress: Progress | None = None,
    ) -> None:
        """``mark`` is that of the folders, taken before ``source`` was opened."""
        _check_wanted(wanted, chunk_size)
        self._source = source
        self._selection = selection
        self.extractor = Extractor(source, wanted, progress)
        self._since, earlier = marks.split(since, chunk_size)
        self._comparison: Comparison | None = None
        if chunk_size or earlier or not selection.follows_visits:
            if since is not None and not isinstance(since, str):
                raise CrawlError(f"{marks.NEEDS_MARK} Use the mark of an earlier export, not a run or a time.")
            self._comparison = Comparison(source, self._since, earlier, selection, self.extractor, chunk_size)
            mark = marks.join(mark, chunk_size, self._comparison.position)
        self.mark = mark
        """From where a later export goes on, once this one has been read to its end."""

    def pages(self) -> Iterator[ExportedPage]:
        with folder.explained(self._source.path):
            yield from self._comparison.pages() if self._comparison else self._by_history()

    def chunks(self) -> Iterator[ExportedChunk]:
        assert self._comparison is not None
        with folder.explained(self._source.path):
            yield from self._comparison.chunks()

    def _by_history(self) -> Iterator[ExportedPage]:
        """Yield all pages, or those that the visits since the mark have changed."""
        source, wanted = self._source, self.extractor.wanted
        later = None if self._since is None else marks.later(source, self._since)

        def jobs() -> Iterable[tuple[Latest, bool]]:
            if later is None:
                return ((page, False) for page in judged(source, self._selection) if not page.absence)
            return changes.since(source, later, self._selection, reads_archive=not wanted.is_nothing)

        for page, was_in, extracted in self.extractor.each(jobs):
            if later is not None or not page.absence:
                yield rows.of_page(source, page, extracted, wanted, CHANGED if was_in else ADDED)


def _check_wanted(wanted: Wanted, chunk_size: int) -> None:
    if wanted.text not in get_args(Text):
        raise ValueError(f"text must be one of {get_args(Text)}, not {wanted.text!r}")
    if chunk_size and wanted.text == "none":
        raise ValueError("Chunks are made of text, so text cannot be 'none'")
    for selector in wanted.fields.values():
        html.check_field(selector)
