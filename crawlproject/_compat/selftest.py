"""Checks the engine's hooks before a crawl, by running a tiny one of ``data:`` URLs through a second engine."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from operator import attrgetter
from typing import Any

import scrapy
from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.logformatter import LogFormatter
from scrapy.settings import Settings
from scrapy.signalmanager import SignalManager
from scrapy.statscollectors import DummyStatsCollector

from crawlproject.model import CrawlError

TIMEOUT = 60

_passed: set[type] = set()

# Each row in its order. The first request is redirected to a page, which yields an item and a request that fails.
EXPECTED = (
    ("started with first", "downloaded first", "scheduled page from first", "done first"),
    ("sent page", "downloaded page", "scheduled failure from page", "done page"),
    ("stored the item", "done page"),
    ("downloaded failure", "done failure", "closed for a reason"),
)


def unsupported(problem: str) -> CrawlError:
    """Return the error that stops a crawl on a Scrapy where a required hook does not hold."""
    return CrawlError(
        f"scrapy-crawl-strategies cannot work with this Scrapy ({scrapy.__version__}): {problem}. "
        "Upgrade scrapy-crawl-strategies, or install a Scrapy from 2.17 to 2.19."
    )


def require(owner: object, *names: str) -> None:
    """Stop the crawl unless the object has these attributes."""
    for name in names:
        try:
            attrgetter(name)(owner)
        except AttributeError:
            raise unsupported(f"{type(owner).__name__} has no {name}") from None


def run(crawler: Crawler, hook: Callable[[Crawler], Any]) -> None:
    """Stop the crawl unless the hooks, which ``hook`` installs, report all that happens in the test crawl."""
    if isinstance(crawler.spider, _Spider) or type(crawler.engine) in _passed:
        return
    spider, disabled = _Spider(hook), logging.root.manager.disable
    logging.disable()
    try:
        with ThreadPoolExecutor(1) as thread:  # this thread's event loop is busy with our caller
            thread.submit(asyncio.run, _crawl(copy(crawler), spider)).result()
    except Exception as error:
        raise unsupported(f"a test of its engine raised {error!r}") from None
    finally:
        logging.disable(disabled)
    for steps in EXPECTED:
        events = iter(spider.events)
        for step in steps:
            if step not in events:
                raise unsupported(f"a test of its engine missed the step {step!r}")
    _passed.add(type(crawler.engine))


async def _crawl(crawler: Any, spider: _Spider) -> None:
    parts = {"SCHEDULER": _Parts, "DOWNLOADER_MIDDLEWARES": {_Parts: 1}, "ITEM_PIPELINES": {_Parts: 1}}
    crawler.settings = settings = Settings({**parts, "DOWNLOAD_DELAY": 0, "WARN_ON_GENERATOR_RETURN_VALUE": False})
    for name in ("DOWNLOADER_MIDDLEWARES_BASE", "SPIDER_MIDDLEWARES_BASE", "DOWNLOAD_HANDLERS_BASE"):
        settings[name].clear()
    settings["DOWNLOAD_HANDLERS"]["data"] = "scrapy.core.downloader.handlers.datauri.DataURIDownloadHandler"
    crawler.signals, crawler.stats = SignalManager(crawler), DummyStatsCollector(crawler)
    crawler.spider, crawler.logformatter = spider, LogFormatter()
    spider.crawler, spider.settings = crawler, settings
    engine = crawler.engine = type(crawler.engine)(crawler, lambda _: crawler.engine.stop_async())
    async with asyncio.timeout(TIMEOUT):
        await engine.open_spider_async()
        await engine.start_async()


def _name(request: Request) -> str:
    return request.url.partition(",")[2]


class _Spider(Spider):
    def __init__(self, hook: Callable[[Crawler], Any]) -> None:
        super().__init__("selftest")
        self.hook = hook
        self.events: list[str] = []

    async def start(self) -> AsyncIterator[Request]:
        yield Request("data:,first")

    def parse(self, response: Any) -> Iterator[Any]:
        yield Request("data:;;,failure")
        yield {}


class _Parts(BaseScheduler):
    """The test crawl's scheduler, downloader middleware and item pipeline. Each notes what it sees."""

    def __init__(self, crawler: Any) -> None:
        self._crawler, self._note = crawler, crawler.spider.events.append
        self._queue: list[Request] = []

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> _Parts:
        return cls(crawler)

    def open(self, spider: Any) -> None:
        self._engine = engine = spider.hook(self._crawler)
        engine.watch(self._downloaded, self._done)
        engine.name_the_end(lambda: "a reason")
        engine.before_download(lambda request: self._note(f"sent {_name(request)}"))

    def close(self, reason: str) -> None:
        if self._engine.closing and not self._engine.starting:
            self._note(f"closed for {reason}")

    def has_pending_requests(self) -> bool:
        return bool(self._queue)

    def enqueue_request(self, request: Request) -> bool:
        if cause := self._engine.cause:
            self._note(f"scheduled {_name(request)} from {_name(cause.request)}")
        elif self._engine.starting:
            self._note(f"started with {_name(request)}")
        self._queue.append(request)
        return True

    def next_request(self) -> Request | None:
        return self._queue.pop() if self._queue else None

    def _downloaded(self, request: Request, result: object) -> bool:
        self._note(f"downloaded {_name(request)}")
        return True

    def _done(self, request: Request) -> None:
        self._note(f"done {_name(request)}")
        self._engine.wake()

    def process_request(self, request: Request) -> Request | None:
        return Request("data:,page") if _name(request) == "first" else None

    async def process_item(self, item: Any) -> Any:
        await asyncio.sleep(0)
        self._note("stored the item")
        return item
