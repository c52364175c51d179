"""Watches the workers from their start to their end, and speaks for all of them."""

import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import wait
from pathlib import Path

from scrapy.settings import Settings

from crawlproject.cli.job import Outcome
from crawlproject.cli.multicore import adding
from crawlproject.cli.multicore.children import Child
from crawlproject.cli.multicore.feeds import SharedFeeds
from crawlproject.cli.multicore.messages import Ended, Joined, Running
from crawlproject.cli.multicore.redis_server import PrivateRedis
from crawlproject.commands._exits import DONE, FAILED, INCOMPLETE, INTERRUPTED
from crawlproject.formats.printing import printable
from crawlproject.model import Mode
from crawlproject.reporting import again, reporter
from crawlproject.reporting.progress import Progress
from crawlproject.wording import counted

logger = logging.getLogger(__name__)

_SEVERITY = (DONE, INCOMPLETE, INTERRUPTED, FAILED)


class Interrupts:
    """Counts the signals that ask the command to stop. A handler cannot safely do more."""

    def __init__(self) -> None:
        self.count = 0

    def note(self, *_: object) -> None:
        self.count += 1


class Supervisor:
    """Lets the workers begin once all have joined. If one fails or Redis ends, it stops the rest, as a crash would."""

    POLL_SECONDS = 0.1
    ONE_HOST_SECONDS = 10.0
    """By then a crawl of many hosts has mostly found its second one."""
    MAX_REMEMBERED_LINES = 1000

    def __init__(
        self,
        settings: Settings,
        mode: Mode,
        folder: Path,
        workers: Sequence[Child],
        redis: PrivateRedis | None,
        feeds: SharedFeeds,
        begun: Callable[[Path], None],
    ) -> None:
        self._settings = settings
        self._mode = mode
        self._folder = folder
        self._workers = workers
        self._redis = redis
        self._feeds = feeds
        self._begun = begun
        self._echo = reporter.Echo(settings)
        self._alive = {worker.connection: worker for worker in workers}
        self._joined: list[Joined] = []
        self._running: dict[Child, Running] = {}
        self._ended: dict[Child, Ended] = {}
        self._redis_end: Ended | None = None
        self._speakers: dict[str, Child] = {}
        """Which worker has first logged each of the latest lines."""
        self._progress: Progress | None = None
        self._began_at = self._shown_at = 0.0
        self._has_named_host = False
        self._is_stopping = False
        self._interrupts = 0

    def run(self, interrupts: Interrupts) -> Outcome:
        logging.root.addHandler(self._echo)
        try:
            while self._alive:
                self._listen(interrupts)
                if len(self._joined) == len(self._workers) and not self._progress and not self._is_stopping:
                    self._begin()
                self._show_progress()
        finally:
            if self._progress:
                self._progress.close()
        return self._conclude()

    def _listen(self, interrupts: Interrupts) -> None:
        keepers = [self._redis.keeper.connection] if self._redis and not self._redis_end else []
        ready = wait([*self._alive, *keepers], self.POLL_SECONDS)
        if interrupts.count > self._interrupts:  # first, since the same signal may have ended a child
            self._interrupt(interrupts.count)
        for connection, worker in list(self._alive.items()):
            if connection in ready:
                self._hear(worker)
        if self._redis and keepers and keepers[0] in ready:
            self._redis_end = self._lost(self._redis.failure())

    def _interrupt(self, count: int) -> None:
        self._interrupts = count
        if count == 1:
            logger.info("Stopping once the pages in flight are in. A second Ctrl-C stops at once.")
            self._stop()
            return
        for worker in self._alive.values():
            worker.kill()

    def _stop(self) -> None:
        if self._is_stopping:
            return
        self._is_stopping = True
        for worker in self._alive.values():
            worker.terminate()
            if not self._progress:
                worker.send(None)  # it may be waiting to begin

    def _hear(self, worker: Child) -> None:
        try:
            message = worker.connection.recv()
        except (EOFError, OSError):
            del self._alive[worker.connection]
            code = worker.join()
            if worker not in self._ended:
                self._ended[worker] = self._crashed(code)
            return
        match message:
            case logging.LogRecord():
                self._log(worker, message)
            case Joined():
                self._joined.append(message)
            case Running():
                self._running[worker] = message
            case Ended():
                self._ended[worker] = message
                if message.status in (FAILED, INTERRUPTED) or not self._progress:
                    self._stop()

    def _crashed(self, code: int) -> Ended:
        if code == -signal.SIGTERM:  # before Scrapy handles that
            self._stop()
            return Ended(INTERRUPTED)
        how = f"was killed by signal {-code}" if code < 0 else f"has crashed with the status {code}"
        return self._lost(f"A worker {how}.")

    def _lost(self, error: str) -> Ended:
        """Stop because a child has gone. That is no failure if the user has asked for the end."""
        self._stop()
        if self._interrupts:
            return Ended(INTERRUPTED)
        if self._progress:
            logger.error("%s", error)
        return Ended(FAILED, error, is_logged=self._progress is not None)

    def _log(self, worker: Child, record: logging.LogRecord) -> None:
        """Show a worker's line, unless another has said the same, as all do of a setting or a seed."""
        if self._speakers.setdefault(record.msg, worker) is worker:
            logging.root.handle(record)
        if len(self._speakers) > self.MAX_REMEMBERED_LINES:
            del self._speakers[next(iter(self._speakers))]

    def _begin(self) -> None:
        first = self._joined[0]
        verb = reporter.VERBS[self._mode]
        if self._mode == Mode.CONTINUE:
            verb = "Resuming" if self._is_resumed else "Crawling into"
        where = "" if self._redis else f" of {first.shared_as}"
        activity = f"{verb} {self._folder} with {counted(len(self._workers), 'worker')} (run {first.run}{where})"
        logger.info("%s", reporter.start_line(activity, first.facts, self._settings))
        is_new_run = all(one.is_new_run for one in self._joined)
        self._feeds.begin(is_new_run=is_new_run, adds_pages=self._is_resumed and self._mode == Mode.CONTINUE)
        self._begun(self._folder)
        for worker in self._workers:
            worker.send(None)
        self._progress = Progress(self._settings, first.spent, may_draw=self._echo.to_terminal)
        self._began_at = self._shown_at = time.monotonic()

    @property
    def _is_resumed(self) -> bool:
        return any(one.is_resumed for one in self._joined)

    def _show_progress(self) -> None:
        now = time.monotonic()
        if self._progress and self._running and now - self._shown_at >= self._progress.period:
            self._shown_at = now
            self._progress.show(adding.status([one.status for one in self._running.values()]))
            if now - self._began_at > self.ONE_HOST_SECONDS:
                self._warn_of_one_host()

    def _warn_of_one_host(self) -> None:
        hosts = {host for one in self._running.values() for host in one.hosts}
        if len(hosts) == 1 and len(self._running) > 1 and not self._has_named_host:
            self._has_named_host = True
            logger.warning(
                "The only host so far is %s. A host has one worker at a time, so more workers will not help.",
                printable(hosts.pop()),
            )

    def _conclude(self) -> Outcome:
        ends = [*self._ended.values(), *filter(None, [self._redis_end])]
        ends.sort(key=lambda end: _SEVERITY.index(end.status))  # of equals, the last to end knows most
        status = ends[-1].status
        errors = {end.error: end.is_logged for end in ends if end.error}
        log_is_seen = self._settings.getbool("LOG_ENABLED") and not self._settings["LOG_FILE"]
        for error, is_logged in errors.items():
            if not (is_logged and log_is_seen):
                print(f"Error: {error}", file=sys.stderr)
        if not self._progress:
            return Outcome(status, report=" ".join(errors) or "Interrupted.")
        self._warn_of_one_host()
        summary = "\n  ".join(self._summary(ends))
        logger.info("%s", summary)
        return Outcome(status, str(self._folder.absolute()), " ".join(errors) or summary)

    def _summary(self, ends: Sequence[Ended]) -> Iterator[str]:
        parts = [end.part for end in ends if end.part]
        if len(parts) == len(ends):
            yield from adding.summary(parts, self._folder, self._feeds.names, is_resumed=self._is_resumed)
            return
        yield "Failed." if ends[-1].status == FAILED else "Interrupted."
        yield "Kept     all but the last moment's work, which will be repeated"
        yield f"Go on    {again.command(self._settings, self._folder)}"
