"""Keeps a run going between requests: wakes the engine, commits in time, and says when and why the run ends."""

import logging
from collections.abc import Sequence
from math import inf

from scrapy import signals
from scrapy.utils.asyncio import CallLaterResult, call_later, create_looping_call

from crawlproject.model import Reason
from crawlproject.runtime import ending
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.delivery.core import Delivery
from crawlproject.runtime.dispatch import Dispatcher
from crawlproject.runtime.guard import ERROR
from crawlproject.runtime.logins.spiders import Logins
from crawlproject.runtime.retention import Retention

logger = logging.getLogger(__name__)


class Monitor:
    TICK = 0.25

    def __init__(
        self, crawl: Crawl, dispatcher: Dispatcher, logins: Logins, deliveries: Sequence[Delivery], retention: Retention
    ) -> None:
        self._crawl = crawl
        self._frontier = crawl.frontier
        self._engine = crawl.engine
        self._dispatcher = dispatcher
        self._logins = logins
        self._deliveries = deliveries
        self._ending = ending.Ending(crawl.frontier, crawl.failures, crawl.engine.wake)
        self._retention = retention
        self._reason = ending.FINISHED
        self._alarm: CallLaterResult | None = None
        self._alarm_at = inf
        self._ticker = create_looping_call(self._tick)
        self._ticker.start(self.TICK, now=False)
        self._engine.name_the_end(lambda: self._reason)
        crawl.crawler.signals.connect(self._engine_started, signals.engine_started)

    def _engine_started(self) -> None:
        self._crawl.coordinator.start(self._reason_for_others)

    def _reason_for_others(self) -> str:
        return "" if self._engine.starting and not self._budget_is_spent() else self._local_reason()

    def _budget_is_spent(self) -> bool:
        """Return whether the budget ends the run, although the spider's ``start()`` may go on."""
        return self._crawl.options.profile.may_be_slow and self._frontier.budget.exhausted

    def set_alarm(self) -> None:
        """Set a timer that wakes the engine when the next request may be ready."""
        at = self._frontier.next_time()
        if at < self._alarm_at:
            if self._alarm:
                self._alarm.cancel()
            self._alarm_at = at
            self._alarm = call_later(max(at - self._frontier.clock(), 0), self._alarm_fired)

    def _alarm_fired(self) -> None:
        self._alarm, self._alarm_at = None, inf
        self._engine.wake()

    def has_work(self) -> bool:
        crawl, reason = self._crawl, ""
        with crawl.guard:
            reason = self._local_reason()
        if reason:
            reason = crawl.coordinator.finish_reason(reason)
        if crawl.guard.error and not self._dispatcher.is_busy:
            reason = ERROR
        self._reason = reason or self._reason
        return not reason

    def _local_reason(self) -> str:
        """Return why the run ends as far as this process goes, or "" while it has work."""
        crawl, frontier = self._crawl, self._frontier
        if self._dispatcher.is_busy or crawl.guard.error or frontier.scoring.stalled or crawl.coordinator.is_waiting():
            return ""
        if frontier.has_ready(self._logins.min_tier(starting=self._engine.starting)) or frontier.catch_up():
            self._engine.wake()
            return ""
        if frontier.has_ready() and not self._logins.insists:
            return ""  # held back for a while, in case the spider is logging in
        if (reason := self._ending.reason()) is None:
            self.set_alarm()
            return ""
        self._dispatcher.settle()  # a site's last answers may need a probe
        if self._dispatcher.is_busy:
            return ""
        if reason == ending.FINISHED and crawl.undelivered.pages:
            return ending.INCOMPLETE
        is_incomplete = self._logins.insists or self._dispatcher.unreadable or frontier.hosts.doubted()
        return ending.INCOMPLETE if is_incomplete or crawl.sessions.refused else reason

    def _tick(self) -> None:
        crawl, frontier = self._crawl, self._frontier
        with crawl.guard:
            self._dispatcher.settle()
            if not crawl.guard.error:
                self._retention.tick()
        crawl.committer.commit_if_due()
        if crawl.guard.error:
            self._engine.close(ERROR)
        elif self._budget_is_spent() and frontier.queues.pending and not self.has_work():
            self._engine.close(self._reason)  # start() may be endless, or a spider_idle handler keep the spider open
        elif frontier.queues.pending or frontier.scoring.stalled:
            self._engine.wake()  # for a re-ranking or a login that has ended meanwhile

    def close(self, reason: str) -> None:
        """Stop, and close the crawl."""
        if self._ticker.running:
            self._ticker.stop()
        if self._alarm:
            self._alarm.cancel()
        with self._crawl.guard:
            self._dispatcher.close()
        table, run = self._frontier.table, self._frontier.run
        if reason == ending.FINISHED and (lost := (table.reason[: table.size] == Reason.REQUEST_NOT_STORED).sum()):
            logger.warning(
                "%d requests of earlier runs could not be stored, and the pages that made them have not made them "
                "again. open_crawl().urls() lists them as 'request not stored'.",
                lost,
            )
        run.ended = reason not in ("shutdown", "memusage_exceeded", ERROR)
        if run.ended:
            with self._crawl.guard:
                self._dispatcher.end_run(is_finished=reason == ending.FINISHED)
        for delivery in self._deliveries:
            delivery.end()
        run.stop_reason = ERROR if self._crawl.undelivered.failures else reason
        self._crawl.close(reason if run.ended else "", self._retention.close)
        if self._crawl.undelivered.failures or self._crawl.guard.error:
            self._engine.fail_at_the_end(ERROR)
