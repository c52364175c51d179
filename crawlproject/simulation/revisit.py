"""Simulates a revisit policy on a history of changes, with the planner of a real crawl. Times are in days."""

import math
from array import array
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crawlproject.model import CrawlError
from crawlproject.simulation.changes import Changes
from strategies import Copies, History, RevisitPolicy
from strategies.contract import Floats
from strategies.revisit.contract import HISTORY
from strategies.revisit.planning import batch_size, plan


class PolicyError(CrawlError):
    pass


@dataclass(frozen=True)
class Revisited:
    days: float
    visits: NDArray[np.int64]
    """Of each page."""
    found: int
    """How many visits found a change."""
    longest_gap: float
    spells: Floats
    """A row for each time that a copy was stale: from when, until when, and its page's share of all importance."""

    @property
    def freshness(self) -> float:
        """The share of time that a copy equals its page (Cho and Garcia-Molina 2003)."""
        return 1 - float(self.staleness(np.array([0, self.days]))[0])

    @property
    def age(self) -> float:
        """The average time since the first change that a copy lacks; 0 while it is fresh."""
        start, end, share = self.spells.T
        return float(share @ (end - start) ** 2 / 2 / self.days)

    def staleness(self, days: Floats) -> Floats:
        """Return the share of stale copies between each of ``days`` and the next."""
        start, end, share = self.spells.T
        return np.diff([share @ (np.clip(day, start, end) - start) for day in days]) / np.diff(days)


def simulate(
    changes: Changes,
    policy: type[RevisitPolicy],
    every: float,
    *,
    least: float = 0.0,
    greatest: float = math.inf,
    importance: Floats | None = None,
    progress: Callable[[float], None] = lambda day: None,
) -> Revisited:
    """Run a policy over a history, starting with fresh copies.

    Visits are evenly spaced, and as many as would reach each page once in ``every`` days.
    """
    pages, speed = len(changes), len(changes) / every
    weights = np.ones(pages) if importance is None else importance
    bounds = np.full(pages, least), np.full(pages, greatest)
    size, slots, slot = batch_size(pages, speed, greatest), int(changes.days * speed + 1e-6), 0
    try:
        store = _Store(changes, policy(), weights)
        while slot < slots:
            now = (slot + 1) / speed
            copies = Copies(store.rate.copy(), now - store.seen, weights.copy())
            count = min(size, slots - slot)
            chosen = plan(store.policy, copies, *bounds, count=count, visits_per_day=speed, interval=every)
            for page in chosen.tolist():
                slot += 1
                store.visit(page, slot / speed)
            if not len(chosen):  # the visits that no page may use are lost
                slot = max(slot + 1, int((store.seen.min() + least) * speed) - 1)
            progress(now)
    except MemoryError:
        raise
    except Exception as error:
        raise PolicyError(f"The revisit policy {policy.__name__} failed: {type(error).__name__}: {error}") from error
    return store.end()


class _Store:
    """Tracks each page's visits, and the periods in which its copy was stale."""

    def __init__(self, changes: Changes, policy: RevisitPolicy, importance: Floats) -> None:
        self.policy = policy
        self.seen = np.zeros(len(changes))
        self.rate = np.full(len(changes), self._rate(History((), ())))
        self._changes = changes
        self._shares = importance / importance.sum()
        self._histories = [History((), ())] * len(changes)
        self._known = [0] * len(changes)  # how many of each page's changes its copy has
        self._visits = [0] * len(changes)
        self._spells = array("d")
        self._longest = 0.0

    def visit(self, page: int, now: float) -> None:
        gap, old = now - self.seen.item(page), self._histories[page]
        changed = self._catch_up(page, now)
        self._histories[page] = History((*old.gaps[1 - HISTORY :], gap), (*old.changed[1 - HISTORY :], changed))
        self.seen[page], self.rate[page] = now, self._rate(self._histories[page])
        self._visits[page] += 1
        self._longest = max(self._longest, gap)

    def end(self) -> Revisited:
        days, found = self._changes.days, len(self._spells) // 3
        for page in range(len(self._changes)):
            self._catch_up(page, days)
        longest = max(self._longest, days - float(self.seen.min()))
        return Revisited(days, np.array(self._visits), found, longest, np.array(self._spells).reshape(-1, 3))

    def _catch_up(self, page: int, now: float) -> bool:
        times, known = self._changes.times[page], self._known[page]
        if known == len(times) or times[known] > now:
            return False
        self._spells.extend((times[known], now, self._shares[page]))
        self._known[page] = bisect_right(times, now, known)
        return True

    def _rate(self, history: History) -> float:
        rate = self.policy.rate(history)
        if not (isinstance(rate, int | float | np.number) and 0 <= rate < math.inf):
            raise ValueError(f"rate() must return a finite number, 0 or more, but returned {rate!r}")
        return float(rate)
