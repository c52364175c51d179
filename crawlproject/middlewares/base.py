"""What our downloader middlewares have in common."""

from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler

from crawlproject.runtime.assembly import crawl_of
from crawlproject.runtime.crawl import Crawl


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
