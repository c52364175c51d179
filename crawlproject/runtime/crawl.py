"""The state of one crawl, and when it is made durable."""

from __future__ import annotations

import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http.request import NO_CALLBACK

from crawlproject import __version__
from crawlproject._compat.hooks import Engine, abandon_start, is_one_off_command
from crawlproject.dedup.causes import Finding, findings
from crawlproject.formats import urls, warc
from crawlproject.frontier.core import Frontier, Sharing
from crawlproject.frontier.hosts import Site
from crawlproject.model import CrawlError, SitePreparation
from crawlproject.options import Options, idle_names, unknown_names
from crawlproject.results import ranks
from crawlproject.revisit.settings import RevisitSettings
from crawlproject.runtime import checks
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.changes import ChangeDetector
from crawlproject.runtime.requests.secrets import Secrets
from crawlproject.runtime.robots import RobotsCache
from crawlproject.runtime.spider import FrontierSpider
from crawlproject.storage.archive import Archive
from crawlproject.storage.folder import ARCHIVE, Folder, explained
from crawlproject.storage.sqlite import SqliteStore
from strategies import Context, Strategy

if TYPE_CHECKING:
    from crawlproject.runtime.workers.worker import Worker

logger = logging.getLogger(__name__)

ERROR = "crawl_error"
_ATTRIBUTE = "_crawl_strategies"
_SCOPE_SETTINGS = ("CRAWL_SCOPE", "CRAWL_ALLOW", "CRAWL_DENY", "DEPTH_LIMIT")

Preparation = Callable[[SitePreparation, Request | None], Awaitable[float]]
"""Prepares a site, given its next request if that exists yet. Returns until when that holds; 0 if it failed."""


class _Catcher(AbstractContextManager[None]):
    """Hands over an exception, and ends it. A page passes several, so it is no generator."""

    def __init__(self, handle: Callable[[Exception], None]) -> None:
        self._handle = handle

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Exception):
            self._handle(error)
            return True
        return False


class Crawl:
    """The first component to need it opens it, and the others find it with :meth:`of`."""

    # A kill repeats at most this many pages, and those in flight.
    COMMIT_PAGES = 32
    COMMIT_SECONDS = 1.0

    @classmethod
    def open(cls, crawler: Crawler, *, durable: bool) -> Crawl:
        try:
            crawl = cls(crawler, durable)
        except Exception:
            abandon_start(crawler)
            raise
        setattr(crawler, _ATTRIBUTE, crawl)
        return crawl

    @classmethod
    def find(cls, crawler: Crawler) -> Crawl | None:
        return getattr(crawler, _ATTRIBUTE, None)

    @classmethod
    def of(cls, crawler: Crawler) -> Crawl:
        """Beside another scheduler, the middlewares get a crawl that keeps nothing and leases nothing."""
        if (crawl := cls.find(crawler)) is None:
            crawl = cls.open(crawler, durable=False)
            crawler.signals.connect(crawl.close, signals.spider_closed)
            if crawl.options.fleet and not is_one_off_command(crawler):
                logger.warning("CRAWL_BACKEND has no effect under another scheduler. Use crawlproject.Addon.")
        return crawl

    def __init__(self, crawler: Crawler, durable: bool) -> None:
        self.crawler = crawler
        self.spider = crawler.spider if isinstance(crawler.spider, FrontierSpider) else None
        """The spider, if it is one of ours."""
        self.checks = self.spider is not None and self.spider.checks
        self.options = Options.read(crawler.settings, own_spider=self.spider is not None, checks=self.checks)
        for warning in unknown_names(crawler.settings) + idle_names(self.options):
            logger.warning("%s", warning)
        self.engine = Engine(crawler)
        self.error: str | None = None
        self._guard = _Catcher(self._fail)
        self.closed = False
        self.cut_short = False
        """Whether a download was dropped in order to stop, so that pages still in the spider may lack something."""
        self.polite = False
        self.attempts: dict[Request, Attempt] = {}
        self.preparations: list[Preparation] = []
        self.on_attempt_end: list[Callable[[Attempt], None]] = []
        self.credentials: dict[str, bytes] = {}
        """Authorization headers by origin, from the seeds. They are never stored."""
        self.secrets = Secrets()
        self.findings: list[Finding] = []
        """The rules and parked families, once the crawl has closed."""
        self.changes_found = Counter[int]()
        self.outcome: checks.Outcome | None = None
        """What a check has found, once it has closed."""
        self.earlier_seeds: list[str] = []
        self._uncommitted = 0
        self._committed_at = 0.0
        self._executor = ThreadPoolExecutor(1, "rerank")

        self.worker: Worker | None = None
        self.changes: ChangeDetector | None = None
        self._resources = ExitStack()
        try:
            self.folder = self._open_folder() if durable else None
            self.store = self.folder.store if self.folder else SqliteStore.temporary()
            self._resources.callback((self.folder or self.store).close)
            self.archive = Archive(self.folder.path / ARCHIVE, self.store, _warcinfo) if self.folder else None
            with explained(self.options.folder):
                self._open()
                self._commit()  # marks the folder as open, so that a crash is known for one
        except BaseException:
            self._release()
            raise

    def _open_folder(self) -> Folder | None:
        path = self.options.folder
        if self.options.fleet is None:
            return Folder(path) if path else None
        from crawlproject.runtime.workers.joining import worker_folder

        return worker_folder(path or Path(self._resources.enter_context(TemporaryDirectory(prefix="crawl-worker-"))))

    def _open(self) -> None:
        assert self.crawler.spider is not None
        name, notes = self.crawler.spider.name, self.store.meta().get("notes", {})
        if (owner := notes.get("spider", name)) != name:
            raise CrawlError(f"{self.options.folder} holds a crawl by the spider {owner!r}. Choose another CRAWL_DIR.")
        if self.folder:
            checks.refuse_other_kind(self.folder, is_check=self.checks)
        if self.folder and self.checks and self.store.meta().get("ended"):
            self.earlier_seeds = checks.start_over(self.folder)
        if self.folder and self.options.fleet:
            self._open_as_worker(self.folder, name)
        elif "crawl" in notes:
            raise CrawlError(f"{self.options.folder} is one worker's part of a crawl that is shared through Redis.")
        else:
            self._open_frontier(name, time.time())
        if self.archive:
            self._resources.callback(self.archive.close)
            ignore, is_ours = self.options.ignore, self.spider is not None
            self.changes = ChangeDetector(self.frontier, self.store, self.archive, ignore, own_spider=is_ours)

    def _open_as_worker(self, folder: Folder, name: str) -> None:
        from crawlproject.distributed.state import WorkerState
        from crawlproject.runtime.workers.joining import join, note_left
        from crawlproject.runtime.workers.worker import Worker

        session, joined, notes = join(self.crawler.settings, self.options, name, folder)
        with ExitStack() as undo:
            undo.callback(session.abandon)
            sharing = Sharing(session.run, lambda frontier: WorkerState(frontier, self.store, session.worker))
            self._open_frontier(name, joined.time, sharing)  # pauses and visits are dated by Redis's clock
            self.frontier.notes |= notes
            self.worker = Worker(self, session, cast(WorkerState, self.frontier.peers), joined)
            undo.pop_all()
        self._resources.callback(note_left, session.server.name)
        self._resources.callback(self.worker.close)

    def _open_frontier(self, name: str, now: float, sharing: Sharing | None = None) -> None:
        epoch = now - time.monotonic()  # dates that can be stored, on a clock that never jumps
        earlier = ranks.read(self.options.previous) if self.options.previous else None
        strategy, policy = _start_strategy(self.options, earlier), self.options.policy
        if self.folder is None:  # as in `scrapy fetch`, and for the middlewares alone
            policy = replace(policy, revisits=RevisitSettings())
        frontier = self.frontier = Frontier(
            self.store, strategy, policy, lambda: epoch + time.monotonic(), self._executor, earlier, sharing
        )
        self.robots = RobotsCache(self.store, frontier.run, frontier.clock)
        frontier.notes |= {"spider": name, "ignore": self.options.ignore, "settings": self.options.summary()}
        if self.checks:
            frontier.notes["ignored_links"] = self.options.ignored_links
            frontier.notes["checks_offsite"] = self.options.policy.scope.checks_off_site
        scope = {name: str(self.crawler.settings[name] or "") for name in _SCOPE_SETTINGS}
        for setting, before in frontier.notes.get("scope", scope).items():
            if before and not scope[setting]:
                logger.warning("%s was %s last time. It is not given now, so it no longer applies.", setting, before)
        frontier.notes["scope"] = scope
        if frontier.resumed and not (frontier.revisits and frontier.new_run):  # whose feed is of that run alone
            _warn_of_feeds(self.crawler.settings.getdict("FEEDS"))

    def prepare_with(self, preparation: Preparation, *, first: bool = False) -> None:
        self.preparations.insert(0 if first else len(self.preparations), preparation)
        self.frontier.prepares_sites = True

    def may_be_dead(self, site: Site) -> bool:
        """A check doesn't wait for a site that it was only led to, and that has served no page: it has its answer."""
        return self.checks and site.good_page is None and site.origin not in self.frontier.scope.seed_origins

    def side_request(self, url: str, like: Request | None, **meta: Any) -> Request:
        """A request of our own, such as for robots.txt, that takes the same way out as ``like``."""
        route = {key: value for key, value in like.meta.items() if key in ("proxy", "download_slot")} if like else {}
        own = ("dont_obey_robotstxt", "dont_retry", "dont_redirect", "allow_offsite", "verbatim_url")
        request = Request(url, callback=NO_CALLBACK, meta={**route, **dict.fromkeys(own, True), **meta})
        if like and "proxy" in route and b"Proxy-Authorization" in like.headers:
            request.headers[b"Proxy-Authorization"] = like.headers[b"Proxy-Authorization"]
        self.authorise(request)
        return request

    def authorise(self, request: Request) -> None:
        if self.credentials and (value := self.credentials.get(urls.origin(request.url))):
            request.headers[b"Authorization"] = value

    def guard(self) -> AbstractContextManager[None]:
        """Scrapy would swallow an error and go on without the work that was lost. So stop, and commit no more."""
        return self._guard

    def _fail(self, raised: Exception) -> None:
        try:
            with explained(self.options.folder):
                raise raised
        except Exception as error:
            if self.error is None and not self.closed:
                known = isinstance(error, CrawlError)
                self.error = str(error) if known else f"Internal error: {type(error).__name__}: {error}"
                is_ours = known and isinstance(error.__cause__, OSError | sqlite3.Error | None)
                logger.error("%s", self.error, exc_info=None if is_ours else error.__cause__ or error)
                self.engine.close(ERROR)

    def page_done(self) -> None:
        self._uncommitted += 1
        if self._uncommitted >= self.COMMIT_PAGES and self.worker is None:  # which commits often anyway
            self.commit()

    def commit_if_due(self, seconds: float = COMMIT_SECONDS) -> None:
        frontier = self.frontier
        hosts = frontier.hosts
        changed = self.store.has_changes or frontier.table.has_changes or hosts.changed_hosts or hosts.changed_sites
        if changed and frontier.clock() - self._committed_at >= seconds:
            self.commit()

    def commit(self, *, closing: bool = False) -> None:
        if self.error is None and not self.closed:
            with self.guard():
                self._commit(closing=closing)

    def _commit(self, *, closing: bool = False) -> None:
        self._uncommitted, self._committed_at = 0, self.frontier.clock()
        if self.archive is None:
            self.frontier.table.forget_changes()
            return
        try:
            self.engine.flush_feeds()
        except OSError as error:
            raise CrawlError(f"Cannot write the feed: {error}.") from error
        self.archive.flush()  # a page is done only once its stored copy is durable
        self.frontier.commit(closing=closing)

    def close(self) -> None:
        self.commit(closing=True)
        if self.folder and self.error is None and not self.closed:
            with self.guard():
                if self.worker:
                    self.worker.leave(self.frontier.stop_reason if self.frontier.ended else "")
                self.findings = list(findings(self.store.dedup_tables))
                self.outcome = checks.outcome(self.store) if self.checks else None
                self.changes_found.update(self.store.count_changes(self.frontier.run))
        self._release()

    def _release(self) -> None:
        self.closed = True
        self._executor.shutdown(cancel_futures=True)
        with suppress(OSError, sqlite3.Error):  # all that matters is committed, or has been reported
            self._resources.close()


def _start_strategy(options: Options, earlier: ranks.Ranks | None) -> Strategy:
    known = np.zeros(0) if earlier is None else earlier.values
    context = Context(random=Random(0), topic=options.topic, coverage=options.coverage, earlier_ranks=known)
    try:
        strategy = options.strategy(context)
        np.dtype(list(strategy.numbers.items()))  # else the table would complain, without naming the strategy
    except Exception as error:
        raise CrawlError(f"The strategy {options.strategy.__name__} cannot start: {error}") from error
    return strategy


def _warn_of_feeds(feeds: dict[str, dict[str, Any]]) -> None:
    """For a resumed crawl, whose feeds hold the items of its earlier runs."""
    for uri, feed in feeds.items():
        if not Path(uri).is_file():
            continue
        if feed.get("overwrite"):
            logger.warning(
                "%s is being overwritten, which erases the items of this crawl's earlier runs. Use -o instead "
                "of -O to append. The folder still has every earlier page: scrapy results export DIR -o pages.jsonl",
                uri,
            )
        elif feed.get("format") in ("json", "xml"):
            logger.warning("%s will not be valid once this run has appended to it. Use a .jsonl or .csv feed.", uri)


def _warcinfo(name: str) -> bytes:
    return warc.warcinfo(name, f"scrapy-crawl-strategies/{__version__}", time.time())
