"""Leases become requests, and what Scrapy makes of them becomes visits."""

from __future__ import annotations

import logging
from contextlib import suppress
from math import inf
from typing import Any

from scrapy import Request, signals
from scrapy.exceptions import CloseSpider
from scrapy.http import Response
from scrapy.utils.asyncio import CallLaterResult, call_later, create_looping_call
from twisted.python.failure import Failure

from crawlproject.engine.hooks import Result, spawn
from crawlproject.frontier.index import UNKNOWN
from crawlproject.frontier.model import Errand, Lease, Links, Reason, State, Via, Visit
from crawlproject.runtime import ending
from crawlproject.runtime.attempt import Attempt, describe
from crawlproject.runtime.crashes import MAX_STRIKES, Crashes
from crawlproject.runtime.crawl import ERROR, Crawl
from crawlproject.runtime.secrets import scrub
from crawlproject.runtime.tasks import Tasks
from strategies.politeness import retry_delay

logger = logging.getLogger(__name__)

MAX_ANCHOR = 200


class Dispatcher:
    """What the scheduler and the priority queue have in common. It never raises: see :meth:`Crawl.guard`."""

    TICK = 0.25
    GRACE = 0.1
    """How long a host waits for the links from another project's callback and pipelines, which may be slow."""

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._frontier = crawl.frontier
        self._engine = crawl.engine
        self.tasks = Tasks(crawl)
        self.was_skipped = False
        """Whether the last request that was not accepted is out of scope, rather than a duplicate."""
        self._crashes = Crashes(crawl.frontier, crawl.folder)
        self._ending = ending.Ending(crawl)
        self._reason = ending.FINISHED
        self._out: set[Attempt | Errand] = set()
        self._alone: Attempt | None = None
        self._alarm: CallLaterResult | None = None
        self._alarm_at = inf
        self._ticker = create_looping_call(self._tick)
        self._ticker.start(self.TICK, now=False)
        self._engine.watch(self._downloaded, self._done)
        connect = crawl.crawler.signals.connect
        connect(self._spider_idle, signals.spider_idle)
        connect(self._spider_failed, signals.spider_error)
        connect(self._spider_failed, signals.item_error)
        if crawl.folder and not crawl.spider:
            connect(self._response_downloaded, signals.response_downloaded)
        crawl.commit()

    def close(self, reason: str) -> None:
        if self._ticker.running:
            self._ticker.stop()
        if self._alarm:
            self._alarm.cancel()
        self._frontier.ended = reason not in ("shutdown", "memusage_exceeded", ERROR)
        self._crawl.close()

    # Requests come in.

    def _parent(self) -> tuple[Attempt | None, bool]:
        """The attempt that is scheduling a request now, and whether the downloader made it rather than the spider."""
        cause = self._engine.cause
        attempt = self._crawl.attempts.get(cause.request) if cause else None
        return attempt, bool(attempt and cause and isinstance(cause.result, Request))

    def is_retry(self, request: Request) -> bool:
        parent, continued = self._parent()
        if parent is None or not continued:
            return False
        same = _identity(request) == _identity(parent.request)
        return parent.excused_until is not None or (same and request.dont_filter)

    def enqueue(self, request: Request, *, unseen: bool = False) -> bool:
        with self._crawl.guard():
            parent, continued = self._parent()
            if parent and continued and self.is_retry(request):
                parent.retry = request
                return True
            url_id, accepted = self.tasks.offer(request, parent, hop=continued, unseen=unseen)
            self.was_skipped = self._frontier.table.state.item(url_id) == State.SKIPPED
            self._link(parent, url_id, request)
            return accepted
        return True

    def note_link(self, request: Request) -> None:
        """Another filter has dropped a request as a duplicate. It is still a link."""
        self.was_skipped = False
        with self._crawl.guard():
            if (url_id := self.tasks.find(request)) != UNKNOWN:
                self._link(self._parent()[0], url_id, request)

    def _link(self, parent: Attempt | None, url_id: int, request: Request) -> None:
        if parent and url_id != parent.lease.id and not parent.children.get(url_id):
            text = request.meta.get("link_text")  # from CrawlSpider
            parent.children[url_id] = " ".join(text.split())[:MAX_ANCHOR] if isinstance(text, str) else ""

    # Requests go out.

    def _min_lane(self) -> int:
        return self.tasks.logins.min_lane(starting=self._engine.starting)

    def next_request(self) -> Request | None:
        crawl = self._crawl
        with crawl.guard():
            while not crawl.error and not self._alone and len(self._out) < (crawl.options.concurrency or inf):
                work = self._frontier.lease(self._min_lane())
                if work is None:
                    self._set_alarm()
                    break
                if isinstance(work, Errand):
                    self._out.add(work)
                    spawn(self._run_errand(work))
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
            logger.warning("The request for %s cannot be made: %s.", lease.url, error)
            self._finish(lease, Visit(State.FAILED, Reason.REQUEST_UNREADABLE, str(error), is_page=False))
            return None
        if request is None:
            self._finish(lease, Visit(State.SKIPPED, Reason.REQUEST_NOT_STORED))
            return None
        attempt = self._crawl.attempts[request] = Attempt(lease, request)
        self._out.add(attempt)
        if strikes:
            self._alone = attempt
        if not self._crawl.polite:
            self._frontier.sent(lease)
        return request

    async def _run_errand(self, errand: Errand) -> None:
        until = 0.0
        with self._crawl.guard():
            request = None
            with suppress(ValueError):
                request = self.tasks.peek(errand.url_id)
            times = []
            for prepare in self._crawl.preparations:
                times.append(await prepare(errand, request))
                if not times[-1]:
                    break
            until = min(times)
        self._frontier.end_errand(errand, until)
        self._out.discard(errand)
        self._engine.wake()

    def _set_alarm(self) -> None:
        at = self._frontier.queues.next_time()
        if at < self._alarm_at:
            if self._alarm:
                self._alarm.cancel()
            self._alarm_at = at
            self._alarm = call_later(max(at - self._frontier.clock(), 0), self._ring)

    def _ring(self) -> None:
        self._alarm, self._alarm_at = None, inf
        self._engine.wake()

    # Results come back.

    def _downloaded(self, request: Request, result: Result) -> None:
        if (attempt := self._crawl.attempts.get(request)) is None:
            return
        with self._crawl.guard():
            if isinstance(result, Request):
                attempt.visit.end(State.DONE, Reason.REDIRECTED, scrub(result.url))
                status = result.meta.get("redirect_reasons", [None])[-1]
                attempt.visit.status = status if isinstance(status, int) else None
                return
            if isinstance(result, Response):
                attempt.got_response(result, self._crawl.options.retry_codes)
            else:
                attempt.got_error(result.value or Exception())
            self._crashes.parsing(attempt.lease.id)
            if not self._crawl.spider:
                attempt.grace = call_later(self.GRACE, self._end_grace, attempt)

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
        if b"Set-Cookie" in response.headers and (attempt := self._crawl.attempts.get(request)):
            self.tasks.logins.got_cookie(attempt.lease.id)

    def _spider_failed(self, failure: Failure, response: Any) -> None:
        attempt = self._crawl.attempts.get(getattr(response, "request", None))  # type: ignore[arg-type]
        if attempt and attempt.visit.state == State.DONE:
            attempt.failed(Reason.SPIDER_ERROR, scrub(describe(failure.value or Exception())))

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
        self.tasks.continue_with(attempt.lease.id, request)
        if attempt.excused_until is not None:
            self._frontier.retry(attempt.lease, attempt.excused_until, keep_place=False)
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
        if visit.state == State.DONE and self.tasks.is_awaiting(attempt.lease.id):
            visit.state = State.AWAITING
        return visit

    def _finish(self, lease: Lease, visit: Visit) -> None:
        self._frontier.finish(lease, visit)
        self.tasks.ended(lease.id)
        self._crashes.clear(lease.id)
        self._crawl.page_done()

    # The run ends.

    def has_work(self) -> bool:
        crawl, frontier = self._crawl, self._frontier
        if self._out or crawl.attempts:
            return True
        with crawl.guard():
            if not crawl.error:
                if frontier.scoring.stalled:
                    return True
                if frontier.queues.best(self._min_lane()) is not None or frontier.catch_up():
                    self._engine.wake()
                    return True
                if (reason := self._ending.reason()) is None:
                    self._set_alarm()
                    return True
                self._reason = reason
                return False
        self._reason = ERROR
        return False

    def _spider_idle(self) -> None:
        if self._reason != ending.FINISHED:
            raise CloseSpider(self._reason)

    def _tick(self) -> None:
        crawl, frontier = self._crawl, self._frontier
        crawl.commit_if_due()
        if crawl.error:
            self._engine.close(ERROR)
        elif self._engine.starting and not crawl.spider and frontier.budget.exhausted and not self.has_work():
            self._engine.close(ending.BUDGET_REACHED)  # start() may be endless
        elif frontier.queues.pending or frontier.scoring.stalled:
            self._engine.wake()  # for a re-ranking or a login that has ended meanwhile


def _identity(request: Request) -> tuple[Any, ...]:
    return request.method, request.url, request.meta.get("redirect_times")
