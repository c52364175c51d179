"""Tracks the pages that made requests which exist only in memory, so that a stop loses none of these."""

from collections import Counter

from crawlproject.frontier.table import UrlTable
from crawlproject.frontier.transitions import Transitions
from crawlproject.model import PASSING_REASONS, Flag, State


class RequestParents:
    """Keeps a page ``AWAITING`` until the in-memory requests that it made have finished.

    After a stop it is fetched again, and makes them again. Its own request may be in memory too, which forms a chain.
    """

    def __init__(self, table: UrlTable, transitions: Transitions) -> None:
        self._transitions = transitions
        self._table = table
        self._parents: dict[int, int] = {}
        self._awaited = Counter[int]()
        self._outcomes: dict[int, int] = {}
        """The states that awaiting pages will go back to."""

    def add(self, url_id: int, parent_id: int) -> None:
        if url_id not in self._parents:
            self._parents[url_id] = parent_id
            self._awaited[parent_id] += 1

    def ended(self, url_id: int) -> None:
        """Note that a request has finished, and complete the pages that were waiting only for it."""
        if url_id in self._awaited:
            self._outcomes[url_id] = self._transitions.await_requests(url_id)
            return
        while url_id in self._parents and not self.is_for_next_run(url_id, self._parents[url_id]):
            url_id = self._parents.pop(url_id)
            self._awaited[url_id] -= 1
            if self._awaited[url_id]:
                return
            del self._awaited[url_id]
            if url_id not in self._outcomes:  # still in the spider's hands
                return
            self._transitions.stop_awaiting(url_id, self._outcomes.pop(url_id))

    def is_for_next_run(self, url_id: int, parent_id: int) -> bool:
        """Return whether a failed request is worth making again next run: it must cost one page, no chain or POST."""
        table = self._table
        failed = table.state.item(url_id) == State.FAILED and table.reason.item(url_id) in PASSING_REASONS
        return failed and table.has(url_id, Flag.MEMORY_REQUEST) and table.has(parent_id, Flag.STORED_REQUEST)
