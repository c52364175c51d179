"""Plans the revisits of a watch."""

from collections.abc import Sequence
from concurrent.futures import Executor
from math import inf

from crawlproject.frontier.leases import Lease
from crawlproject.frontier.parts import Parts
from crawlproject.frontier.store import StoredLinks
from crawlproject.model import Tier, Visit
from crawlproject.revisit.plans import Revisits
from crawlproject.revisit.settings import DAY, RevisitSettings
from crawlproject.storage.sqlite import SqliteStore
from strategies.revisit.planning import batch_size


class Watch(Revisits):
    """Fetches new and known pages at one steady rate, without end."""

    SLACK = 0.05
    """Seconds by which a late page may be made up for. No more: a stall must not end in a burst."""
    NAP = 60.0
    PLAN_SECONDS_PER_URL = 2e-6
    """Keeps plans that find nothing to a small share of the time."""

    def __init__(self, settings: RevisitSettings, parts: Parts, store: SqliteStore, executor: Executor | None) -> None:
        super().__init__(settings, parts, store)
        self._rate = settings.rate
        self._shortest = min(settings.greatest.values(), default=inf) / DAY
        self._executor = executor
        self._clock = self._hosts.clock
        self._turn_at = self._plan_at = self._clock()
        self._unranked = 0

    def restart(self) -> None:
        super().restart()
        self._plan_at, self._unranked = self._clock(), 0
        self._next_plan()

    def min_tier(self, *, is_satisfied: bool) -> int:
        return Tier.LAST if self._clock() >= self._turn_at else Tier.ASSET

    def next_time(self) -> float:
        now = self._clock()
        return self._turn_at if self._turn_at > now else max(self._plan_at, now + self.SLACK)

    def fill(self, front: int | None) -> bool:
        return front is None and self._clock() >= max(self._turn_at, self._plan_at) and self._next_plan()

    def _none_to_promote(self) -> None:
        if self._clock() >= self._plan_at and self._next_plan():
            self._promote(self._order)

    def _next_plan(self) -> bool:
        candidates = self._pages
        if self._unranked >= max(candidates.size, 20):
            self._unranked = 0
            candidates.rank(self._executor)
        count = batch_size(candidates.size, self._rate * DAY, self._shortest)
        self._sitemap_turns = max(count // 10, 1)
        self._hurry_unread_sitemaps()
        freed = self._budget.exhausted and self._free_stuck_places()
        if self._plan(candidates.choose(self._candidates(), count, self._rate * DAY)) or freed:
            return True
        self._plan_at = self._clock() + max(min(candidates.next_due(), self.NAP), self._least_pause())
        return False

    def _least_pause(self) -> float:
        return self.PLAN_SECONDS_PER_URL * self._pages.size

    def visited(self, lease: Lease, visit: Visit, number: int, links: Sequence[StoredLinks]) -> None:
        super().visited(lease, visit, number, links)
        self._plan_soon()

    def _plan_soon(self) -> None:
        """Bring the next plan forward, since a site may have no URL left, or a page be due again."""
        self._plan_at = min(self._plan_at, self._clock() + self._least_pause())

    def leased(self, url_id: int) -> None:
        self._plan_soon()
        if self._table.tier.item(url_id) != Tier.ASSET:  # a retry or a redirect goes at once, and the next page waits
            self._turn_at = max(self._turn_at, self._clock() - self.SLACK) + 1 / self._rate
            self._unranked += 1
        super().leased(url_id)
