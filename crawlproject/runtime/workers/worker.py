"""Keeps a worker in step with Redis. The calls are made in a thread, so Scrapy's loop never waits for one."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from math import inf
from typing import TYPE_CHECKING, TypeVar

from scrapy.utils.asyncio import sleep

from crawlproject._compat.hooks import spawn
from crawlproject.distributed.server import Unreachable
from crawlproject.distributed.session import Expelled, Joined, Session, elapsed
from crawlproject.distributed.state import Commit, Reply, WorkerState
from crawlproject.model import CrawlError
from crawlproject.runtime.ending import BUDGET_REACHED, FINISHED, INCOMPLETE

if TYPE_CHECKING:
    from crawlproject.runtime.crawl import Crawl

logger = logging.getLogger(__name__)
T = TypeVar("T")


class _Closed(Exception):
    pass


class Worker:
    PERIOD = 0.25
    """Between commits. A killed worker's hosts are asked again for what it fetched in this time."""
    HURRIED = 0.04
    """The same while it waits for a grant, or others for its letters."""
    EAGER_SECONDS = 2.0
    """For this long after its last work it also hurries, since more work or the end is likely to come soon."""
    RETRY_SECONDS = 0.5
    FAREWELL_SECONDS = 3.0
    """How long a worker that is leaving waits for Redis."""
    REMINDER_SECONDS = 60.0
    PATIENT_LEASES = 10
    """For this long a worker keeps its hosts while its loop is blocked, as by a slow callback."""

    def __init__(self, crawl: Crawl, session: Session, member: WorkerState, joined: Joined) -> None:
        self._crawl = crawl
        self.session = session
        self.member = member
        member.begin_term(joined.state)
        self.member.inbox.on_robots = crawl.robots.keep
        crawl.robots.on_change = self.member.keep_robots
        self.has_work = joined.has_work
        """Whether Redis is known to have any URL or seed."""
        self.spent_at_start = joined.spent
        self.patience = 0.0
        """For how many seconds to wait for seeds once the crawl has run dry."""
        self._verdict = ""
        self._quiet_since, self._spent_when_quiet = inf, -1
        self._is_away = self._has_hung_up = False
        self._thread = ThreadPoolExecutor(1, "redis")
        self._unanswered: tuple[Commit, Future[Reply]] | None = None
        self._active_at = self._busy_at = elapsed()
        self._closed = threading.Event()
        threading.Thread(target=self._keep_lease, name="lease", daemon=True).start()

    def start(self, own_verdict: Callable[[], str]) -> None:
        """``own_verdict`` tells why the run would end if this worker were alone; it is empty while there is work."""
        self._own_verdict = own_verdict
        self.session.stays = self.patience > 0
        spawn(self._run())

    @property
    def may_fetch(self) -> bool:
        return not self._is_away and self.member.is_current and elapsed() < self.session.valid_until

    @property
    def verdict(self) -> str:
        """Why the run has ended for all workers; empty while it has not."""
        return "" if self._awaits_seeds() or self._is_away or self.member.has_mail else self._verdict

    def _awaits_seeds(self) -> bool:
        """A dead host, or one whose own budget is spent, is no reason to turn away seeds for others."""
        is_dry = self._verdict in (FINISHED, INCOMPLETE, BUDGET_REACHED) and not self._crawl.frontier.budget.is_spent
        return is_dry and elapsed() - self._quiet_since < self.patience

    async def finds_work(self) -> bool:
        """For a worker without seeds. The one that has them may have been started in the same moment."""
        until = elapsed() + min(self.session.lease / 3, 10)
        while not (self.has_work or self.patience or self._closed.is_set()):
            if elapsed() > until and not self._is_away:
                return False
            await sleep(self.HURRIED)
        return True

    def _keep_lease(self) -> None:
        session = self.session
        while not self._closed.wait(session.lease / 6):
            is_alive = elapsed() - self._active_at < self.PATIENT_LEASES * session.lease
            if is_alive and not self._is_away and elapsed() - session.heard_at > session.lease / 3:
                session.renew()

    async def _run(self) -> None:
        crawl = self._crawl
        with crawl.guard():
            try:
                while not crawl.error:
                    await self._round()
            except _Closed:
                pass

    async def _round(self) -> None:
        crawl, member, started = self._crawl, self.member, elapsed()
        verdict = self._own_verdict()
        crawl.commit_if_due(0)
        if crawl.error:
            return
        commit = member.commit(verdict)
        try:
            reply = await self._call(partial(self._send, commit))
        except Expelled:
            await self._rejoin()
            return
        finally:
            self._unanswered = self._unanswered if self._closed.is_set() else None
        self._apply(reply)
        if not verdict or reply.loaded:
            self._busy_at = started
        is_eager = started - self._busy_at < self.EAGER_SECONDS
        while elapsed() - started < self.PERIOD and not reply.loaded:
            await self._nap(self.HURRIED if is_eager else self.PERIOD)
            is_changing = bool(verdict) != bool(self._own_verdict())
            if is_changing or member.has_mail or member.allowance.is_hungry or (verdict and not self._verdict):
                break

    def _send(self, commit: Commit) -> Future[Reply]:
        future = self._thread.submit(self.session.exchange, commit, set(self.member.ownership.partitions).__contains__)
        self._unanswered = commit, future
        return future

    def _apply(self, reply: Reply) -> None:
        member, garbage = self.member, self.member.garbage
        member.apply(reply)
        if member.garbage > garbage:
            self._crawl.crawler.stats.set_value("crawl/redis_garbage", member.garbage)
            if member.garbage.bit_length() > garbage.bit_length():
                where = f"{self.session.server.prefix}garbage"
                logger.warning(
                    "Unreadable entries in Redis: %d so far. They are set aside in %s.", member.garbage, where
                )
        fields = reply.fields
        self.has_work |= bool(fields["events"] or fields["owned"] or fields["spent"])
        was_quiet, self._verdict = bool(self._verdict), fields["verdict"]
        # Trying a dead host again does not put off the end of the wait.
        if self._verdict and not was_quiet and (self._verdict == FINISHED or fields["spent"] != self._spent_when_quiet):
            self._quiet_since, self._spent_when_quiet = elapsed(), fields["spent"]
            if self._awaits_seeds():
                logger.info("Nothing can be fetched now. Waiting for seeds in %s.", self.session.seeds)
        self._crawl.engine.wake()

    async def _rejoin(self) -> None:
        self.session.valid_until, self._verdict = -inf, ""
        joined = await self._call(lambda: self._thread.submit(self.session.join))
        self.member.begin_term(joined.state)
        if joined.is_outrun:
            raise CrawlError("Another run of this crawl has begun, or Redis has lost this one. Start the worker again.")
        logger.warning(
            "This worker has lost its hosts: it was silent for over %g s, or Redis lost its latest writes. "
            "It has joined again, and its last moment's work will be repeated.",
            self.session.lease,
        )

    async def _call(self, submit: Callable[[], Future[T]]) -> T:
        """Repeat it for as long as Redis is away."""
        told_at = -inf
        while True:
            future, pause = submit(), 0.001
            while not future.done():
                await self._nap(pause := min(2 * pause, 0.02))
            try:
                result = future.result()
            except Unreachable as error:
                self._is_away = True
                if elapsed() - told_at > self.REMINDER_SECONDS:
                    told_at = elapsed()
                    logger.warning("%s This worker is paused until it is back.", error)
                await self._nap(self.RETRY_SECONDS)
            else:
                return result
            finally:
                if self._is_away and future.done() and not isinstance(future.exception(), Unreachable):
                    self._is_away = False
                    self._crawl.frontier.progress_at = self._crawl.frontier.clock()  # no host is to blame for the wait
                    logger.warning("Redis at %s is back.", self.session.server.address)

    async def _nap(self, seconds: float) -> None:
        await sleep(seconds)
        self._active_at = elapsed()
        if self._closed.is_set():
            raise _Closed

    def leave(self, verdict: str) -> None:
        """Make a last commit, after the folder's. The crawl is over here, so this may block for a moment.

        With a ``verdict``, the run ends if no other worker is left to go on with it.
        """
        self._closed.set()
        last = self.member.commit(verdict, leaving=True)
        last.fields["was_quiet"] = bool(self._verdict)
        try:
            self._thread.submit(self._send_last, self._unanswered, last).result(self.FAREWELL_SECONDS)
        except Expelled:
            pass  # the others have taken over
        except (Unreachable, TimeoutError):
            logger.warning(
                "Redis at %s has not heard that this worker is leaving. Its hosts are free once it is started again "
                "or its lease has run out, and its last moment's work will be repeated.",
                self.session.server.address,
            )

    def _send_last(self, unanswered: tuple[Commit, Future[Reply]] | None, last: Commit) -> None:
        if unanswered:
            commit, future = unanswered
            if isinstance(future.exception(), Unreachable) and not self._has_hung_up:
                self.session.exchange(commit, lambda _: True)
            else:
                future.result()
        self.session.exchange(last, lambda _: True)

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            wait([self._thread.submit(self.session.abandon)], self.FAREWELL_SECONDS)
        self._has_hung_up = True
        self._thread.shutdown(wait=False, cancel_futures=True)
        self.session.server.client.close()  # which also ends a call that hangs
