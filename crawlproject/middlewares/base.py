"""What our downloader middlewares have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler

from crawlproject.download.faults import HostPaused
from crawlproject.runtime.assembly import crawl_of
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.side_requests import OURS


class CrawlMiddleware:
    """A middleware that finds its crawl on first use, as Scrapy builds it before the scheduler opens the crawl."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._has_joined = False
        crawler.signals.connect(self._join, signals.spider_opened)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _join(self) -> None:
        """Find the crawl, once. Call it for each request too: a pipeline may download before the spider is open."""
        if not self._has_joined:
            self._has_joined = True
            self._crawl = crawl_of(self._crawler)
            self._hosts = self._crawl.frontier.hosts
            self._open(self._crawl)

    def _open(self, crawl: Crawl) -> None:
        raise NotImplementedError

    @contextmanager
    def _waiting(self, request: Request) -> Iterator[None]:
        """Let other hosts use this request's place in ``CONCURRENT_REQUESTS`` meanwhile.

        A leased request keeps its place, or the whole frontier could drain into the middlewares.
        """
        crawl = self._crawl
        extra = int(request not in crawl.attempts)
        crawl.engine.widen(extra)
        crawl.engine.wake()
        try:
            yield
        except HostPaused:
            if extra and crawl.engine.closing and OURS not in request.meta:
                crawl.cut_short = True
            raise
        finally:
            crawl.engine.widen(-extra)
