"""Turns each leased URL into a request, passes its response to the steps, and stores the result as a visit."""

import logging
import sqlite3
from asyncio import CancelledError
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import TypeVar

from scrapy import Request, signals
from scrapy.http import Headers, Response
from scrapy.utils.asyncio import call_later, run_in_thread
from twisted.python.failure import Failure

from crawlproject._compat.hooks import Result, spawn
from crawlproject.download.faults import describe
from crawlproject.frontier.hosts import Site
from crawlproject.frontier.leases import Lease, SitePreparation
from crawlproject.items import Page
from crawlproject.model import NO_PARENT, CrawlError, Links, Reason, State, Via, Visit
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crashes import MAX_CRASHES, Crashes
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.logins.spiders import Logins
from crawlproject.runtime.probing import SiteProber
from crawlproject.runtime.requests.store import RequestStore
from crawlproject.steps import Await, Fetch, Hold, Release, Retry, Stop, Wait
from strategies.politeness import retry_delay

logger = logging.getLogger(__name__)

T = TypeVar("T")


class Dispatcher:
    """Follows the attempts that are under way. Nothing that Scrapy calls here raises: see :class:`Guard`."""

    LINK_WAIT_SECONDS = 0.1
    """How long a host waits for the links from callbacks and pipelines that may be slow."""

    def __init__(self, crawl: Crawl, requests: RequestStore, logins: Logins) -> None:
        self._crawl = crawl
        self._frontier = crawl.frontier
        self._engine = crawl.engine
        self._requests = requests
        self._logins = logins
        self._crashes = Crashes(crawl.frontier.table, crawl.frontier.run, crawl.folder)
        crawl.committer.commit()  # else a page that kills the process at once would never have its crashes counted
        self._in_flight: set[Attempt | SitePreparation] = set()
        self._held: set[Attempt] = set()
        self._waiting = deque[Attempt]()
        self._latest: Attempt | None = None
        self._alone: Attempt | None = None
        self._learns_secrets = bool(crawl.folder) and crawl.options.profile.scrubs_archive
        self._default_headers = Headers(crawl.crawler.settings.getdict("DEFAULT_REQUEST_HEADERS"))
        self.unreadable: set[str] = set()
        """Why stored requests could not be read."""

        self._engine.watch(self._downloaded, self._done)
        connect = crawl.crawler.signals.connect
        connect(self._spider_failed, signals.spider_error)
        connect(self._spider_failed, signals.item_error)
        connect(self._item_scraped, signals.item_scraped)
        if self._learns_secrets:
            connect(self._response_downloaded, signals.response_downloaded)

    @property
    def has_room(self) -> bool:
        """Whether another request may leave."""
        limit = self._crawl.options.concurrency
        return not self._alone and not 0 < limit <= len(self._in_flight)

    @property
    def is_busy(self) -> bool:
        attempts = len(self._crawl.attempts) - (len(self._held) if self._crawl.guard.error else 0)
        return bool(self._in_flight or attempts > 0 or self._frontier.hosts.transfers)

    # Requests go out.

    def start(self, lease: Lease) -> Request | None:
        """Return the request for a lease, or end the lease if there can be none."""
        crawl, crashes = self._crawl, self._crashes.count(lease.id)
        if crashes >= MAX_CRASHES:
            logger.warning("Giving up %s: the process died %d times while parsing it.", lease.url, crashes)
            request: Request | Visit = Visit(State.FAILED, Reason.CRASHED)
        else:
            request = self._request(lease)
        if isinstance(request, Visit):
            self._finish(Fetch(lease=lease, visit=request))
            return None
        attempt = crawl.attempts[request] = Attempt(
            lease=lease,
            request=request,
            is_plain_get=request.method == "GET" and not request.body,
            is_read=self._requests.is_read(request),
            needs_body=bool(request.meta.get("playwright") or request.meta.get("retry_times")),
            is_retry=bool(request.meta.get("retry_times")),
            keeps_body=crawl.components.keeps_bodies,
        )
        self._in_flight.add(attempt)
        attempt.drop_extras()
        self._requests.remaking.prepare(attempt)
        for step in crawl.steps:
            if extras := step.prepare(attempt):
                attempt.add_extras(extras, self._default_headers)
        if crashes:
            self._alone = attempt
        if not crawl.components.keeps_gaps:
            self._frontier.sent(lease)
        return request

    def _request(self, lease: Lease) -> Request | Visit:
        """Return a lease's request, or the visit that says why it has none."""
        try:
            return self._requests.request(lease) or Visit(State.SKIPPED, Reason.REQUEST_NOT_STORED)
        except ValueError as error:
            if str(error) not in self.unreadable:
                self.unreadable.add(str(error))
                logger.error(
                    "Cannot resume %s and others like it: %s. They are kept for a later run.", lease.url, error
                )
            return Visit(State.FAILED, Reason.REQUEST_UNREADABLE, str(error), is_page=False)

    def prepare_site(self, preparation: SitePreparation, like: Request | None = None) -> None:
        """Prepare a site in the background. Its requests go the way of ``like``, or else of its next request."""
        self._in_flight.add(preparation)
        spawn(self._prepare_site(preparation, like))

    async def _prepare_site(self, preparation: SitePreparation, like: Request | None) -> None:
        crawl, site, until = self._crawl, preparation.site, 0.0
        with crawl.guard:
            url = ""
            if preparation.url_id != NO_PARENT:
                url = crawl.store.url(preparation.url_id)
                with suppress(ValueError):
                    like = like or self._requests.peek(preparation.url_id)
            times = [inf]
            for prepare in crawl.components.preparers:
                if min(times):
                    times.append(await prepare(preparation, like))
            prober = SiteProber(crawl.side_requests, crawl.robots, crawl.options, crawl.render_probe, site, like)
            if min(times) and await crawl.holder.prepare_site(site, url, prober):
                until = min(times)
        self._frontier.end_preparation(preparation, until)
        self._in_flight.discard(preparation)
        with crawl.guard:
            self.settle(site)
        self._engine.wake()

    # Results come back.

    def _downloaded(self, request: Request, result: Result) -> bool:
        """Take a download's result. Return whether it goes on to the spider."""
        crawl = self._crawl
        if (attempt := crawl.attempts.get(request)) is None:
            return True
        with crawl.guard:
            if isinstance(result, Request):
                attempt.got_redirect(result)
                return True
            self._crashes.parsing(attempt.lease.id)
            if isinstance(result, Response):
                if attempt.response is None:  # else it has been held, or has waited
                    attempt.got_response(result, crawl.options.retry_codes)
                if self._learns_secrets:  # again, now that its body is decompressed
                    crawl.secrets.learn_response(request, result)
                if not _catch_page_error(attempt, self._run_steps):
                    return False
            else:
                # A second Ctrl-C cancels the downloads, which is no failure of theirs.
                crawl.cut_short |= self._engine.closing and isinstance(result.value, CancelledError)
                attempt.got_error(result.value or Exception())
            if crawl.options.profile.may_be_slow:
                attempt.link_timer = call_later(self.LINK_WAIT_SECONDS, self._stop_waiting_for_links, attempt)
        return True

    def _run_steps(self, attempt: Attempt) -> bool:
        """Run the steps that have yet to see a response. Return whether it goes on to the spider."""
        steps, is_wanted = self._crawl.steps, True
        while attempt.document and attempt.next_step < len(steps):
            answer = steps[attempt.next_step].inspect(attempt, attempt.document)
            attempt.next_step += 1
            match answer:
                case Retry(is_failure):
                    attempt.retry, attempt.is_archived = attempt.request.copy(), False
                    if is_failure:
                        attempt.retry.meta["retry_times"] = attempt.request.meta.get("retry_times", 0) + 1
                    return False
                case Hold():
                    attempt.is_held = True
                    return False
                case Wait() | Await():
                    attempt.wait = answer
                    attempt.next_step -= 1
                    return False
                case Stop():
                    is_wanted = False
        return is_wanted or self._requests.remaking.wants(attempt)

    def _wait(self, attempt: Attempt) -> None:
        """Queue an attempt's slow work. It stays in flight, which bounds the bodies that wait in memory."""
        self._crashes.survived(attempt.lease.id)
        if self._engine.closing:  # it stays leased, and the process need not wait for work that nobody would use
            return
        if isinstance(attempt.wait, Await):
            spawn(self._work(attempt))
            return
        self._waiting.append(attempt)
        if len(self._waiting) == 1:
            spawn(self._work_off())

    async def _work_off(self) -> None:
        """Do the work that needs a thread, one job at a time: name lookups need the other threads."""
        while self._waiting and not self._engine.closing:
            await self._work(self._waiting[0])
            self._waiting.popleft()

    async def _work(self, attempt: Attempt) -> None:
        """Do an attempt's slow work, and hand its response over again. A ``CrawlError`` stops the crawl."""
        wait = attempt.wait
        assert wait and attempt.response
        with self._crawl.guard:
            try:
                await (wait.work() if isinstance(wait, Await) else run_in_thread(wait.work))
            except CrawlError:
                raise
            except Exception as error:
                if not self._engine.closing:
                    logger.exception("Cannot read %s", attempt.lease.url)
                    attempt.failed(Reason.SPIDER_ERROR, describe(error))
        if not self._engine.closing:  # else it stays leased, and is fetched again next time
            attempt.wait = None
            self._engine.deliver(attempt.request, attempt.response)

    def _stop_waiting_for_links(self, attempt: Attempt) -> None:
        with self._crawl.guard:
            self._release(attempt)
            self._frontier.free_host(attempt.lease)
        self._engine.wake()

    def _release(self, attempt: Attempt) -> None:
        self._in_flight.discard(attempt)
        self._crashes.survived(attempt.lease.id)
        if attempt is self._alone:
            self._alone = None

    def _response_downloaded(self, response: Response, request: Request) -> None:
        attempt, has_cookie = self._crawl.attempts.get(request), b"Set-Cookie" in response.headers
        if has_cookie or request.body or attempt is None or 300 <= response.status < 400:
            self._crawl.secrets.learn_response(request, response)  # it may never reach _downloaded
        if has_cookie and attempt:
            self._logins.got_cookie(attempt)

    def _spider_failed(self, failure: Failure, response: Result | None) -> None:
        attempt = self._crawl.attempt_behind(response)
        if attempt and attempt.visit.state == State.DONE:
            attempt.failed(Reason.SPIDER_ERROR, describe(failure.value or Exception()))

    def _item_scraped(self, item: object, response: Result | None) -> None:
        if isinstance(item, Page):  # our spiders yield one for every page
            return
        if attempt := self._crawl.attempt_behind(response):
            attempt.visit.items = (attempt.visit.items or 0) + 1

    def _done(self, request: Request) -> None:
        """Take an attempt that Scrapy has finished with. It ends, unless a step holds it or waits."""
        crawl = self._crawl
        if (attempt := crawl.attempts.get(request)) is None:
            return
        with crawl.guard:
            if attempt.wait:
                self._wait(attempt)
                return
            if attempt.link_timer:
                attempt.link_timer.cancel()
            if not attempt.is_held and attempt.retry is None:
                attempt.is_reviewed = True
                attempt.is_held = _catch_page_error(attempt, crawl.holder.review) is not None
            if attempt.is_held:
                self._release(attempt)
                self._frontier.free_host(attempt.lease)
                self._held.add(attempt)
                if attempt.is_reviewed:  # the queue must not wait for a login that the spider is through with
                    self._logins.ended(attempt.lease, attempt.visit)
            else:
                self._end(attempt)
            self._latest = attempt
            self.settle(attempt.lease.site)
        if crawl.guard.error:
            crawl.attempts.pop(request, None)

    def _end(self, attempt: Attempt) -> None:
        crawl = self._crawl
        del crawl.attempts[attempt.request]
        for record in crawl.components.recorders:
            _catch_page_error(attempt, record)
        self._release(attempt)
        if attempt.retry is not None:
            self._retry(attempt, attempt.retry)
        elif crawl.cut_short or crawl.guard.error:
            self._frontier.retry(attempt.lease, keep_place=False)
        else:
            self._add_requests(attempt)
            self._finish(attempt)

    def settle(self, site: Site | None = None) -> None:
        """Start the probes that are due, at one site or all, and go on with the attempts that have been released."""
        crawl = self._crawl
        if self._engine.closing or crawl.guard.error:  # what is held stays leased, and is fetched again next time
            return
        for due in crawl.holder.sites_to_probe(site):
            if not self._frontier.hosts.of(due).is_preparing:
                like = next((one for one in (self._latest, *self._held) if one and one.lease.site is due), None)
                url_id = like.lease.id if like else NO_PARENT
                self.prepare_site(self._frontier.begin_preparation(due, url_id), like.request if like else None)
        for release in crawl.holder.take_released():
            assert isinstance(release.fetch, Attempt)
            self._resume(release.fetch, release)

    def close(self) -> None:
        """End the held attempts that the spider has seen and that are sound, so that their items are not repeated."""
        self._crawl.holder.stop()
        for fetch, is_accepted, _ in self._crawl.holder.take_released():
            if is_accepted and isinstance(fetch, Attempt) and fetch.is_reviewed:
                self._end(fetch)

    def end_run(self, *, is_finished: bool) -> None:
        self._requests.end_run(is_finished=is_finished)

    def _resume(self, attempt: Attempt, release: Release) -> None:
        self._held.discard(attempt)
        attempt.is_held = False
        if not release.is_accepted:
            attempt.retry, attempt.requeue_at, attempt.is_archived = attempt.request.copy(), 0.0, False
            self._end(attempt)
            if release.is_dropped:
                self._frontier.transitions.drop(attempt.lease.id)
        elif attempt.is_reviewed or attempt.response is None:
            self._end(attempt)
        else:
            self._engine.deliver(attempt.request, attempt.response)
        self._engine.wake()

    def _retry(self, attempt: Attempt, request: Request) -> None:
        if attempt.lease in self._frontier.leases:
            self._requests.continue_with(attempt.lease.id, request)
        if attempt.requeue_at is not None:
            self._frontier.retry(attempt.lease, attempt.requeue_at, keep_place=False)
            return
        failures = request.meta.get("retry_times", 0)
        waits = failures > attempt.request.meta.get("retry_times", 0) and self._crawl.components.keeps_gaps
        due = self._frontier.clock() + retry_delay(failures) if waits else 0.0
        self._frontier.retry(attempt.lease, due, keep_place=True)

    def _add_requests(self, attempt: Attempt) -> None:
        """Add the requests that a callback or a redirect has made to the visit's links."""
        visit = attempt.visit
        if attempt.children:
            via = Via.REDIRECT if visit.reason == Reason.REDIRECTED and not visit.links else Via.LINK
            visit.links.append(Links(via, ids=list(attempt.children), anchors=list(attempt.children.values())))

    def _finish(self, fetch: Fetch) -> None:
        crawl, lease, visit = self._crawl, fetch.lease, fetch.visit
        if visit.detail:
            visit.detail = crawl.secrets.scrub(visit.detail)
        for step in crawl.steps:
            step.finish(fetch)
        self._frontier.finish(lease, visit)
        self._requests.ended(lease.id)
        self._logins.ended(lease, visit)
        self._crashes.clear(lease.id)
        crawl.committer.page_done(crawl.coordinator.commit_pages)


def _catch_page_error(attempt: Attempt, work: Callable[[Attempt], T]) -> T | None:
    """Do some work on a page. An error fails that page and not the crawl, unless it is one of storage."""
    try:
        return work(attempt)
    except (CrawlError, OSError, sqlite3.Error):
        raise
    except Exception as error:
        logger.exception("Cannot read %s", attempt.lease.url)
        attempt.failed(Reason.SPIDER_ERROR, describe(error))
        return None
