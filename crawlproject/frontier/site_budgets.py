"""Exact page budgets for the sites of ``CRAWL_SITES``."""

from collections import Counter
from collections.abc import Container, Iterable
from heapq import heappop, heappush
from math import inf

from crawlproject.frontier.hosts import Host
from crawlproject.frontier.owners import Owners
from crawlproject.frontier.queue import Entry
from crawlproject.frontier.sites import SiteSettings
from crawlproject.model import Tier


class SiteBudgets:
    """Counts each site's places in the :class:`Budget`.

    What a site has spent is kept with its hosts, so it is stored with them, and moves with them between workers.
    """

    def __init__(self, owners: Owners) -> None:
        self.owners = owners
        self.limits = {site: site.max_pages for site in owners.map.sites if site.max_pages}
        self.exhausted: set[SiteSettings] = set()
        """The sites whose places are all spent or taken."""
        self.reopened: set[SiteSettings] = set()
        """Those that have room again, until :meth:`take_back` has emptied them."""
        self.stopped: set[SiteSettings] = set()
        """Those whose budget has kept a URL waiting."""
        self._aside: dict[SiteSettings, list[Entry]] = {}
        self._used = Counter[str]()
        self._places: dict[int, SiteSettings] = {}

    def set_limit(self, site: SiteSettings, pages: int) -> None:
        """Change a site's budget for this run, which counts the pages that it has spent. 0 is no limit."""
        self.limits.pop(site, None)
        if pages:
            self.limits[site] = pages
        self._review(site)

    def used(self, site: SiteSettings) -> int:
        return self._used[site.name]

    def is_excess(self, url_id: int) -> bool:
        """Return whether a URL has a place at a site that is over its limit, as when that has been lowered."""
        site = self._places.get(url_id)
        return site is not None and self.used(site) > self.limits.get(site, inf)

    def _room(self, site: SiteSettings) -> float:
        return max(self.limits.get(site, inf) - self._used[site.name], 0)

    @property
    def are_all_spent(self) -> bool:
        site_map = self.owners.map
        return 0 < len(self.exhausted) == len(site_map.sites) and not site_map.has_rest and not self._places

    def set_aside(self, site: SiteSettings, entry: Entry, host: Host) -> bool:
        """Keep a host's best URL until its site has room again, so that it blocks no other site of that host.

        Return false, and keep nothing, if no URL behind it could be fetched either.
        """
        self.stopped.add(site)
        if -entry[0] <= Tier.PAGE and self._is_closed(host):
            return False
        heappush(self._aside.setdefault(site, []), entry)
        return True

    def _is_closed(self, host: Host) -> bool:
        """Return whether every page of a host is sure to belong to a site that has no room."""
        site_map = self.owners.map
        if not host.owners or site_map.has_any or site_map.rest.form == "any":
            return False
        return host.owners <= self.exhausted

    def take_back(self) -> list[int]:
        """Return as many of the URLs that were set aside as their sites have room for again, to be queued."""
        ids: list[int] = []
        for site in list(self.reopened):
            aside = self._aside.get(site, [])
            ids += [heappop(aside)[-1] for _ in range(int(min(self._room(site), len(aside))))]
            if not aside or site in self.exhausted:
                self.reopened.remove(site)
        return ids

    def forget(self, ids: Container[int]) -> None:
        """Drop these URLs if they have been set aside, because they have left the queues."""
        for aside in self._aside.values():
            aside[:] = sorted(entry for entry in aside if entry[-1] not in ids)

    def take(self, url_id: int) -> None:
        if (site := self.owners.of(url_id)) and site.name:
            self._places[url_id] = site
            self._used[site.name] += 1
            self._review(site)

    def release(self, url_id: int, host: Host, *, spend: bool) -> None:
        if (site := self._places.pop(url_id, None)) is None:
            return
        if spend:
            spent = host.spent_by_site = host.spent_by_site or {}
            spent[site.name] = spent.get(site.name, 0) + 1
        else:
            self._used[site.name] -= 1
            self._review(site)

    def recount(self, hosts: Iterable[Host]) -> None:
        """Take the counts from hosts that have just been loaded."""
        if not self.owners.is_on:
            return
        self._used = Counter(site.name for site in self._places.values())
        for host in hosts:
            self._used.update(host.spent_by_site or {})
        for site in self.limits:
            self._review(site)

    def _review(self, site: SiteSettings) -> None:
        if not self._room(site):
            self.exhausted.add(site)
        elif site in self.exhausted:
            self.exhausted.remove(site)
            self.reopened.add(site)
