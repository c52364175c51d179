"""Whose fault is a failure: the page's, which uses up a retry, or the site's, which costs nothing?"""

from __future__ import annotations

from scrapy import Request
from scrapy.exceptions import CannotResolveHostError, DownloadConnectionRefusedError, DownloadTimeoutError
from scrapy.http import Response
from twisted.internet.error import ConnectError

from crawlproject.frontier.hosts import Site
from crawlproject.runtime.attempt import Attempt, describe
from crawlproject.runtime.crawl import Crawl
from strategies.politeness import backoff, retry_delay

NO_CONNECTION = (CannotResolveHostError, DownloadConnectionRefusedError, ConnectError)


def site_down(crawl: Crawl, site: Site, trouble: str) -> None:
    """Leave a site alone for a while, longer each time. Its URLs stay queued."""
    hosts = crawl.frontier.hosts
    if not is_down(crawl, site):  # requests that fail together count once
        site.failures += 1
        site.paused_until, site.trouble = hosts.clock() + backoff(site.failures), trouble
        hosts.changed_sites.add(site)


def site_up(crawl: Crawl, site: Site) -> None:
    if site.failures or site.trouble:
        site.failures, site.trouble = 0, ""
        crawl.frontier.hosts.changed_sites.add(site)


def is_down(crawl: Crawl, site: Site) -> bool:
    return bool(site.trouble) and site.paused_until > crawl.frontier.clock()


class Faults:
    """When several pages fail in a row, or one is about to be given up, a probe asks whether the site works."""

    SUSPICIOUS = 3
    MAX_EXCUSES = 5
    GIVE_UP_SECONDS = 58.0

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._hosts = crawl.frontier.hosts
        self._excuses: dict[int, tuple[int, int | None]] = {}

    def succeeded(self, attempt: Attempt, site: Site, response: Response) -> None:
        site_up(self._crawl, site)
        self._excuses.pop(attempt.lease.id, None)
        request = attempt.request
        if response.status == 200 and request.method == "GET" and request.url == attempt.lease.url:
            site.good_page = attempt.lease.id
            self._hosts.changed_sites.add(site)

    def asked_to_wait(self, attempt: Attempt, site: Site) -> Request | None:
        """Retry-After costs no retry, unless this page keeps getting it while the site serves others."""
        count, good_page = self._excuses.get(attempt.lease.id, (0, -1))
        count += good_page != site.good_page
        if count > self.MAX_EXCUSES:
            return None
        host = self._hosts.of(site)
        # From the second time on, another page goes first, to show whether it is only this one.
        later = host.ready_at + 0.5 if attempt.lease.id in self._excuses else 0.0
        self._excuses[attempt.lease.id] = count, site.good_page
        return excuse(attempt, later)

    async def failed(self, attempt: Attempt, site: Site, outcome: Response | Exception, took: float) -> Request | None:
        """Return the request to queue again free of charge, or ``None`` to leave it to ``RetryMiddleware``."""
        crawl, request = self._crawl, attempt.request
        trouble = f"it answers HTTP {outcome.status}" if isinstance(outcome, Response) else describe(outcome)
        failures = request.meta.get("retry_times", 0)
        retries = request.meta.get("max_retry_times", crawl.options.retries)
        if isinstance(outcome, DownloadTimeoutError) and crawl.spider:
            all_tries = (failures + 2) * took + sum(retry_delay(n + 1) for n in range(failures + 1))
            retries = min(retries, failures) if all_tries > self.GIVE_UP_SECONDS else retries

        if isinstance(outcome, NO_CONNECTION):
            # Another project expects its errback for a host that has never answered.
            down = crawl.spider is not None or site.good_page is not None
            if not down:
                return None
        elif not (down := is_down(crawl, site)):
            site.failures += not failures and not site.trouble
            if site.trouble or site.failures >= self.SUSPICIOUS or failures >= retries:
                down = await self._probe_fails(site, request)
            if not down and not failures and site.failures > 1:
                site.paused_until = self._hosts.clock() + backoff(site.failures - 1)
        if down:
            site_down(crawl, site, trouble)
            return excuse(attempt)
        if failures >= retries:
            request.meta["max_retry_times"] = retries
            self._excuses.pop(attempt.lease.id, None)
        return None

    async def _probe_fails(self, site: Site, like: Request) -> bool:
        crawl = self._crawl
        # robots.txt is the lightest question, but as a static file it can outlive the application behind it.
        if site.good_page is not None and site.failures >= self.SUSPICIOUS:
            url = crawl.store.url(site.good_page)
        elif crawl.robots.known(site.origin):
            url = f"{site.origin}/robots.txt"
        else:
            site.trouble = ""
            return False
        probe = crawl.side_request(url, like, dont_cache=True)
        try:
            fails = (await crawl.crawler.engine.download_async(probe)).status in crawl.options.retry_codes
        except Exception:
            fails = True
        if not fails:
            site_up(crawl, site)
        return fails


def excuse(attempt: Attempt, not_before: float = 0.0) -> Request:
    attempt.excused_until = not_before
    return attempt.request.copy()
