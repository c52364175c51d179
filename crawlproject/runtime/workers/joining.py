"""How a process becomes a worker: its folder, its connection, and what it must agree on with the others."""

from __future__ import annotations

import os
import socket
import time
import uuid
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from redis import RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from scrapy.settings import BaseSettings, Settings
from scrapy_redis import connection
from xxhash import xxh3_64_hexdigest

from crawlproject import IMPORTED_AT
from crawlproject.distributed.server import Server
from crawlproject.distributed.session import Joined, Session, Terms
from crawlproject.model import CrawlError
from crawlproject.options import Options
from crawlproject.storage import folder

SCOPE_SETTINGS = ("CRAWL_SCOPE", "CRAWL_ALLOW", "CRAWL_DENY", "CRAWL_BOOST", "CRAWL_ALLOW_NETWORKS", "DEPTH_LIMIT")
MAX_START_SECONDS = 60.0

_left_at: dict[str, float] = {}
"""By crawl. A script may run one several times."""


def connect(settings: BaseSettings, name: str, timeout: float = 10.0) -> Server:
    """Through scrapy-redis's factory and settings. Nothing is sent yet."""
    own = Settings({key: settings[key] for key in connection.SETTINGS_PARAMS_MAP})
    # A failure must show at once, so that the worker pauses. It repeats its calls itself.
    patience = {"socket_timeout": timeout, "socket_connect_timeout": timeout, "retry": Retry(NoBackoff(), 0)}
    try:
        own["REDIS_PARAMS"] = patience | settings.getdict("REDIS_PARAMS") | {"decode_responses": False}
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


def worker_folder(parent: Path) -> folder.Folder:
    """The first that is free, so that one command can be started several times, and each finds its pages again."""
    with folder.explained(parent):
        if folder.check(parent):
            raise CrawlError(f"{parent} is the folder of a single process. Give the workers another CRAWL_DIR.")
    for number in count(1):
        try:
            return folder.Folder(parent / f"{folder.WORKER}{number}")
        except folder.InUse:
            continue
    raise AssertionError


def join(
    settings: BaseSettings, options: Options, spider: str, own: folder.Folder
) -> tuple[Session, Joined, dict[str, Any]]:
    """Also return the notes by which the folder will know its crawl."""
    assert options.fleet is not None
    fleet, meta, name = options.fleet, own.store.meta(), options.fleet.name or spider
    notes = meta.get("notes", {})
    if meta.get("urls") and not notes.get("crawl"):
        raise CrawlError(f"{own.path} holds a crawl that was made without Redis. Choose another CRAWL_DIR.")
    if notes.get("name", name) != name:
        raise CrawlError(f"{own.path} belongs to the crawl {notes['name']!r}. Choose another CRAWL_DIR for {name!r}.")
    identity, place = notes.get("worker", uuid.uuid4().hex), f"{socket.gethostname()}:{own.path.resolve()}"
    session = Session(
        connect(settings, name, min(max(fleet.lease / 3, 2), 10)),
        # With its place, so that a copy of the folder is another worker.
        worker=xxh3_64_hexdigest(os.fsencode(identity + place)),
        label=place.encode(errors="replace").decode(),
        terms=_terms(settings, options, spider),
        lease=fleet.lease,
        seeds=fleet.seeds_key.replace("%(name)s", name),
        crawl=notes.get("crawl", "") if meta.get("urls") else "",
        run=meta.get("run", 0),
    )
    joined = session.join(age=min(time.monotonic() - _left_at.get(name, IMPORTED_AT), MAX_START_SECONDS))
    return session, joined, {"crawl": session.crawl, "name": name, "worker": identity}


def note_left(name: str) -> None:
    """This process's next worker is then not taken for a late one of the same run."""
    _left_at[name] = time.monotonic()


def _terms(settings: BaseSettings, options: Options, spider: str) -> Terms:
    policy, strategy, scope = options.policy, options.strategy, options.policy.scope
    # As they were understood, since one value can be written in several ways.
    values = (
        ",".join(scope.suffixes) or scope.form,
        [pattern.pattern for pattern in scope.allow],
        [pattern.pattern for pattern in scope.deny],
        {pattern.pattern: factor for pattern, factor in scope.boost.items()},
        list(map(str, scope.networks or ())),
        settings.getint("DEPTH_LIMIT"),
    )
    return Terms(
        fixed={
            "spider": spider,
            "CRAWL_STRATEGY": options.strategy_name,
            "the strategy's numbers": str(dict(strategy.numbers) or ""),
            "CRAWL_TOPIC": options.topic,
            "CRAWL_POLITENESS_KEY": policy.politeness.key,
        },
        scope={name: str(value or "") for name, value in zip(SCOPE_SETTINGS, values, strict=True)},
        mode=policy.revisits.mode,
        budgets={
            "CRAWL_MAX_PAGES": str(policy.max_pages or ""),
            "CRAWL_MAX_PAGES_PER_HOST": str(policy.max_pages_per_host or ""),
        },
        pages=policy.max_pages,
    )
