"""Enforces robots.txt (RFC 9309)."""

from math import inf

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawlproject._compat.backports import sleep
from crawlproject.download.faults import HostPaused, RobotsUnreachable
from crawlproject.formats import robots
from crawlproject.frontier.hosts import Site
from crawlproject.frontier.leases import SitePreparation
from crawlproject.middlewares.base import CrawlMiddleware
from crawlproject.middlewares.robots_fetch import Miss, RobotsFetcher
from crawlproject.middlewares.site_health import requeue_without_retry
from crawlproject.runtime.attempt import Forbidden
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.slots import site_of


class RobotsMiddleware(CrawlMiddleware):
    """Takes the place of Scrapy's ``RobotsTxtMiddleware``, under ``ROBOTSTXT_OBEY``.

    Our scheduler has a site's file fetched before it leases any of its URLs, so those never wait here.
    """

    RECHECK_SECONDS = 3600.0  # a file's first use shortens its life
    POLL_SECONDS = 0.25

    def __init__(self, crawler: Crawler) -> None:
        if not crawler.settings.getbool("ROBOTSTXT_OBEY"):
            raise NotConfigured
        super().__init__(crawler)
        self._fixed_agent = bool(crawler.settings["ROBOTSTXT_USER_AGENT"])

    def _open(self, crawl: Crawl) -> None:
        self._cache = crawl.robots
        self._fetcher = RobotsFetcher(
            self._crawler,
            crawl.side_requests,
            self._hosts,
            crawl.robots,
            crawl.failures,
            crawl.frontier.wait_limit,
            crawl.guard,
            revisits=crawl.frontier.run.revisits,
        )
        crawl.components.preparers.append(self._prepare)

    async def _prepare(self, preparation: SitePreparation, request: Request | None) -> float:
        site = preparation.site
        if not site.origin.startswith("http"):
            return inf
        if request is not None and request.meta.get("dont_obey_robotstxt"):
            return inf  # should a later request obey, it has the file fetched on its way out
        miss = await self._fetcher.load(site, request)
        recheck = self._hosts.clock() + self.RECHECK_SECONDS
        if miss:
            return recheck if miss.final else 0.0
        self._rules(site, request)
        return min(self._fetcher.expires(site), recheck)

    async def process_request(self, request: Request) -> Request | None:
        self._join()
        if request.meta.get("dont_obey_robotstxt") or not request.url.startswith("http"):
            return None
        site, attempt = site_of(self._hosts, request), self._crawl.attempts.get(request)
        if not self._fetcher.is_fresh(site):
            with self._waiting(request):
                miss = await (self._fetcher.load(site, request) if attempt else self._load_with_retries(site, request))
            if miss and miss.final:
                request.meta["dont_retry"] = True
                raise miss.error.with_traceback(None)
            if miss and attempt:
                attempt.lease.site.prepared_until = 0.0
                return requeue_without_retry(attempt)
            if miss:
                raise RobotsUnreachable(f"{site.origin}: {site.trouble}")

        rules = self._rules(site, request)
        self._cache.use(site.origin)
        if not rules.allows(request.url):
            self._crawler.stats.inc_value("robotstxt/forbidden")
            raise Forbidden(rules.line(request.url) or "")
        return None

    async def _load_with_retries(self, site: Site, request: Request) -> Miss | None:
        """Try a few times to load robots.txt, for a request that bypassed the frontier and cannot be requeued."""
        while (miss := await self._fetcher.load(site, request)) and not miss.final:
            if self._crawl.engine.closing:
                raise HostPaused(f"{site.origin}: {site.trouble}")
            if site.failures > self._crawl.options.retries or site.lasting:
                break
            await sleep(self.POLL_SECONDS)
        return miss

    def _rules(self, site: Site, request: Request | None) -> robots.Rules:
        """Return the rules for this request's agent, with their Crawl-delay put in force."""
        own = request.headers.get(b"User-Agent") if request and not self._fixed_agent else None
        rules = self._cache.rules(site.origin, own.decode("latin-1") if own else self._crawl.options.robots_agent)
        if self._hosts.set_crawl_delay(site, rules.delay):
            self._crawl.committer.commit()  # a kill must not make us forget it
        return rules
