"""One worker's process: ``scrapy crawl web``, which reports to the command instead of the terminal."""

import argparse
import logging
import sys
import threading
from contextlib import suppress
from itertools import islice
from multiprocessing.connection import Connection

import numpy as np
from numpy.typing import NDArray
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter
from scrapy.settings import Settings
from scrapy.utils.asyncio import create_looping_call

from crawlproject import hints
from crawlproject.cli.multicore.messages import URL_ROW, Ended, Joined, Part, Running
from crawlproject.cli.running import crawler_process
from crawlproject.commands import crawl as crawl_command
from crawlproject.commands._exits import FAILED
from crawlproject.model import CrawlError, Kind
from crawlproject.processes import die_with_starter, follow_parent
from crawlproject.reporting import reporter, tally
from crawlproject.reporting.progress import Progress, status_of
from crawlproject.reporting.summary import Summary
from crawlproject.runtime.assembly import crawl_of
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.workers.worker import Worker


def run(connection: Connection, parent: int, settings: Settings, arguments: dict[str, object], workers: int) -> None:
    """Crawl as one of so many ``workers``. The spider gets the ``arguments``."""
    die_with_starter()
    follow_parent(parent)
    hints.use_console()
    channel = _Channel(connection)
    ended = _Command(settings, channel, workers).work(arguments)
    channel.send(ended)
    sys.exit(ended.status)


class _Channel:
    """The connection to the command. Any thread may send, since any may log."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.RLock()

    def send(self, message: object) -> None:
        with self._lock, suppress(OSError):  # the command has gone, and this process is about to
            self._connection.send(message)

    def wait_for_answer(self) -> None:
        self._connection.recv()


class _Forwarder(logging.Handler):
    """Sends the command what it may show: the records of ``LOG_LEVEL``, and our own news."""

    def __init__(self, channel: _Channel, level: int | str) -> None:
        super().__init__(level)
        self._channel = channel
        self._wanted = self.level
        self.setLevel(min(self._wanted, logging.INFO))

    def emit(self, record: logging.LogRecord) -> None:
        is_own_news = reporter.is_news(record) and record.name.startswith("crawlproject.")
        if record.levelno >= self._wanted or is_own_news:
            try:
                plain = logging.LogRecord(record.name, record.levelno, "", 0, self.format(record), None, None)
            except Exception:
                self.handleError(record)
            else:
                self._channel.send(plain)


class _Command(crawl_command.Command):
    def __init__(self, settings: Settings, channel: _Channel, workers: int) -> None:
        super().__init__()
        self._channel = channel
        self._workers = workers
        self._started: tuple[Crawl, Summary] | None = None
        self.settings = settings
        settings.set_in_component_priority_dict("EXTENSIONS", reporter.Reporter, None)
        self.crawler_process = crawler_process(settings)
        logging.root.addHandler(_Forwarder(channel, settings["LOG_LEVEL"]))

    def work(self, arguments: dict[str, object]) -> Ended:
        try:
            status = self._crawl("web", argparse.Namespace(spargs=arguments))
        except CrawlError as error:
            return Ended(FAILED, str(error), is_logged=self._started is not None)
        if self._started is None:
            return Ended(status)
        crawl, summary = self._started
        self._report(crawl)
        reason = crawl.crawler.stats.get_value("finish_reason")
        return Ended(status, part=_part(crawl, summary, reason) if reason else None)

    def prepare(self, crawler: Crawler, opts: argparse.Namespace) -> None:
        crawler.signals.connect(self._join, signals.engine_started)  # before the crawl's own handler takes any hosts

    def _join(self, sender: Crawler) -> None:
        """Wait for the others, so that hosts are shared from the start, and a refused start fetches nothing."""
        crawl = crawl_of(sender)
        self._started = crawl, Summary(crawl)
        with crawl.guard:
            exporter = sender.get_extension(FeedExporter)
            for slot in exporter.slots if exporter else ():
                slot.start_exporting()  # it mends the file's end, which is safe only while no worker writes
        if crawl.guard.error:
            return
        run, coordinator = crawl.frontier.run, crawl.coordinator
        spent = crawl.frontier.budget.spent + coordinator.spent_elsewhere_at_start
        facts = list(reporter.facts(crawl, self._workers))
        self._channel.send(Joined(coordinator.shared_as, run.number, run.is_new, run.resumed, spent, facts))
        self._channel.wait_for_answer()
        create_looping_call(self._report, crawl).start(Progress.DRAW_SECONDS, now=False)

    def _report(self, crawl: Crawl) -> None:
        hosts = (host.key for host in crawl.frontier.hosts.hosts if host.fetched or host.queue.pending or host.leases)
        self._channel.send(Running(status_of(crawl), list(islice(hosts, 2))))


def _part(crawl: Crawl, summary: Summary, reason: str) -> Part:
    assert crawl.folder is not None
    return Part(
        folder=crawl.folder.path.name,
        reason=reason,
        headline=summary.headline(reason),
        tally=summary.tally(),
        urls=_url_rows(crawl),
        remarks=list(summary.remarks(reason)),
        next_step=list(summary.next_step(reason)),
    )


def _url_rows(crawl: Crawl) -> NDArray[np.void]:
    assert isinstance(crawl.coordinator, Worker)
    table = crawl.frontier.table
    rows, is_fetched = np.empty(table.size, URL_ROW), tally.fetched(table)
    rows["key"], rows["state"], rows["reason"] = (c[: table.size] for c in (table.key, table.state, table.reason))
    rows["is_owned"] = crawl.coordinator.owned_urls()
    rows["is_page"] = is_fetched & (table.kind[: table.size] == Kind.PAGE)
    rows["is_copy"] = is_fetched & (table.original[: table.size] != 0)
    return rows[~table.guesses()]
