"""Keeps a worker in step with Redis. The calls are made in a thread, so Scrapy's loop never waits for one."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from math import inf
from typing import TypeVar

import numpy as np
from scrapy.crawler import Crawler

from crawlproject._compat.backports import sleep
from crawlproject._compat.hooks import Engine, spawn
from crawlproject.distributed.inbox import Receivers
from crawlproject.distributed.server import Unreachable
from crawlproject.distributed.session import Expelled, elapsed
from crawlproject.distributed.state import Commit, Reply, WorkerState
from crawlproject.frontier.leases import Lease
from crawlproject.model import CrawlError
from crawlproject.runtime.commits import Committer
from crawlproject.runtime.coordinator import Coordinator
from crawlproject.runtime.ending import BUDGET_REACHED, FINISHED, INCOMPLETE
from crawlproject.runtime.features import Features
from crawlproject.runtime.guard import Guard
from crawlproject.runtime.robots import RobotsCache
from crawlproject.runtime.workers.joining import JoinedCrawl
from crawlproject.runtime.workers.seeds import PushedSeeds
from strategies.contract import Mask

logger = logging.getLogger(__name__)
T = TypeVar("T")


class _Closed(Exception):
    pass


class Worker(Coordinator):
    """Commits to Redis several times a second, and applies what comes back."""

    PERIOD = 0.25
    """Seconds between commits. A killed worker's hosts are asked again for what it fetched in this time."""
    SHORT_PERIOD = 0.04
    """The same while it waits for a share of the budget, or others for its messages."""
    MESSAGES_SHARE = 0.03
    """Commits that only hurry messages to busy workers may take this share of a core."""
    EAGER_SECONDS = 2.0
    """For this long after its last work it uses the short period too, since more work or the end may come soon."""
    RETRY_SECONDS = 0.5
    LEAVE_SECONDS = 3.0
    """How long a worker that is leaving waits for Redis."""
    REMINDER_SECONDS = 60.0
    MAX_BLOCKED_LEASES = 10
    """For this many lease periods a worker keeps its hosts while its loop is blocked, as by a slow callback."""

    commit_pages = inf  # it commits several times a second anyway

    def __init__(
        self,
        crawler: Crawler,
        shared: JoinedCrawl,
        features: Features,
        robots: RobotsCache,
        committer: Committer,
        engine: Engine,
        guard: Guard,
    ) -> None:
        session, joined, frontier = shared.session, shared.joined, features.frontier
        self._crawler = crawler
        self._frontier = frontier
        self._committer = committer
        self._engine = engine
        self._guard = guard
        self._session = session
        receivers = Receivers(
            PushedSeeds(crawler, frontier.scope, session.seeds).take, robots.keep, features.dedup.borrow
        )
        self._folder = shared.folder
        self._folder.store.checkpoint()  # so that a new folder is recognised even if it loses its whole journal
        self._state = WorkerState(
            frontier, self._folder.store, shared.sender, session.worker, receivers, joined.state, shared.loss
        )
        self._has_work = joined.has_work
        """Whether Redis is known to have any URL or seed."""
        self._seed_wait = shared.seed_wait
        self.shared_as = f"the crawl {session.server.name!r} in Redis at {session.server.address}"
        self.worker_id = session.worker.encode()
        self.spent_elsewhere_at_start = joined.spent - frontier.budget.spent
        self._reason = ""
        self._quiet_since, self._spent_when_quiet = inf, -1
        self._is_away = self._has_hung_up = False
        self._thread = ThreadPoolExecutor(1, "redis")
        self._unanswered: tuple[Commit, Future[Reply]] | None = None
        self._active_at = self._busy_at = elapsed()
        self._closed = threading.Event()
        threading.Thread(target=self._keep_lease, name="lease", daemon=True).start()

    def start(self, local_reason: Callable[[], str]) -> None:
        spawn(self._run(local_reason))

    def may_send(self, lease: Lease | None = None) -> bool:
        if lease is not None and lease not in self._frontier.leases:
            return False
        return not self._is_away and self._state.is_current and elapsed() < self._session.valid_until

    def is_waiting(self) -> bool:
        return not self.may_send() or self._state.allowance.needs_more

    def owned_urls(self) -> Mask:
        """Return which of the table's URLs this worker knows best: those in scope on its hosts."""
        ids, ownership = np.arange(self._frontier.table.size, dtype=np.int32), self._state.ownership
        return ownership.owns(ids) & ownership.in_scope(ids)

    def is_lost(self) -> bool:
        return self._session.is_gone

    def finish_reason(self, local: str) -> str:
        return "" if self._awaits_seeds() or self._is_away or self._state.has_messages else self._reason

    def _awaits_seeds(self) -> bool:
        """Return whether to wait for more seeds. A dead host, or one whose budget is spent, does not end the wait."""
        is_dry = self._reason in (FINISHED, INCOMPLETE, BUDGET_REACHED) and not self._frontier.budget.is_spent
        return is_dry and elapsed() - self._quiet_since < self._seed_wait

    async def finds_work(self) -> bool:
        """Wait briefly for work to appear in Redis, as the worker with the seeds may have only just started."""
        until = elapsed() + min(self._session.lease / 3, 10)
        while not (self._has_work or self._seed_wait or self._closed.is_set()):
            if elapsed() > until and not self._is_away:
                return False
            await sleep(self.SHORT_PERIOD)
        return True

    def _keep_lease(self) -> None:
        session = self._session
        while not self._closed.wait(session.lease / 6):
            is_alive = elapsed() - self._active_at < self.MAX_BLOCKED_LEASES * session.lease
            if is_alive and not self._is_away and elapsed() - session.heard_at > session.lease / 3:
                session.renew()

    async def _run(self, local_reason: Callable[[], str]) -> None:
        with self._guard:
            try:
                while not self._guard.error:
                    await self._round(local_reason)
            except _Closed:
                pass

    async def _round(self, local_reason: Callable[[], str]) -> None:
        """Commit, apply the reply, and wait until the next commit is due."""
        state, started, cpu = self._state, elapsed(), time.thread_time()
        reason = local_reason()
        self._committer.commit_if_due(0)
        if self._guard.error:
            return
        commit = state.commit(reason)
        cost = time.thread_time() - cpu
        try:
            reply = await self._call(partial(self._send, commit))
        except Expelled:
            await self._rejoin()
            return
        finally:
            if not self._closed.is_set():
                self._unanswered = None
        self._apply(reply)
        if not reason or reply.loaded:
            self._busy_at = started
        is_eager = started - self._busy_at < self.EAGER_SECONDS
        is_awaited = 0 in reply.fields["others"]  # by a worker that has no host with work
        messages_due = started if is_awaited else started + cost / self.MESSAGES_SHARE
        while (left := started + self.PERIOD - elapsed()) > 0 and not reply.loaded:
            await self._sleep(min(left, self.SHORT_PERIOD) if is_eager else left)
            is_changing = bool(reason) != bool(local_reason())
            if is_changing or state.allowance.needs_more or (reason and not self._reason):
                break
            if state.has_messages and (reason or elapsed() >= messages_due):
                break

    def _send(self, commit: Commit) -> Future[Reply]:
        future = self._thread.submit(self._exchange, commit, set(self._state.ownership.partitions).__contains__)
        self._unanswered = commit, future
        return future

    def _exchange(self, commit: Commit, is_loaded: Callable[[int], bool]) -> Reply:
        """Sync the folder, and only then tell Redis. It runs in the Redis thread, so the loop waits for neither."""
        self._folder.sync_commits()
        return self._session.exchange(commit, is_loaded)

    def _apply(self, reply: Reply) -> None:
        state, garbage = self._state, self._state.garbage
        state.apply(reply)
        if state.garbage > garbage:
            self._crawler.stats.set_value("crawl/redis_garbage", state.garbage)
            if state.garbage.bit_length() > garbage.bit_length():
                where = f"{self._session.server.prefix}garbage"
                logger.warning(
                    "Unreadable entries in Redis: %d so far. They are set aside in %s.", state.garbage, where
                )
        fields = reply.fields
        self._has_work |= bool(fields["events"] or fields["owned"] or fields["spent"])
        was_quiet, self._reason = bool(self._reason), fields["verdict"]
        # Trying a dead host again does not put off the end of the wait.
        if self._reason and not was_quiet and (self._reason == FINISHED or fields["spent"] != self._spent_when_quiet):
            self._quiet_since, self._spent_when_quiet = elapsed(), fields["spent"]
            if self._awaits_seeds():
                logger.info("Nothing can be fetched now. Waiting for seeds in %s.", self._session.seeds)
        self._engine.wake()

    async def _rejoin(self) -> None:
        self._session.valid_until, self._reason = -inf, ""
        joined = await self._call(lambda: self._thread.submit(self._session.join))
        self._state.begin_term(joined.state)
        if joined.is_outrun:
            raise CrawlError("Another run of this crawl has begun, or Redis has lost this one. Start the worker again.")
        logger.warning(
            "This worker has lost its hosts: it was silent for over %g s, or Redis lost its latest writes. "
            "It has joined again, and its last moment's work will be repeated.",
            self._session.lease,
        )

    async def _call(self, submit: Callable[[], Future[T]]) -> T:
        """Make a call in the Redis thread, and repeat it for as long as Redis is unreachable."""
        told_at = -inf
        while True:
            future, pause = submit(), 0.002
            while not future.done():
                await self._sleep(pause := min(2 * pause, 0.02))
            try:
                result = future.result()
            except Unreachable as error:
                self._is_away = True
                if elapsed() - told_at > self.REMINDER_SECONDS:
                    told_at = elapsed()
                    logger.warning("%s This worker is paused until it is back.", error)
                await self._sleep(self.RETRY_SECONDS)
            else:
                return result
            finally:
                if self._is_away and future.done() and not isinstance(future.exception(), Unreachable):
                    self._is_away = False
                    self._frontier.wait_limit.restart()  # no host is to blame for the wait
                    logger.warning("Redis at %s is back.", self._session.server.address)

    async def _sleep(self, seconds: float) -> None:
        await sleep(seconds)
        self._active_at = elapsed()
        if self._closed.is_set():
            raise _Closed

    def leave(self, reason: str) -> None:
        """Make a last commit, after the folder's. The crawl is over here, so this may block for a moment.

        With a ``reason``, the run ends if no other worker is left to go on with it.
        """
        self._closed.set()
        last = self._state.commit(reason, leaving=True)
        last.fields["was_quiet"] = bool(self._reason)
        try:
            self._thread.submit(self._send_last, self._unanswered, last).result(self.LEAVE_SECONDS)
        except Expelled:
            pass  # the others have taken over
        except (Unreachable, TimeoutError):
            logger.warning(
                "Redis at %s has not heard that this worker is leaving. Its hosts are free once it is started again "
                "or its lease has run out, and its last moment's work will be repeated.",
                self._session.server.address,
            )

    def _send_last(self, unanswered: tuple[Commit, Future[Reply]] | None, last: Commit) -> None:
        if unanswered:
            commit, future = unanswered
            if isinstance(future.exception(), Unreachable) and not self._has_hung_up:
                self._session.exchange(commit, lambda _: True)
            else:
                future.result()
        self._exchange(last, lambda _: True)

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            wait([self._thread.submit(self._session.abandon)], self.LEAVE_SECONDS)
        self._has_hung_up = True
        self._thread.shutdown(wait=False, cancel_futures=True)
