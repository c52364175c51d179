"""Fetches robots.txt (RFC 9309, 2.3)."""

from typing import NamedTuple, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, StopDownload
from scrapy.http import Response
from scrapy.robotstxt import RobotParser
from scrapy.utils.python import to_unicode

from crawlproject._compat.backports import robots_parsed
from crawlproject.download.faults import (
    AddressRefused,
    HostPaused,
    RobotsTimeoutError,
    RobotsUnreachable,
    fault_of,
    trouble,
)
from crawlproject.formats import caching, robots, urls
from crawlproject.frontier.failures import FailurePolicy
from crawlproject.frontier.hosts import Hosts, Site
from crawlproject.frontier.run import WaitLimit
from crawlproject.middlewares.shared_downloads import SharedDownloads
from crawlproject.model import FaultKind
from crawlproject.runtime.guard import Guard
from crawlproject.runtime.robots import RobotsCache
from crawlproject.runtime.side_requests import SideRequests

MAX_REDIRECTS = 10  # 2.3.1.2 asks for at least five
MAX_INFLATED = 128 * robots.MAX_SIZE
_RECEIVED = "_crawl_robots_bytes"


class Miss(NamedTuple):
    """Why a site's file is not at hand."""

    error: Exception
    final: bool
    """Whether the site's requests fail with the error. Otherwise the site is paused, and they can wait."""
    until: float = 0.0
    """When a final miss is forgotten."""


class RobotsFetcher:
    """Fills the crawl's cache. However many requests need a file, it is fetched once."""

    def __init__(
        self,
        crawler: Crawler,
        side_requests: SideRequests,
        hosts: Hosts,
        cache: RobotsCache,
        failures: FailurePolicy,
        wait_limit: WaitLimit,
        guard: Guard,
        *,
        revisits: bool,
    ) -> None:
        self._crawler = crawler
        self._side_requests = side_requests
        self._hosts = hosts
        self._cache = cache
        self._failures = failures
        self._wait_limit = wait_limit
        self._guard = guard
        self._revisits = revisits
        self._downloads = SharedDownloads[str, Exception | None]()
        self._misses: dict[Site, Miss] = {}
        self._crawler.signals.connect(self._bytes_received, signals.bytes_received)

    def expires(self, site: Site) -> float:
        return self._cache.expires(site.origin, self._hosts.of(site).gap)

    def is_fresh(self, site: Site) -> bool:
        return self.expires(site) > self._hosts.clock()

    async def load(self, site: Site, like: Request | None) -> Miss | None:
        """Have a fresh file in the cache, or return why not. The download uses the proxy and slot of ``like``."""
        if self.is_fresh(site):
            return None
        miss, now = self._misses.get(site), self._hosts.clock()
        if miss and (miss.until > now or site.is_down(now)):
            return miss
        error = await self._downloads.share(site.origin, lambda: self._refresh(site, like))
        if error is None:
            self._misses.pop(site, None)
            self._hosts.site_up(site)
            return None
        miss = self._misses[site] = self._judge(site, error)
        return miss

    def _judge(self, site: Site, error: Exception) -> Miss:
        fault = fault_of(error)
        is_untrusted = fault.kind == FaultKind.BAD_CERTIFICATE
        if isinstance(error, AddressRefused):
            return Miss(error, final=True)
        if seconds := self._failures.fails_without_robots(site, fault, is_known=self._cache.known(site.origin)):
            site.paused_until = 0.0
            if fault.kind == FaultKind.TIMEOUT:
                error = RobotsTimeoutError(str(error))
            return Miss(error, final=True, until=self._hosts.clock() + seconds)
        text = trouble(fault)
        if not isinstance(error, RobotsUnreachable) and not fault.is_unreachable:
            text = f"robots.txt cannot be read: {text}"
        lasting = is_untrusted or isinstance(error.__cause__, AddressRefused)
        self._hosts.site_down(site, text, lasting=lasting and self._failures.waits_for(site))
        return Miss(error, final=False)

    async def _refresh(self, site: Site, like: Request | None) -> Exception | None:
        try:
            body = await self._fetch(site, like)
        except Exception as error:
            self._crawler.stats.inc_value(f"robotstxt/exception_count/{type(error).__name__}")
            return error.with_traceback(None)
        if not self._cache.known(site.origin):
            self._wait_limit.restart()
        with self._guard:
            self._cache.put(site.origin, body)
        await self._crawler.signals.send_catch_log_async(
            robots_parsed, robotparser=_Parser(body), request=like or Request(f"{site.origin}/")
        )
        return None

    async def _fetch(self, site: Site, like: Request | None) -> bytes:
        """Return the file's content, empty where there is none (2.3.1)."""
        url, hops = f"{site.origin}/robots.txt", list[str]()
        # A URL may come up twice, since some sites first set a cookie.
        while len(hops) <= MAX_REDIRECTS and hops.count(url) < 2:
            hops.append(url)
            try:
                response = await self._download(url, site, like, hops[:-1])
            except AddressRefused as error:
                if len(hops) == 1:
                    raise
                raise RobotsUnreachable(f"robots.txt redirects, and {error}") from error
            if response is None:
                break
            if response.status >= 500 or response.status == 429:
                raise RobotsUnreachable(f"robots.txt answers HTTP {response.status}")
            if 200 <= response.status < 300:
                return response.body
            location = response.headers.get(b"Location") if response.status < 400 else None
            target = urls.location(location, response.url) if location else None
            if target is None or not target.startswith(("http://", "https://")):
                break
            url = urls.address(target)
        return b""

    async def _download(self, url: str, site: Site, like: Request | None, hops: list[str]) -> Response | None:
        # Scrapy's size limit would refuse a large file at its headers, but its beginning must be obeyed (2.5).
        meta = {"download_maxsize": 0, "download_warnsize": 0, _RECEIVED: 0, "redirect_urls": hops}
        # Scrapy's HTTP cache may give a first crawl its first copy, so that it can be repeated offline.
        is_asked_again = site.failures or self._cache.known(site.origin) or self._revisits
        request = self._side_requests.build(url, like, dont_cache=bool(is_asked_again), **meta)
        request.headers[b"Cache-Control"] = caching.RELOAD  # a proxy's days would add to ours (2.4)
        request.meta["download_fail_on_dataloss"] = True  # the missing part may forbid anything
        stats = self._crawler.stats
        stats.inc_value("robotstxt/request_count")
        try:
            response = await self._crawler.engine.download_async(request)
        except (HostPaused, AddressRefused):
            raise
        except IgnoreRequest as error:  # a middleware's decision, such as HTTPCACHE_IGNORE_MISSING
            if fault_of(error).kind == FaultKind.TOO_LARGE:
                raise
            return None
        stats.inc_value("robotstxt/response_count")
        stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        return response

    def _bytes_received(self, data: bytes, request: Request) -> None:
        if _RECEIVED in request.meta:
            request.meta["download_maxsize"] = MAX_INFLATED  # from now on only decompression reads it
            request.meta[_RECEIVED] += len(data)
            if request.meta[_RECEIVED] > robots.MAX_SIZE:
                del request.meta[_RECEIVED]
                raise StopDownload(fail=False)


class _Parser(RobotParser):
    """Our reading of a file, for receivers of Scrapy's ``robots_parsed`` signal."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        self._rules: dict[str | bytes, robots.Rules] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler, robotstxt_body: bytes) -> Self:
        return cls(robotstxt_body)

    def _for(self, agent: str | bytes) -> robots.Rules:
        if agent not in self._rules:
            self._rules[agent] = robots.parse(self._body, to_unicode(agent))
        return self._rules[agent]

    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        return self._for(user_agent).allows(to_unicode(url))

    def crawl_delay(self, user_agent: str | bytes) -> float | None:
        return self._for(user_agent).delay or None
