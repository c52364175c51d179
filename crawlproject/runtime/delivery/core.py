"""Joins the feeds, the pipelines and the callbacks to a crawl's commits and to its end."""

import logging
from collections.abc import Awaitable, Callable

from scrapy import signals

from crawlproject._compat.feeds import find_exporter
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.delivery.callbacks import Callbacks
from crawlproject.runtime.delivery.feeds import Feeds
from crawlproject.runtime.delivery.ledger import Ledger
from crawlproject.runtime.delivery.pipelines import Pipelines
from crawlproject.wording import counted

logger = logging.getLogger(__name__)


class Delivery:
    """What a crawl does about its items under Scrapy's own scheduler, which marks no page as done: nothing."""

    def end(self) -> None:
        """Say what has not been delivered. This comes just before the last commit."""


class CheckedDelivery(Delivery):
    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._failures = crawl.undelivered.failures
        self._ledger = Ledger(crawl.store.delivery_tables, is_durable=crawl.folder is not None)
        self._callbacks = Callbacks(crawl)
        self._pipelines = Pipelines(crawl, self._ledger, self._fail)
        exporter = find_exporter(crawl.crawler)
        self._feeds = Feeds(crawl, exporter, self._ledger, self._fail) if exporter else None
        self._ledger.forget_other_outputs()
        crawl.committer.before_commit(self._flush)
        crawl.engine.around_closing(self._close)
        crawl.crawler.signals.connect(self._open, signals.spider_opened)

    async def _open(self) -> None:
        with self._crawl.guard:
            if self._feeds:
                await self._feeds.open()
            await self._pipelines.open()

    def _flush(self) -> None:
        self._pipelines.flush()
        if self._feeds:
            self._feeds.flush()

    async def _close(self, close_pipelines: Callable[[], Awaitable[None]]) -> None:
        self._pipelines.prepare_to_close()
        try:
            await close_pipelines()
        finally:
            if self._feeds:
                await self._feeds.close()

    def _fail(self, message: str) -> None:
        self._failures.append(message)
        logger.error("%s", message)

    def end(self) -> None:
        crawl = self._crawl
        if crawl.guard.error:
            return
        with crawl.guard:
            if self._failures:
                self._ledger.carry_over()
            elif crawl.frontier.run.ended:
                self._ledger.remove_delivered()
        for name, count in self._ledger.waiting().items():
            items = f"{counted(count, 'item')} for {name}"
            if crawl.folder and crawl.options.folder:
                crawl.undelivered.waiting.append(f"{items}, in {crawl.folder.path}")
                level = logging.ERROR if self._failures else logging.WARNING
                message = (
                    "Waiting in %s: %s. The next run that has this output, or a new one in its place, delivers them."
                )
                logger.log(level, message, crawl.folder.path, items)
            else:
                logger.error("Lost: %s. With CRAWL_DIR they would wait for the next run.", items)
