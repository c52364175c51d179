"""Asks a site for something that it has served before, to learn whether it still works."""

from scrapy import Request

from crawlproject.download.faults import HostPaused
from crawlproject.frontier.failures import FailurePolicy
from crawlproject.frontier.hosts import Hosts, Site
from crawlproject.frontier.store import Store
from crawlproject.middlewares.shared_downloads import SharedDownloads
from crawlproject.runtime.robots import RobotsCache
from crawlproject.runtime.side_requests import SideRequests


class Probes:
    def __init__(
        self,
        side_requests: SideRequests,
        hosts: Hosts,
        store: Store,
        robots: RobotsCache,
        failures: FailurePolicy,
        retry_codes: frozenset[int],
    ) -> None:
        self._side_requests = side_requests
        self._hosts = hosts
        self._store = store
        self._robots = robots
        self._failures = failures
        self._retry_codes = retry_codes
        self._downloads = SharedDownloads[Site, bool]()

    def target(self, site: Site) -> str | None:
        """Return the URL to probe. A page is best: robots.txt is static, and outlives the application behind it."""
        if site.good_page is not None:
            url = self._store.url(site.good_page)
            if self._robots.allows(url):
                return url
        if self._failures.protects_unproven_sites or not self._robots.known(site.origin):
            return None
        return f"{site.origin}/robots.txt"

    async def works(self, site: Site, url: str, like: Request) -> bool:
        """Return whether the site answers a probe. Raise :class:`HostPaused` if it cannot be asked soon."""
        return await self._downloads.share(site, lambda: self._ask(site, url, like))

    async def _ask(self, site: Site, url: str, like: Request) -> bool:
        asked_at = self._hosts.clock()
        probe = self._side_requests.build_probe(url, like)
        if agent := like.headers.get(b"User-Agent"):
            probe.headers[b"User-Agent"] = agent
        try:
            response = await self._side_requests.probe(probe, "politeness/probes")
        except HostPaused:
            raise
        except Exception:
            return False
        if response.status in self._retry_codes:
            return False
        self._hosts.site_up(site, asked_at)
        return True
