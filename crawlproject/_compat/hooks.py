"""What the frontier must know of Scrapy's engine, and no signal tells."""

from __future__ import annotations

import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

import scrapy
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter
from scrapy.http import Response
from scrapy.utils.defer import _schedule_coro
from twisted.internet.defer import Deferred, succeed
from twisted.python.failure import Failure

from crawlproject.model import CrawlError

Result = Request | Response | Failure

_NEEDED = (
    "_slot",
    "_start",
    "_handle_downloader_output",
    "scraper._process_spidermw_output_async",
    "downloader.total_concurrency",
    "downloader.per_slot_settings",
    "downloader.slots",
    "downloader._jitter",
)


class Cause(NamedTuple):
    """Why a request is being scheduled right now."""

    request: Request
    result: Result
    """A response or failure whose callback made it; or the request itself, for a retry or a redirect."""


class Engine:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._engine: Any = crawler.engine
        self.cause: Cause | None = None
        self._causes: dict[int, Cause] = {}
        for name in _NEEDED:
            try:
                attrgetter(name)(self._engine)
            except AttributeError:
                raise CrawlError(
                    f"This Scrapy ({scrapy.__version__}) or its DOWNLOADER has no engine.{name}. "
                    "scrapy-crawl-strategies needs Scrapy 2.19."
                ) from None

    def watch(self, downloaded: Callable[[Request, Result], bool], done: Callable[[Request], None]) -> None:
        """Report each scheduled request as it leaves the downloader, and again once its items have been
        through the pipelines and its requests have been scheduled. Meanwhile keep :attr:`cause` true.

        A result for which ``downloaded`` returns false never reaches the spider."""
        engine, causes = self._engine, self._causes
        handle, process = engine._handle_downloader_output, engine.scraper._process_spidermw_output_async

        def handle_output(result: Result, request: Request) -> Deferred[None]:
            def finish(outcome: Any) -> Any:
                causes.pop(id(result), None)
                done(request)
                return outcome

            if not downloaded(request, result):
                return succeed(None).addBoth(finish)
            cause = causes[id(result)] = Cause(request, result)
            self.cause = cause if isinstance(result, Request) else None
            try:
                deferred: Deferred[None] = handle(result, request)
            finally:
                self.cause = None
            return deferred.addBoth(finish)

        async def process_output(output: Any, result: Response | Failure) -> None:
            if not isinstance(output, Request):
                await process(output, result)
                return
            self.cause = causes.get(id(result))
            try:
                await process(output, result)  # schedules it without ever suspending
            finally:
                self.cause = None

        engine._handle_downloader_output = handle_output
        engine.scraper._process_spidermw_output_async = process_output

    def request_behind(self, result: Result | None) -> Request | None:
        """The scheduled request for a response in the spider's hands. A middleware may change ``response.request``."""
        cause = self._causes.get(id(result))
        return cause.request if cause else None

    def name_the_end(self, reason: Callable[[], str]) -> None:
        """Replace the reason ``finished``. A ``spider_idle`` handler could not: a later one may schedule more."""
        close, own_reason = self._engine.close_spider_async, reason

        async def close_spider(*, reason: str = "cancelled") -> None:
            await close(reason=own_reason() if reason == "finished" else reason)

        self._engine.close_spider_async = close_spider

    def wake(self) -> None:
        """Have the engine ask for requests now. Left alone, it may sleep for five seconds."""
        if not self.closing:
            self._engine._slot.nextcall.schedule()

    @property
    def closing(self) -> bool:
        return self._engine._slot is None or self._engine._slot.closing is not None

    @property
    def starting(self) -> bool:
        """Whether ``Spider.start()`` may yield more."""
        return self._engine._start is not None

    def close(self, reason: str) -> None:
        if self._engine.running and not self.closing:
            spawn(self._engine.close_spider_async(reason=reason))

    def neutralise_slots(self) -> None:
        """Our gaps are at least a slot's delay, so without its two-way jitter a slot never makes a request wait."""
        downloader = self._engine.downloader
        downloader._jitter = 0.0
        downloader.per_slot_settings = {k: {**slot, "jitter": 0} for k, slot in downloader.per_slot_settings.items()}

    def slot_delay(self, request: Request) -> float:
        """The delay of a request's download slot, which AutoThrottle and some spiders change as they go."""
        slot = self._engine.downloader.slots.get(request.meta.get("download_slot"))
        return float(slot.delay) if slot else 0.0

    def widen(self, requests: int) -> None:
        """A request that waits in a middleware counts as active. Make up for it, so that other hosts go on."""
        if self._engine.downloader.total_concurrency:
            self._engine.downloader.total_concurrency += requests

    def flush_feeds(self) -> None:
        """So that a kill loses no item of a committed page, where the feed is a plain local file."""
        exporter = self._crawler.get_extension(FeedExporter)
        for slot in exporter.slots if exporter else ():
            with suppress(AttributeError, ValueError, BrokenPipeError):
                slot.file.flush()  # type: ignore[union-attr]


def spawn(coroutine: Coroutine[Any, Any, Any]) -> None:
    """Run a coroutine in the background, with a reactor or without."""
    _schedule_coro(coroutine)


def is_one_off_command(crawler: Crawler) -> bool:
    """Whether this is ``scrapy shell``, which never starts a crawl, or ``fetch``, ``view``, ``parse`` or ``check``,
    which replace the spider's ``start()``."""
    return not crawler.crawling or getattr(crawler.spidercls.start, "__module__", "").startswith("scrapy.commands.")


def abandon_start(crawler: Crawler) -> None:
    """Before raising from a scheduler's constructor: else the engine buries the error under one of its own."""
    crawler.engine.spider = None
    spare_traceback()


def spare_traceback() -> None:
    """Before raising a :class:`CrawlError` at the start. A script can still catch it. If nobody does, Scrapy leaves it
    to asyncio, which then logs only its message."""
    logging.getLogger("asyncio").addFilter(_shorten)


def _shorten(record: logging.LogRecord) -> bool:
    if record.exc_info and isinstance(error := record.exc_info[1], CrawlError):
        record.name, record.msg, record.args, record.exc_info = "crawlproject", "%s", (str(error),), None
    return True
