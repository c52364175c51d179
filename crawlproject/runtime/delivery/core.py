"""Joins the feeds, the pipelines and the callbacks to a crawl's commits and to its end."""

import logging
from collections.abc import Awaitable, Callable
from pathlib import Path

from crawlproject.frontier.run import CurrentRun
from crawlproject.runtime.delivery.feeds import Feeds
from crawlproject.runtime.delivery.ledger import Ledger
from crawlproject.runtime.delivery.pipelines import Pipelines
from crawlproject.runtime.delivery.undelivered import Undelivered
from crawlproject.runtime.guard import Guard
from crawlproject.wording import counted

logger = logging.getLogger(__name__)


class Delivery:
    """The seam for what must reach its destination before a run ends. This class has nothing to deliver."""

    def end(self) -> None:
        """Say what has not been delivered. This comes just before the last commit."""


class CheckedDelivery(Delivery):
    """Flushes the feeds and pipelines before each commit, and keeps the items that they may yet lose."""

    def __init__(
        self,
        ledger: Ledger,
        pipelines: Pipelines,
        feeds: Feeds | None,
        run: CurrentRun,
        guard: Guard,
        undelivered: Undelivered,
        folder: Path | None,
    ) -> None:
        """``folder`` is where items wait for the next run, if there will be one."""
        self._ledger = ledger
        self._pipelines = pipelines
        self._feeds = feeds
        self._run = run
        self._guard = guard
        self._undelivered = undelivered
        self._folder = folder

    async def open(self) -> None:
        with self._guard:
            if self._feeds:
                await self._feeds.open()
            await self._pipelines.open()

    def flush(self) -> None:
        self._pipelines.flush()
        if self._feeds:
            self._feeds.flush()

    async def close(self, close_pipelines: Callable[[], Awaitable[None]]) -> None:
        self._pipelines.prepare_to_close()
        try:
            await close_pipelines()
        finally:
            if self._feeds:
                await self._feeds.close()

    def end(self) -> None:
        if self._guard.error:
            return
        with self._guard:
            if self._undelivered.failures:
                self._ledger.carry_over()
            elif self._run.ended:
                self._ledger.remove_delivered()
        for name, count in self._ledger.waiting().items():
            items = f"{counted(count, 'item')} for {name}"
            if self._folder:
                self._undelivered.waiting.append(f"{items}, in {self._folder}")
                level = logging.ERROR if self._undelivered.failures else logging.WARNING
                message = (
                    "Waiting in %s: %s. The next run that has this output, or a new one in its place, delivers them."
                )
                logger.log(level, message, self._folder, items)
            else:
                logger.error("Lost: %s. With CRAWL_DIR they would wait for the next run.", items)
