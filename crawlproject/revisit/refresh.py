"""Plans the revisits of a refresh."""

from math import ceil, inf

import numpy as np

from crawlproject.frontier.parts import Parts
from crawlproject.model import Flag, Kind, Reason, Tier
from crawlproject.revisit.plans import Revisits
from crawlproject.revisit.settings import DAY, RevisitSettings
from crawlproject.storage.sqlite import SqliteStore
from strategies.contract import Ids
from strategies.revisit.planning import batch_size

_UNCOUNTED = (Reason.REDIRECTED, Reason.ROBOTS_TXT, Reason.IGNORED)


class Refresh(Revisits):
    """Revisits each known URL once, or within a budget the most valuable ones."""

    MIN_SITEMAPS = 10
    EXACT_TOP_UPS = 8
    """Each later one is twice as large, since a plan reads every page however few it names."""

    def __init__(self, settings: RevisitSettings, parts: Parts, store: SqliteStore) -> None:
        super().__init__(settings, parts, store)
        self._last_run_pages = parts.state.meta.get("spent", 0) if parts.state.run.is_new else 0
        self._visits_per_day = 0.0
        self._top_ups = 0

    def restart(self) -> None:
        super().restart()
        candidates, budget = self._pages, self._budget
        # The next run is expected to come as late as this one did, and to get as far.
        days = min(max(candidates.days_since_last_run(), 1 / DAY), 365)
        self._visits_per_day = (budget.pages or self._last_run_pages or candidates.size or 1) / days
        self._sitemap_turns = max(self.MIN_SITEMAPS, budget.pages // 10) if budget.pages else inf
        due = candidates.due()
        known = due[self._table.flags[due] & Flag.LISTING != 0]
        known = candidates.choose(known, int(min(len(known), self._sitemap_turns * 0.8)), self._visits_per_day)
        self._queues.add_revisits(known, Tier.DUE)
        self._sitemap_turns -= len(known)
        self._hurry_unread_sitemaps()
        if budget.pages:  # else they are planned with the pages
            guesses = due[self._table.guesses()[due]]
            guesses = candidates.choose(guesses, int(min(len(guesses), self._sitemap_turns)), self._visits_per_day)
            self._queues.add_revisits(guesses, Tier.DUE)
            self._sitemap_turns -= len(guesses)
        self._top_ups = 0
        self._plan(self._choose())
        self._leases = candidates.size  # the first hints need not wait

    def fill(self, front: int | None) -> bool:
        if not self._has_new_hints or self._leases < min(batch_size(self._pages.size), self._budget.pages / 20 or inf):
            return False
        if front is None or self._table.tier.item(front) > Tier.SEED:  # such as a sitemap, with more news
            return False
        self._withdraw()
        self._planned = self._planned[self._table.tier[self._planned] == Tier.REVISIT]
        self._plan(self._choose())
        return True

    def top_up(self) -> bool:
        """Plan again with what is left of the budget, as when a host is down or pages are now out of scope."""
        self._top_ups += 1
        freed = self._free_stuck_places()
        return self._plan(self._choose()) or freed

    def _choose(self) -> Ids:
        table, choose, due = self._table, self._pages.choose, self._candidates()
        count = self._budget.left << max(self._top_ups - self.EXACT_TOP_UPS, 0) if self._budget.pages else len(due)
        kind = table.kind[due]
        is_counted = (kind == Kind.PAGE) & ~np.isin(table.reason[due], _UNCOUNTED)
        if count > is_counted.sum() or not self._budget.pages:
            return choose(due, len(due), self._visits_per_day)
        # What is free of the budget gets the same share of visits as the pages. Sitemaps have had their turns.
        pages, free = due[is_counted], due[~is_counted & (kind != Kind.SITEMAP)]
        free = choose(free, ceil(len(free) * count / max(len(pages), 1)), self._visits_per_day)
        pages = choose(pages, count, self._visits_per_day)
        return np.insert(pages, np.arange(len(free)) * len(pages) // max(len(free), 1), free)

    def unplanned(self, among: Ids | None = None) -> int:
        return len(self._pages.due(among))
