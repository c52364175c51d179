"""Scrapy starts ``CONCURRENT_ITEMS`` tasks for each response, 100 by default, however little its callback yields.
On light pages that is a quarter of a crawl's CPU time."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextvars import copy_context
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.asyncio import is_asyncio_available
from scrapy.utils.defer import aiter_errback
from twisted.python.failure import Failure

_END = object()


def start_tasks_on_demand(crawler: Crawler) -> None:
    scraper: Any = crawler.engine.scraper

    async def handle_output(
        result: Iterable[Any] | AsyncIterator[Any], request: Request, response: Response | Failure
    ) -> None:
        source = result if isinstance(result, AsyncIterator) else as_async_generator(result)
        outputs = aiter_errback(source, scraper.handle_spider_error, request, response)
        process = scraper._process_spidermw_output_async
        await in_parallel(outputs, scraper.concurrent_items, lambda output: process(output, response))

    if scraper.concurrent_items > 2 and is_asyncio_available():
        scraper.handle_spider_output_async = handle_output


async def in_parallel(outputs: AsyncIterator[Any], limit: int, process: Callable[[Any], Awaitable[None]]) -> None:
    """As Scrapy's ``_parallel_asyncio``: the same order, limit and reading ahead. But only one task stands by."""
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
