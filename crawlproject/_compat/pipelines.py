"""Hooks into Scrapy's item pipelines, whose failure to close it logs and forgets."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

from scrapy.crawler import Crawler
from scrapy.utils.defer import ensure_awaitable

Call = Callable[..., Awaitable[Any]]


def pipelines_of(crawler: Crawler) -> list[Any]:
    """Return the item pipelines. There are none to see in an ``ITEM_PROCESSOR`` that is not derived from Scrapy's."""
    return list(getattr(crawler.engine.scraper.itemproc, "middlewares", ()))


def caller(crawler: Crawler, method: Callable[..., Any]) -> Call:
    """Return a function that calls a pipeline's method as Scrapy does, with the spider if it still asks for that."""
    manager: Any = crawler.engine.scraper.itemproc
    spider = (crawler.spider,) if method in manager._mw_methods_requiring_spider else ()

    async def call(*arguments: Any) -> Any:
        return await ensure_awaitable(method(*arguments, *spider))

    return call


def wrap(crawler: Crawler, pipeline: Any, name: str, wrapper: Call) -> None:
    """Have Scrapy call ``wrapper`` for a pipeline's method, with a :func:`caller` of that method and the arguments."""
    method = getattr(pipeline, name)
    call = caller(crawler, method)

    @wraps(method)
    async def wrapped(*arguments: Any) -> Any:
        return await wrapper(call, *arguments)

    methods = crawler.engine.scraper.itemproc.methods[name]
    if method in methods:  # else the project has replaced it
        methods[methods.index(method)] = wrapped
