"""A project's item pipelines, which may hold items back and write them in bulk."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from inspect import isawaitable, iscoroutine
from pathlib import Path
from typing import Any

from pydispatch.dispatcher import getAllReceivers, liveReceivers
from pydispatch.robustapply import robustApply
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.utils.python import global_object_name

from crawlproject import signals
from crawlproject._compat.pipelines import Call, caller, pipelines_of, wrap
from crawlproject.download.faults import describe
from crawlproject.model import CrawlError
from crawlproject.runtime.commits import Committer
from crawlproject.runtime.delivery.ledger import PIPELINE, Batch, Ledger
from crawlproject.runtime.guard import Guard
from crawlproject.wording import counted

logger = logging.getLogger(__name__)


class Pipelines:
    """Sends ``before_commit``. For a pipeline that ignores it, keeps each item until ``close_spider`` has returned.

    After a kill these items are not sent again: most such pipelines wrote each at once, and would get all twice.
    """

    def __init__(
        self,
        crawler: Crawler,
        ledger: Ledger,
        run: int,
        committer: Committer,
        guard: Guard,
        fail: Callable[[str], None],
        folder: Path | None,
    ) -> None:
        self._crawler = crawler
        self._ledger = ledger
        self._run = run
        self._committer = committer
        self._guard = guard
        self._fail = fail
        self._folder = folder
        self._is_open = False
        self._batches: dict[str, Batch] = {}
        theirs = [one for one in pipelines_of(self._crawler) if not _name(one).startswith(("scrapy.", "crawlproject."))]
        outputs = [(ledger.output(_name(one), PIPELINE), one) for one in theirs]
        self._pipelines = {output.name: one for output, one in outputs}
        self._new = [output.name for output, _ in outputs if ledger.is_new(output)]
        for name, pipeline in self._pipelines.items():
            if hasattr(pipeline, "close_spider"):
                wrap(self._crawler, pipeline, "close_spider", partial(self._close, name))

    def _receivers(self) -> list[Any]:
        return list(liveReceivers(getAllReceivers(self._crawler.signals.sender, signals.before_commit)))

    async def open(self) -> None:
        """Start keeping items, and send again those that a pipeline has failed to write."""
        self._is_open = True
        listening = {id(getattr(receiver, "__self__", None)) for receiver in self._receivers()}
        for name, pipeline in self._pipelines.items():
            may_hold_items = hasattr(pipeline, "close_spider") and hasattr(pipeline, "process_item")
            if may_hold_items and id(pipeline) not in listening:
                batch = Batch(name, PIPELINE, self._run, is_due=False)
                self._batches[name] = self._ledger.add(batch)
                wrap(self._crawler, pipeline, "process_item", partial(self._process, batch))
        for batch in (batch for batch in self._ledger.earlier if batch.format == PIPELINE):
            if (mark := self._mark(batch)) and mark.exists():
                batch.is_due = True
                self._ledger.save(batch)
                self._committer.commit()
                if not self._guard.error:
                    mark.unlink()
            if not batch.is_due or not self._ledger.count(batch):
                self._ledger.remove(batch)
            elif taker := self._taker(batch):
                await self._send_again(batch, taker)

    def _taker(self, batch: Batch) -> str | None:
        """Return a batch's pipeline. If that is gone, and just one is new, it has been renamed or replaced."""
        names = [batch.output] if batch.output in self._pipelines else self._new
        names = [name for name in names if hasattr(self._pipelines[name], "process_item")]
        return names[0] if len(names) == 1 else None

    async def _send_again(self, batch: Batch, name: str) -> None:
        """Give a batch's items to one pipeline. The later ones and the feeds have had them."""
        logger.info("Sending %s the %s that waited.", name, counted(self._ledger.count(batch), "item"))
        process = caller(self._crawler, self._pipelines[name].process_item)
        if own := self._batches.get(name):
            own.is_due = True  # from now on even after a kill, since it holds the only copy
            self._ledger.save(own)
            process = partial(self._process, own, process)
        for number, item in self._ledger.items(batch):
            try:
                with suppress(DropItem):
                    await process(item)
            except Exception as error:
                raise CrawlError(f"The pipeline {name} cannot take a waiting item: {describe(error)}.") from error
            self._ledger.release(batch, number)
        self._ledger.remove(batch)

    async def _process(self, batch: Batch, process: Call, item: Any) -> Any:
        snapshot = self._ledger.snapshot(item)
        try:
            result = await process(item)
        except DropItem:  # it may have taken the item all the same
            self._keep(batch, snapshot)
            raise
        self._keep(batch, snapshot)
        return result

    def _keep(self, batch: Batch, snapshot: str) -> None:
        with self._guard:
            self._ledger.keep(batch, snapshot)

    def flush(self) -> None:
        for receiver in self._receivers() if self._is_open else ():
            name = getattr(receiver, "__qualname__", repr(receiver))
            try:
                result = robustApply(receiver, signal=signals.before_commit, spider=self._crawler.spider)
            except Exception as error:
                raise CrawlError(f"{name} has stopped a commit: {describe(error)}.") from error
            if isawaitable(result):
                if iscoroutine(result):
                    result.close()
                raise CrawlError(
                    f"{name} is asynchronous, but a handler of before_commit must write before it returns."
                )

    def prepare_to_close(self) -> None:
        """Make a last commit while the pipelines are open. If the process dies as they close, their items wait."""
        with self._guard:
            for batch in self._batches.values():
                batch.is_due = True
                self._ledger.save(batch)
        self._committer.commit()
        self._is_open = False
        for batch in self._batches.values() if self._guard.error else ():
            if mark := self._mark(batch):
                with suppress(OSError):
                    mark.touch()

    def _mark(self, batch: Batch) -> Path | None:
        """Return the empty file that says that a batch is due when no commit can say so, as on a full disk."""
        return self._folder / f"undelivered-{batch.id}" if self._folder else None

    async def _close(self, name: str, close: Call) -> None:
        try:
            await close()
        except Exception as error:
            logger.exception("Error in %s.close_spider", name)
            self._fail(f"The pipeline {name} failed as it closed: {describe(error)}.")
        else:
            if batch := self._batches.pop(name, None):
                with self._guard:
                    if mark := self._mark(batch):
                        mark.unlink(missing_ok=True)
                    self._ledger.remove(batch)


def _name(pipeline: object) -> str:
    return global_object_name(type(pipeline))
