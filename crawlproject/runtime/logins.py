"""A session is never stored, so a resumed spider must log in again before it fetches anything else."""

from collections import Counter

import numpy as np

from crawlproject.frontier.core import Frontier
from crawlproject.frontier.model import NO_PARENT, Flag, Lane


class Logins:
    """Flags the requests that led to a session, and on resume holds the queue back until they have run again.

    Those are a request that sends a secret, a site's first start request that is given a cookie,
    their redirects, and the pages on the way to them from a start request.
    """

    MAX_DEPTH = 5
    MAX_PER_SITE = 20  # more than that is no login, but a site where every form carries a token
    START_SECONDS = 10.0

    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier
        table = self._table = frontier.table
        flagged = np.flatnonzero(table.flagged(Flag.LOGIN))
        self._per_site = Counter(table.site[flagged].tolist())
        self._to_repeat = set(flagged.tolist())
        self._roots = {url_id for url_id in self._to_repeat if table.parent.item(url_id) == NO_PARENT}
        self._running: set[int] = set()
        self._deadline = frontier.clock() + self.START_SECONDS

    def min_lane(self, *, starting: bool) -> int:
        if self._roots and (not starting or self._frontier.clock() > self._deadline):
            self._roots.clear()
        return Lane.LOGIN if self._roots or self._running else Lane.SITEMAP

    def must_repeat(self, url_id: int) -> bool:
        return url_id in self._to_repeat

    def queued(self, url_id: int, parent: int, *, signs_in: bool, hop: bool) -> None:
        """A request has joined the queue. Put it in front if it is part of logging in again."""
        is_step = signs_in or (hop and self._table.has(parent, Flag.LOGIN))
        resuming = parent in self._running or (parent == NO_PARENT and bool(self._roots))
        if url_id in self._to_repeat or (is_step and resuming):
            self._to_repeat.discard(url_id)
            self._roots.discard(url_id)
            self._running.add(url_id)
            self._frontier.queues.set_lane(url_id, Lane.LOGIN)
        if is_step:
            self._flag(url_id, self.MAX_PER_SITE)

    def got_cookie(self, url_id: int) -> None:
        if self._table.has(url_id, Flag.SEED):
            self._flag(url_id, 1)

    def ended(self, url_id: int) -> None:
        self._running.discard(url_id)

    def _flag(self, url_id: int, limit: int) -> None:
        table = self._table
        if table.depth.item(url_id) <= self.MAX_DEPTH and self._per_site[table.site.item(url_id)] < limit:
            while url_id != NO_PARENT and not table.has(url_id, Flag.LOGIN):
                table.mark(url_id, Flag.LOGIN)
                self._per_site[table.site.item(url_id)] += 1
                url_id = table.parent.item(url_id)
