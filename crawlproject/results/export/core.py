"""Exports pages or their chunks: all of them, or what an index needs to catch up."""

import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from crawlproject.formats import html
from crawlproject.formats.extraction import Extracted, Text, Wanted
from crawlproject.model import CrawlError
from crawlproject.results import contents, pages
from crawlproject.results.export import changes, ledger, marks, rows
from crawlproject.results.export.ledger import Held, Ledger, Position
from crawlproject.results.export.rows import ADDED, CHANGED, ExportedChunk, ExportedPage
from crawlproject.results.export.selection import Selection, judged
from crawlproject.results.pages import Latest
from crawlproject.results.source import SENT, Source
from crawlproject.storage import folder

logger = logging.getLogger(__name__)

Progress = Callable[[int, int], None]
"""Is called with how many pages have been read, and of how many."""

PROGRESS_SECONDS = 0.2
COMMIT_ROWS = 200
"""Rows wait for a commit of the ledger until they are this many, or stem from this much of the archive."""
COMMIT_BYTES = 4 << 20

T = TypeVar("T")
Row = TypeVar("Row", ExportedPage, ExportedChunk)

_WHOLE_PAGE = 0  # the id of a page's only row, in a ledger


class _Update(NamedTuple):
    """A page that an export with a ledger has to look at."""

    key: int
    version: int
    held: Held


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
        self._wanted = wanted
        self._chunk_size = chunk_size
        self._progress = progress
        self._since, self._earlier = marks.split(since, chunk_size)
        self._position: Position | None = None
        if chunk_size or self._earlier or not selection.follows_visits:
            if since is not None and not isinstance(since, str):
                raise CrawlError(f"{marks.NEEDS_MARK} Use the mark of an earlier export, not a run or a time.")
            self._position = Position.after(self._earlier)
        self.mark = marks.join(mark, chunk_size, self._position)
        """From where a later export goes on, once this one has been read to its end."""
        self.pages_read = 0
        self.without_text = Counter[str]()
        """How many pages have no text, by cause."""
        self.incomplete = Counter[str]()
        """How many others lack a part of their text or facts, by cause."""
        self.examples: dict[str, str] = {}
        """What the first page with each cause said besides."""

    def pages(self) -> Iterator[ExportedPage]:
        with folder.explained(self._source.path):
            if self._position:
                yield from self._by_ledger(self._position, self._page_rows, self._forgotten_page)
            else:
                yield from self._by_history()

    def chunks(self) -> Iterator[ExportedChunk]:
        assert self._position is not None
        with folder.explained(self._source.path):
            yield from self._by_ledger(self._position, self._chunk_rows, self._forgotten_chunks)

    # Reading the archive.

    def _read(self, jobs: Callable[[], Iterable[tuple[Latest, T]]]) -> Iterator[tuple[Latest, T, Extracted]]:
        """Extract from each page. ``jobs`` is called a second time to count them, if progress is to be shown."""
        total = cache(lambda: sum(1 for _ in jobs()))
        due, done = time.monotonic() + PROGRESS_SECONDS, 0
        for done, ((page, value), extracted) in enumerate(self._extract(jobs()), 1):
            if page.absence:
                yield page, value, Extracted()
            elif extracted.redirect:  # the crawl did not note it, as in a folder of format 1
                yield page._replace(absence=pages.redirecting(extracted.redirect)), value, Extracted()
            else:
                if page.lack and not contents.may_be_read_later(extracted):
                    extracted = replace(extracted, detail=page.lack)
                self._count(extracted)
                yield page, value, extracted
            if self._progress and time.monotonic() > due:
                self._progress(done, total())
                due = time.monotonic() + PROGRESS_SECONDS
        if self._progress:
            self._progress(done, done)

    def _extract(self, jobs: Iterable[tuple[Latest, T]]) -> Iterator[tuple[tuple[Latest, T], Extracted]]:
        if self._wanted.is_nothing:
            return ((job, Extracted()) for job in jobs)
        return contents.each(
            self._source, ((job, None if job[0].absence else job[0].record) for job in jobs), self._wanted
        )

    def _count(self, extracted: Extracted) -> None:
        self.pages_read += 1
        if extracted.detail:
            cause, _, rest = extracted.detail.partition(": ")
            has_something = bool(extracted.blocks or extracted.metadata or extracted.fields)
            if extracted.is_converted and not extracted.blocks:  # it has metadata even if it could not be opened
                has_something = False
            (self.incomplete if has_something else self.without_text)[cause] += 1
            self.examples.setdefault(cause, rest)

    # Exports that the crawl's history is enough for.

    def _by_history(self) -> Iterator[ExportedPage]:
        later = None if self._since is None else marks.later(self._source, self._since)

        def jobs() -> Iterable[tuple[Latest, bool]]:
            if later is None:
                return ((page, False) for page in judged(self._source, self._selection) if not page.absence)
            return self._changes(later)

        for page, was_in, extracted in self._read(jobs):
            if later is not None or not page.absence:
                yield rows.of_page(self._source, page, extracted, self._wanted, CHANGED if was_in else ADDED)

    def _changes(self, later: marks.Later) -> Iterator[changes.Changed]:
        return changes.since(self._source, later, self._selection, reads_archive=not self._wanted.is_nothing)

    # Exports that compare the crawl with a ledger.

    def _by_ledger(
        self,
        position: Position,
        page_rows: Callable[[Latest, _Update, Extracted], tuple[ledger.Rows, list[Row]]],
        forgotten_rows: Callable[[int, str, Held], list[Row]],
    ) -> Iterator[Row]:
        """``page_rows`` returns all of a page's rows for the ledger, and those that the consumer needs."""
        with self._ledger(position) as sent:
            waiting, size = list[Row](), 0
            for page, update, extracted in self._read(lambda: self._updates(sent)):
                state, needed = page_rows(page, update, extracted)
                is_unread = contents.may_be_read_later(extracted)
                sent.put(update.key, page.url, ledger.UNKNOWN if is_unread else update.version, state)
                waiting += needed
                size += page.size
                # The ledger comes first: a consumer may apply the rows of an export that is never finished.
                if len(waiting) >= COMMIT_ROWS or size >= COMMIT_BYTES:
                    sent.commit()
                    yield from waiting
                    waiting, size = [], 0
            sent.commit()
            yield from waiting
            for key, url in sent.unseen() if self._since is not None else ():
                if (held := sent.held(key)).ids:
                    sent.put(key, url, ledger.UNKNOWN, {})
                    sent.commit()
                    yield from forgotten_rows(key, url, held)
            sent.finish()

    @contextmanager
    def _ledger(self, position: Position) -> Iterator[Ledger]:
        """Open the ledger, set to what the consumer has."""
        if self._earlier:
            marks.check_folders(self._source, str(self._since))
            if self._chunk_size and not ledger.exists(self._source, position.ledger):
                raise self._lost()
        try:
            with closing(Ledger(self._source, position.ledger)) as sent:
                is_known = self._earlier is not None and sent.go_on_from(self._earlier.export)
                if self._since is not None and not is_known:
                    if self._chunk_size:
                        raise self._lost()
                    self._reconstruct(sent, self._since, f"before-{position.export}")
                sent.begin(position.export)
                yield sent
        except sqlite3.DatabaseError as error:
            # The crawl's own database is read in this block too, so the message cannot blame the ledger alone.
            raise CrawlError(
                f"Cannot use {self._source.path}, or the file {SENT}/{position.ledger}.sqlite, "
                f"which remembers what has been exported: {error}."
            ) from error

    def _lost(self) -> CrawlError:
        return CrawlError(
            f"The chunks that were sent up to that mark are not known: its export was not finished, or its file in "
            f"{self._source.path / SENT} has been lost. {marks.START_OVER}"
        )

    def _reconstruct(self, sent: Ledger, since: marks.Since, name: str) -> None:
        """Start a ledger for a mark that has none, with the pages that its consumer may have."""
        source, later = self._source, marks.later(self._source, since)
        # A plain mark may have been read just before an export without duplicates, so it tells nothing of those.
        is_plain = self._earlier is None and not self._selection.unique
        if not is_plain:
            logger.warning("It is not known which pages that mark's export left out, so every page is exported again.")
        is_changed = np.zeros(len(self._keys), bool)
        sent.begin(name)
        for page, was_in in self._changes(later if is_plain else marks.everything(source)):
            is_changed[page.id] = True
            if was_in or page.absence or not is_plain:
                sent.put(self._keys.item(page.id), page.url, ledger.UNKNOWN, {_WHOLE_PAGE: ledger.UNKNOWN})
        for page in judged(source, Selection(self._selection.noindex)):
            if not page.absence and not is_changed[page.id]:
                version = self._version(page)
                sent.put(self._keys.item(page.id), page.url, version, {_WHOLE_PAGE: version})
        sent.finish()
        sent.go_on_from(name)

    @cached_property
    def _keys(self) -> NDArray[np.uint64]:
        """Each URL's key, by its id. Unlike the id, it stays the same when folders are merged."""
        return pages.columns(self._source, "key")[0]

    def _version(self, page: Latest) -> int:
        """Return a digest that changes when a page does, or what is wanted of it. The extractor plays no part."""
        # A visit's number would not do: merging folders changes it.
        ((first_seen,),) = self._source.store.select("SELECT time FROM visits WHERE id = :id", id=page.visit)
        wanted = self._wanted
        return rows.digest(first_seen, page.record is None, wanted.text, wanted.metadata, dict(wanted.fields))

    def _updates(self, sent: Ledger) -> Iterator[tuple[Latest, _Update]]:
        for page in judged(self._source, self._selection):
            key = self._keys.item(page.id)
            held = sent.held(key)
            if self._since is not None:
                sent.note_seen(key)
            if page.absence:
                if held.ids:
                    yield page, _Update(key, ledger.UNKNOWN, held)
            elif not held.is_at(version := self._version(page)):
                yield page, _Update(key, version, held)

    def _page_rows(self, page: Latest, update: _Update, extracted: Extracted) -> tuple[ledger.Rows, list[ExportedPage]]:
        held = update.held
        row = rows.of_page(self._source, page, extracted, self._wanted, CHANGED if held.states[0] else ADDED)
        if page.absence:
            return {}, [row] if held.ids else []
        digest = update.version
        if contents.may_be_read_later(extracted):  # it is sent again once it can be read, and not before
            digest = rows.digest(digest)
        return {_WHOLE_PAGE: digest}, [] if held.has(_WHOLE_PAGE, digest) else [row]

    def _forgotten_page(self, key: int, url: str, held: Held) -> list[ExportedPage]:
        return [rows.of_forgotten(url, self._wanted)]

    def _chunk_rows(
        self, page: Latest, update: _Update, extracted: Extracted
    ) -> tuple[ledger.Rows, list[ExportedChunk]]:
        held, state, needed = update.held, {}, []
        for number, digest, row in rows.of_chunks(update.key, page, extracted, self._wanted, self._chunk_size):
            state[number] = digest
            if not held.has(number, digest):
                needed.append(replace(row, change=CHANGED) if all(number in each for each in held.states) else row)
        removed = [rows.of_removed_chunk(update.key, page.url, number) for number in held.ids if number not in state]
        return state, removed + needed

    def _forgotten_chunks(self, key: int, url: str, held: Held) -> list[ExportedChunk]:
        return [rows.of_removed_chunk(key, url, number) for number in held.ids]


def _check_wanted(wanted: Wanted, chunk_size: int) -> None:
    if wanted.text not in get_args(Text):
        raise ValueError(f"text must be one of {get_args(Text)}, not {wanted.text!r}")
    if chunk_size and wanted.text == "none":
        raise ValueError("Chunks are made of text, so text cannot be 'none'")
    for selector in wanted.fields.values():
        html.check_field(selector)
