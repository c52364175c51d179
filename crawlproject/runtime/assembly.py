"""Builds a running crawl from its settings: its folder, its frontier, its features and its link to other workers."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
from scrapy import signals
from scrapy.crawler import Crawler

from crawlproject._compat.hooks import Engine, abandon_start, is_one_off_command
from crawlproject.download import connecting
from crawlproject.frontier.partitioning import Partitioning
from crawlproject.frontier.parts import LoadedState, Parts
from crawlproject.frontier.run import steady_clock
from crawlproject.linkcheck import folders as check_folders
from crawlproject.linkcheck.scope import CheckScope
from crawlproject.maintenance.removal import erasing
from crawlproject.maintenance.removal.actions import writable
from crawlproject.model import CrawlError, Mode
from crawlproject.options import Options, ineffective_settings, unknown_names
from crawlproject.results import ranks
from crawlproject.runtime import features, warcinfo
from crawlproject.runtime.commits import Committer
from crawlproject.runtime.coordinator import Coordinator
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.credentials import SeedCredentials
from crawlproject.runtime.guard import Guard
from crawlproject.runtime.notes import record_settings
from crawlproject.runtime.robots import RobotsCache
from crawlproject.runtime.secrets import Secrets
from crawlproject.runtime.side_requests import SideRequests
from crawlproject.runtime.spider import profile_of
from crawlproject.steering.receiving import denied_patterns
from crawlproject.storage import denials, erasures
from crawlproject.storage.archive import Archive
from crawlproject.storage.folder import ARCHIVE, Folder, check, explained, has_workers, reading
from crawlproject.storage.sqlite import SqliteStore
from strategies import Context, Strategy

logger = logging.getLogger(__name__)

_ATTRIBUTE = "_crawl_strategies"


def start_crawl(crawler: Crawler, *, durable: bool) -> Crawl:
    """Open the crawl of a crawler. Unless it is ``durable``, it has no folder and keeps nothing."""
    try:
        options = Options.read(
            crawler.settings, profile_of(type(crawler.spider) if crawler.spider else crawler.spidercls)
        )
        for warning in unknown_names(crawler.settings) + ineffective_settings(options):
            logger.warning("%s", warning)
        with ExitStack() as on_error, explained(options.folder):
            crawl = _assemble(crawler, options, on_error.enter_context(ExitStack()), durable=durable)
            on_error.pop_all()
    except Exception:
        abandon_start(crawler)
        raise
    setattr(crawler, _ATTRIBUTE, crawl)
    return crawl


def find_crawl(crawler: Crawler) -> Crawl | None:
    return getattr(crawler, _ATTRIBUTE, None)


def crawl_of(crawler: Crawler) -> Crawl:
    """Return the crawl that our scheduler has opened. Beside another scheduler, open one that leases nothing."""
    if (crawl := find_crawl(crawler)) is None:
        crawl = start_crawl(crawler, durable=False)
        crawler.signals.connect(crawl.close, signals.spider_closed)
        if crawl.options.worker and not is_one_off_command(crawler):
            logger.warning("CRAWL_BACKEND has no effect under another scheduler. Use crawlproject.Addon.")
        if crawl.options.renders and not is_one_off_command(crawler):
            logger.warning("CRAWL_RENDER has no effect under another scheduler. Use crawlproject.Addon.")
        if crawl.options.sites and not is_one_off_command(crawler):
            logger.warning("Under another scheduler, CRAWL_SITES sets no scope and no budget. Use crawlproject.Addon.")
    return crawl


def _assemble(crawler: Crawler, options: Options, resources: ExitStack, *, durable: bool) -> Crawl:
    browser = None
    if options.renders:
        from crawlproject.runtime.rendering import assembly as rendering  # only a crawl that renders pays for it

        browser = rendering.open_browser(crawler, resources)  # it may raise, so before the folder is touched
    engine = Engine(crawler)
    connecting.set_up(crawler, options.authorities)
    guard = Guard(engine, options.folder)
    executor = ThreadPoolExecutor(1, "rerank")
    earlier = ranks.read(options.previous) if options.previous else None
    strategy = _start_strategy(options, earlier)
    is_worker = durable and options.worker is not None
    if durable and options.frontier.mode == Mode.RETRY and options.folder and not is_worker:
        options = options.keeping_allow(_stored_allow(options.folder))
    if is_worker:
        from crawlproject.runtime.workers import joining, worker  # only a worker pays for importing redis

        folder: Folder | None = joining.open_folder(options.folder, resources)
    else:
        folder = resources.enter_context(closing(Folder(options.folder))) if durable and options.folder else None

    archive, earlier_seeds, settings = None, [], options.frontier
    erased = None
    if folder:
        store = folder.store
        earlier_seeds = _claim(folder, crawler, options)
        erased = _finish_erase(folder)
    else:  # as in `scrapy fetch`, and for the middlewares alone
        store = resources.enter_context(closing(SqliteStore.temporary()))
        settings = replace(settings, mode=Mode.CONTINUE)
    resources.callback(executor.shutdown, cancel_futures=True)  # before the store closes under its work

    agent = options.robots_agent if options.obey_robots else None
    if is_worker and folder:
        shared = joining.join(crawler, options, folder, resources)
        options, state, sender = shared.options, shared.state, shared.sender
        parts = Parts(state, strategy, sender.scope, sender, executor, earlier)
        robots = RobotsCache(store, state.run.number, state.hosts.clock, sender.keep_robots, agent=agent)
    else:
        state = LoadedState(store, settings, steady_clock(time.time()))
        scope = CheckScope(settings.scope) if options.profile.checks_links else None
        parts = Parts(state, strategy, scope, Partitioning(state.table), executor, earlier)
        robots = RobotsCache(store, state.run.number, state.hosts.clock, agent=agent)
    if folder:
        header = partial(warcinfo.record, options, state)
        archive = resources.enter_context(closing(Archive(folder.path / ARCHIVE, store, header)))
    if folder and not is_worker:
        parts.scope.deny_also(denied_patterns(folder.path))
    built = features.plug_in(options, parts, store, archive, executor, erased)
    denials.record(state.run.notes, parts.scope.settings.deny, state.run.number, state.hosts.clock(), options.sites)
    record_settings(crawler, options, state.run)
    denials.note_ordered(state.run.notes, parts.scope.also_denied)
    committer = Committer(built.frontier, store, archive, guard)

    coordinator = Coordinator()
    if is_worker:
        coordinator = worker.Worker(crawler, shared, built, robots, committer, engine, guard)
        resources.callback(coordinator.close)
    credentials = SeedCredentials()
    crawl = Crawl(
        crawler=crawler,
        options=options,
        engine=engine,
        guard=guard,
        folder=folder,
        store=store,
        archive=archive,
        frontier=built.frontier,
        robots=robots,
        reader=built.reader,
        steps=built.steps,
        holder=built.holder,
        failures=built.failures,
        sessions=built.sessions,
        erased=erased or erasures.Erasures(),
        committer=committer,
        coordinator=coordinator,
        earlier_seeds=earlier_seeds,
        secrets=Secrets(options.storing),
        credentials=credentials,
        side_requests=SideRequests(crawler, credentials, built.steps),
        resources=resources,
    )
    return rendering.with_rendering(crawl, parts, browser) if browser else crawl


def _finish_erase(folder: Folder) -> erasures.Erasures:
    """Finish an erase that was killed, and return all that has been erased."""
    try:
        erasing.finish(writable(folder), time.time())
    except erasing.StillRead as error:
        logger.warning("%s", error)
    return erasures.read(folder.path)


def _stored_allow(path: Path) -> list[str]:
    """Return the ``CRAWL_ALLOW`` of the crawl to retry. Raise if there is no crawl."""
    if check(path):
        with reading(path) as store:
            if store.meta().get("urls"):
                return list(store.notes().get("settings", {}).get("allow", ()))
    raise CrawlError(f"CRAWL_MODE is 'retry', but {path} holds no crawl of a single process.")


def _claim(folder: Folder, crawler: Crawler, options: Options) -> list[str]:
    """Raise unless a folder is this crawl's. If it holds a link check that has ended, empty it and return its seeds."""
    assert crawler.spider is not None
    meta = folder.store.meta()
    notes, name = meta.get("notes", {}), crawler.spider.name
    if (owner := notes.get("spider", name)) != name:
        raise CrawlError(f"{options.folder} holds a crawl by the spider {owner!r}. Choose another CRAWL_DIR.")
    check_folders.refuse_other_kind(folder, wants_check=options.profile.checks_links)
    if has_workers(notes) and not options.worker:
        raise CrawlError(f"{options.folder} is one worker's part of a crawl that is shared through Redis.")
    return check_folders.start_over(folder) if options.profile.checks_links and meta.get("ended") else []


def _start_strategy(options: Options, earlier: ranks.Ranks | None) -> Strategy:
    known = np.zeros(0) if earlier is None else earlier.values
    context = Context(random=Random(0), topic=options.topic, coverage=options.coverage, earlier_ranks=known)
    try:
        strategy = options.strategy(context)
        np.dtype(list(strategy.numbers.items()))  # else the table would complain, without naming the strategy
    except Exception as error:
        raise CrawlError(f"The strategy {options.strategy.__name__} cannot start: {error}") from error
    return strategy
