"""The frontier as Scrapy's ``SCHEDULER``."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter, RFPDupeFilter
from scrapy.utils.misc import build_from_crawler, load_object
from twisted.internet.defer import Deferred

from crawlproject._compat.hooks import abandon_start, is_one_off_command
from crawlproject._compat.outputs import start_tasks_on_demand
from crawlproject.model import CrawlError
from crawlproject.options import is_shared
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.dispatch import Dispatcher
from crawlproject.runtime.requests.admission import EnqueueResult
from crawlproject.runtime.workers import legacy_settings as legacy_settings


class Scheduler(BaseScheduler):
    """Fetches the most important request first, keeps exact budgets, and resumes after any stop.

    The frontier is its own duplicate filter, on ``REQUEST_FINGERPRINTER_CLASS``. A project's
    ``DUPEFILTER_CLASS`` is asked as well.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        cls = _filter_class(crawler)
        self._crawl = Crawl.open(crawler, durable=not is_one_off_command(crawler))
        if self._crawl.worker:
            legacy_settings.warn(crawler.settings, self._crawl.worker.session.server.name)
        self._own_filter = cls is RFPDupeFilter
        self._filter = self._build_filter(cls)
        self._dispatcher = Dispatcher(self._crawl)
        start_tasks_on_demand(crawler)

    def _build_filter(self, cls: type[BaseDupeFilter]) -> BaseDupeFilter:
        settings = self._crawler.settings
        if self._own_filter:
            return RFPDupeFilter(debug=settings.getbool("DUPEFILTER_DEBUG"))  # only for its log and stats
        if self._crawl.frontier.crashed and settings["JOBDIR"]:
            # It may list requests that were never committed, which would then never be fetched.
            Path(settings["JOBDIR"], "requests.seen").unlink(missing_ok=True)
        return build_from_crawler(cls, self._crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> Deferred[None] | None:
        self._spider = spider
        return self._filter.open()

    def close(self, reason: str) -> Deferred[None] | None:
        self._dispatcher.close(reason)
        return self._filter.close(reason)

    def has_pending_requests(self) -> bool:
        return self._dispatcher.has_work()

    def enqueue_request(self, request: Request) -> bool:
        seen = None if self._own_filter or request.dont_filter else self._filter.request_seen(request)
        verdict = self._dispatcher.admission.offer(request, seen=seen)
        if verdict is EnqueueResult.ACCEPTED:
            self._crawler.stats.inc_value("scheduler/enqueued")
        elif verdict is EnqueueResult.DUPLICATE:
            self._filter.log(request, self._spider)
        return verdict is EnqueueResult.ACCEPTED

    def next_request(self) -> Request | None:
        request = self._dispatcher.next_request()
        if request is not None:
            self._crawler.stats.inc_value("scheduler/dequeued")
        return request

    def __len__(self) -> int:
        return self._crawl.frontier.queues.pending


def _filter_class(crawler: Crawler) -> Any:
    if not is_shared(crawler.settings):
        return load_object(crawler.settings["DUPEFILTER_CLASS"])
    try:
        return legacy_settings.duplicate_filter(crawler.settings)
    except CrawlError:
        abandon_start(crawler)
        raise
