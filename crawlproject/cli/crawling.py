"""Runs a job with the code of ``scrapy crawl``, and has the folder remember its settings."""

import argparse
import logging
import sys
from functools import partial
from typing import NamedTuple

from scrapy import signals
from scrapy.cmdline import ScrapyArgumentParser
from scrapy.crawler import AsyncCrawlerProcess, Crawler, CrawlerProcess
from scrapy.exceptions import UsageError
from scrapy.settings import Settings, default_settings

from crawlproject import hints
from crawlproject.cli import remembering
from crawlproject.cli.arguments import USAGE_ERROR
from crawlproject.cli.job import Job
from crawlproject.cli.plan import Plan, make_plan
from crawlproject.cli.running import ready_settings
from crawlproject.commands import crawl
from crawlproject.commands._exits import FAILED
from crawlproject.model import CrawlError
from crawlproject.reporting import again, reporter
from crawlproject.runtime.assembly import find_crawl
from crawlproject.runtime.crawl import Crawl

logger = logging.getLogger(__name__)


class Outcome(NamedTuple):
    status: int
    folder: str | None = None
    report: str = ""
    """The error that ended the run, or else its summary."""


def run_job(job: Job) -> Outcome:
    """Run a job to its end. A process can do so once, since a reactor cannot be restarted."""
    settings = ready_settings()
    try:
        command = _Command(job, make_plan(job))
        command.start(settings)
    except (CrawlError, UsageError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return Outcome(USAGE_ERROR if isinstance(error, UsageError) else FAILED, report=str(error))
    return Outcome(command.exitcode, command.folder, command.report)


class _Command(crawl.Command):
    def __init__(self, job: Job, plan: Plan) -> None:
        super().__init__()
        self._job = job
        self._plan = plan
        self._is_saved = False
        self.folder: str | None = None

    def start(self, settings: Settings) -> None:
        """Do what Scrapy's ``execute`` does for a command, with settings that need not be text."""
        self.settings = settings
        for name, value in self._plan.settings.items():
            try:
                settings.set(name, value, "cmdline")
            except (ValueError, TypeError, AttributeError):  # Scrapy parses a dictionary at once
                raise CrawlError(f"{name} must be a dictionary; on the command line, a JSON object.") from None
        sys.path += map(str, self._plan.code_folders)
        parser = ScrapyArgumentParser(conflict_handler="resolve")
        self.add_options(parser)
        opts = parser.parse_args(self._job.options)
        self.read_options([], opts)
        if seeds := self._plan.seeds:
            opts.spargs["seeds"] = seeds if len(seeds) > 1 else seeds[0]
        self.crawler_process = _process_class(settings)(settings)
        self.run([self._plan.spider], opts)

    def prepare(self, crawler: Crawler, opts: argparse.Namespace) -> None:
        crawler.settings.set(again.COMMAND, [hints.CONSOLE, self._job.verb, *self._plan.again])
        crawler.settings.set(reporter.RECALLED, self._plan.recalled)
        crawler.signals.connect(self._started, signals.engine_started)
        for warning in self._plan.warnings:
            logger.warning("%s", warning)

    def _started(self, sender: Crawler) -> None:
        running = find_crawl(sender)
        if running is None or running.options.folder is None or running.guard.error:
            return
        self.folder = str(running.options.folder.absolute())
        running.committer.before_commit(partial(self._save, running))  # a new crawl commits its seeds at once
        with running.guard:
            self._save(running)

    def _save(self, running: Crawl) -> None:
        """Write what the folder is to remember, once there is a crawl to remember it for."""
        has_begun = running.frontier.table.size or running.options.worker
        if self._plan.to_save and running.options.folder and has_begun and not self._is_saved:
            remembering.save(running.options.folder, self._plan.to_save)
            self._is_saved = True
            for warning in self._plan.save_warnings:
                logger.warning("%s", warning)


def _process_class(settings: Settings) -> type[AsyncCrawlerProcess | CrawlerProcess]:
    has_asyncio_reactor = settings["TWISTED_REACTOR"] == default_settings.TWISTED_REACTOR
    if not settings.getbool("TWISTED_REACTOR_ENABLED", True):
        return AsyncCrawlerProcess
    if has_asyncio_reactor and not settings.getbool("FORCE_CRAWLER_PROCESS"):
        return AsyncCrawlerProcess
    return CrawlerProcess
