"""How a crawl is going: one line that is redrawn in a terminal, and plain lines in a log."""

import logging
import os
import sys
import time
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, TextIO

from scrapy.settings import BaseSettings

from crawlproject.formats.printing import printable
from crawlproject.model import Mode
from crawlproject.reporting.words import by_all, duration
from crawlproject.runtime.crawl import Crawl
from crawlproject.wording import counted

logger = logging.getLogger(__name__)

MAX_WAITS = 1000
"""How many waiting hosts are counted. More would slow a broad crawl."""


class Status(NamedTuple):
    """How a run stands at one moment."""

    pages: int
    elsewhere: int | None
    """The pages of the other workers, if there may be any."""
    queued: int
    budget: int
    """The pages that the run is expected to end at, or 0."""
    waiting: str
    is_idle: bool
    """Whether it is usual that no page comes, so that a log need not say so."""


def status_of(crawl: Crawl) -> Status:
    frontier, is_worker = crawl.frontier, bool(crawl.coordinator.shared_as)
    return Status(
        pages=frontier.budget.spent,
        elsewhere=frontier.budget.elsewhere if is_worker else None,
        queued=frontier.queues.pending,
        # A check's budget is a safeguard, which it is not expected to reach.
        budget=0 if crawl.options.profile.checks_links else frontier.budget.pages,
        waiting=_waiting(crawl),
        is_idle=frontier.run.mode == Mode.WATCH or (is_worker and not frontier.queues.pending),
    )


def _waiting(crawl: Crawl) -> str:
    if not crawl.coordinator.may_send():
        return "waiting for Redis"
    now = crawl.frontier.clock()
    waits = {wait.who: wait for wait in islice(crawl.frontier.queues.waits(), MAX_WAITS) if wait.until > now}
    if not waits:
        return ""
    longest = max(waits.values(), key=lambda wait: (bool(wait.trouble), wait.until))
    why = f"{duration(longest.until - now, exact=False)}: {longest.trouble}" if longest.trouble else "its gap"
    if len(waits) == 1:
        return f"waiting for {longest.who} ({why})"
    count = f"{len(waits):,}{'+' * (len(waits) >= MAX_WAITS)} hosts"
    return f"waiting for {count}" + (f", longest for {longest.who} ({why})" if longest.trouble else "")


class Progress:
    DRAW_SECONDS = 0.5
    FIRST_SECONDS = 5.0
    MAX_SECONDS = 60.0
    RATE_SECONDS = 20.0

    def __init__(self, settings: BaseSettings, pages: int, *, may_draw: bool) -> None:
        """``pages`` is how many the run has at the start."""
        self._started = self._told_at = time.monotonic()
        self._told_pages = pages
        self._samples = deque[tuple[float, int, int]]()
        """Times, with the pages of this worker and of all."""
        feeds = map(str, settings.getdict("FEEDS"))
        shares_terminal = any(uri.startswith("stdout:") for uri in feeds) and sys.stdout.isatty()
        self._line = StatusLine(sys.stderr) if may_draw and not shares_terminal and _is_terminal(sys.stderr) else None
        self._logs = self._line is None or bool(settings["LOG_FILE"])
        self.period = self.DRAW_SECONDS if self._line else 1.0
        """The seconds between two calls of :meth:`show`."""

    def close(self) -> None:
        if self._line:
            self._line.close()

    def show(self, status: Status) -> None:
        now = time.monotonic()
        self._samples.append((now, status.pages, status.pages + (status.elsewhere or 0)))
        while now - self._samples[0][0] > self.RATE_SECONDS:
            self._samples.popleft()
        if self._line:
            self._line.draw(self._text(status))
        # Often at first, then once a minute.
        is_due = now - self._told_at >= min(max((now - self._started) / 5, self.FIRST_SECONDS), self.MAX_SECONDS)
        if self._logs and is_due and not (status.is_idle and status.pages == self._told_pages):
            logger.info("%s.", self._text(status), extra={"is_drawn": self._line is not None})
            self._told_at, self._told_pages = now, status.pages

    def _text(self, status: Status) -> str:
        (then, own_then, all_then), (now, own, by_everyone) = self._samples[0], self._samples[-1]
        seconds = max(now - then, self.DRAW_SECONDS)
        in_all = "" if status.elsewhere is None else by_all(by_everyone)
        parts = [
            f"{counted(own, 'page')}{in_all}, {(own - own_then) / seconds:.1f} a second",
            f"{status.queued:,} queued",
        ]
        if status.budget and by_everyone > all_then:
            left = (status.budget - by_everyone) * seconds / (by_everyone - all_then)
            parts.append(f"{duration(max(left, 0), exact=False)} left of the budget")
        return printable("; ".join(filter(None, [*parts, status.waiting])))


class StatusLine:
    """The terminal's last line. It is erased before each line of the log, and comes back with the next drawing."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._is_shown = False
        self._handlers = [handler for handler in logging.root.handlers if getattr(handler, "stream", None) is stream]
        for handler in self._handlers:
            handler.addFilter(self._make_way)

    def _make_way(self, record: logging.LogRecord) -> bool:
        if self._is_shown and not getattr(record, "is_drawn", False):
            self.draw("")
        return True

    def draw(self, text: str) -> None:
        with suppress(OSError, ValueError):  # the terminal may have gone, and a crawl outlives it
            width = os.get_terminal_size(self._stream.fileno()).columns or 80
            # The cursor goes back to the start, so that whatever else is printed covers the line.
            self._stream.write(f"\r{text.encode('ascii', 'replace').decode()[: width - 1]}\x1b[K\r")
            self._stream.flush()
        self._is_shown = bool(text)

    def close(self) -> None:
        self.draw("")
        for handler in self._handlers:
            handler.removeFilter(self._make_way)


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"
