"""Shorter ways through Scrapy for our spiders. Each leaves out only tasks and layers that change no result."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from inspect import iscoroutinefunction
from time import monotonic
from typing import Any

from pydispatch import dispatcher
from pydispatch.dispatcher import getAllReceivers, liveReceivers
from scrapy import Request, signals
from scrapy.core.downloader import Downloader
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.statscollectors import MemoryStatsCollector
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.defer import aiter_errback


class Stats(MemoryStatsCollector):
    """Without the look-up that warns of a deprecated argument, and raises an exception inside at each count."""

    __getattribute__ = object.__getattribute__


def spare_imports(settings: BaseSettings) -> None:
    """Scrapy imports an extension even to learn that it is off, and this one brings all of aiohttp."""
    if not settings.getbool("REMOTE_CONTROL_ENABLED"):
        settings["EXTENSIONS_BASE"].pop("scrapy.extensions.remote_control.RemoteControl", None)


def take(crawler: Crawler, yields_only_items: Callable[[Request], bool]) -> None:
    engine: Any = crawler.engine
    if type(engine.downloader) is Downloader:
        _skip_free_slots(engine.downloader)
    if proxies := crawler.get_downloader_middleware(HttpProxyMiddleware):
        proxies.proxies.pop("no", None)  # no_proxy passes for a proxy, so each request would read the environment
    if all(type(one).__module__.startswith("scrapy.") for one in engine.scraper.spidermw.middlewares):
        _skip_spider_middlewares(engine.scraper.spidermw, yields_only_items)
    if engine.scraper.concurrent_items == 1:
        _take_output_in_turn(engine.scraper)
    _skip_unheard_signals(crawler.signals)
    _signal_items_at_once(crawler.signals)


def _skip_free_slots(downloader: Any) -> None:
    """A request that need not wait in its slot needs no place in the slot's queue, nor a second task."""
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


def _skip_spider_middlewares(manager: Any, yields_only_items: Callable[[Request], bool]) -> None:
    """Scrapy's own act only on requests, but pass each item through three generators apiece."""
    scrape = manager.scrape_response_async

    def scrape_response(call_spider: Any, response: Response, request: Request) -> Any:
        return call_spider(response, request) if yields_only_items(request) else scrape(call_spider, response, request)

    manager.scrape_response_async = scrape_response


def _take_output_in_turn(scraper: Any) -> None:
    """Even for one item at a time, Scrapy starts a queue and two tasks for each response."""

    async def handle(outputs: Any, request: Request, response: Any) -> None:
        outputs = outputs if isinstance(outputs, AsyncIterator) else as_async_generator(outputs)
        async for output in aiter_errback(outputs, scraper.handle_spider_error, request, response):
            await scraper._process_spidermw_output_async(output, response)

    scraper.handle_spider_output_async = handle


def _skip_unheard_signals(manager: Any) -> None:
    """Several are sent for each request, and one for each chunk of its body, whether anybody listens or not."""
    send, senders = manager.send_catch_log, (id(manager.sender), id(dispatcher.Any))

    def send_if_heard(signal: object, **arguments: Any) -> Any:
        for sender in senders:
            heard = dispatcher.connections.get(sender, ())
            if signal in heard or dispatcher.Any in heard:
                return send(signal, **arguments)
        return send(signal, **arguments) if "sender" in arguments else []

    manager.send_catch_log = send_if_heard


def _signal_items_at_once(manager: Any) -> None:
    """Each receiver of ``item_scraped`` gets a task in case it waits for something, which Scrapy's own don't."""
    send = manager.send_catch_log_async

    def never_waits(receiver: Any) -> bool:
        return str(getattr(receiver, "__module__", "")).startswith("scrapy.") and not iscoroutinefunction(receiver)

    async def send_async(signal: object, **arguments: Any) -> Any:
        receivers = liveReceivers(getAllReceivers(manager.sender, signal))
        if signal is signals.item_scraped and all(map(never_waits, receivers)):
            return manager.send_catch_log(signal, **arguments)
        return await send(signal, **arguments)

    manager.send_catch_log_async = send_async
