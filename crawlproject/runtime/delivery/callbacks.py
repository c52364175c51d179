"""Keeps a page from being done when its callback raises ``NotDone`` or ``CloseSpider``."""

import logging

from scrapy import Request
from scrapy.exceptions import CloseSpider

from crawlproject.formats.printing import printable
from crawlproject.model import Flag, NotDone, Reason, State
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.delivery.postponed import postpone

logger = logging.getLogger(__name__)


class Callbacks:
    MAX_WARNINGS = 10

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        crawl.engine.watch_errors(self._raised)

    def _raised(self, request: Request, error: BaseException | None) -> bool:
        """Take an error of a callback or an errback. Return whether Scrapy is to handle it too."""
        crawl, attempt = self._crawl, self._crawl.attempts.get(request)
        if attempt is None or not isinstance(error, NotDone | CloseSpider):
            return True
        closes = isinstance(error, CloseSpider)
        if closes and not crawl.folder:  # there is no next run
            return True
        why = printable(
            crawl.secrets.scrub(f"CloseSpider: {error.reason}" if isinstance(error, CloseSpider) else str(error))
        )
        if attempt.visit.state == State.DONE:
            attempt.failed(Reason.NOT_DONE, why)
        if closes:
            postpone(crawl.frontier, attempt.lease.id)
            if crawl.frontier.table.has(attempt.lease.id, Flag.MEMORY_REQUEST):
                attempt.retry, attempt.requeue_at = request, 0.0  # then the pages that led to it stay unfinished too
            return True
        crawl.undelivered.pages += 1
        if crawl.undelivered.pages <= self.MAX_WARNINGS:
            logger.warning("Not done: %s (%s)", attempt.lease.url, why or "no reason given")
        return False
