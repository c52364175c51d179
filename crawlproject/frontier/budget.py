"""Exact page budgets for a run."""

from collections.abc import Container
from math import inf

from crawlproject.frontier.hosts import Host
from crawlproject.frontier.site_budgets import SiteBudgets
from crawlproject.frontier.sites import SiteSettings
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Flag, Kind, Tier
from strategies.contract import Ids


class Budget:
    """Counts pages against the limits. A URL takes a place when leased, and spends or returns it at its end.

    Counting at the start is what makes a budget exact: pages in flight cannot overshoot it.
    Among other workers, it takes only the places that it has been granted.
    """

    def __init__(self, table: UrlTable, pages: int, pages_per_host: int, sites: SiteBudgets) -> None:
        self._table = table
        self.sites = sites
        self.pages = pages
        self.pages_per_host = pages_per_host
        self.has_single_limits = False
        """Whether some host has a limit of its own."""
        self.spent = 0
        self.elsewhere = 0
        """What other workers have spent."""
        self.allowance = inf
        """Up to how many places may be used here."""
        self._places: dict[int, Host] = {}

    @property
    def used(self) -> int:
        return self.spent + len(self._places)

    @property
    def has_place(self) -> bool:
        return self.used < self.allowance

    @property
    def exhausted(self) -> bool:
        return 0 < self.pages <= self.elsewhere + self.spent + len(self._places)

    @property
    def is_spent(self) -> bool:
        """Whether all pages have been fetched. In a budget that is only exhausted, some may still be waiting."""
        return 0 < self.pages <= self.elsewhere + self.spent

    @property
    def left(self) -> int:
        return max(self.pages - self.elsewhere - self.used, 0)

    def host_exhausted(self, host: Host) -> bool:
        return 0 < self._host_limit(host) <= host.spent + host.reserved

    def _host_limit(self, host: Host) -> int:
        return self.pages_per_host if host.max_pages is None else host.max_pages

    def give_back_excess(self, keep: Container[int]) -> None:
        """Free the places beyond a limit that has been lowered, latest first, except those of the URLs to ``keep``."""
        for url_id, host in reversed(list(self._places.items())):
            is_excess = 0 < self.pages < self.used or 0 < self._host_limit(host) < host.spent + host.reserved
            if (is_excess or self.sites.is_excess(url_id)) and url_id not in keep:
                self.release(url_id, spend=False)

    def is_free(self, url_id: int) -> bool:
        """Return whether a URL needs no place: it is no page, or is a login, or has been counted before."""
        table = self._table
        return (
            table.kind.item(url_id) != Kind.PAGE
            or table.tier.item(url_id) == Tier.LOGIN
            or table.has(url_id, Flag.COUNTED)
        )

    def allows(self, url_id: int, host: Host) -> bool:
        """Return whether every limit allows a URL to be fetched."""
        return self.has_room_for(url_id, host) and not self.spent_site(url_id, host)

    def allows_any(self, groups: list[Ids], host: Host) -> bool:
        if self.sites.exhausted and len(host.owners or ()) > 1:
            return any(self.allows(url_id, host) for ids in groups for url_id in ids.tolist())
        # The tiers above the pages hold the URLs that are free or have a place.
        return any(self.allows(ids.item(self._table.tier[ids].argmax()), host) for ids in groups)

    def has_room_for(self, url_id: int, host: Host) -> bool:
        """Return whether the limits of the run and of the host allow a URL."""
        if not (self.pages and self.exhausted) and not self.host_exhausted(host):
            return True
        if self._is_unhurried_sitemap(url_id):
            return False  # free, but its pages could not be fetched
        return url_id in self._places or self.is_free(url_id)

    def spent_site(self, url_id: int, host: Host) -> SiteSettings | None:
        """Return a URL's site in ``CRAWL_SITES`` if that site's limit does not allow the URL."""
        exhausted = self.sites.exhausted
        if not exhausted or (owner := self.sites.owners.of(url_id)) not in exhausted:
            return None
        if self._is_unhurried_sitemap(url_id):  # it may list the pages of the host's other sites too
            return owner if (host.owners or set()) <= exhausted else None
        return None if url_id in self._places or self.is_free(url_id) else owner

    def _is_unhurried_sitemap(self, url_id: int) -> bool:
        tier: int = self._table.tier.item(url_id)
        return tier == Tier.SITEMAP or (tier == Tier.REVISIT and self._table.kind.item(url_id) == Kind.SITEMAP)

    def take(self, url_id: int, host: Host) -> None:
        if url_id not in self._places:
            self._places[url_id] = host
            host.reserved += 1
            self.sites.take(url_id)

    def release(self, url_id: int, *, spend: bool) -> bool:
        """Spend a URL's place or give it back. Return whether it had one."""
        host = self._places.pop(url_id, None)
        if host is None:
            return False
        host.reserved -= 1
        host.spent += spend
        self.spent += spend
        self.sites.release(url_id, host, spend=spend)
        return True
