"""``scrapy crawl`` with plain error messages and meaningful exit statuses."""

from __future__ import annotations

import argparse
import logging
import sys
from typing import Any

from scrapy.commands import crawl
from scrapy.crawler import Crawler

FAILED, INCOMPLETE, INTERRUPTED = 1, 3, 130


class Command(crawl.Command):
    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlproject.frontier.model import CrawlError
        from crawlproject.runtime import ending
        from crawlproject.runtime.crawl import Crawl

        assert self.crawler_process is not None
        if len(args) != 1:
            return super().run(args, opts)
        if args[0] not in (names := self.crawler_process.spider_loader.list()):
            return self._fail(f"There is no spider called {args[0]!r}. Choices: {', '.join(names)}.")
        crawler = self._create_crawler(args[0])
        try:
            _check(crawler, opts.spargs)
        except CrawlError as error:
            return self._fail(str(error))

        errors: list[BaseException] = []
        _when_failed(self.crawler_process.crawl(crawler, **opts.spargs), errors.append)
        self.crawler_process.start()
        if errors:
            if not isinstance(errors[0], CrawlError):
                raise errors[0]
            return self._fail(str(errors[0]))
        state, reason = Crawl.find(crawler), crawler.stats.get_value("finish_reason")
        if (state and state.error) or reason in (
            "start_error",
            "closespider_errorcount",
            "memusage_exceeded",
        ):
            self.exitcode = FAILED
        elif reason in (None, "shutdown"):
            self.exitcode = INTERRUPTED
        elif reason == ending.INCOMPLETE:
            self.exitcode = INCOMPLETE
        return None

    def _fail(self, message: str) -> None:
        print(f"Error: {message}", file=sys.stderr)
        self.exitcode = FAILED


def _check(crawler: Crawler, arguments: dict[str, str]) -> None:
    """Fail before Scrapy starts, when that would cost a traceback or, with ``-O``, the earlier feed."""
    from crawlproject.frontier.folder import Folder
    from crawlproject.options import Options

    options = Options.read(crawler.settings, own_spider=True)
    if options.folder and options.folder.exists():
        Folder(options.folder).close()
    for name in arguments:
        if name.isupper() or name == "seed":
            hint = f"-s {name}=..." if name.isupper() else "-a seeds=..."
            logging.getLogger(__name__).warning("-a %s=... has no effect. Did you mean %s?", name, hint)


def _when_failed(task: Any, report: Any) -> None:
    if hasattr(task, "addErrback"):
        task.addErrback(lambda failure: report(failure.value))
    else:
        task.add_done_callback(lambda done: done.cancelled() or not done.exception() or report(done.exception()))
