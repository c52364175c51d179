"""Keeps a page from being done when its callback raises ``NotDone`` or ``CloseSpider``."""

import logging
from collections.abc import Callable, Mapping

from scrapy import Request
from scrapy.exceptions import CloseSpider

from crawlproject.formats.printing import printable
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Flag, NotDone, Reason, State
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.delivery.undelivered import Undelivered
from crawlproject.runtime.secrets import Secrets

logger = logging.getLogger(__name__)


class Callbacks:
    MAX_WARNINGS = 10

    def __init__(
        self,
        attempts: Mapping[Request, Attempt],
        table: UrlTable,
        secrets: Secrets,
        undelivered: Undelivered,
        postpone: Callable[[int], None] | None,
    ) -> None:
        """``postpone`` has later runs fetch a URL last. It is ``None`` if there is no next run."""
        self._attempts = attempts
        self._table = table
        self._secrets = secrets
        self._undelivered = undelivered
        self._postpone = postpone

    def raised(self, request: Request, error: BaseException | None) -> bool:
        """Take an error of a callback or an errback. Return whether Scrapy is to handle it too."""
        attempt = self._attempts.get(request)
        if attempt is None or not isinstance(error, NotDone | CloseSpider):
            return True
        if isinstance(error, CloseSpider):
            if self._postpone:
                self._leave_undone(attempt, f"CloseSpider: {error.reason}")
                self._postpone(attempt.lease.id)
                if self._table.has(attempt.lease.id, Flag.MEMORY_REQUEST):
                    attempt.retry, attempt.requeue_at = request, 0.0  # so the pages that led to it stay unfinished
            return True
        why = self._leave_undone(attempt, str(error))
        self._undelivered.pages += 1
        if self._undelivered.pages <= self.MAX_WARNINGS:
            logger.warning("Not done: %s (%s)", attempt.lease.url, why or "no reason given")
        return False

    def _leave_undone(self, attempt: Attempt, why: str) -> str:
        """Fail a page that has not failed already. Return the reason as it may be shown."""
        why = printable(self._secrets.scrub(why))
        if attempt.visit.state == State.DONE:
            attempt.failed(Reason.NOT_DONE, why)
        return why
