"""Optional speed-ups for Scrapy's engine. Each skips work that changes no result, on a Scrapy that it recognises."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextvars import copy_context
from inspect import iscoroutinefunction
from time import monotonic
from types import MethodType
from typing import Any, Self

from scrapy import Request, signals
from scrapy.core.downloader import Downloader
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from scrapy.http import Response
from scrapy.logformatter import LogFormatter
from scrapy.settings import BaseSettings
from scrapy.statscollectors import MemoryStatsCollector
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.asyncio import is_asyncio_available
from scrapy.utils.defer import aiter_errback

from crawlproject._compat.known import is_scrapys_or_ours, recognises
from crawlproject._compat.signalling import DirectSignals

# Scrapy's spider middlewares that do nothing to items.
_FOR_REQUESTS = {
    f"scrapy.spidermiddlewares.{name}" for name in ("depth", "httperror", "metacopy", "referer", "start", "urllength")
}
_END = object()


class Stats(MemoryStatsCollector):
    """Scrapy's stats collector, without its slow check for a deprecated argument at each count."""

    if recognises("stats"):
        __getattribute__ = object.__getattribute__


class QuietLogFormatter(LogFormatter):
    """Scrapy's log formatter, which builds a page's two lines only if ``LOG_LEVEL`` shows them."""

    _shows_pages = True

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        formatter = cls()
        formatter._shows_pages = crawler.settings["LOG_LEVEL"] not in ("INFO", "WARNING", "ERROR", "CRITICAL")
        return formatter

    def crawled(self, *arguments: Any) -> Any:
        return super().crawled(*arguments) if self._shows_pages else None

    def scraped(self, *arguments: Any) -> Any:
        return super().scraped(*arguments) if self._shows_pages else None


def spare_imports(settings: BaseSettings) -> None:
    """Drop the remote control if it is off. Scrapy would import it all the same, and with it all of aiohttp."""
    if not settings.getbool("REMOTE_CONTROL_ENABLED"):
        settings["EXTENSIONS_BASE"].pop("scrapy.extensions.remote_control.RemoteControl", None)


def take(crawler: Crawler, yields_only_items: Callable[[Request], bool]) -> None:
    """Turn on the speed-ups for our own spiders."""
    engine: Any = crawler.engine
    if recognises("slots") and type(engine.downloader) is Downloader:
        _skip_free_slots(engine.downloader)
    if recognises("downloader middlewares"):
        _call_middlewares_directly(engine.downloader.middleware)
    if recognises("proxies") and (proxies := crawler.get_downloader_middleware(HttpProxyMiddleware)):
        proxies.proxies.pop("no", None)  # no_proxy passes for a proxy, so each request would read the environment
    if recognises("spider middlewares"):
        _skip_spider_middlewares(engine.scraper.spidermw, yields_only_items)
    if recognises("outputs") and engine.scraper.concurrent_items == 1:
        _handle_outputs(engine.scraper, _in_turn)
    if recognises("signals"):
        manager: Any = crawler.signals
        direct = DirectSignals(manager)
        manager.send_catch_log, manager.send_catch_log_async = direct.send, direct.send_async


def start_tasks_on_demand(crawler: Crawler) -> None:
    """Start a task for a callback's output only when needed. Scrapy starts ``CONCURRENT_ITEMS`` for each response."""
    scraper: Any = crawler.engine.scraper
    if recognises("outputs") and scraper.concurrent_items > 2 and is_asyncio_available():
        _handle_outputs(scraper, in_parallel)


def _handle_outputs(scraper: Any, run: Callable[..., Awaitable[None]]) -> None:
    async def handle(outputs: Any, request: Request, response: Any) -> None:
        outputs = outputs if isinstance(outputs, AsyncIterator) else as_async_generator(outputs)
        outputs = aiter_errback(outputs, scraper.handle_spider_error, request, response)
        await run(outputs, scraper.concurrent_items, lambda one: scraper._process_spidermw_output_async(one, response))

    scraper.handle_spider_output_async = handle


async def _in_turn(outputs: AsyncIterator[Any], limit: int, process: Callable[[Any], Awaitable[None]]) -> None:
    """Process one output at a time. Even for that, Scrapy starts a queue and two tasks."""
    async for output in outputs:
        await process(output)


async def in_parallel(outputs: AsyncIterator[Any], limit: int, process: Callable[[Any], Awaitable[None]]) -> None:
    """Process outputs with the order, limit and read-ahead of Scrapy's ``_parallel_asyncio``, but one idle task."""
    queue = asyncio.Queue[Any](2 * limit)
    context = copy_context()
    workers: list[asyncio.Task[None]] = []
    idle = 0

    def add_worker() -> None:
        nonlocal idle
        idle += 1
        workers.append(asyncio.create_task(work(), context=context.copy()))

    async def work() -> None:
        nonlocal idle
        while (output := await queue.get()) is not _END:
            idle -= 1
            if not idle and len(workers) < limit:
                add_worker()
            await process(output)
            idle += 1
        queue.put_nowait(_END)  # for the next worker

    async def fill() -> None:
        async for output in outputs:
            await queue.put(output)
        await queue.put(_END)

    filler = asyncio.create_task(fill())
    add_worker()
    while running := [task for task in (filler, *workers) if not task.done()]:
        await asyncio.wait(running)


def _skip_free_slots(downloader: Any) -> None:
    """Download a request at once if its slot is free, without the slot's queue and a second task."""
    enqueue = downloader._enqueue_request

    async def download(request: Request) -> Any:
        key, slot = downloader._get_slot(request)
        now = monotonic()
        if slot.queue or slot.free_transfer_slots() <= 0 or now < slot.lastseen + slot.download_delay():
            return await enqueue(request)
        request.meta[downloader.DOWNLOAD_SLOT] = key
        slot.lastseen = now
        slot.active.add(request)
        try:
            downloader.signals.send_catch_log(
                signals.request_reached_downloader, request=request, spider=downloader.crawler.spider
            )
            return await downloader._download(slot, request)
        finally:
            slot.active.remove(request)

    downloader._enqueue_request = download


def _call_middlewares_directly(manager: Any) -> None:
    """Call the downloader middlewares without the coroutines that Scrapy wraps around each of a page's twenty calls.

    That is only done if all are Scrapy's or ours, whose answers need no checking.
    """
    if not all(is_scrapys_or_ours(type(one)) for one in manager.middlewares) or manager._mw_methods_requiring_spider:
        return
    for_requests, for_responses = (
        [(_without_warning(method), iscoroutinefunction(method)) for method in manager.methods[name]]
        for name in ("process_request", "process_response")
    )

    async def process_request(request: Request, download: Any) -> Any:
        for method, is_async in for_requests:
            if answer := await method(request) if is_async else method(request):
                return answer
        return await download(request)

    async def process_response(response: Any, request: Request) -> Any:
        for method, is_async in for_responses:
            if isinstance(response, Request):
                break
            response = await method(request, response) if is_async else method(request, response)
        return response

    manager._process_request, manager._process_response = process_request, process_response


def _without_warning(method: Any) -> Any:
    """Return a method without Scrapy's decorator that looks for a deprecated ``spider`` argument."""
    function = method.__func__
    if function.__code__.co_qualname.startswith("_warn_spider_arg."):
        return MethodType(function.__wrapped__, method.__self__)
    return method


def _skip_spider_middlewares(manager: Any, yields_only_items: Callable[[Request], bool]) -> None:
    """Bypass Scrapy's own spider middlewares for a callback that yields only items, which they merely pass on."""
    if any(type(one).__module__ not in _FOR_REQUESTS for one in manager.middlewares):
        return
    scrape = manager.scrape_response_async

    def scrape_response(call_spider: Any, response: Response, request: Request) -> Any:
        return call_spider(response, request) if yields_only_items(request) else scrape(call_spider, response, request)

    manager.scrape_response_async = scrape_response
