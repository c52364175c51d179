"""Commits a crawl to disk: first its items, then the archive, then the state."""

from collections.abc import Callable

from crawlproject.frontier.core import Frontier
from crawlproject.runtime.guard import Guard
from crawlproject.storage.archive import Archive
from crawlproject.storage.sqlite import SqliteStore

# A kill repeats at most this many pages, and those in flight.
COMMIT_PAGES = 32
COMMIT_SECONDS = 1.0


class Committer:
    def __init__(self, frontier: Frontier, store: SqliteStore, archive: Archive | None, guard: Guard) -> None:
        """Make the first commit. A crawl without an ``archive`` has no folder, and keeps nothing."""
        self._frontier = frontier
        self._store = store
        self._archive = archive
        self._flushes: list[Callable[[], None]] = []
        self._guard = guard
        self._pages = 0
        self._committed_at = 0.0
        self._commit()  # marks the folder as open, so that a crash is known for one

    def before_commit(self, flush: Callable[[], None]) -> None:
        """Call ``flush`` before each commit. If it raises, there is no commit, and the crawl stops."""
        self._flushes.append(flush)

    def page_done(self, limit: float) -> None:
        """Commit if ``limit`` pages have been done since the last commit."""
        self._pages += 1
        if self._pages >= limit:
            self.commit()

    def commit_if_due(self, seconds: float = COMMIT_SECONDS) -> None:
        frontier, hosts = self._frontier, self._frontier.hosts
        changed = self._store.has_changes or frontier.table.has_changes or hosts.changed_hosts or hosts.changed_sites
        if changed and frontier.clock() - self._committed_at >= seconds:
            self.commit()

    def commit(self, *, closing: bool = False) -> None:
        if self._guard.error is None and not self._guard.is_closed:
            with self._guard:
                self._commit(closing=closing)

    def _commit(self, *, closing: bool = False) -> None:
        self._pages, self._committed_at = 0, self._frontier.clock()
        if self._archive is None:
            self._frontier.table.forget_changes()
            return
        for flush in self._flushes:
            flush()
        self._archive.flush()  # a page is done only once its stored copy is durable
        self._frontier.commit(closing=closing)
