"""Counts the assets that a crawl could not archive, and so would be missing from a replay."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from crawlproject import hints
from crawlproject.formats.printing import printable
from crawlproject.model import Kind, Reason
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crawl import Crawl
from crawlproject.wording import counted

_ERRORS = """SELECT url, status FROM visits WHERE status >= 400
    AND id = (SELECT max(id) FROM visits AS own WHERE own.url = visits.url AND own.status IS NOT NULL)"""
_UNWANTED = (Reason.DENIED, Reason.ERASED, Reason.DOUBTED)
_IS_FAILURE = np.array([code >= Reason.OUT_OF_SCOPE and code not in _UNWANTED for code in range(256)])


class FailedAssets:
    """The assets, of all runs, that were refused, failed or were skipped, other than by the user's own patterns."""

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._table = crawl.frontier.table
        self._statuses: dict[int, int] = {}
        self.is_on = crawl.options.assets and not crawl.options.profile.checks_links  # a check lists its own faults
        if self.is_on:
            errors = crawl.store.select(_ERRORS)
            self._statuses = {url_id: status for url_id, status in errors if self._table.kind[url_id] == Kind.ASSET}
            crawl.components.recorders.append(self._attempt_ended)

    def _attempt_ended(self, attempt: Attempt) -> None:
        status = attempt.visit.status
        if status is None:
            return
        if status >= 400 and attempt.lease.kind == Kind.ASSET:
            self._statuses[attempt.lease.id] = status
        else:
            self._statuses.pop(attempt.lease.id, None)

    def between(self, start: int, end: int) -> list[int]:
        """Return the ids of those in a slice of the URL table."""
        if not self.is_on:
            return []
        has_failed = _IS_FAILURE[self._table.reason[start:end]]
        refused = np.fromiter(self._statuses, np.intp, len(self._statuses))
        refused = refused[(start <= refused) & (refused < end)]
        has_failed[refused[~np.isin(self._table.reason[refused], _UNWANTED)] - start] = True
        ids: list[int] = (np.flatnonzero(has_failed & (self._table.kind[start:end] == Kind.ASSET)) + start).tolist()
        return ids

    def lines(self) -> Iterator[str]:
        """Yield the summary's lines: how many, the commonest cause with its site, and the command that lists them."""
        failed, sites = self.between(0, self._table.size), self._crawl.frontier.hosts.sites
        if not failed:
            return
        causes = Counter((self._cause(url_id), sites[self._table.site.item(url_id)].origin) for url_id in failed)
        (cause, origin), count = causes.most_common(1)[0]
        share = "" if count == len(failed) else f"{count:,} of them "
        yield printable(f"Assets   {counted(len(failed), 'file')} not archived: {share}{cause}, at {origin}")
        if folder := self._crawl.options.folder:
            yield f"         To list them: {hints.question('broken', folder, '--unverified')}"

    def _cause(self, url_id: int) -> str:
        if status := self._statuses.get(url_id):
            return f"HTTP {status}"
        return Reason(self._table.reason.item(url_id)).label
