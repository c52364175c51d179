"""The priority queue that orders requests by strategy, under our scheduler or Scrapy's."""

from __future__ import annotations

import logging
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.pqueues import QueueProtocol
from scrapy.utils.misc import build_from_crawler

from crawlproject._compat.hooks import abandon_start, is_one_off_command
from crawlproject.frontier.leases import SitePreparation
from crawlproject.middlewares import PolitenessMiddleware
from crawlproject.middlewares.sessions import SessionMiddleware
from crawlproject.model import CrawlError, Mode
from crawlproject.options import is_shared
from crawlproject.reporting.stats import CrawlStats
from crawlproject.runtime.assembly import crawl_of, start_crawl
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.requests.admission import EnqueueResult
from crawlproject.runtime.scheduling import start_scheduling
from crawlproject.storage.folder import explained

logger = logging.getLogger(__name__)

_SCORE = "_crawl_score"


class StrategyQueue:
    """Orders requests by ``CRAWL_STRATEGY``, and moves them up as more links to them are found.

    As the ``SCHEDULER_PRIORITY_QUEUE`` of Scrapy's scheduler, it keeps its requests in memory. With ``JOBDIR`` they
    move to Scrapy's disk queue at a clean stop, and back at the next start.
    """

    def __init__(
        self,
        crawler: Crawler,
        downstream_queue_cls: type[QueueProtocol] | None = None,
        key: str = "",
        startprios: Any = (),
    ) -> None:
        """Take the arguments of Scrapy's priority queues. Our scheduler, which opens the crawl itself, gives one."""
        crawl = _start_under_scrapy(crawler, key, startprios) if downstream_queue_cls else crawl_of(crawler)
        try:
            _check_middlewares(crawl)
            with explained(crawl.options.folder):
                scheduling = start_scheduling(crawl, is_our_scheduler=downstream_queue_cls is None)
        except CrawlError:
            crawl.resources.close()
            abandon_start(crawler)
            raise
        self._crawl = crawl
        self._frontier = crawl.frontier
        self._disk_cls, self._key = downstream_queue_cls, key
        self._logins, self._requests, self._admission, self._dispatcher, self.monitor = scheduling
        self.stats = CrawlStats(crawl)
        if downstream_queue_cls:
            crawler.signals.connect(self._request_dropped, signals.request_dropped)
            crawler.signals.connect(self.monitor.close, signals.spider_closed)
        if startprios:
            self._load(startprios["strategy"])

    @classmethod
    def from_crawler(
        cls,
        crawler: Crawler,
        downstream_queue_cls: type[QueueProtocol],
        key: str,
        startprios: Any = (),
        *,
        start_queue_cls: type[QueueProtocol] | None = None,
    ) -> Self | _EmptyQueue:
        """Build the queue for Scrapy's scheduler."""
        if not key and crawler.settings["JOBDIR"]:
            return _EmptyQueue()
        return cls(crawler, downstream_queue_cls, key, startprios)

    def push(self, request: Request, *, seen: bool | None = False) -> EnqueueResult:
        """Queue a request. ``seen`` is the answer of a duplicate filter; with ``None`` the frontier's own counts."""
        return self._admission.offer(request, seen=seen)

    def pop(self) -> Request | None:
        """Return the best request whose host is ready, or ``None`` if there is none now."""
        crawl, dispatcher = self._crawl, self._dispatcher
        with crawl.guard:
            while dispatcher.has_room and not crawl.guard.error and crawl.coordinator.may_send():
                min_tier = self._logins.min_tier(starting=crawl.engine.starting)
                work = self._frontier.lease(min_tier, prepares_sites=bool(crawl.components.preparers))
                if work is None:
                    self.monitor.set_alarm()
                    break
                if isinstance(work, SitePreparation):
                    dispatcher.prepare_site(work)
                elif (request := dispatcher.start(work)) is not None:
                    return request
        return None

    def __len__(self) -> int:
        return self._frontier.queues.pending if self.monitor.has_work() else 0

    def _request_dropped(self, request: Request) -> None:
        """Count as a link a duplicate that Scrapy's scheduler has dropped before the queue saw it."""
        self._admission.offer(request, seen=True)

    def close(self) -> dict[str, Any]:
        """Move the requests to Scrapy's disk queue, if there is one. Scrapy keeps the result for the next start."""
        if not self._key:
            return {}
        disk = self._open_disk()
        for url_id, request in self._requests.in_memory():
            request.meta[_SCORE] = url_id, self._frontier.table.score.item(url_id)
            try:
                disk.push(request)
            except ValueError as error:
                logger.warning("%s cannot be serialised, so it will not be resumed: %s", request, error)
        disk.close()
        return {"strategy": self._frontier.scoring.save()}

    def _open_disk(self) -> QueueProtocol:
        assert self._disk_cls is not None
        return build_from_crawler(self._disk_cls, self._crawl.crawler, f"{self._key}/strategy")

    def _load(self, strategy: dict[str, Any]) -> None:
        disk = self._open_disk()
        requests = sorted(iter(disk.pop, None), key=lambda request: request.meta[_SCORE])
        disk.close()
        is_same_strategy = self._frontier.scoring.restore(strategy)
        for request in requests:
            _, score = request.meta.pop(_SCORE)
            url_id = self._admission.restore(request)
            if is_same_strategy:
                self._frontier.transitions.restore_score(url_id, score)
        self._frontier.queues.reorder_all()


class _EmptyQueue:
    """With ``JOBDIR``, Scrapy builds a second queue for what the first refuses. Ours takes all, to have one order."""

    def pop(self) -> None:
        return None

    def close(self) -> None:
        pass

    def __len__(self) -> int:
        return 0


def _check_middlewares(crawl: Crawl) -> None:
    """Raise rather than crawl a site logged out, or faster than its ``delay``."""
    paced = [site for site in crawl.options.sites if site.delay is not None]
    private = [login.site for login in crawl.options.logins]
    needs = (
        (private, "login, cookies and headers need", SessionMiddleware),
        (paced, "delay needs", PolitenessMiddleware),
    )
    for sites, keys_need, middleware in needs:
        if sites and crawl.crawler.get_downloader_middleware(middleware) is None:
            raise CrawlError(
                f"CRAWL_SITES, site {sites[0].name}: {keys_need} the add-on's {middleware.__name__}, "
                "which this project does not have. Use crawlproject.Addon."
            )


def _start_under_scrapy(crawler: Crawler, key: str, startprios: Any) -> Crawl:
    """Open a crawl without a folder, and warn of the settings that need one."""
    if problem := _refusal(crawler, key, startprios):
        abandon_start(crawler)
        raise CrawlError(problem)
    crawl = start_crawl(crawler, durable=False)
    if crawler.settings["CRAWL_DIR"]:
        logger.warning("CRAWL_DIR has no effect under Scrapy's scheduler. Use JOBDIR, or crawlproject.Addon.")
    if crawl.options.frontier.mode != Mode.CONTINUE:
        logger.warning("CRAWL_MODE has no effect under Scrapy's scheduler. Use crawlproject.Addon.")
    return crawl


def _refusal(crawler: Crawler, key: str, startprios: Any) -> str:
    """Return why the queue cannot work under Scrapy's scheduler, or "" if it can."""
    if is_shared(crawler.settings) and not is_one_off_command(crawler):  # each process would crawl all by itself
        return "CRAWL_BACKEND is 'redis', but StrategyQueue cannot share a crawl. Use crawlproject.Addon."
    if str(crawler.settings["CRAWL_MODE"]).strip().lower() == Mode.RETRY and not is_one_off_command(crawler):
        return "CRAWL_MODE is 'retry', but StrategyQueue keeps no record of failed pages. Use crawlproject.Addon."
    if startprios and "strategy" not in startprios:
        return f"{key} was written by another SCHEDULER_PRIORITY_QUEUE. Resume the job with that one."
    return ""
