"""Fetches and enforces robots.txt (RFC 9309)."""

from __future__ import annotations

from collections.abc import Awaitable
from math import inf
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured, StopDownload
from scrapy.http import Response
from scrapy.robotstxt import RobotParser
from scrapy.utils.asyncio import sleep
from scrapy.utils.defer import maybe_deferred_to_future
from scrapy.utils.python import to_unicode
from twisted.internet.defer import Deferred

from crawlproject.engine.connections import AddressRefused
from crawlproject.formats import robots, urls
from crawlproject.frontier.hosts import Site
from crawlproject.frontier.model import Errand
from crawlproject.middlewares.faults import NO_CONNECTION, excuse, is_down, site_down, site_up
from crawlproject.middlewares.turns import HostPaused
from crawlproject.runtime.attempt import Forbidden, describe, is_too_large
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.slots import site_of

MAX_REDIRECTS = 10  # RFC 9309, 2.3.1.2, asks for at least five
MAX_DOWNLOAD = 128 * robots.MAX_SIZE
_RECEIVED = "_crawl_robots_bytes"


class RobotsUnreachable(IgnoreRequest):
    """Until robots.txt can be read, nothing else may be fetched (RFC 9309, 2.3.1.4)."""


class RobotsMiddleware:
    """Takes the place of Scrapy's ``RobotsTxtMiddleware``, under ``ROBOTSTXT_OBEY``.

    Our scheduler has a site's file fetched before it leases any of its URLs, so those never wait here.
    """

    def __init__(self, crawler: Crawler) -> None:
        if not crawler.settings.getbool("ROBOTSTXT_OBEY"):
            raise NotConfigured
        self._crawler = crawler
        self._fixed_agent = bool(crawler.settings["ROBOTSTXT_USER_AGENT"])
        self._waiters: dict[str, list[Deferred[None]]] = {}
        self._errors: dict[str, Exception] = {}
        self._opened = False
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._bytes_received, signals.bytes_received)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _open(self) -> None:
        if not self._opened:  # a pipeline may download before the spider is open
            self._opened = True
            self._crawl = Crawl.of(self._crawler)
            self._hosts = self._crawl.frontier.hosts
            self._cache = self._crawl.robots
            self._crawl.prepare_with(self._prepare)

    async def _prepare(self, errand: Errand, request: Request | None) -> float:
        site = errand.site
        if not site.origin.startswith("http"):
            return inf
        if request is not None and request.meta.get("dont_obey_robotstxt"):
            return inf  # should a later request obey, it has the file fetched on its way out
        error = await self._load(site, request)
        if error is None:
            self._apply_delay(site, request)
            return min(self._cache.expires(site.origin), self._hosts.clock() + 3600)
        if self._is_final(site, error):
            site.paused_until = 0.0
            return self._hosts.clock() + 3600
        return 0.0

    def _is_final(self, site: Site, error: Exception) -> bool:
        """Whether the site's requests are to fail with this error, rather than wait for better times."""
        if isinstance(error, AddressRefused):
            return True
        # Another project expects its errback for a host that has never answered.
        stranger = self._crawl.spider is None and not self._cache.known(site.origin)
        return stranger and isinstance(error, NO_CONNECTION) and site.failures > self._crawl.options.retries

    async def process_request(self, request: Request) -> Request | None:
        self._open()
        if request.meta.get("dont_obey_robotstxt") or not request.url.startswith("http"):
            return None
        site, attempt = site_of(self._hosts, request), self._crawl.attempts.get(request)
        while (error := await self._load(site, request)) is not None:
            if self._is_final(site, error):
                site.paused_until = 0.0
                request.meta["dont_retry"] = True
                raise error.with_traceback(None)
            if attempt:
                site.prepared_until = 0.0
                return excuse(attempt)
            if site.failures > self._crawl.options.retries or isinstance(error, HostPaused):
                raise RobotsUnreachable(f"{site.origin}: {site.trouble or error}")
            await self._beside_others(sleep(max(site.paused_until - self._hosts.clock(), 0)))

        rules = self._apply_delay(site, request)
        self._cache.use(site.origin)
        if not rules.allows(request.url):
            self._crawler.stats.inc_value("robotstxt/forbidden")
            raise Forbidden(rules.line(request.url) or "")
        return None

    def _apply_delay(self, site: Site, request: Request | None) -> robots.Rules:
        own = request.headers.get(b"User-Agent") if request and not self._fixed_agent else None
        rules = self._cache.rules(site.origin, own.decode("latin-1") if own else self._crawl.options.robots_agent)
        if self._hosts.set_crawl_delay(site, rules.delay):
            self._crawl.commit()  # a kill must not make us forget it
        return rules

    async def _beside_others(self, wait: Awaitable[None]) -> None:
        self._crawl.engine.widen(1)
        self._crawl.engine.wake()
        try:
            await wait
        finally:
            self._crawl.engine.widen(-1)

    async def _load(self, site: Site, request: Request | None) -> Exception | None:
        """Have a fresh file in the cache, or return why not. However many ask, it is fetched once."""
        origin = site.origin
        if self._cache.expires(origin) > self._hosts.clock():
            return None
        if origin in self._waiters:
            self._waiters[origin].append(turn := Deferred[None]())
            wait = maybe_deferred_to_future(turn)
            await (wait if request in self._crawl.attempts else self._beside_others(wait))
        elif not self._remembers_error(site):
            self._waiters[origin] = []
            try:
                await self._refresh(site, request)
            finally:
                for turn in self._waiters.pop(origin):
                    turn.callback(None)
        error = self._errors.get(origin)
        if error is not None and not isinstance(error, AddressRefused | HostPaused) and not self._is_final(site, error):
            text = describe(error)
            site_down(self._crawl, site, text if isinstance(error, RobotsUnreachable) else f"no robots.txt: {text}")
        return error

    def _remembers_error(self, site: Site) -> bool:
        error = self._errors.get(site.origin)
        if error is None or isinstance(error, AddressRefused | HostPaused):
            return False
        return is_down(self._crawl, site) or (self._is_final(site, error) and site.prepared_until > self._hosts.clock())

    async def _refresh(self, site: Site, request: Request | None) -> None:
        try:
            body = await self._fetch(site, request)
        except Exception as error:
            self._crawler.stats.inc_value(f"robotstxt/exception_count/{type(error).__name__}")
            self._errors[site.origin] = error
            return
        self._errors.pop(site.origin, None)
        site_up(self._crawl, site)
        if not self._cache.known(site.origin):
            self._crawl.frontier.progress_at = self._hosts.clock()
        with self._crawl.guard():
            self._cache.put(site.origin, body)
        await self._crawler.signals.send_catch_log_async(
            signals.robots_parsed, robotparser=_Parser(body), request=request or Request(f"{site.origin}/")
        )

    async def _fetch(self, site: Site, like: Request | None) -> bytes:
        """The file's content, empty where there is none (RFC 9309, 2.3.1)."""
        url: str | None = f"{site.origin}/robots.txt"
        for _ in range(MAX_REDIRECTS + 1):
            if url is None or not url.startswith(("http://", "https://")):
                break
            response = await self._download(urls.address(url), site, like)
            if response is None:
                break
            if response.status >= 500 or response.status == 429:
                raise RobotsUnreachable(f"robots.txt answers HTTP {response.status}")
            if 200 <= response.status < 300:
                return response.body
            location = response.headers.get(b"Location") if response.status < 400 else None
            url = urls.location(location, response.url) if location else None
        return b""

    async def _download(self, url: str, site: Site, like: Request | None) -> Response | None:
        request = self._crawl.side_request(
            url, like, download_maxsize=MAX_DOWNLOAD, dont_cache=bool(site.failures), **{_RECEIVED: 0}
        )
        stats = self._crawler.stats
        stats.inc_value("robotstxt/request_count")
        try:
            response = await self._crawler.engine.download_async(request)
        except (HostPaused, AddressRefused):
            raise
        except IgnoreRequest as error:  # a middleware's decision, such as HTTPCACHE_IGNORE_MISSING
            if is_too_large(error):
                raise
            return None
        stats.inc_value("robotstxt/response_count")
        stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        return response

    def _bytes_received(self, data: bytes, request: Request) -> None:
        if _RECEIVED in request.meta:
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
