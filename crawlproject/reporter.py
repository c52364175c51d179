"""The ready project's start line, progress and summary."""

from __future__ import annotations

import logging
import re
import shlex
import sys
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.utils.asyncio import create_looping_call

from crawlproject.formats import urls
from crawlproject.frontier.folder import ARCHIVE
from crawlproject.frontier.model import Kind, Reason, State
from crawlproject.runtime import ending
from crawlproject.runtime.attempt import printable
from crawlproject.runtime.crawl import ERROR, Crawl
from strategies.selection import STRATEGIES

logger = logging.getLogger(__name__)

_ENDINGS = {
    ending.FINISHED: "Finished: nothing is left to fetch",
    ending.BUDGET_REACHED: "Stopped: the page budget is reached",
    ending.INCOMPLETE: "Incomplete: some hosts stayed unreachable or asked us to wait",
    ERROR: "Failed",
    "shutdown": "Interrupted",
    "closespider_timeout": "Stopped: the time limit is reached",
}


class Reporter:
    """Logs at INFO, and shows our own INFO lines even while ``LOG_LEVEL`` is the project's quiet default."""

    FIRST_SECONDS = 5.0
    MAX_SECONDS = 60.0
    MAX_HOSTS = 10

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._ticker = None
        self._handler: logging.Handler | None = None
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._closed, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _show_info(self) -> None:
        settings = self._crawler.settings
        chosen = (settings.getpriority("LOG_LEVEL") or 0) > 20  # above the project's own value
        if settings.getbool("LOG_ENABLED") and (
            settings["LOG_FILE"] or (settings["LOG_LEVEL"] == "WARNING" and not chosen)
        ):
            self._handler = logging.StreamHandler()
            self._handler.addFilter(lambda record: record.levelno == logging.INFO)
            logging.getLogger("crawlproject").addHandler(self._handler)

    def _opened(self) -> None:
        crawl = self._crawl = Crawl.of(self._crawler)
        if crawl.folder is None:  # as in `scrapy fetch`
            return
        self._show_info()
        frontier, options = crawl.frontier, crawl.options
        self._started = self._told_at = frontier.clock()
        self._spent_before = self._told_pages = frontier.budget.spent
        strategy = next(
            (name for name, cls in STRATEGIES.items() if cls is options.strategy), options.strategy.__name__
        )
        rules, budget = options.policy.scope, options.policy.max_pages
        logger.info(
            "%s %s: strategy %s, scope %s, %s, at least %g s between requests to a host.",
            f"Resuming (run {frontier.run}, {frontier.queues.pending:,} queued)"
            if frontier.resumed
            else "Crawling into",
            crawl.folder.path,
            strategy,
            ",".join(rules.suffixes) or rules.form,
            f"{max(budget - frontier.budget.spent, 0):,} pages to go" if budget else "no page budget",
            options.policy.manners.delay,
        )
        self._ticker = create_looping_call(self._progress)
        self._ticker.start(self.FIRST_SECONDS, now=False)

    def _progress(self) -> None:
        frontier = self._crawl.frontier
        now, pages = frontier.clock(), frontier.budget.spent
        # Often at first, then once a minute.
        if now - self._told_at >= min((now - self._started) / 5, self.MAX_SECONDS):
            rate = (pages - self._told_pages) / (now - self._told_at)
            logger.info("%s, %.1f a second; %s queued.", _pages(pages), rate, f"{frontier.queues.pending:,}")
            self._told_at, self._told_pages = now, pages

    def _closed(self, reason: str) -> None:
        if self._ticker is None:
            return
        if self._ticker.running:
            self._ticker.stop()
        logger.info("%s", "\n  ".join(self._summary(ERROR if self._crawl.error else reason)))
        if self._handler:
            logging.getLogger("crawlproject").removeHandler(self._handler)

    def _summary(self, reason: str) -> list[str]:
        crawl, frontier = self._crawl, self._crawl.frontier
        assert crawl.folder is not None
        lines = [f"{_ENDINGS.get(reason, f'Stopped: {reason}')}."]
        if crawl.error:
            if not frontier.table.size:
                return lines
            return [*lines, f"The last commit is safe. Once that is mended, go on with: {self._command()}"]

        table, now = frontier.table, frontier.clock()
        state, why = table.state[: table.size], table.reason[: table.size]
        fetched = np.isin(state, (State.DONE, State.AWAITING, State.FAILED)) & (why != Reason.REDIRECTED)
        total = int((fetched & (table.kind[: table.size] == Kind.PAGE)).sum())
        pages = frontier.budget.spent - self._spent_before
        lines.append(
            f"Fetched  {_pages(pages)} in {now - self._started:.0f} s" + f" ({total:,} in all)" * (total > pages + 1)
        )
        lines.append(f"Left     {frontier.queues.pending:,} queued")
        for title, which in (("Failed ", State.FAILED), ("Skipped", State.SKIPPED)):
            if counts := Counter(dict(zip(*np.unique(why[state == which], return_counts=True), strict=True))):
                lines.append(f"{title}  " + ", ".join(f"{n:,} {Reason(r).label}" for r, n in counts.most_common()))
        if reason == ending.INCOMPLETE:
            waits = [wait for wait in frontier.queues.waits() if wait.trouble]
            lines += [f"Deferred {ending.describe(wait, now)}" for wait in islice(waits, self.MAX_HOSTS)]
            lines += [f"         and {len(waits) - self.MAX_HOSTS:,} more hosts"] * (len(waits) > self.MAX_HOSTS)
        feeds = [urls.redact(str(uri)) for uri in self._crawler.settings.getdict("FEEDS")]
        lines.append(
            f"Results  pages in {crawl.folder.path / ARCHIVE}" + f", items in {', '.join(feeds)}" * bool(feeds)
        )
        if frontier.queues.pending or (state == State.FAILED).any():
            lines.append(f"{'Go on  ' if frontier.queues.pending else 'Retry  '}  {self._command()}")
        return lines

    def _command(self) -> str:
        """The command that resumes this crawl, without any password that was typed."""
        assert self._crawl.folder is not None
        folder = self._crawl.folder.path
        if "crawl" not in sys.argv[0:2] and "scrapy" not in Path(sys.argv[0]).parts[-2:]:
            return f"run it again with CRAWL_DIR={folder}"
        words = ["scrapy", "crawl", *(_hidden(word) for word in sys.argv[1:])]
        words = ["-o" if word in ("-O", "--overwrite-output") else word for word in words]
        if not any(word.lstrip("-s").startswith(("CRAWL_DIR=", "JOBDIR=")) for word in words):
            words += ["-s", f"CRAWL_DIR={folder}"]
        return printable(shlex.join(words))


def _hidden(word: str) -> str:
    name, equals, _ = word.partition("=")
    is_secret = equals and any(
        part in name.upper() for part in ("PASS", "SECRET", "TOKEN", "HEADERS", "API_KEY", "ACCESS_KEY")
    )
    return f"{name}=..." if is_secret else re.sub(r"(?<=//)[^/@\s]+@", "...@", word)


def _pages(count: int) -> str:
    return f"{count:,} page{'s' * (count != 1)}"
