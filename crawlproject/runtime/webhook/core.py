"""Posts the waiting changes while a crawl runs, and the rest as it ends."""

import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from http import HTTPStatus
from math import inf
from typing import TypeVar

from scrapy.crawler import Crawler

from crawlproject._compat.backports import sleep
from crawlproject._compat.hooks import spawn
from crawlproject.options.webhook import WebhookSettings
from crawlproject.runtime.commits import Committer
from crawlproject.runtime.delivery.core import Delivery
from crawlproject.runtime.delivery.undelivered import Undelivered
from crawlproject.runtime.guard import Guard
from crawlproject.runtime.webhook import client, messages
from crawlproject.runtime.webhook.backlog import Backlog
from crawlproject.steps import HoldingStep
from crawlproject.storage import unposted
from crawlproject.storage.folder import Folder
from crawlproject.wording import counted

logger = logging.getLogger(__name__)
T = TypeVar("T")


def settle_without_webhook(backlog: Backlog, *, discards: bool) -> None:
    """Say what waits for a webhook that this command lacks, or discard it."""
    if (count := backlog.count()) and discards:
        backlog.remove(unposted.NO_END)
        logger.warning("Discarded: %s that waited for a webhook.", counted(count, "change"))
    elif count:
        logger.warning(
            "Waiting for a webhook: %s. Name it in CRAWL_WEBHOOK, or give them up with CRAWL_WEBHOOK=discard. "
            "This run's changes will not be posted.",
            counted(count, "change"),
        )


class Webhook(Delivery):
    """Sends one message at a time, and forgets its changes only once it is accepted. Threads do the slow work."""

    TICK = 0.05
    GAP = 1.0
    """Seconds between messages, unless more changes wait. A chat takes about one a second."""
    MAX_BACK_OFF = 300.0
    POST_SECONDS = 3 * client.TIMEOUT
    """For a whole exchange, which a receiver could drag out byte by byte."""
    LAST_TRIES = 3
    LAST_SECONDS = 30.0
    """A crawl that has ended waits this long for the next message to be accepted."""
    INTERRUPTED_SECONDS = 3.0

    def __init__(
        self,
        settings: WebhookSettings,
        crawler: Crawler,
        folder: Folder,
        backlog: Backlog,
        holder: HoldingStep,
        release_held: Callable[[], None],
        committer: Committer,
        guard: Guard,
        undelivered: Undelivered,
    ) -> None:
        """``release_held`` stores the visits that the ``holder`` has held back until the end."""
        self._settings = settings
        self._crawler = crawler
        self._folder = folder
        self._backlog = backlog
        self._holder = holder
        self._release_held = release_held
        self._committer = committer
        self._guard = guard
        self._undelivered = undelivered
        self._limit = 0
        """The visits up to this one are committed, and will not be taken back."""
        self._message: messages.Message | None = None
        self._most = messages.MAX_CHANGES
        self._failure: client.Failure | None = None
        self._failures = 0
        """In a row."""
        self._due_at = self._allowed_at = 0.0
        """When to post next, by our own pace and by the receiver's ``Retry-After``."""
        self._posted = 0
        self._is_busy = self._is_ending = self._is_over = False

    def start(self) -> None:
        spawn(self._run())

    def move_limit(self) -> None:
        self._limit = self._folder.store.last_visit()
        for url_id in () if self._is_ending else self._holder.unsettled():
            for (visit,) in self._folder.store.select("SELECT id FROM visits WHERE url = :id", id=url_id):
                self._limit = min(self._limit, visit - 1)

    async def _run(self) -> None:
        with self._guard:
            while not self._is_over and not self._guard.error:
                if time.monotonic() < max(self._due_at, self._allowed_at):
                    await sleep(self.TICK)
                    continue
                if not self._folder.store.has_changes:  # time alone may have settled a visit
                    self.move_limit()
                if self._backlog.has_any(self._limit):
                    await self._post_next()
                else:
                    self._backlog.remove(self._limit)  # so that no search goes over these visits again
                    self._due_at = time.monotonic() + self.GAP

    async def _post_next(self) -> None:
        self._is_busy = True
        if self._message is None:
            self._message = await self._in_thread(partial(self._build, self._backlog.spans, self._limit), inf, None)
        if message := self._message:
            late = client.Failure("no answer in time")
            failure = await self._in_thread(partial(self._post, message), self.POST_SECONDS, late)
            if self._is_over:
                return
            if failure:
                self._failed(message, failure)
            else:
                self._accepted(message)
        self._is_busy = False

    def _build(self, spans: list[unposted.Span], limit: int) -> messages.Message | None:
        self._folder.sync_commits()  # else a power cut could take back a change that was posted
        return messages.build(self._folder.path, spans, limit, self._most)

    def _post(self, message: messages.Message) -> client.Failure | None:
        return client.post(self._settings, message.body) if message.changes else None

    async def _in_thread(self, work: Callable[[], T | None], seconds: float, otherwise: T | None) -> T | None:
        """Return the result of work in a thread of its own, which the process need not wait for if it is given up."""
        future = Future[T | None]()

        def run() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, name="webhook", daemon=True).start()
        deadline = time.monotonic() + seconds
        while not future.done() and not self._is_over and time.monotonic() < deadline:
            await sleep(self.TICK / 5)
        return future.result() if future.done() and not self._is_over else otherwise

    def _accepted(self, message: messages.Message) -> None:
        if self._failure:
            logger.info("The webhook at %s takes changes again.", self._settings.origin)
        self._message, self._failure, self._failures = None, None, 0
        self._posted += message.changes
        self._crawler.stats.set_value("crawl/webhook_posted", self._posted)
        self._backlog.remove(message.last_visit)
        has_more = self._backlog.has_any(self._limit)
        self._committer.commit()
        self._due_at = 0.0 if has_more or self._is_ending else time.monotonic() + self.GAP

    def _failed(self, message: messages.Message, failure: client.Failure) -> None:
        if failure.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE and message.changes > 1:
            self._message, self._most = None, message.changes // 2
            return
        if self._failure is None:
            origin = self._settings.origin
            logger.warning("Cannot post to the webhook at %s (%s). Its changes wait.", origin, failure.why)
        self._crawler.stats.inc_value("crawl/webhook_failures")
        now, back_off = time.monotonic(), min(self.GAP * 2 ** min(self._failures, 20), self.MAX_BACK_OFF)
        self._failure, self._failures = failure, self._failures + 1
        self._due_at, self._allowed_at = now + back_off, now + failure.retry_after

    async def close(self, close_pipelines: Callable[[], Awaitable[None]]) -> None:
        try:
            await close_pipelines()
        finally:
            with self._guard:
                self._release_held()
                self._is_ending = True
                self._committer.commit()
                await self._wait_for_the_rest()
            self._is_over = True

    async def _wait_for_the_rest(self) -> None:
        """Wait while messages are accepted, and for a few tries if they are not."""
        self._due_at, self._failures = 0.0, 0
        posted, deadline, stop_at = self._posted, time.monotonic() + self.LAST_SECONDS, inf
        while not self._guard.error and self._failures < self.LAST_TRIES:
            if not self._is_busy and not self._backlog.has_any(self._limit):
                return
            now = time.monotonic()
            if not self._crawler.crawling:  # Ctrl-C
                stop_at = min(stop_at, now + self.INTERRUPTED_SECONDS)
            if self._posted > posted or self._message is None:  # the time that diffs take is not the receiver's
                posted, deadline = self._posted, now + self.LAST_SECONDS
            if max(now, self._allowed_at) > min(deadline, stop_at):
                return
            await sleep(self.TICK)

    def end(self) -> None:
        origin, count = self._settings.origin, 0
        self._is_over = True
        if self._guard.error:
            return
        with self._guard:
            self._backlog.close()
            count = self._backlog.count()
        if self._posted:
            logger.info("Posted %s to %s.", counted(self._posted, "change"), origin)
        if count:
            changes, why = counted(count, "change"), self._failure.why if self._failure else "no answer in time"
            message = f"Not posted to the webhook at {origin}: {changes} ({why}). The next run with it posts them."
            self._undelivered.waiting.append(f"{changes} for {origin}, in {self._folder.path}")
            self._undelivered.fail(message)
