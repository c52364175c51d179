"""What an order can do to a crawl: the frontier's adjustments, and the notes that tell readers of them."""

import re
from collections.abc import Callable, Sequence

from crawlproject.frontier.adjustments import EVERYWHERE, Adjustments
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.leases import Lease
from crawlproject.frontier.scope import matches
from crawlproject.model import CrawlError, Mode
from crawlproject.storage import denials
from crawlproject.storage.folder import ORDERED_BUDGET
from crawlproject.wording import counted

_UNKNOWN = "So far the crawl has queued nothing there."


class Refused(CrawlError):
    """An order is not valid, or does not fit this crawl. Nothing has been changed."""


class Controls:
    """A ``site`` is an address on it, or "" for the whole crawl. A value of ``None`` puts the setting back."""

    def __init__(
        self, frontier: Frontier, add_seeds: Callable[[Sequence[str]], None], take_over_delays: Callable[[], None]
    ) -> None:
        """Both functions do Scrapy's part of a change, and may raise :class:`Refused`."""
        self._frontier = frontier
        self._adjustments = Adjustments(frontier)
        frontier.run.notes.pop(ORDERED_BUDGET, None)
        self._add_seeds = add_seeds
        self._take_over_delays = take_over_delays
        self._denied = list(dict.fromkeys(frontier.scope.also_denied))
        self._unconfirmed = set(self._denied)
        """Those that the frontier was built with, and whose orders have yet to be applied."""
        self._names = {"": EVERYWHERE}
        self._in_flight: dict[Lease, re.Pattern[str]] = {}
        """Those that were out when a pattern denied them."""

    def add_seeds(self, seeds: Sequence[str]) -> None:
        self._add_seeds(seeds)
        if not self._frontier.intake.is_judged:
            self._frontier.intake.judge_skipped()

    def deny(self, pattern: re.Pattern[str]) -> None:
        self._unconfirmed.discard(pattern)
        self._in_flight |= {lease: pattern for lease in self._frontier.leases if matches(pattern, lease.url)}
        self._set_denied(list(dict.fromkeys([*self._denied, pattern])))

    def lift_denial(self, pattern: re.Pattern[str]) -> None:
        self._in_flight = {lease: other for lease, other in self._in_flight.items() if other != pattern}
        self._set_denied([other for other in self._denied if other != pattern])

    def lift_unconfirmed(self) -> None:
        """Stop denying the patterns whose orders were lifted while the crawl was loading."""
        while self._unconfirmed:
            self.lift_denial(self._unconfirmed.pop())

    def _set_denied(self, patterns: list[re.Pattern[str]]) -> None:
        frontier, run = self._frontier, self._frontier.run
        self._denied = patterns
        self._adjustments.deny(patterns)
        denials.record(run.notes, frontier.scope.settings.deny, run.number, frontier.clock())
        denials.note_ordered(run.notes, patterns)

    def skip_denied(self) -> bool:
        """Take the next few denied URLs out of the queues, and return whether there were any."""
        return self._adjustments.skip_denied()

    def before_commit(self) -> None:
        """Note a denial again once a page in flight has arrived, since it ends only the pages visited before it."""
        frontier = self._frontier
        arrived = [lease for lease in self._in_flight if lease not in frontier.leases]
        for pattern in {self._in_flight.pop(lease) for lease in arrived}:
            denials.repeat(frontier.run.notes, pattern, frontier.run.number, frontier.clock())

    def site_name(self, site: str) -> str:
        """Return what an address stands for. That stays the same, so that an order is undone where it was applied."""
        if site not in self._names:
            self._names[site] = self._adjustments.name_of(site)
        return self._names[site]

    def given_delay(self, site: str) -> float:
        return self._adjustments.given_delay(self.site_name(site))

    def set_delay(self, site: str, seconds: float | None) -> str:
        """Return a remark for the user, or ""."""
        name = self.site_name(site)
        self._take_over_delays()
        self._adjustments.set_delay(name, seconds)
        hosts = self._adjustments.hosts_named(name)
        if site and not hosts:
            return _UNKNOWN
        slowest = max(hosts, key=lambda host: host.crawl_delay, default=None)
        if slowest and slowest.crawl_delay > slowest.least_delay:
            return f"At {slowest.key}, robots.txt asks for {slowest.crawl_delay:g} s, which still holds."
        return ""

    def set_budget(self, site: str, pages: int | None) -> str:
        """Return a remark for the user."""
        frontier, name = self._frontier, self.site_name(site)
        is_host = bool(site) and not self._adjustments.is_listed(name)
        if is_host and pages and frontier.run.mode == Mode.WATCH:
            raise Refused("In a watch, a host's budget would end its visits for good. Give it a delay, or deny it.")
        self._adjustments.set_budget(name, pages)
        if not site:
            frontier.run.notes[ORDERED_BUDGET] = pages
        if is_host and not self._adjustments.hosts_named(name):
            return _UNKNOWN
        return f"{name or 'It'} has {counted(self._adjustments.pages_used(name), 'page')} fetched or under way."
