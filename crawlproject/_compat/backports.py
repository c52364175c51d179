"""What newer versions of Scrapy have and 2.17 lacks."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.utils.asyncio import call_later, is_asyncio_available
from twisted.internet.defer import Deferred

robots_parsed = getattr(signals, "robots_parsed", object())


def create_crawler(command: Any, spider: str) -> Crawler:
    """Create a crawler for a command. From 2.18 on, it then warns of feeds that would stay empty."""
    crawler: Crawler = getattr(command, "_create_crawler", command.crawler_process.create_crawler)(spider)
    return crawler


async def sleep(seconds: float) -> None:
    """Wait, with a reactor or without."""
    if is_asyncio_available():
        await asyncio.sleep(seconds)
    else:
        alarm = Deferred[None]()
        call_later(seconds, alarm.callback, None)
        await alarm


def watch_start(engine: Any) -> Callable[[], bool]:
    """Return a function that says whether ``Spider.start()`` has raised. An older Scrapy only logs that."""
    if hasattr(engine, "_start_error"):  # it ends such a crawl as "start_error" by itself
        return lambda: False
    process_start, failed = engine.scraper.spidermw.process_start, False

    async def watched(outputs: AsyncIterator[Any]) -> AsyncIterator[Any]:
        nonlocal failed
        try:
            async for output in outputs:
                yield output
        except Exception:
            failed = True
            raise

    async def process_watched_start() -> AsyncIterator[Any]:
        return watched(await process_start())

    engine.scraper.spidermw.process_start = process_watched_start
    return lambda: failed
