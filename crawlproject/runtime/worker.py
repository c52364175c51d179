"""Keeps a worker in step with Redis. The calls are made in a thread, so Scrapy's loop never waits for one."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from math import inf
from typing import TYPE_CHECKING, TypeVar

from scrapy.utils.asyncio import sleep

from crawlproject.engine.hooks import spawn
from crawlproject.frontier.fleet.member import Commit, Member, Reply
from crawlproject.frontier.fleet.server import Unreachable
from crawlproject.frontier.fleet.session import Expelled, Joined, Session, elapsed
from crawlproject.frontier.model import CrawlError

if TYPE_CHECKING:
    from crawlproject.runtime.crawl import Crawl

logger = logging.getLogger(__name__)
T = TypeVar("T")

FINISHED = "finished"


class _Closed(Exception):
    pass


class Worker:
    PERIOD = 0.25
    """Between commits. A killed worker's hosts are asked again for what it fetched in this time."""
    HURRIED = 0.04
    """The same while it waits for a grant, or others for its letters."""
    RETRY_SECONDS = 0.5
    REMINDER_SECONDS = 60.0
    PATIENT_LEASES = 10
    """For this long a worker keeps its hosts while its loop is blocked, as by a slow callback."""

    def __init__(self, crawl: Crawl, session: Session, member: Member, joined: Joined) -> None:
        self._crawl = crawl
        self.session = session
        self.member = member
        member.begin_term(joined.state)
        self.member.inbox.on_robots = crawl.robots.keep
        crawl.robots.on_change = self.member.keep_robots
        self.has_work = joined.has_work
        """Whether Redis had any URL or seed when this worker joined."""
        self.patience = 0.0
        """For how many seconds to wait for seeds once the crawl has run dry."""
        self._verdict = ""
        self._quiet_since = inf
        self._is_away = self._is_outrun = False
        self._thread = ThreadPoolExecutor(1, "redis")
        self._unanswered: tuple[Commit, Future[Reply]] | None = None
        self._active_at = elapsed()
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
        is_waiting = self._verdict == FINISHED and elapsed() - self._quiet_since < self.patience
        return "" if is_waiting or self._is_away or self.member.has_mail else self._verdict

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
                while not crawl.error and not self._is_outrun:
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
        while elapsed() - started < self.PERIOD and not reply.loaded:
            await self._nap(self.HURRIED)
            is_changing = bool(verdict) != bool(self._own_verdict())
            if is_changing or member.has_mail or member.allowance.is_hungry or (verdict and not self._verdict):
                break

    def _send(self, commit: Commit) -> Future[Reply]:
        future = self._thread.submit(self.session.exchange, commit, set(self.member.territory.partitions).__contains__)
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
        verdict = reply.fields["verdict"]
        if verdict and not self._verdict:
            self._quiet_since = elapsed()
            if verdict == FINISHED and self.patience:
                logger.info("Nothing is left to fetch. Waiting for seeds in %s.", self.session.seeds)
        self._verdict = verdict
        self._crawl.engine.wake()

    async def _rejoin(self) -> None:
        self.session.valid_until, self._verdict = -inf, ""
        joined = await self._call(lambda: self._thread.submit(self.session.join))
        self.member.begin_term(joined.state)
        if joined.is_outrun:
            self._is_outrun = True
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
        """Make a last commit, after the folder's. Nothing else runs any more, so this may block.

        With a ``verdict``, the run ends if no other worker is left to go on with it.
        """
        self._closed.set()
        try:
            if self._unanswered:
                commit, future = self._unanswered
                if isinstance(future.exception(), Unreachable):
                    self.session.exchange(commit, lambda _: True)
                else:
                    future.result()
            commit = self.member.commit(verdict, leaving=True)
            commit.fields["was_quiet"] = bool(self._verdict)
            self.session.exchange(commit, lambda _: True)
        except Expelled:
            pass  # the others have taken over
        except Unreachable as error:
            logger.warning("%s The last moment's work will be repeated.", error)

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            self.session.abandon()
        self._thread.shutdown(wait=False, cancel_futures=True)
        self.session.server.client.close()
