"""Makes a resumed spider log in again before it fetches anything else, since a session is never stored."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scrapy import Request

from crawlproject._compat.hooks import Engine
from crawlproject.frontier.leases import Lease
from crawlproject.frontier.queues import Queues
from crawlproject.frontier.table import UrlTable
from crawlproject.frontier.transitions import Transitions
from crawlproject.model import NO_PARENT, Flag, State, Tier, Visit
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.secrets import has_password_box

logger = logging.getLogger(__name__)


class Logins:
    """Flags the requests that led to a session, and on resume holds the queue back until they have run again.

    A request with a password is surely a login, and the queue waits for it as long as it takes. Others may be one:
    a site's first POST that leads on, its first request that brings cookies, its first start request that is
    given one. For those the queue waits only while they make progress, so that one dead site stops no other.
    Their redirects, and the pages on the way to them, are steps too.
    """

    MAX_DEPTH = 5
    MAX_PER_SITE = 20  # more than that is no login, but a site where every request carries the password
    MAX_WAIT_SECONDS = 30.0

    def __init__(
        self,
        table: UrlTable,
        queues: Queues,
        transitions: Transitions,
        notes: dict[str, Any],
        clock: Callable[[], float],
        *,
        are_repeated: bool,
        wait_for_start: bool,
    ) -> None:
        """Unless logins ``are_repeated``, nothing is flagged: a crawl without a folder never resumes, and a worker's
        session is its own. ``wait_for_start`` is for a ``start()`` that may log in before it yields any request."""
        self._table = table
        self._queues = queues
        self._transitions = transitions
        self._clock = clock
        self._are_repeated = are_repeated
        flagged = np.flatnonzero(table.flagged(Flag.LOGIN))
        self._per_site = Counter(table.site[flagged].tolist())
        self._missing = Counter(zip(table.site[flagged].tolist(), table.depth[flagged].tolist(), strict=True))
        """How many steps have yet to come again, by site and depth."""
        self._firsts: set[tuple[str, int, str]] = set()
        self._sure: dict[str, bool] = notes.setdefault("logins", {})  # ids, as JSON has no sets
        self._to_repeat = set(flagged.tolist())
        self._roots = {url_id for url_id in self._to_repeat if table.parent.item(url_id) == NO_PARENT}
        self._wait_for_start = wait_for_start
        self._running: set[int] = set()
        self._required: set[int] = set()
        self._progress_at: float | None = None
        self.failed = False

    def min_tier(self, *, starting: bool) -> int:
        now = self._clock()
        self._progress_at = self._progress_at or now
        has_timed_out = now > self._progress_at + self.MAX_WAIT_SECONDS
        if has_timed_out or not starting:
            self._roots.clear()
            self._wait_for_start = False
        if has_timed_out:
            self._running &= self._required
        return Tier.LOGIN if self.failed or self._running or self._roots or self._wait_for_start else Tier.LAST

    @property
    def insists(self) -> bool:
        """Whether the queue stays held until a login has succeeded."""
        return self.failed or bool(self._required)

    def is_step(self, url_id: int) -> bool:
        return self._table.has(url_id, Flag.LOGIN)

    def must_repeat(self, url_id: int) -> bool:
        return url_id in self._to_repeat

    def offered(self, parent: Attempt | None, *, start: bool) -> None:
        """Note that the spider has made a request, which may be a duplicate."""
        self._wait_for_start &= not start
        if parent and parent.request.body:
            self._flag_first("post", parent.lease.id, parent.request)

    def queued(self, url_id: int, request: Request, parent: Attempt | None, *, password: bool, hop: bool) -> None:
        """Flag a newly queued request if it is a login step, and put it in front if it logs in again."""
        source = parent.lease.id if parent else NO_PARENT
        resuming = source in self._running or (parent is None and bool(self._roots))
        # A form's token or a redirect's ticket makes a step look new each time.
        place = self._table.site.item(url_id), self._table.depth.item(url_id)
        stands_in = bool(request.body) and parent is not None and self._missing[place] > 0
        if url_id in self._to_repeat or (resuming and (password or hop or stands_in)):
            self._missing[place] -= 1
            self._to_repeat.discard(url_id)
            self._roots.discard(url_id)
            self._running.add(url_id)
            if password or str(url_id) in self._sure or (hop and source in self._required):
                self._required.add(url_id)
            self._queues.set_tier(url_id, Tier.LOGIN)

        if password or (hop and self.is_step(source)):
            self._flag(url_id, sure=password)
        elif request.cookies:
            self._flag_first("cookies", url_id, request)
        elif request.body and parent and parent.response and has_password_box(parent.response):
            self._flag_first("form", url_id, request)

    def got_cookie(self, attempt: Attempt) -> None:
        if attempt.request.body or self._table.has(attempt.lease.id, Flag.SEED):
            self._flag_first(f"cookie for {attempt.request.method}", attempt.lease.id, attempt.request)

    def ended(self, lease: Lease, visit: Visit) -> None:
        self._to_repeat.discard(lease.id)
        if lease.id in self._running:
            self._running.remove(lease.id)
            self._progress_at = self._clock()
        if lease.id in self._required:
            self._required.remove(lease.id)
            # Without a session, the queued pages would be answered by the login form, and count as done.
            unanswered = visit.state == State.FAILED and (visit.status is None or visit.status >= 400)
            if unanswered and not self._required:
                self.failed = True
                logger.error("Cannot log in again: %s failed (%s). The queued pages are kept.", lease.url, visit.detail)

    def _flag_first(self, kind: str, url_id: int, request: Request) -> None:
        first = kind, self._table.site.item(url_id), repr(request.meta.get("cookiejar"))
        if first not in self._firsts and self._flag(url_id, sure=False):
            self._firsts.add(first)

    def _flag(self, url_id: int, *, sure: bool) -> bool:
        table = self._table
        full = self._per_site[table.site.item(url_id)] >= self.MAX_PER_SITE and not self.is_step(url_id)
        if full or not self._are_repeated or table.depth.item(url_id) > self.MAX_DEPTH:
            return False
        while url_id != NO_PARENT:
            self._per_site[table.site.item(url_id)] += not self.is_step(url_id)
            self._transitions.mark_login_step(url_id)
            if sure:
                self._sure[str(url_id)] = True
            url_id = table.parent.item(url_id)
        return True


def drop_repeated_items(engine: Engine, table: UrlTable, attempts: Mapping[Request, Attempt]) -> None:
    """Take only requests from the login steps whose items an earlier run has delivered.

    An API's first POST is often given a cookie, as by a load balancer. Its later ones may need that, so it is repeated.
    """
    done = set(np.flatnonzero(table.flagged(Flag.LOGIN) & (table.state[: table.size] == State.DONE)).tolist())

    def is_taken(request: Request, output: object) -> bool:
        attempt = attempts.get(request)
        return isinstance(output, Request) or attempt is None or attempt.lease.id not in done

    if done:
        engine.filter_output(is_taken)
