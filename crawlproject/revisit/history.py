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
    """It keeps a clock of its own: if the system's was set back, every visit would seem to lie in the future."""

    MAX_GAP = 365.0
    """In days. A longer one is more likely a clock that jumped, and would outweigh all that is known of a page."""

    def __init__(
        self, policy: type[RevisitPolicy], copies: PageStateTable, hosts: Hosts, saved: Mapping[str, Any] | None
    ) -> None:
        self._copies = copies
        self._hosts = hosts
        self._name = f"{policy.__module__}.{policy.__qualname__}"
        self.policy = self.guarded(policy)
        self._first_rate = self.guarded(lambda: _checked(self.policy.rate(_history(b""))))
        self._offset: float = max(saved["offset"], saved["time"] - hosts.clock()) if saved else 0.0
        self.trust_changed = False
        if saved and saved["policy"] != self._name:
            copies.estimate_again(self._rate)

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

    def visited(self, url_id: int, site: Site, run: int, visit: Visit, copy: PageState) -> None:
        now = self.now()
        if visit.change:
            if copy.seen:
                if latest := self._copies.get(url_id):  # a sitemap may have been read meanwhile
                    copy.listed, copy.listed_then = latest.listed, latest.listed_then
                changed = visit.change != Change.UNCHANGED
                self._judge_hints(site, latest or copy, now, changed=changed)
                days = min((now - copy.seen) / DAY, self.MAX_GAP)
                copy.gaps = copy.gaps[-4 * (HISTORY - 1) :] + np.array(-days if changed else days, "<f4").tobytes()
            copy.seen, copy.listed_then = now, copy.listed
        copy.run, copy.tried, copy.rate = run, now, self._rate(copy.gaps)
        self._copies.put(url_id, copy)

    def _judge_hints(self, site: Site, copy: PageState, now: float, *, changed: bool) -> None:
        if copy.listed is not None:
            before = hints.record(site.listings)
            site.listings = after = before.after(said=copy.listed != copy.listed_then, changed=changed)
            self.trust_changed |= before.is_trusted != after.is_trusted
            self._hosts.changed_sites.add(site)
        if copy.fresh_for and changed:  # headers that have expired promise nothing, so they raise no false alarm
            site.lifetimes = hints.record(site.lifetimes).after(said=now > copy.seen + copy.fresh_for, changed=True)
            self._hosts.changed_sites.add(site)

    def listed(self, ids: Ids, dates: Sequence[float | None]) -> list[int]:
        """Take a sitemap's or a feed's dates. Return the URLs that have one."""
        dated = {url_id: date for url_id, date in zip(ids.tolist(), dates, strict=True) if date is not None}
        self._copies.list(dated.items(), self._offset)
        return list(dated)


def _history(gaps: bytes) -> History:
    values = np.frombuffer(gaps, "<f4")
    return History(np.abs(values).tolist(), np.signbit(values).tolist())


def _checked(rate: float) -> float:
    if not 0 <= rate < inf:
        raise ValueError(f"rate() returned {rate!r}")
    return rate
