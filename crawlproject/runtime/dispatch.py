"""Leases become requests, and what Scrapy makes of them becomes visits."""

from __future__ import annotations

import logging
from asyncio import CancelledError
from contextlib import suppress
from math import inf

from scrapy import Request, signals
from scrapy.http import Response
from scrapy.utils.asyncio import CallLaterResult, call_later, create_looping_call
from twisted.python.failure import Failure

from crawlproject._compat.hooks import Result, spawn
from crawlproject.download.faults import describe
from crawlproject.model import Flag, Lease, Links, Reason, SitePreparation, State, Via, Visit
from crawlproject.runtime import copies, ending
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crashes import MAX_STRIKES, Crashes
from crawlproject.runtime.crawl import ERROR, Crawl
from crawlproject.runtime.logins import Logins
from crawlproject.runtime.requests.admission import Admission
from crawlproject.runtime.requests.store import RequestStore
from strategies.politeness import retry_delay

logger = logging.getLogger(__name__)


class Dispatcher:
    """What the scheduler and the priority queue have in common. It never raises: see :meth:`Crawl.guard`."""

    TICK = 0.25
    GRACE = 0.1
    """How long a host waits for the links from another project's callback and pipelines, which may be slow."""

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._frontier = crawl.frontier
        self._engine = crawl.engine
        self._secrets = crawl.secrets
        self._logins = Logins(
            crawl.frontier, wait_for_start=crawl.frontier.resumed and not (crawl.spider or crawl.worker)
        )
        self.tasks = RequestStore(crawl)
        self.admission = Admission(crawl, self.tasks, self._logins)
        self._unreadable: set[str] = set()
        self._crashes = Crashes(crawl.frontier, crawl.folder)
        self._ending = ending.Ending(crawl)
        self._reason = ending.FINISHED
        self._out: set[Attempt | SitePreparation] = set()
        self._alone: Attempt | None = None
        self._alarm: CallLaterResult | None = None
        self._alarm_at = inf
        self._ticker = create_looping_call(self._tick)
        self._ticker.start(self.TICK, now=False)
        self._engine.watch(self._downloaded, self._done)
        self._engine.name_the_end(lambda: self._reason)
        connect = crawl.crawler.signals.connect
        connect(self._spider_failed, signals.spider_error)
        connect(self._spider_failed, signals.item_error)
        self._keeps_requests = bool(crawl.folder) and not crawl.spider
        if self._keeps_requests:
            connect(self._response_downloaded, signals.response_downloaded)
        crawl.commit()
        if crawl.worker:
            from crawlproject.runtime.workers.seeds import PushedSeeds

            self._seeds = PushedSeeds(crawl, crawl.worker)
            connect(self._start_worker, signals.engine_started)

    def _start_worker(self) -> None:
        assert self._crawl.worker is not None
        self._crawl.worker.start(lambda: "" if self._engine.starting and not self._is_spent() else self._verdict())

    def _is_spent(self) -> bool:
        return not self._crawl.spider and self._frontier.budget.exhausted

    def close(self, reason: str) -> None:
        if self._ticker.running:
            self._ticker.stop()
        if self._alarm:
            self._alarm.cancel()
        table = self._frontier.table
        if reason == ending.FINISHED and (lost := (table.reason[: table.size] == Reason.REQUEST_NOT_STORED).sum()):
            logger.warning(
                "%d requests of earlier runs could not be stored, and the pages that made them have not made them "
                "again. open_crawl().urls() lists them as 'request not stored'.",
                lost,
            )
        self._frontier.ended = reason not in ("shutdown", "memusage_exceeded", ERROR)
        self._frontier.stop_reason = reason
        self._crawl.close()

    # Requests go out.

    def _min_tier(self) -> int:
        return self._logins.min_tier(starting=self._engine.starting)

    def next_request(self) -> Request | None:
        crawl = self._crawl
        with crawl.guard():
            while not crawl.error and not self._alone and len(self._out) < (crawl.options.concurrency or inf):
                if crawl.worker and not crawl.worker.may_fetch:
                    break
                work = self._frontier.lease(self._min_tier())
                if work is None:
                    self._set_alarm()
                    break
                if isinstance(work, SitePreparation):
                    self._out.add(work)
                    spawn(self._prepare_site(work))
                elif (request := self._start(work)) is not None:
                    return request
        return None

    def _start(self, lease: Lease) -> Request | None:
        strikes = self._crashes.strikes(lease.id)
        if strikes >= MAX_STRIKES:
            logger.warning("Giving up %s: the process died %d times while parsing it.", lease.url, strikes)
            self._finish(lease, Visit(State.FAILED, Reason.CRASHED))
            return None
        try:
            request = self.tasks.request(lease)
        except ValueError as error:
            if str(error) not in self._unreadable:
                self._unreadable.add(str(error))
                logger.error(
                    "Cannot resume %s and others like it: %s. They are kept for a later run.", lease.url, error
                )
            self._finish(lease, Visit(State.FAILED, Reason.REQUEST_UNREADABLE, str(error), is_page=False))
            return None
        if request is None:
            self._finish(lease, Visit(State.SKIPPED, Reason.REQUEST_NOT_STORED))
            return None
        attempt = self._crawl.attempts[request] = Attempt(lease, request)
        self._out.add(attempt)
        if self._crawl.changes:
            self._crawl.changes.prepare(attempt)
        if strikes:
            self._alone = attempt
        if not self._crawl.polite:
            self._frontier.sent(lease)
        return request

    async def _prepare_site(self, preparation: SitePreparation) -> None:
        until = 0.0
        with self._crawl.guard():
            request = None
            with suppress(ValueError):
                request = self.tasks.peek(preparation.url_id)
            times = []
            for prepare in self._crawl.preparations:
                times.append(await prepare(preparation, request))
                if not times[-1]:
                    break
            until = min(times)
        self._frontier.end_preparation(preparation, until)
        self._out.discard(preparation)
        self._engine.wake()

    def _set_alarm(self) -> None:
        at = self._frontier.next_time()
        if at < self._alarm_at:
            if self._alarm:
                self._alarm.cancel()
            self._alarm_at = at
            self._alarm = call_later(max(at - self._frontier.clock(), 0), self._ring)

    def _ring(self) -> None:
        self._alarm, self._alarm_at = None, inf
        self._engine.wake()

    # Results come back.

    def _downloaded(self, request: Request, result: Result) -> bool:
        if (attempt := self._crawl.attempts.get(request)) is None:
            return True
        with self._crawl.guard():
            if isinstance(result, Request):
                attempt.got_redirect(result)
                return True
            if isinstance(result, Response):
                attempt.got_response(result, self._crawl.options.retry_codes)
                if self._keeps_requests:  # again, now that its body is decompressed
                    self._secrets.learn_response(request, result)
            else:
                # A second Ctrl-C cancels the downloads, which is no failure of theirs.
                self._crawl.cut_short |= self._engine.closing and isinstance(result.value, CancelledError)
                attempt.got_error(result.value or Exception())
            self._crashes.parsing(attempt.lease.id)
            changes = self._crawl.changes
            if changes and isinstance(result, Response) and not changes.examine(attempt, result):
                return False
            if not self._crawl.spider:
                attempt.grace = call_later(self.GRACE, self._end_grace, attempt)
        return True

    def _end_grace(self, attempt: Attempt) -> None:
        with self._crawl.guard():
            self._let_go(attempt)
            self._frontier.free_host(attempt.lease)
        self._engine.wake()

    def _let_go(self, attempt: Attempt) -> None:
        self._out.discard(attempt)
        self._crashes.survived(attempt.lease.id)
        if attempt is self._alone:
            self._alone = None

    def _response_downloaded(self, response: Response, request: Request) -> None:
        attempt, has_cookie = self._crawl.attempts.get(request), b"Set-Cookie" in response.headers
        if has_cookie or request.body or attempt is None or 300 <= response.status < 400:
            self._secrets.learn_response(request, response)  # it may never reach _downloaded
        if has_cookie and attempt and not self._crawl.worker:
            self._logins.got_cookie(attempt)

    def _spider_failed(self, failure: Failure, response: Result | None) -> None:
        request = self._engine.request_behind(response)
        attempt = self._crawl.attempts.get(request) if request else None
        if attempt and attempt.visit.state == State.DONE:
            attempt.failed(Reason.SPIDER_ERROR, describe(failure.value or Exception()))

    def _done(self, request: Request) -> None:
        crawl = self._crawl
        if (attempt := crawl.attempts.pop(request, None)) is None:
            return
        with crawl.guard():
            if attempt.grace:
                attempt.grace.cancel()
            self._let_go(attempt)
            for listener in crawl.on_attempt_end:
                listener(attempt)
            if attempt.retry is not None:
                self._retry(attempt, attempt.retry)
            elif crawl.cut_short or crawl.error:
                self._frontier.retry(attempt.lease, keep_place=False)
            else:
                self._finish(attempt.lease, self._visit(attempt))

    def _retry(self, attempt: Attempt, request: Request) -> None:
        if attempt.lease in self._frontier.leases:
            self.tasks.continue_with(attempt.lease.id, request)
        if attempt.requeue_at is not None:
            self._frontier.retry(attempt.lease, attempt.requeue_at, keep_place=False)
            return
        failures = request.meta.get("retry_times", 0)
        failed = failures > attempt.request.meta.get("retry_times", 0)
        due = self._frontier.clock() + retry_delay(failures) if failed and self._crawl.polite else 0.0
        self._frontier.retry(attempt.lease, due, keep_place=True)

    def _visit(self, attempt: Attempt) -> Visit:
        visit = attempt.visit
        if attempt.children:
            via = Via.REDIRECT if visit.reason == Reason.REDIRECTED and not visit.links else Via.LINK
            visit.links.append(Links(via, ids=list(attempt.children), anchors=list(attempt.children.values())))
        visit.detail = self._secrets.scrub(visit.detail) if visit.detail else ""
        if self._crawl.changes:
            self._crawl.changes.conclude(attempt)
        if attempt.response is not None and not self._crawl.spider:
            copies.examine(self._frontier, attempt, attempt.response, visit.links)
        return visit

    def _finish(self, lease: Lease, visit: Visit) -> None:
        if visit.copy is None and self._frontier.table.has(lease.id, Flag.REVISIT):  # its request never left
            visit.copy, visit.keeps_links = self._crawl.store.copies.get(lease.id), True
        self._frontier.finish(lease, visit)
        self.tasks.ended(lease.id)
        self._logins.ended(lease, visit)
        self._crashes.clear(lease.id)
        self._crawl.page_done()

    # The run ends.

    def has_work(self) -> bool:
        crawl, reason = self._crawl, ""
        with crawl.guard():
            reason = self._verdict()
        if reason and crawl.worker:
            reason = crawl.worker.verdict
        if crawl.error and not self._is_busy():
            reason = ERROR
        self._reason = reason or self._reason
        return not reason

    def _is_busy(self) -> bool:
        return bool(self._out or self._crawl.attempts or self._frontier.hosts.transfers)

    def _verdict(self) -> str:
        """Why the run ends, as far as this process goes. Empty while it has work."""
        crawl, frontier = self._crawl, self._frontier
        if self._is_busy() or crawl.error or frontier.scoring.stalled:
            return ""
        if crawl.worker and (not crawl.worker.may_fetch or crawl.worker.member.allowance.is_hungry):
            return ""
        if frontier.has_ready(self._min_tier()) or frontier.catch_up():
            self._engine.wake()
            return ""
        if frontier.has_ready() and not self._logins.insists:
            return ""  # held back for a while, in case the spider is logging in
        if (reason := self._ending.reason()) is None:
            self._set_alarm()
            return ""
        return ending.INCOMPLETE if self._logins.insists or self._unreadable else reason

    def _tick(self) -> None:
        crawl, frontier = self._crawl, self._frontier
        crawl.commit_if_due()
        if crawl.error:
            self._engine.close(ERROR)
        elif self._is_spent() and frontier.queues.pending and not self.has_work():
            self._engine.close(self._reason)  # start() may be endless, or a spider_idle handler keep the spider open
        elif frontier.queues.pending or frontier.scoring.stalled:
            self._engine.wake()  # for a re-ranking or a login that has ended meanwhile
