"""A request that exists only in memory survives a stop through the page that made it."""

from collections import Counter

from crawlproject.frontier.table import UrlTable
from crawlproject.model import PASSING_REASONS, Flag, State


class RequestParents:
    """Such a page stays ``AWAITING`` until the request has finished. After a stop it is fetched again,
    and makes the request again. Its own request may be in memory too, so the waiting can form a chain."""

    def __init__(self, table: UrlTable) -> None:
        self._table = table
        self._makers: dict[int, int] = {}
        self._awaited = Counter[int]()
        self._outcomes: dict[int, int] = {}
        """The states that awaiting pages will go back to."""

    def add(self, url_id: int, maker: int) -> None:
        if url_id not in self._makers:
            self._makers[url_id] = maker
            self._awaited[maker] += 1

    def ended(self, url_id: int) -> None:
        """A task's visit is over. That may complete the pages that were waiting for it."""
        table = self._table
        if url_id in self._awaited:
            self._outcomes[url_id] = table.state.item(url_id)
            table.set_state(url_id, State.AWAITING, table.reason.item(url_id))
            return
        while url_id in self._makers and not self.is_for_next_run(url_id, self._makers[url_id]):
            url_id = self._makers.pop(url_id)
            self._awaited[url_id] -= 1
            if self._awaited[url_id]:
                return
            del self._awaited[url_id]
            if url_id not in self._outcomes:  # still in the spider's hands
                return
            table.set_state(url_id, self._outcomes.pop(url_id), table.reason.item(url_id))

    def is_for_next_run(self, url_id: int, maker: int) -> bool:
        """A failed request is worth making again where that costs one page, and no chain or POST."""
        table = self._table
        failed = table.state.item(url_id) == State.FAILED and table.reason.item(url_id) in PASSING_REASONS
        return failed and table.has(url_id, Flag.MEMORY_REQUEST) and table.has(maker, Flag.STORED_REQUEST)
