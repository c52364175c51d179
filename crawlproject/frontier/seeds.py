"""Follows seeds through their redirects, and lets the scope grow where those end."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from crawlproject.frontier.index import UNKNOWN
from crawlproject.frontier.owners import HOP
from crawlproject.frontier.redirects import stored_target
from crawlproject.frontier.scope import Scope
from crawlproject.frontier.store import Store
from crawlproject.frontier.table import UrlTable
from crawlproject.model import NO_PARENT, Flag, Reason, State

logger = logging.getLogger(__name__)


class SeedRedirects:
    """Tells the scope where seeds have led, as they are fetched and when a crawl resumes."""

    MAX_LOGGED = 20

    def __init__(self, table: UrlTable, store: Store, scope: Scope, *, is_shared: bool) -> None:
        self._table = table
        self._store = store
        self._scope = scope
        self._is_shared = is_shared
        self.count = 0
        """How many seeds' redirects have ended outside the scope, in this process."""
        self.first: list[str] = []
        """A sentence on each of the first of them."""

    def follow(self, seed: int, target: str) -> None:
        """Note that a seed, or a hop on its way, redirects to ``target``."""
        self._scope.follow(self._store.url(seed), target)

    def adopt(self, url_id: int) -> None:
        """Widen the scope if a seed, or the end of its redirects, has been fetched. The hops between don't count."""
        if news := self._widen(url_id):
            self.count += 1
            if self.count <= self.MAX_LOGGED:
                self.first.append(news)
                logger.info("The seed %s.", news)

    def _widen(self, url_id: int) -> str:
        table = self._table
        if table.state.item(url_id) not in (State.DONE, State.AWAITING) or table.reason.item(url_id):
            return ""
        url, parent = self._store.url(url_id), table.parent.item(url_id)
        if parent == NO_PARENT:
            self._scope.widen(url)
            return ""
        # The seed is unknown if it has since stopped leading here.
        return self._scope.arrive(self._scope.seed_of(url) or self._store.url(parent), url)

    def restore(self, site_history: Iterable[Sequence[str]]) -> None:
        """Widen the scope by the stored seeds, under the settings as they are now."""
        table = self._table
        for kind, value in site_history:
            if kind == HOP:  # the rest follows from them
                self._scope.replay(kind, value)
        seeds = np.flatnonzero(table.flagged(Flag.SEED))
        is_given = table.parent[seeds] == NO_PARENT
        for url_id in seeds[is_given].tolist():
            self._scope.add_seed(self._store.url(url_id))
            self._widen(url_id)
            self._retrace(url_id)
        for url_id in seeds[~is_given].tolist():
            url, parent = self._store.url(url_id), table.parent.item(url_id)
            if table.has(parent, Flag.SEED):
                self.follow(parent, url)
            if self._scope.seed_of(url) or not self._is_shared:  # else Redis tells what another worker's seed added
                self._widen(url_id)

    def _retrace(self, url_id: int) -> None:
        """Follow a seed's stored redirects."""
        seen = set()
        while self._table.reason.item(url_id) == Reason.REDIRECTED and url_id not in seen:
            seen.add(url_id)
            source, url_id = url_id, self.target_of(url_id)
            self.follow(source, self._store.url(url_id))

    def target_of(self, url_id: int) -> int:
        """Return where a URL redirects to, or the URL itself if that is not stored."""
        target = stored_target(self._store, url_id)
        return url_id if target == UNKNOWN else target
