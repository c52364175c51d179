"""``scrapy crawl`` with plain error messages and meaningful exit statuses.

Scrapy imports this module for every command, so the heavy imports wait until a crawl needs them.
"""

import argparse
import gc
import logging
import sys
from collections.abc import Callable
from typing import Any

from scrapy import signals
from scrapy.commands import crawl
from scrapy.crawler import Crawler

from crawlproject._compat.backports import create_crawler
from crawlproject.commands._checks import check_crawler, check_log
from crawlproject.commands._exits import DONE, FAILED, FAULTS, INCOMPLETE, INTERRUPTED
from crawlproject.model import CrawlError

# At Python's 700, the requests in flight alone set off collection after collection.
GC_THRESHOLD = 10_000

_STATUSES = {
    None: INTERRUPTED,  # twice, so that the spider never closed
    "shutdown": INTERRUPTED,
    "incomplete": INCOMPLETE,
    "crawl_error": FAILED,
    "start_error": FAILED,
    "closespider_errorcount": FAILED,
    "memusage_exceeded": FAILED,
}


class Command(crawl.Command):
    report = ""
    """After the run: the error that ended it, or else its summary."""

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        try:
            self.read_options(args, opts)
        except CrawlError as error:
            raise SystemExit(f"Error: {error}") from None

    def read_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        assert self.settings is not None
        gc.set_threshold(GC_THRESHOLD)
        check_log(self.settings)  # Scrapy opens the log before it calls run()

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) != 1:
            super().run(args, opts)  # for its usage message
        try:
            self.exitcode = self._crawl(args[0], opts)
        except CrawlError as error:
            print(f"Error: {error}", file=sys.stderr)
            self.exitcode, self.report = FAILED, str(error)

    def prepare(self, crawler: Crawler, opts: argparse.Namespace) -> None:
        """Tell a crawler that has not started how it was asked for."""
        from crawlproject.reporting.again import COMMAND

        crawler.settings.set(COMMAND, _words(crawler.spidercls.name, opts))

    def _crawl(self, spider: str, opts: argparse.Namespace) -> int:
        from crawlproject.reporting.reporter import Reporter
        from crawlproject.runtime.assembly import find_crawl

        assert self.crawler_process is not None
        if spider not in (names := self.crawler_process.spider_loader.list()):
            raise CrawlError(f"There is no spider called {spider!r}. Choices: {', '.join(names)}.")
        crawler = create_crawler(self, spider)
        self.prepare(crawler, opts)
        check_crawler(crawler, opts.spargs)

        crawler.signals.connect(_tune_process, signals.engine_started)
        errors: list[BaseException] = []
        _when_failed(self.crawler_process.crawl(crawler, **opts.spargs), errors.append)
        self.crawler_process.start()
        if errors:
            raise errors[0]
        if (state := find_crawl(crawler)) is None:
            return INTERRUPTED
        if reporter := crawler.get_extension(Reporter):
            reporter.finish()
        error = state.guard.error or " ".join(state.undelivered.failures)
        self.report = error or (reporter.ending if reporter else "")
        if error and (crawler.settings["LOG_FILE"] or not crawler.settings.getbool("LOG_ENABLED")):
            raise CrawlError(error)  # the terminal has not seen it yet
        status = FAILED if state.guard.error else _STATUSES.get(crawler.stats.get_value("finish_reason"), DONE)
        check = state.totals.check
        if check and status in (DONE, INCOMPLETE) and check.faults:
            return FAULTS
        if check and status == DONE and not check.has_read:
            return FAILED
        return status


def _tune_process() -> None:
    """Cut the cost of garbage collection and logging, once all is loaded. Only for a process that is ours alone."""
    gc.freeze()  # modules and components live to the end, so no collection need look at them
    log = logging.getLogger("scrapy")
    if log.level == logging.DEBUG and all(one.level > logging.DEBUG for one in log.handlers + logging.root.handlers):
        log.setLevel(logging.INFO)  # else each page would build two records that nobody reads


def _words(spider: str, opts: argparse.Namespace) -> list[str]:
    """Return the command that resumes this crawl, without its folder. It appends where this one overwrites."""
    values = {
        "-a": [f"{name}={value}" for name, value in opts.spargs.items()],
        "-s": [setting for setting in opts.set if not setting.startswith("CRAWL_DIR=")],
        "-o": opts.output or opts.overwrite_output or [],
        "-L": [opts.loglevel],
        "--logfile": [opts.logfile],
        "--pidfile": [opts.pidfile],
    }
    words = ["scrapy", "crawl", spider]
    for option, given in values.items():
        for value in filter(None, given):
            words += [f"{option}{value}"] if value.startswith("-") else [option, value]
    return words


def _when_failed(task: Any, report: Callable[[BaseException], None]) -> None:
    """Call ``report`` if ``task`` fails. It is a Deferred or an asyncio task, depending on the reactor."""
    if hasattr(task, "addErrback"):
        task.addErrback(lambda failure: report(failure.value))
    else:

        def on_done(done: Any) -> None:
            if not done.cancelled() and (error := done.exception()):
                report(error)

        task.add_done_callback(on_done)
