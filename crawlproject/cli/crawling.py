"""Runs a job with the code of ``scrapy crawl``, and has the folder remember its settings."""

import argparse
import logging
import sys
from pathlib import Path

from scrapy import signals
from scrapy.cmdline import ScrapyArgumentParser
from scrapy.crawler import Crawler
from scrapy.exceptions import UsageError
from scrapy.settings import Settings
from scrapy.utils.log import configure_logging

from crawlproject import hints
from crawlproject.cli import remembering
from crawlproject.cli.arguments import USAGE_ERROR
from crawlproject.cli.job import Job, Outcome
from crawlproject.cli.plan import Plan, make_plan
from crawlproject.cli.running import crawler_process, ready_settings
from crawlproject.commands import crawl
from crawlproject.commands._exits import FAILED
from crawlproject.model import CrawlError
from crawlproject.reporting import again, reporter
from crawlproject.runtime.assembly import find_crawl

logger = logging.getLogger(__name__)


def run_job(job: Job) -> Outcome:
    """Run a job to its end. A process can do so once, since a reactor cannot be restarted."""
    settings = ready_settings()
    try:
        return _Command(job, make_plan(job)).start(settings)
    except (CrawlError, UsageError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return Outcome(USAGE_ERROR if isinstance(error, UsageError) else FAILED, report=str(error))


class _Command(crawl.Command):
    def __init__(self, job: Job, plan: Plan) -> None:
        super().__init__()
        self._job = job
        self._plan = plan
        self._is_saved = False
        self._folder: str | None = None

    def start(self, settings: Settings) -> Outcome:
        """Do what Scrapy's ``execute`` does for a command, with settings that need not be text."""
        self.settings = settings
        for name, value in self._plan.settings.items():
            try:
                settings.set(name, value, "cmdline")
            except (ValueError, TypeError, AttributeError):  # Scrapy parses a dictionary at once
                raise CrawlError(f"{name} must be a dictionary; on the command line, a JSON object.") from None
        settings.set(again.COMMAND, [hints.CONSOLE, self._job.verb, *self._plan.again])
        settings.set(reporter.RECALLED, self._plan.recalled)
        sys.path += map(str, self._plan.code_folders)
        parser = ScrapyArgumentParser(conflict_handler="resolve")
        self.add_options(parser)
        opts = parser.parse_args(self._job.options)
        self.read_options([], opts)
        if self._plan.workers:
            from crawlproject.cli.multicore import starting  # only workers pay for importing redis

            configure_logging(settings)
            _warn(self._plan.warnings)
            return starting.run(self._plan.workers, settings, self._plan.seeds, self._save)
        if seeds := self._plan.seeds:
            opts.spargs["seeds"] = seeds if len(seeds) > 1 else seeds[0]
        self.crawler_process = crawler_process(settings)
        self.run([self._plan.spider], opts)
        return Outcome(self.exitcode, self._folder, self.report)

    def prepare(self, crawler: Crawler, opts: argparse.Namespace) -> None:
        crawler.signals.connect(self._started, signals.engine_started)
        _warn(self._plan.warnings)

    def _started(self, sender: Crawler) -> None:
        running = find_crawl(sender)
        if running is None or (folder := running.options.folder) is None or running.guard.error:
            return

        def save_once_begun() -> None:
            if running.frontier.table.size or running.options.worker:
                self._save(folder)

        self._folder = str(folder.absolute())
        running.committer.before_commit(save_once_begun)  # a new crawl commits its seeds at once
        with running.guard:
            save_once_begun()

    def _save(self, folder: Path) -> None:
        """Write what the folder is to remember, unless that has been done."""
        if self._plan.to_save and not self._is_saved:
            remembering.save(folder, self._plan.to_save)
            self._is_saved = True
            _warn(self._plan.save_warnings)


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        logger.warning("%s", warning)
