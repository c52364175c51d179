"""How a crawl is going: one line that is redrawn in a terminal, and plain lines in a log."""

import logging
import os
import sys
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import TextIO

from scrapy.utils.asyncio import create_looping_call

from crawlproject.formats.printing import printable
from crawlproject.model import Mode
from crawlproject.reporting.words import by_all, duration
from crawlproject.runtime.crawl import Crawl
from crawlproject.wording import counted

logger = logging.getLogger(__name__)


class Progress:
    DRAW_SECONDS = 0.5
    FIRST_SECONDS = 5.0
    MAX_SECONDS = 60.0
    RATE_SECONDS = 20.0
    MAX_WAITS = 1000
    """How many waiting hosts are counted. More would slow a broad crawl."""

    def __init__(self, crawl: Crawl, *, may_draw: bool) -> None:
        self._crawl = crawl
        self._frontier = frontier = crawl.frontier
        self._started = self._told_at = frontier.clock()
        self._told_pages = frontier.budget.spent
        self._samples = deque[tuple[float, int, int]]()
        """Times, with the pages of this worker and of all."""
        feeds = map(str, crawl.crawler.settings.getdict("FEEDS"))
        shares_terminal = any(uri.startswith("stdout:") for uri in feeds) and sys.stdout.isatty()
        self._line = StatusLine(sys.stderr) if may_draw and not shares_terminal and _is_terminal(sys.stderr) else None
        self._logs = self._line is None or bool(crawl.crawler.settings["LOG_FILE"])
        self._ticker = create_looping_call(self._tick)
        self._ticker.start(self.DRAW_SECONDS if self._line else 1.0, now=False)

    def stop(self) -> None:
        if self._ticker.running:
            self._ticker.stop()
        if self._line:
            self._line.close()

    def _tick(self) -> None:
        frontier = self._frontier
        now, budget = frontier.clock(), frontier.budget
        self._samples.append((now, budget.spent, budget.spent + budget.elsewhere))
        while now - self._samples[0][0] > self.RATE_SECONDS:
            self._samples.popleft()
        if self._line:
            self._line.draw(self._text())
        # Often at first, then once a minute.
        is_due = now - self._told_at >= min(max((now - self._started) / 5, self.FIRST_SECONDS), self.MAX_SECONDS)
        is_idle = frontier.run.mode == Mode.WATCH or (self._crawl.coordinator.shared_as and not frontier.queues.pending)
        if self._logs and is_due and not (is_idle and budget.spent == self._told_pages):
            logger.info("%s.", self._text(), extra={"is_drawn": self._line is not None})
            self._told_at, self._told_pages = now, budget.spent

    def _text(self) -> str:
        frontier = self._frontier
        (then, own_then, all_then), (now, own, by_everyone) = self._samples[0], self._samples[-1]
        seconds = max(now - then, self.DRAW_SECONDS)
        parts = [
            f"{counted(own, 'page')}{by_all(self._crawl)}, {(own - own_then) / seconds:.1f} a second",
            f"{frontier.queues.pending:,} queued",
        ]
        # A check's budget is a safeguard, which it is not expected to reach.
        if frontier.budget.pages and by_everyone > all_then and not self._crawl.options.profile.checks_links:
            left = (frontier.budget.pages - by_everyone) * seconds / (by_everyone - all_then)
            parts.append(f"{duration(max(left, 0), exact=False)} left of the budget")
        return printable("; ".join(filter(None, [*parts, self._waiting(now)])))

    def _waiting(self, now: float) -> str:
        if not self._crawl.coordinator.may_send():
            return "waiting for Redis"
        waits = {wait.who: wait for wait in islice(self._frontier.queues.waits(), self.MAX_WAITS) if wait.until > now}
        if not waits:
            return ""
        longest = max(waits.values(), key=lambda wait: (bool(wait.trouble), wait.until))
        why = f"{duration(longest.until - now, exact=False)}: {longest.trouble}" if longest.trouble else "its gap"
        if len(waits) == 1:
            return f"waiting for {longest.who} ({why})"
        count = f"{len(waits):,}{'+' * (len(waits) >= self.MAX_WAITS)} hosts"
        return f"waiting for {count}" + (f", longest for {longest.who} ({why})" if longest.trouble else "")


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
