"""Checks a job, and gets ready all that its workers need: the folder, Redis and their settings."""

import logging
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from scrapy.settings import Settings

from crawlproject.cli.job import Outcome
from crawlproject.cli.multicore import worker
from crawlproject.cli.multicore.children import Child
from crawlproject.cli.multicore.choosing import Workers, cores
from crawlproject.cli.multicore.feeds import SharedFeeds
from crawlproject.cli.multicore.redis_server import PrivateRedis, find_program
from crawlproject.cli.multicore.supervisor import Interrupts, Supervisor
from crawlproject.commands._exits import INTERRUPTED
from crawlproject.formats import seeds
from crawlproject.formats.seeds.files import as_path
from crawlproject.model import CrawlError
from crawlproject.options import Options
from crawlproject.options.profile import WEB
from crawlproject.options.values import Reader
from crawlproject.spiders.web import new_folder
from crawlproject.storage import private_redis
from crawlproject.storage.folder import explained, locked
from crawlproject.wording import counted

logger = logging.getLogger(__name__)

LOCK_SECONDS = 1.0
"""The children of a command that was killed hold its lock until they have ended too."""
_COUNTED_LIMITS = ("CLOSESPIDER_PAGECOUNT", "CLOSESPIDER_ITEMCOUNT")


def run(workers: Workers, settings: Settings, sources: list[str], begun: Callable[[Path], None]) -> Outcome:
    """Crawl from the seeds in ``sources``. ``begun`` gets the folder once the start is accepted, before any request."""
    feeds = SharedFeeds(settings)
    own, options = _settings_of_worker(settings, workers.number, feeds)
    program = find_program() if workers.has_private_redis else ""
    arguments = _spider_arguments(sources)
    if workers.number > cores():
        have = counted(cores(), "core")
        logger.warning("%d workers are more than the %s here, so some will only use memory.", workers.number, have)
    folder = options.folder or new_folder("web")
    own.set("CRAWL_DIR", str(folder), "cmdline")

    with _interrupts() as interrupts, ExitStack() as stack:
        with explained(folder):
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(folder, LOCK_SECONDS))
        redis = None
        if workers.has_private_redis:
            with explained(folder):
                redis = stack.enter_context(closing(PrivateRedis(program, private_redis.prepare(folder))))
            redis.wait_until_ready(lambda: interrupts.count > 0)
            own.set("REDIS_URL", redis.url, "cmdline")
        if interrupts.count:
            return Outcome(INTERRUPTED, report="Interrupted.")
        children = []
        for _ in range(workers.number):
            children.append(child := Child(worker.run, os.getpid(), own, arguments, workers.number))
            stack.callback(child.join)
            stack.callback(child.kill)  # if this process fails; else it has ended
        return Supervisor(settings, options.frontier.mode, folder, children, redis, feeds, begun).run(interrupts)


def _settings_of_worker(settings: Settings, workers: int, feeds: SharedFeeds) -> tuple[Settings, Options]:
    """Return a worker's settings, and what they mean. Raise for those that workers cannot follow."""
    own = settings.copy()
    own.setdict({"CRAWL_BACKEND": "redis", "LOG_ENABLED": False, "LOG_FILE": None}, "cmdline")
    own.set("FEEDS", feeds.for_workers(), "cmdline")
    options, read = Options.read(own, WEB), Reader(own)
    why = "but each worker would count for itself. Use --max-pages."
    read.refuse({name: (workers > 1 and read.count(name), why) for name in _COUNTED_LIMITS})
    if read.value("CRAWL_WATCH_RATE") is not None:
        own.set("CRAWL_WATCH_RATE", f"{options.revisits.rate * 86_400 / workers:f}/d", "cmdline")
    return own, options


def _spider_arguments(sources: list[str]) -> dict[str, object]:
    """Return what gives each worker all seeds, since any may need a seed's password. A pipe can be read only once."""
    if len(sources) != 1:
        return {"seeds": sources} if sources else {}
    file = as_path(sources[0])
    if file is None or not file.exists():
        return {"seeds": sources[0]}
    if file.is_file():
        return {"seeds": str(file.resolve())}  # a worker has another /dev/stdin
    try:
        found = list(seeds.read(file))
    except seeds.SeedError as error:
        raise CrawlError(str(error)) from None
    for seed in found:
        if isinstance(seed, seeds.BadSeed):
            logger.warning("Seeds, line %d: %s: %s", seed.line, seed.reason, seed.text)
    return {"seeds": [seed for seed in found if isinstance(seed, str)]}


@contextmanager
def _interrupts() -> Iterator[Interrupts]:
    interrupts = Interrupts()
    before = {number: signal.signal(number, interrupts.note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield interrupts
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
