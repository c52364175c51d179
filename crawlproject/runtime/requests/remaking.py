"""Refreshes the pages whose requests are not stored, by having the pages that lead to them make these again."""

import json
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
from itemadapter import is_item
from scrapy import Request
from xxhash import xxh3_64_hexdigest

from crawlproject._compat.loaders import collected_values
from crawlproject.frontier.revisits import RevisitPlan
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Change, Flag, Mode, Presence, Reason, State, Via
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.delivery import items
from crawlproject.storage.sqlite import SqliteStore
from crawlproject.wording import counted

logger = logging.getLogger(__name__)


class Remaking:
    """Lets a callback see an unchanged page in two cases.

    - The page leads to requests that are not stored, and are due for a revisit. Only its GET requests are then taken.
    - Its request carries a half-built item that differs from last time, so the whole item is news.

    In place of a request that carries an item, the store keeps a hash of that item.
    """

    def __init__(
        self,
        table: UrlTable,
        store: SqliteStore,
        revisits: RevisitPlan,
        attempts: Mapping[Request, Attempt],
        mode: Mode,
    ) -> None:
        self._table = table
        self._store = store
        self._revisits = revisits
        self._attempts = attempts
        self._mode = mode
        self.is_on = mode in (Mode.REFRESH, Mode.WATCH)
        self._new_items: dict[int, str] = {}
        """The hashes that differ from the stored ones, by the ids of the unfinished requests that carry those items."""
        if self.is_on:
            self._warn_of_posts()

    def made(self, url_id: int, request: Request, parent: Attempt | None) -> None:
        """Note the items that a request in memory carries."""
        if (digest := _digest(request)) is None or (parent and parent.is_only_for_requests):
            return
        if digest != json.loads(self._store.request(url_id)).get("items"):
            self._new_items[url_id] = digest

    def carries_news(self, url_id: int) -> bool:
        return url_id in self._new_items

    def ended(self, url_id: int) -> None:
        digest = self._new_items.pop(url_id, None)
        if digest and self._table.state.item(url_id) == State.DONE:
            self._store.put_request(url_id, json.dumps({"items": digest}))

    def prepare(self, attempt: Attempt) -> None:
        """Have a page fetched whole, if its callback may have to run although it is unchanged."""
        url_id = attempt.lease.id
        if self.is_on and not attempt.is_read and self._table.has(url_id, Flag.REVISIT):
            attempt.is_needed_unchanged = self._differs(url_id) or self._leads_to_due_requests(url_id)
            attempt.needs_body |= attempt.is_needed_unchanged

    def _differs(self, url_id: int) -> bool:
        """Return whether a request's items differ from last time. Earlier releases kept no hash to tell by."""
        return url_id in self._new_items and "items" in json.loads(self._store.request(url_id))

    def _leads_to_due_requests(self, url_id: int) -> bool:
        for via, ids, _ in self._store.links(url_id):
            if via == Via.LINK and any(map(self._revisits.is_stale, self._in_memory(ids).tolist())):
                return True
        return False

    def _in_memory(self, ids: Any) -> Any:
        """Return those of these fetched URLs whose requests were not stored. A login is repeated anyway."""
        table = self._table
        is_in_memory = table.flags[ids] & (Flag.MEMORY_REQUEST | Flag.LOGIN) == Flag.MEMORY_REQUEST
        return ids[is_in_memory & (table.state[ids] == State.DONE)]

    def wants(self, attempt: Attempt) -> bool:
        """Return whether the spider is to see a response that a step would keep from it."""
        visit = attempt.visit
        if not (attempt.is_needed_unchanged and visit.change == Change.UNCHANGED and 200 <= (visit.status or 0) < 300):
            return False
        attempt.is_only_for_requests = not self._differs(attempt.lease.id)
        return True

    def is_taken(self, request: Request, output: object) -> bool:
        """Return whether to keep something that the callback for a request has yielded."""
        attempt = self._attempts.get(request)
        if attempt is None or not attempt.is_only_for_requests:
            return True
        return isinstance(output, Request) and output.method == "GET" and not output.body

    def _warn_of_posts(self) -> None:
        table = self._table
        is_fetched = (table.state[: table.size] == State.DONE) & table.flagged(Flag.EXEMPT) & ~table.flagged(Flag.LOGIN)
        ids = np.flatnonzero(is_fetched).astype(np.int32)
        if posts := list(filter(self._store.has_visit, ids[~self._revisits.covers(ids)].tolist())):
            logger.warning(
                "Not refreshed: %s, such as that for %s. Only a plain GET is safe to repeat, and a POST is not.",
                counted(len(posts), "request"),
                self._store.url(posts[0]),
            )

    def warn_of_missed(self) -> None:
        """Say which pages a finished refresh has not visited, because nothing has made their requests again."""
        if self._mode != Mode.REFRESH:
            return
        ids = self._in_memory(np.flatnonzero(self._table.flagged(Flag.MEMORY_REQUEST))).tolist()
        if missed := [url_id for url_id in ids if self._revisits.is_stale(url_id) and self._is_page(url_id)]:
            logger.warning(
                "Not refreshed: %s, such as %s. Their requests cannot be stored, and no callback has made them again.",
                counted(len(missed), "page"),
                self._store.url(missed[0]),
            )

    def _is_page(self, url_id: int) -> bool:
        state = self._store.page_states.get(url_id)
        is_redirect = self._table.reason.item(url_id) == Reason.REDIRECTED
        return state is not None and state.standing == Presence.PRESENT and not is_redirect


def _digest(request: Request) -> str | None:
    """Return a hash of the items and loaders that a request carries, or ``None`` if it has none."""
    carried = []
    for value in (*request.cb_kwargs.values(), *request.meta.values()):
        if (values := collected_values(value)) is not None:
            carried.append(values)
        elif is_item(value) and not isinstance(value, dict):  # a plain dict may be anything, even a login's fields
            carried.append(value)
    return xxh3_64_hexdigest("\n".join(map(items.dumps, carried)).encode()) if carried else None
