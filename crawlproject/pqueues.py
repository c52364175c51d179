"""The frontier as the ``SCHEDULER_PRIORITY_QUEUE`` of Scrapy's own scheduler."""

from __future__ import annotations

import logging
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.pqueues import QueueProtocol
from scrapy.utils.misc import build_from_crawler

from crawlproject._compat.hooks import abandon_start, is_one_off_command
from crawlproject.model import CrawlError, Mode
from crawlproject.options import is_shared
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.dispatch import Dispatcher

logger = logging.getLogger(__name__)

_SCORE = "_crawl_score"


class StrategyQueue:
    """Orders requests by ``CRAWL_STRATEGY``, and moves them up as more links to them are found.

    Requests wait in memory. With ``JOBDIR`` they move to Scrapy's disk queue at a clean stop, and back
    at the next start. Scrapy then builds two queues and offers each request to the one on disk first:
    that one takes them all, so that there is one order.
    """

    @classmethod
    def from_crawler(
        cls,
        crawler: Crawler,
        downstream_queue_cls: type[QueueProtocol],
        key: str,
        startprios: Any = (),
        *,
        start_queue_cls: type[QueueProtocol] | None = None,
    ) -> Self:
        return cls(crawler, downstream_queue_cls, key, startprios)

    def __init__(
        self, crawler: Crawler, downstream_queue_cls: type[QueueProtocol], key: str, startprios: Any = ()
    ) -> None:
        self._crawler = crawler
        self._disk_cls = downstream_queue_cls
        self._key = key
        self._dispatcher: Dispatcher | None = None
        if not key and crawler.settings["JOBDIR"]:
            return
        if is_shared(crawler.settings) and not is_one_off_command(
            crawler
        ):  # each process would crawl everything by itself
            abandon_start(crawler)
            raise CrawlError(
                "CRAWL_BACKEND is 'redis', but StrategyQueue cannot share a crawl. Use crawlproject.Addon."
            )
        if startprios and "strategy" not in startprios:
            abandon_start(crawler)
            raise CrawlError(f"{key} was written by another SCHEDULER_PRIORITY_QUEUE. Resume the job with that one.")
        self._crawl = Crawl.open(crawler, durable=False)
        self._dispatcher = Dispatcher(self._crawl)
        if crawler.settings["CRAWL_DIR"]:
            logger.warning("CRAWL_DIR has no effect under Scrapy's scheduler. Use JOBDIR, or crawlproject.Addon.")
        if self._crawl.options.policy.revisits.mode != Mode.CONTINUE:
            logger.warning("CRAWL_MODE has no effect under Scrapy's scheduler. Use crawlproject.Addon.")
        # The scheduler drops a duplicate before the queue sees it, but as a link it still counts.
        crawler.signals.connect(self._request_dropped, signals.request_dropped)
        crawler.signals.connect(self._spider_closed, signals.spider_closed)
        if startprios:
            self._load(self._dispatcher, startprios["strategy"])

    def push(self, request: Request) -> None:
        assert self._dispatcher is not None
        self._dispatcher.admission.offer(request, seen=False)

    def pop(self) -> Request | None:
        return self._dispatcher.next_request() if self._dispatcher else None

    def __len__(self) -> int:
        if self._dispatcher is None or not self._dispatcher.has_work():
            return 0
        return self._crawl.frontier.queues.pending

    def close(self) -> dict[str, Any]:
        if self._dispatcher is None or not self._key:
            return {}
        disk, frontier = self._open_disk(), self._crawl.frontier
        for url_id, request in self._dispatcher.tasks.in_memory():
            request.meta[_SCORE] = url_id, frontier.table.score.item(url_id)
            try:
                disk.push(request)
            except ValueError as error:
                logger.warning("%s cannot be serialised, so it will not be resumed: %s", request, error)
        disk.close()
        return {"strategy": frontier.scoring.save()}

    def _load(self, dispatcher: Dispatcher, strategy: dict[str, Any]) -> None:
        disk, frontier = self._open_disk(), self._crawl.frontier
        requests = sorted(iter(disk.pop, None), key=lambda request: request.meta[_SCORE])
        disk.close()
        same_strategy = frontier.scoring.restore(strategy)
        for request in requests:
            _, score = request.meta.pop(_SCORE)
            url_id = dispatcher.admission.restore(request)
            if same_strategy:  # a negative score is a place in line, which the order of loading keeps
                frontier.table.score[url_id] = score if score >= 0 else min(frontier.table.score[url_id], 0)
        frontier.queues.reorder_all()

    def _open_disk(self) -> QueueProtocol:
        return build_from_crawler(self._disk_cls, self._crawler, f"{self._key}/strategy")

    def _request_dropped(self, request: Request) -> None:
        assert self._dispatcher is not None
        self._dispatcher.admission.offer(request, seen=True)

    def _spider_closed(self, reason: str) -> None:
        assert self._dispatcher is not None
        self._dispatcher.close(reason)
