"""Keeps track of the changes that wait for the webhook. What it notes is committed with the visits themselves."""

from crawlproject.frontier.run import CurrentRun
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Flag, Kind, State
from crawlproject.runtime.attempt import Attempt
from crawlproject.storage import unposted
from crawlproject.storage.sqlite import SqliteStore
from crawlproject.storage.unposted import NO_END, Span


class Backlog:
    def __init__(self, store: SqliteStore, run: CurrentRun, table: UrlTable, *, takes_more: bool) -> None:
        """Unless it ``takes_more``, it holds only what earlier processes have left."""
        self._store = store
        self._notes = run.notes
        self._table = table
        self._is_first_crawl = run.number == 1 and not run.notes.get(unposted.NOTE, {}).get("is_crawled")
        self._first_unfetched = 0
        self.spans = unposted.read(run.notes)
        self.close()  # a killed process has left its span open
        if takes_more:
            self._open(has_new=run.revisits and not self._is_first_crawl)

    def _open(self, *, has_new: bool) -> None:
        self._save([*self.spans, Span(self._store.last_visit(), NO_END, has_new)])

    def close(self) -> None:
        """Take no later visit, and forget the spans that have no change left."""
        last = self._store.last_visit()
        spans = [span._replace(until=min(span.until, last)) for span in self.spans]
        self._save([span for span in spans if any(unposted.visits(self._store, [span]))])

    def note_attempt(self, attempt: Attempt) -> None:
        """End the first crawl of a watch that began empty: at a revisit, once no known page is unfetched."""
        if not (self._is_first_crawl and attempt.is_revisit):
            return
        while self._first_unfetched < self._table.size:
            if self._is_unfetched(self._first_unfetched):
                return
            self._first_unfetched += 1
        self._is_first_crawl = False
        self.close()
        self._open(has_new=True)

    def _is_unfetched(self, url_id: int) -> bool:
        table = self._table
        is_waiting = table.state.item(url_id) in (State.QUEUED, State.LEASED) and not table.has(url_id, Flag.REVISIT)
        return is_waiting and table.kind.item(url_id) != Kind.ASSET

    def has_any(self, limit: int) -> bool:
        return any(unposted.visits(self._store, self.spans, limit))

    def count(self) -> int:
        return sum(1 for _ in unposted.visits(self._store, self.spans))

    def remove(self, limit: int) -> None:
        """Forget the changes of the visits up to and including this one."""
        self._save([span._replace(after=max(span.after, limit)) for span in self.spans if span.until > limit])

    def _save(self, spans: list[Span]) -> None:
        self.spans = spans
        if spans or unposted.NOTE in self._notes:
            self._notes[unposted.NOTE] = {"spans": list(map(list, spans)), "is_crawled": not self._is_first_crawl}
