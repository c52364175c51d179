"""What visits and hints teach about each page."""

from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import Any

import numpy as np

from crawlproject.frontier.hosts import Hosts, Site
from crawlproject.model import Change, CrawlError, PageState, Visit
from crawlproject.revisit.settings import DAY
from crawlproject.storage.page_states import PageStateTable
from strategies import History, RevisitPolicy
from strategies.contract import Ids
from strategies.revisit import hints
from strategies.revisit.contract import HISTORY


class ChangeHistory:
    """Records each page's changes, and estimates its rate of change.

    It keeps a clock of its own: if the system's was set back, every visit would seem to lie in the future.
    """

    MAX_GAP = 365.0
    """In days. A longer one is more likely a clock that jumped, and would outweigh all that is known of a page."""

    def __init__(
        self, policy: type[RevisitPolicy], states: PageStateTable, hosts: Hosts, saved: Mapping[str, Any] | None
    ) -> None:
        self._states = states
        self._hosts = hosts
        self._name = f"{policy.__module__}.{policy.__qualname__}"
        self.policy = self.guarded(policy)
        self._first_rate = self.guarded(lambda: _checked(self.policy.rate(_history(b""))))
        self._offset: float = max(saved["offset"], saved["time"] - hosts.clock()) if saved else 0.0
        self.trust_changed = False
        if saved and saved["policy"] != self._name:
            states.estimate_again(self._rate)

    def now(self) -> float:
        return self._hosts.clock() + self._offset

    def save(self) -> dict[str, Any]:
        return {"policy": self._name, "offset": self._offset, "time": self.now()}

    def guarded(self, call: Callable[[], Any]) -> Any:
        try:
            return call()
        except Exception as error:
            raise CrawlError(f"The revisit policy {self._name} failed: {type(error).__name__}: {error}") from error

    def _rate(self, gaps: bytes) -> float:
        return float(self.guarded(lambda: _checked(self.policy.rate(_history(gaps)))) if gaps else self._first_rate)

    def visited(self, url_id: int, site: Site, run: int, visit: Visit, state: PageState) -> None:
        now = self.now()
        if visit.change:
            if state.seen:
                if latest := self._states.get(url_id):  # a sitemap may have been read meanwhile
                    state.listed, state.listed_then = latest.listed, latest.listed_then
                changed = visit.change != Change.UNCHANGED
                self._judge_hints(site, latest or state, now, changed=changed)
                days = min((now - state.seen) / DAY, self.MAX_GAP)
                state.gaps = state.gaps[-4 * (HISTORY - 1) :] + np.array(-days if changed else days, "<f4").tobytes()
            state.seen, state.listed_then = now, state.listed
        state.run, state.tried, state.rate = run, now, self._rate(state.gaps)
        self._states.put(url_id, state)

    def _judge_hints(self, site: Site, state: PageState, now: float, *, changed: bool) -> None:
        if state.listed is not None:
            before = hints.record(site.listings)
            site.listings = after = before.after(said=state.listed != state.listed_then, changed=changed)
            self.trust_changed |= before.is_trusted != after.is_trusted
            self._hosts.changed_sites.add(site)
        if state.fresh_for and changed:  # headers that have expired promise nothing, so they raise no false alarm
            site.lifetimes = hints.record(site.lifetimes).after(said=now > state.seen + state.fresh_for, changed=True)
            self._hosts.changed_sites.add(site)

    def listed(self, ids: Ids, dates: Sequence[float | None]) -> list[int]:
        """Take a sitemap's or a feed's dates. Return the URLs that have one."""
        dated = {url_id: date for url_id, date in zip(ids.tolist(), dates, strict=True) if date is not None}
        self._states.list(dated.items(), self._offset)
        return list(dated)


def _history(gaps: bytes) -> History:
    values = np.frombuffer(gaps, "<f4")
    return History(np.abs(values).tolist(), np.signbit(values).tolist())


def _checked(rate: float) -> float:
    if not 0 <= rate < inf:
        raise ValueError(f"rate() returned {rate!r}")
    return rate
