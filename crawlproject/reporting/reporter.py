"""The extension that says when a crawl starts, how it goes, and how it has ended."""

import logging
from collections.abc import Iterable, Iterator
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.asyncio import create_looping_call
from scrapy.utils.log import get_scrapy_root_handler

from crawlproject.formats.printing import printable
from crawlproject.model import Mode, Render
from crawlproject.reporting.progress import Progress, status_of
from crawlproject.reporting.summary import Summary
from crawlproject.reporting.words import queued, rate
from crawlproject.runtime.assembly import crawl_of
from crawlproject.runtime.crawl import Crawl
from crawlproject.wording import counted

logger = logging.getLogger(__name__)

RECALLED = "_CRAWL_RECALLED"
"""The setting in which the console command says what it has taken from the folder."""

VERBS = {
    Mode.CONTINUE: "Working on",
    Mode.REFRESH: "Refreshing",
    Mode.WATCH: "Watching",
    Mode.RETRY: "Retrying the failed pages of",
}


class Reporter:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._echo = Echo(crawler.settings)
        self._summary: Summary | None = None
        self._progress: Progress | None = None
        self.ending = ""
        """The summary, once it has been given."""
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self.finish, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _opened(self) -> None:
        crawl = self._crawl = crawl_of(self._crawler)
        if crawl.folder is None:  # as in `scrapy fetch`
            return
        self._folder, self._summary = crawl.options.folder, Summary(crawl)
        if crawl.options.profile.shows_progress:
            logging.root.addHandler(self._echo)
            spent = crawl.frontier.budget.spent
            progress = self._progress = Progress(self._crawler.settings, spent, may_draw=self._echo.to_terminal)
            self._ticker = create_looping_call(lambda: progress.show(status_of(crawl)))
            self._ticker.start(progress.period, now=False)
        logger.info("%s", start_line(self._activity(), facts(crawl), self._crawler.settings))

    def finish(self, reason: str | None = None) -> None:
        """Give the summary, unless it has been given. After a second Ctrl-C the spider never closes."""
        if self._progress:
            if self._ticker.running:
                self._ticker.stop()
            self._progress.close()
        if self._summary:
            self.ending = "\n  ".join(self._summary.lines(reason))
            logger.info("%s", self.ending)
            logging.root.removeHandler(self._echo)
        self._summary = self._progress = None

    def _activity(self) -> str:
        """Return the first half of the start line: what this run does, and where."""
        crawl, run = self._crawl, self._crawl.frontier.run
        if crawl.coordinator.shared_as and crawl.folder:
            verb = VERBS[run.mode]
            into = f", into {crawl.folder.path}" if self._folder else ""
            return f"{verb} {crawl.coordinator.shared_as} (run {run.number}){into}"
        if run.mode == Mode.WATCH:
            return f"Watching {self._folder} until stopped (run {run.number})"
        if not run.resumed:
            return f"Crawling into {self._folder}"
        verb = "Resuming"
        if run.revisits:
            verb = VERBS[run.mode] if run.is_new else f"Resuming the {run.mode} of"
        left = queued(crawl.frontier.pending - crawl.frontier.pending_guesses(), run.mode, is_partial=False)
        return f"{verb} {self._folder} (run {run.number}, {left})"


def facts(crawl: Crawl, workers: int = 1) -> Iterator[str]:
    """Yield the settings that the start line names. That line may speak for several ``workers`` like this one."""
    settings = crawl.options.frontier
    yield f"strategy {crawl.options.strategy_name}"
    sites = crawl.options.sites
    yield counted(len(sites), "site") if sites else f"scope {crawl.options.summary()['scope']}"
    if crawl.options.render != Render.NEVER:
        yield f"render {crawl.options.render}"
    if patterns := crawl.options.revisits.retry_only:
        yield printable("only URLs that match " + " or ".join(pattern.pattern for pattern in patterns))
    if settings.max_pages:
        left = settings.max_pages - crawl.frontier.budget.spent - crawl.coordinator.spent_elsewhere_at_start
        yield f"{counted(max(left, 0), 'page')} to go{' for all workers' if crawl.coordinator.shared_as else ''}"
    if settings.max_pages_per_host:
        yield f"at most {counted(settings.max_pages_per_host, 'page')} a host"
    if limited := len(crawl.frontier.budget.sites.limits):
        yield f"a page budget for {counted(limited, 'site')}"
    elif not settings.max_pages and not settings.max_pages_per_host:
        yield "no page budget"
    paced = any(site.delay is not None for site in sites)
    gap = _gap(settings.politeness.delay, settings.politeness.delay_factor)
    yield f"{gap} (unless a site sets its own delay)" if paced else gap
    if settings.mode == Mode.WATCH:
        yield rate(crawl.options.revisits.rate * workers)


def _gap(delay: float, factor: float) -> str:
    if delay:
        return f"at least {delay:g} s between requests to a host"
    if factor:
        return f"a delay of {factor:g} x the host's response time (CRAWL_DELAY_FACTOR)"
    return "no delay"


def start_line(activity: str, facts: Iterable[str], settings: BaseSettings) -> str:
    return f"{activity}: {', '.join(facts)}. {settings.get(RECALLED, '')}".rstrip()


class Echo(logging.StreamHandler):  # type: ignore[type-arg]  # not subscriptable in every Python 3.11
    """Shows our own INFO lines while ``LOG_LEVEL`` is the project's quiet default, and beside a log file."""

    def __init__(self, settings: BaseSettings) -> None:
        super().__init__()
        self.setLevel(logging.INFO)
        self.addFilter(is_news)
        is_default = (settings.getpriority("LOG_LEVEL") or 0) <= SETTINGS_PRIORITIES["project"]
        quiet = is_default and settings["LOG_LEVEL"] == "WARNING"
        enabled, has_file = settings.getbool("LOG_ENABLED"), bool(settings["LOG_FILE"])
        self._to_file = quiet and has_file
        self.to_terminal = enabled and (quiet or has_file)

    def emit(self, record: logging.LogRecord) -> None:
        if self.to_terminal and not getattr(record, "is_drawn", False):
            super().emit(record)
        if self._to_file and (log := get_scrapy_root_handler()):
            log.handle(record)


def is_news(record: logging.LogRecord) -> bool:
    # Without Scrapy's line about a signal, Ctrl-C would seem ignored until the pages in flight are in.
    is_signal = record.name == "scrapy.crawler" and str(record.msg).startswith("Received")
    return record.levelno == logging.INFO and (record.name.startswith("crawlproject.") or is_signal)
