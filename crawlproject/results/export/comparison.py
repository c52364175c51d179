"""Finds an export's rows by comparing the crawl with a ledger, where the crawl's history cannot tell them."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from crawlproject.formats.extraction import Extracted
from crawlproject.model import CrawlError
from crawlproject.results import contents, pages
from crawlproject.results.digests import digest
from crawlproject.results.export import changes, ledger, marks, rows
from crawlproject.results.export.extractor import Extractor
from crawlproject.results.export.ledger import Held, Ledger, Position
from crawlproject.results.export.rows import ADDED, CHANGED, ExportedChunk, ExportedPage
from crawlproject.results.export.selection import Selection, judged
from crawlproject.results.pages import Latest
from crawlproject.results.source import SENT, Source

logger = logging.getLogger(__name__)

COMMIT_ROWS = 200
"""Rows wait for a commit of the ledger until they are this many, or stem from this much of the archive."""
COMMIT_BYTES = 4 << 20

Row = TypeVar("Row", ExportedPage, ExportedChunk)

_WHOLE_PAGE = 0  # the id of a page's only row, in a ledger


class _Update(NamedTuple):
    """A page that an export with a ledger has to look at."""

    key: int
    version: int
    held: Held


class Comparison:
    """One export with a ledger. ``since`` and ``earlier`` are the two parts of the mark that it goes on from."""

    def __init__(
        self,
        source: Source,
        since: marks.Since | None,
        earlier: Position | None,
        selection: Selection,
        extractor: Extractor,
        chunk_size: int,
    ) -> None:
        self._source = source
        self._since = since
        self._earlier = earlier
        self._selection = selection
        self._extractor = extractor
        self._wanted = extractor.wanted
        self._chunk_size = chunk_size
        self.position = Position.after(earlier)

    def pages(self) -> Iterator[ExportedPage]:
        return self._rows(self._page_rows, self._forgotten_page)

    def chunks(self) -> Iterator[ExportedChunk]:
        return self._rows(self._chunk_rows, self._forgotten_chunks)

    def _rows(
        self,
        page_rows: Callable[[Latest, _Update, Extracted], tuple[ledger.Rows, list[Row]]],
        forgotten_rows: Callable[[int, str, Held], list[Row]],
    ) -> Iterator[Row]:
        """``page_rows`` returns all of a page's rows for the ledger, and those that the consumer needs."""
        with self._ledger() as sent:
            waiting, size = list[Row](), 0
            for page, update, extracted in self._extractor.each(lambda: self._updates(sent)):
                state, needed = page_rows(page, update, extracted)
                version = ledger.UNKNOWN if contents.why_unread(extracted) else update.version
                sent.put(update.key, page.url, version, state)
                waiting += needed
                size += page.size
                # The ledger comes first: a consumer may apply the rows of an export that is never finished.
                if len(waiting) >= COMMIT_ROWS or size >= COMMIT_BYTES:
                    sent.commit()
                    yield from waiting
                    waiting, size = [], 0
            sent.commit()
            yield from waiting
            if self._since is not None:
                for key, url in sent.unseen():
                    if (held := sent.held(key)).ids:
                        sent.put(key, url, ledger.UNKNOWN, {})
                        sent.commit()
                        yield from forgotten_rows(key, url, held)
            sent.finish()

    @contextmanager
    def _ledger(self) -> Iterator[Ledger]:
        """Open the ledger, set to what the consumer has."""
        if self._earlier:
            marks.check_folders(self._source, str(self._since))
            if self._chunk_size and not ledger.exists(self._source, self.position.ledger):
                raise self._lost()
        try:
            with closing(Ledger(self._source, self.position.ledger)) as sent:
                is_known = self._earlier is not None and sent.go_on_from(self._earlier.export)
                if self._since is not None and not is_known:
                    if self._chunk_size:
                        raise self._lost()
                    self._reconstruct(sent, self._since, f"before-{self.position.export}")
                sent.begin(self.position.export)
                yield sent
        except sqlite3.DatabaseError as error:
            # The crawl's own database is read in this block too, so the message cannot blame the ledger alone.
            raise CrawlError(
                f"Cannot use {self._source.path}, or the file {SENT}/{self.position.ledger}.sqlite, "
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
        period = later if is_plain else marks.everything(source)
        for page, was_in in changes.since(source, period, self._selection, reads_archive=not self._wanted.is_nothing):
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
        first_seen, wanted = pages.first_seen(self._source, page), self._wanted
        return digest(first_seen, page.record is None, wanted.text, wanted.metadata, dict(wanted.fields))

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
        version = update.version
        if contents.why_unread(extracted):  # it is sent again once it can be read, and not before
            version = digest(version)
        return {_WHOLE_PAGE: version}, [] if held.has(_WHOLE_PAGE, version) else [row]

    def _forgotten_page(self, key: int, url: str, held: Held) -> list[ExportedPage]:
        return [rows.of_forgotten(url, self._wanted)]

    def _chunk_rows(
        self, page: Latest, update: _Update, extracted: Extracted
    ) -> tuple[ledger.Rows, list[ExportedChunk]]:
        held, state, needed = update.held, {}, []
        for number, version, row in rows.of_chunks(update.key, page, extracted, self._wanted, self._chunk_size):
            state[number] = version
            if not held.has(number, version):
                needed.append(replace(row, change=CHANGED) if all(number in each for each in held.states) else row)
        removed = [rows.of_removed_chunk(update.key, page.url, number) for number in held.ids if number not in state]
        return state, removed + needed

    def _forgotten_chunks(self, key: int, url: str, held: Held) -> list[ExportedChunk]:
        return [rows.of_removed_chunk(key, url, number) for number in held.ids]
