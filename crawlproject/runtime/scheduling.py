"""Builds the parts that a crawl has only under our scheduler or our priority queue."""

import logging
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from scrapy import signals

from crawlproject._compat.feeds import find_exporter
from crawlproject._compat.hooks import is_one_off_command
from crawlproject.model import Mode
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.delivery.callbacks import Callbacks
from crawlproject.runtime.delivery.core import CheckedDelivery, Delivery
from crawlproject.runtime.delivery.feeds import Feeds
from crawlproject.runtime.delivery.ledger import Ledger
from crawlproject.runtime.delivery.pipelines import Pipelines
from crawlproject.runtime.delivery.postponed import postpone
from crawlproject.runtime.dispatch import Dispatcher
from crawlproject.runtime.logins.spiders import Logins, drop_repeated_items
from crawlproject.runtime.monitor import Monitor
from crawlproject.runtime.requests.admission import Admission
from crawlproject.runtime.requests.keys import RequestKeys
from crawlproject.runtime.requests.refusals import Refusals
from crawlproject.runtime.requests.remaking import Remaking
from crawlproject.runtime.requests.store import RequestStore
from crawlproject.runtime.retention import Pruner, Retention
from crawlproject.runtime.steering import Steering
from crawlproject.runtime.webhook.backlog import Backlog
from crawlproject.runtime.webhook.core import Webhook, settle_without_webhook
from crawlproject.steering.files import OrderFiles

logger = logging.getLogger(__name__)


class Scheduling(NamedTuple):
    logins: Logins
    requests: RequestStore
    admission: Admission
    dispatcher: Dispatcher
    monitor: Monitor


def start_scheduling(crawl: Crawl, *, is_our_scheduler: bool) -> Scheduling:
    """Build the parts, and connect them to the crawl. Scrapy's scheduler marks no page as done, so no item waits."""
    options, is_one_off = crawl.options, is_one_off_command(crawl.crawler)
    logins, requests = _logins(crawl), _request_store(crawl)
    keys = RequestKeys(
        crawl.crawler,
        crawl.frontier.table,
        options.storing.headers,
        crawl.coordinator.worker_id,
        by_address=options.profile.follows_links,
    )
    admission = Admission(crawl, keys, requests, logins)
    dispatcher = Dispatcher(crawl, requests, logins)
    delivery = _delivery(crawl) if is_our_scheduler and not is_one_off else Delivery()
    webhook = Delivery() if is_one_off else _webhook(crawl, dispatcher.close)
    monitor = Monitor(crawl, dispatcher, logins, [delivery, webhook], _retention(crawl))
    _take_orders(crawl)
    return Scheduling(logins, requests, admission, dispatcher, monitor)


def _logins(crawl: Crawl) -> Logins:
    frontier, run = crawl.frontier, crawl.frontier.run
    repeats = bool(crawl.folder) and not crawl.coordinator.shared_as
    waits = repeats and run.resumed and crawl.options.profile.may_be_slow
    if repeats and crawl.options.storing.bodies and run.mode == Mode.CONTINUE:
        drop_repeated_items(crawl.engine, frontier.table, crawl.attempts)
    return Logins(
        frontier.table,
        frontier.queues,
        frontier.transitions,
        run.notes,
        frontier.clock,
        are_repeated=repeats,
        wait_for_start=waits,
    )


def _request_store(crawl: Crawl) -> RequestStore:
    frontier, table = crawl.frontier, crawl.frontier.table
    refusals = Refusals(crawl.store, crawl.secrets, crawl.options.storing, is_shared=bool(crawl.coordinator.shared_as))
    remaking = Remaking(table, crawl.store, frontier.revisits, crawl.attempts, frontier.run.mode)
    if remaking.is_on and not crawl.options.profile.follows_links:
        crawl.engine.filter_output(remaking.is_taken)
    store = crawl.store if crawl.folder else None
    return RequestStore(
        crawl.crawler,
        table,
        frontier.queues,
        frontier.transitions,
        store,
        crawl.attempts,
        crawl.secrets,
        refusals,
        remaking,
    )


def _delivery(crawl: Crawl) -> Delivery:
    crawler, committer, guard, undelivered = crawl.crawler, crawl.committer, crawl.guard, crawl.undelivered
    table, run = crawl.frontier.table, crawl.frontier.run
    path = crawl.folder.path if crawl.folder else None
    postpones = partial(postpone, table, crawl.frontier.transitions, run.notes) if path else None
    crawl.engine.watch_errors(Callbacks(crawl.attempts, table, crawl.secrets, undelivered, postpones).raised)

    ledger = Ledger(crawl.store.delivery_tables, is_durable=path is not None)
    pipelines = Pipelines(crawler, ledger, run.number, committer, guard, undelivered.fail, path)
    exporter = find_exporter(crawler)
    feeds = Feeds(exporter, ledger, run, committer, guard, undelivered.fail, crawl.attempt_behind) if exporter else None
    ledger.forget_other_outputs()

    # A worker without CRAWL_DIR has only a temporary folder.
    delivery = CheckedDelivery(
        ledger, pipelines, feeds, run, guard, undelivered, path if crawl.options.folder else None
    )
    committer.before_commit(delivery.flush)
    crawl.engine.around_closing(delivery.close)
    crawler.signals.connect(delivery.open, signals.spider_opened)
    return delivery


def _webhook(crawl: Crawl, release_held: Callable[[], None]) -> Delivery:
    settings, run = crawl.options.webhook, crawl.frontier.run
    if crawl.folder is None:
        if settings.origin:
            logger.warning("CRAWL_WEBHOOK has no effect without CRAWL_DIR, and crawlproject's add-on or scheduler.")
        return Delivery()
    backlog = Backlog(crawl.store, run, crawl.frontier.table, takes_more=bool(settings.origin))
    if not settings.origin:
        settle_without_webhook(backlog, discards=settings.discards)
        return Delivery()
    webhook = Webhook(
        settings,
        crawl.crawler,
        crawl.folder,
        backlog,
        crawl.holder,
        release_held,
        crawl.committer,
        crawl.guard,
        crawl.undelivered,
    )
    crawl.committer.before_commit(webhook.move_limit)
    crawl.engine.around_closing(webhook.close)
    crawl.crawler.signals.connect(webhook.start, signals.engine_started)
    if run.mode == Mode.WATCH:
        crawl.components.recorders.append(backlog.note_attempt)
    return webhook


def _retention(crawl: Crawl) -> Retention:
    keep, folder, archive, frontier = crawl.options.keep, crawl.folder, crawl.archive, crawl.frontier
    if not (keep and folder and archive):
        return Retention()
    return Pruner(
        keep,
        folder,
        archive,
        frontier.table,
        frontier.run,
        frontier.clock,
        crawl.attempts,
        crawl.committer,
        crawl.guard,
    )


def _take_orders(crawl: Crawl) -> None:
    if crawl.folder and not crawl.coordinator.shared_as:
        files = OrderFiles(crawl.folder.path)
        steering = Steering(
            crawl.crawler, crawl.engine, files, crawl.frontier, crawl.components, crawl.committer, crawl.guard
        )
        crawl.resources.enter_context(files.listening())
        crawl.resources.callback(steering.close)
