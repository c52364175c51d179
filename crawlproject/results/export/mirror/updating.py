"""Brings a folder of Markdown files, one for each page, up to date with an export's rows.

A file's name follows from its URL alone, and a checksum in it proves that we wrote it. So the folder's state only saves
work: when that is lost or in doubt, every page is compared with its file.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from crawlproject.model import CrawlError
from crawlproject.results import output
from crawlproject.results.contents import UNREADABLE
from crawlproject.results.export.mirror import front_matter, names, state
from crawlproject.results.export.mirror.files import Files, Found
from crawlproject.results.export.rows import REMOVED, ExportedPage
from crawlproject.storage.folder import MARKER

logger = logging.getLogger(__name__)

MAX_WARNINGS = 10

Pages = Callable[[str | None], Iterable[ExportedPage]]


def sync(pages: Pages, mark: Callable[[], str], options: str, folder: Path) -> Counter[str]:
    """Bring a folder up to date, and return how many files or pages had each outcome.

    ``pages`` gives the rows since a mark, or all for ``None``, with their text in Markdown. ``mark`` returns the mark
    after those rows. ``options`` names all else that shapes the rows: when it has changed, all are read again.

    The outcomes are ``added``, ``changed``, ``removed``, ``unchanged`` and ``without text``, and two that leave the
    folder incomplete: ``blocked`` by a file of the user's, and ``unreadable`` in the archive.
    """
    with output.explained(str(folder)):
        root = folder.resolve()
        output.refuse_own(root)
        if (root / MARKER).exists():
            raise CrawlError(f"{folder} holds a crawl. Choose another folder for the Markdown files.")
        with state.opened(root) as saved:
            return _Update(Files(root, saved.draft), saved).run(pages, mark, options)


class _Update:
    def __init__(self, files: Files, saved: state.State) -> None:
        self._files = files
        self._state = saved
        self._counts = Counter[str]()

    def run(self, pages: Pages, mark: Callable[[], str], options: str) -> Counter[str]:
        since = self._state.mark(options)
        changes = _changes(pages, since) if since and self._is_intact() else None
        self._state.begin()
        if changes is None:
            since = None
            self._write_all(pages(None))
        else:
            for page in changes:
                self._apply(page)
        for number, path in enumerate(self._state.blocked()):
            self._counts["blocked"] += 1
            if number < MAX_WARNINGS:
                logger.warning("%s is not written: a file or link that is yours, or edited, is in its way.", path)
        # An archive's file may only have been moved away for now, so its pages are asked for again.
        self._state.commit(since if self._counts["unreadable"] else mark(), options)
        return self._counts

    def _is_intact(self) -> bool:
        """Tell whether no listed file has been deleted, or put back to another version."""
        for entry in self._state.entries():
            if entry.stamp and entry.stamp == self._files.stamp(entry.path):
                continue
            if self._files.look(entry.path, was_written=bool(entry.stamp)) not in (entry.checksum, Found.FOREIGN):
                return False
        return True

    def _write_all(self, pages: Iterable[ExportedPage]) -> None:
        self._state.doubt_all()
        for page in pages:
            self._apply(page)
        for path in self._state.doubted():
            self._delete(path)
        self._state.forget_doubted()
        for path in self._files.walk():  # A run that was killed has not listed its files.
            if not self._state.is_listed(path):
                self._delete(path)

    def _apply(self, page: ExportedPage) -> None:
        path = names.path_of(page.url)
        if page.change != REMOVED and page.text is not None:
            self._write(path, page)
        elif page.change != REMOVED and page.detail.startswith(UNREADABLE):
            self._counts["unreadable"] += 1
            self._keep(path)
        else:
            if page.change != REMOVED:
                self._counts["without text"] += 1
            self._delete(path)
            self._state.forget(path)

    def _write(self, path: str, page: ExportedPage) -> None:
        data, checksum = front_matter.of_page(page, path)
        found = self._files.look(path, was_written=self._state.was_written(path))
        if found is Found.FOREIGN:
            self._state.note(state.Entry(path, checksum, stamp=""))
            return
        if found == checksum:
            self._counts["unchanged"] += 1
        else:
            self._files.write(path, data)
            self._counts["added" if found is Found.NOTHING else "changed"] += 1
        self._state.note(state.Entry(path, checksum, self._files.stamp(path)))

    def _keep(self, path: str) -> None:
        found = self._files.look(path, was_written=False)
        if isinstance(found, str):
            self._state.note(state.Entry(path, found, self._files.stamp(path)))

    def _delete(self, path: str) -> None:
        was_written = self._state.was_written(path)
        found = self._files.look(path, was_written=was_written)
        if found is Found.FOREIGN:
            if was_written:
                logger.warning("%s has been edited, so it stays although its page has gone.", path)
        elif found is not Found.NOTHING or was_written:
            self._files.delete(path)
            if found is not Found.NOTHING:
                self._counts["removed"] += 1


def _changes(pages: Pages, since: str) -> Iterator[ExportedPage] | None:
    """Return the rows since a mark, or ``None`` if it is refused. Any other error recurs when all are read."""
    try:
        rows = iter(pages(since))
        return chain(list(islice(rows, 1)), rows)
    except CrawlError:
        logger.info("The folder's mark is not from this state of the crawl, so every page is exported again.")
        return None
