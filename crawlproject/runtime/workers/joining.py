"""Makes a process a worker: opens its folder, connects to Redis, and joins the crawl there."""

import ast
import json
import logging
import os
import socket
import time
import uuid
from contextlib import ExitStack, closing
from itertools import count
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from redis import RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings, Settings
from scrapy_redis import connection
from scrapy_redis.spiders import RedisMixin
from xxhash import xxh3_64_hexdigest

from crawlproject.about import IMPORTED_AT
from crawlproject.distributed import losses, wire
from crawlproject.distributed.sender import Sender
from crawlproject.distributed.server import Server
from crawlproject.distributed.session import Joined, Session, Terms
from crawlproject.frontier.parts import LoadedState
from crawlproject.frontier.run import steady_clock
from crawlproject.model import CrawlError, Mode, Render
from crawlproject.options import Options
from crawlproject.storage import erasures, folder, private_redis
from crawlproject.wording import counted

logger = logging.getLogger(__name__)

MAX_START_SECONDS = 60.0

_left_at: dict[str, float] = {}
"""When this process last left each crawl, by name. A script may run one several times."""


def connect(settings: BaseSettings, name: str, timeout: float = 10.0) -> Server:
    """Build a Redis client from scrapy-redis's settings. Nothing is sent yet."""
    own = Settings({key: settings[key] for key in connection.SETTINGS_PARAMS_MAP})
    # A failure must show at once, so that the worker pauses. It repeats its calls itself.
    timeouts = {"socket_timeout": timeout, "socket_connect_timeout": timeout, "retry": Retry(NoBackoff(), 0)}
    try:
        own["REDIS_PARAMS"] = timeouts | settings.getdict("REDIS_PARAMS") | {"decode_responses": False}
        own["REDIS_DECODE_RESPONSES"] = False
        url = urlsplit(own["REDIS_URL"] or "")
        if url.scheme != "unix" and "@" in url.path + url.fragment + url.query.partition("=")[0]:
            raise ValueError  # a part of the password would be taken for the host, and shown
        client = connection.get_redis_from_settings(own)
        client.connection_pool.make_connection()  # beside a URL, only this checks the names of the parameters
        return Server(client, name)
    except (ValueError, TypeError, NameError, ImportError, AttributeError, RedisError) as error:
        # Its text may quote the password.
        raise CrawlError(
            f"REDIS_URL or REDIS_PARAMS is not valid ({type(error).__name__}). A URL looks like "
            "redis://:password@host:6379/0, with characters such as / # ? @ in the password percent-encoded."
        ) from None


class JoinedCrawl(NamedTuple):
    """What a process has once it has joined a crawl in Redis."""

    options: Options
    """With what the crawl in Redis adds to them."""
    session: Session
    joined: Joined
    folder: folder.Folder
    state: LoadedState
    sender: Sender
    loss: losses.Loss
    seed_wait: float
    """For how many seconds to wait for seeds once the crawl has run dry."""


def open_folder(parent: Path | None, resources: ExitStack) -> folder.Folder:
    """Open the first free folder in ``parent``, so that a command can be started several times and find its pages."""
    parent = parent or Path(resources.enter_context(TemporaryDirectory(prefix="crawl-worker-")))
    with folder.explained(parent):
        if folder.check(parent):
            raise CrawlError(f"{parent} is the folder of a single process. Give the workers another CRAWL_DIR.")
    for number in count(1):
        if erasures.read(parent / f"{folder.WORKER}{number}"):  # Redis would hand it the erased URLs' states again
            raise CrawlError(
                f"Pages have been erased from the workers' folders in {parent}, so they can only be read. "
                "Give the workers another CRAWL_DIR, and keep those pages out with CRAWL_DENY."
            )
        try:
            return resources.enter_context(closing(folder.Folder(parent / f"{folder.WORKER}{number}")))
        except folder.InUse:
            continue
    raise AssertionError


def join(crawler: Crawler, options: Options, own: folder.Folder, resources: ExitStack) -> JoinedCrawl:
    """Join the crawl in Redis, and load the folder's state as one of its workers."""
    assert options.worker is not None and crawler.spider is not None
    settings, spider, worker = crawler.settings, crawler.spider.name, options.worker
    meta, name = own.store.meta(), worker.name or spider
    seeds_key, idle_time = worker.seeds_key.replace("%(name)s", name), worker.seed_wait
    if isinstance(crawler.spider, RedisMixin):
        seeds_key, idle_time = crawler.spider.redis_key, crawler.spider.max_idle_time
    notes = meta.get("notes", {})
    if meta.get("urls") and not notes.get("crawl"):
        raise CrawlError(f"{own.path} holds a crawl that was made without Redis. Choose another CRAWL_DIR.")
    if notes.get("name", name) != name:
        raise CrawlError(f"{own.path} belongs to the crawl {notes['name']!r}. Choose another CRAWL_DIR for {name!r}.")
    is_private = private_redis.exists(own.path.parent)
    identity = notes.get("worker", uuid.uuid4().hex)
    # A private Redis moves with its folder, and a worker that keeps its name gets back the hosts whose pages it has.
    place = own.path.name if is_private else f"{socket.gethostname()}:{own.path.resolve()}"
    seed_wait = inf if idle_time == 0 else idle_time or 0.0  # as in scrapy-redis
    server = connect(settings, name, min(max(worker.lease / 3, 2), 10))
    if options.frontier.mode == Mode.RETRY:
        options = options.keeping_allow(_agreed_allow(server))
    session = Session(
        server,
        # With its place, so that a copy of the folder is another worker.
        worker=xxh3_64_hexdigest(os.fsencode(identity + place)),
        label=place.encode(errors="replace").decode(),
        terms=_terms(settings, options, spider),
        lease=worker.lease,
        seeds=seeds_key,
        crawl=notes.get("crawl", "") if meta.get("urls") else "",
        run=meta.get("run", 0),
        waits_for_seeds=seed_wait > 0,
    )
    if is_private:  # its workers begin together, so none is late
        joined = session.join(may_change_scope=True)
    else:
        joined = session.join(age=min(time.monotonic() - _left_at.get(name, IMPORTED_AT), MAX_START_SECONDS))
    resources.callback(_note_left, name)
    resources.callback(session.server.client.close)  # which also ends a call that hangs
    resources.push(lambda error, *_: session.abandon() if error else None)  # if the rest of the start fails
    # Pauses and visits are dated by Redis's clock.
    state = LoadedState(own.store, options.frontier, steady_clock(joined.time), session.run)
    state.run.notes |= {"crawl": session.crawl, "name": name, "worker": identity}
    sender = Sender(state.table, state.hosts, own.store, options.frontier.scope)
    loss = losses.find(session.server, sender.counter)
    if loss.visits:
        logger.warning(
            "%s lacks the last %s that it has reported to Redis: its disk has lost them, or it is a backup. "
            "Queued again: %s.",
            own.path,
            counted(loss.visits, "visit"),
            counted(loss.urls, "URL"),
        )
    return JoinedCrawl(options, session, joined, own, state, sender, loss, seed_wait)


def _agreed_allow(server: Server) -> list[str]:
    """Return the ``CRAWL_ALLOW`` of the crawl to retry, as :func:`_terms` wrote it. Raise if there is no crawl."""
    if (scope := server.agreed("scope")) is None:
        raise CrawlError(f"CRAWL_MODE is 'retry', but Redis at {server.address} has no crawl called {server.name!r}.")
    try:
        with wire.checked():
            return list(ast.literal_eval(json.loads(scope)["CRAWL_ALLOW"] or "[]"))
    except (wire.Garbage, SyntaxError):
        raise CrawlError(f"The crawl {server.name!r} in Redis is damaged: its scope cannot be read.") from None


def _note_left(name: str) -> None:
    """Keep this process's next worker from being taken for a late one of the same run."""
    _left_at[name] = time.monotonic()


def _digest(values: list[Any]) -> str:
    return f"a list with the digest {xxh3_64_hexdigest(json.dumps(values, sort_keys=True).encode())}"


def _terms(settings: BaseSettings, options: Options, spider: str) -> Terms:
    """Return the settings that all workers must agree on."""
    frontier, strategy, summary = options.frontier, options.strategy, options.summary()
    scope = {  # as they were understood, since one value can be written in several ways
        "CRAWL_SCOPE": summary["scope"],
        "CRAWL_ALLOW": summary["allow"],
        "CRAWL_DENY": summary["deny"],
        "CRAWL_BOOST": {pattern.pattern: factor for pattern, factor in frontier.scope.boost.items()},
        "CRAWL_ALLOW_NETWORKS": list(map(str, frontier.scope.networks or ())),
        "DEPTH_LIMIT": settings.getint("DEPTH_LIMIT"),
    }
    if options.storing.headers:  # they are part of a request's key
        scope["CRAWL_STORE_HEADERS"] = list(options.storing.headers)
    if options.render != Render.NEVER:
        scope["CRAWL_RENDER"] = options.render.value
    if options.sites:  # only a digest, which is short for any number of them
        scope["CRAWL_SITES"] = _digest([{**site, "max_pages": None} for site in summary["sites"]])
    budgets = {
        "CRAWL_MAX_PAGES": str(frontier.max_pages or ""),
        "CRAWL_MAX_PAGES_PER_HOST": str(frontier.max_pages_per_host or ""),
    }
    if any(site.max_pages for site in options.sites):
        budgets["the max_pages of CRAWL_SITES"] = _digest([site.max_pages for site in options.sites])
    if frontier.mode == Mode.RETRY:
        scope["the retry's CRAWL_ALLOW"] = [pattern.pattern for pattern in options.revisits.retry_only]
    return Terms(
        fixed={
            "spider": spider,
            "CRAWL_STRATEGY": options.strategy_name,
            "the strategy's numbers": str(dict(strategy.numbers) or ""),
            "CRAWL_TOPIC": options.topic,
            "CRAWL_POLITENESS_KEY": frontier.politeness.key,
        },
        scope={name: str(value or "") for name, value in scope.items()},
        mode=frontier.mode,
        budgets=budgets,
        pages=frontier.max_pages,
    )
