"""Finds the mistakes in a crawl's settings and arguments before Scrapy starts."""

import logging
import os
import sys
from difflib import get_close_matches
from pathlib import Path

from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings, default_settings

from crawlproject.model import CrawlError

logger = logging.getLogger(__name__)

_ARGUMENTS = ("seeds", "start_urls", "allowed_domains")
_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")


def check_crawler(crawler: Crawler, arguments: dict[str, str]) -> None:
    """Fail before Scrapy starts, when that would cost a traceback or, with ``-O``, the earlier feed."""
    from crawlproject.options import DEFAULTS, Options
    from crawlproject.runtime.spider import profile_of
    from crawlproject.storage.folder import Folder

    settings = crawler.settings
    if "." in str(settings["CRAWL_STRATEGY"]):
        sys.path.append(str(Path.cwd()))  # Scrapy does so only in a folder with a scrapy.cfg
    options = Options.read(settings, profile_of(crawler.spidercls))
    _check_types(settings)
    for uri in map(str, settings.getdict("FEEDS")):
        if ":" not in uri and "%(" not in uri:  # a plain path. Scrapy would crawl on, with an error for each item.
            _check_writable(Path(uri), "the feed")
    if options.folder and options.folder.exists() and not options.worker:
        Folder(options.folder).close()
    for name in arguments:
        if crawler.spidercls.__module__.startswith("crawlproject.") and name not in _ARGUMENTS:
            near = get_close_matches(name.upper(), [*DEFAULTS, *settings], n=1)
            hint = f"-s {near[0]}=..." if near and not name.startswith("seed") else "-a seeds=..."
            logger.warning("-a %s=... has no effect. Did you mean %s?", name, hint)


def _check_types(settings: BaseSettings) -> None:
    """Check Scrapy's own numbers and flags, which arrive from ``-s`` as text and are converted only when read."""
    for name, value in settings.items():
        default = getattr(default_settings, name, None)
        if isinstance(value, str) and isinstance(default, int | float):
            is_flag = isinstance(default, bool)
            read = settings.getbool if is_flag else settings.getfloat
            try:
                read(name)
            except ValueError:
                wanted = "True or False" if is_flag else f"a number, such as {default}"
                raise CrawlError(f"{name} is {value!r}, but must be {wanted}.") from None


def check_log(settings: BaseSettings) -> None:
    """Raise :class:`CrawlError` for an unknown ``LOG_LEVEL``, or a ``LOG_FILE`` that cannot be written."""
    level = settings["LOG_LEVEL"]
    if isinstance(level, str) and level not in logging.getLevelNamesMapping():
        nearest = get_close_matches(level.upper(), _LEVELS, n=1, cutoff=0)[0]
        raise CrawlError(f"LOG_LEVEL is {level!r}, which is not valid. Did you mean {nearest!r}?")
    if name := settings["LOG_FILE"]:
        if not Path(name).parent.exists():  # which Scrapy makes for a feed, but not for the log
            raise CrawlError(f"Cannot write the log {name}: there is no folder {Path(name).parent}.")
        _check_writable(Path(name), "the log")


def _check_writable(file: Path, what: str) -> None:
    """Raise unless a file can be written. Opening it would create it, or wait for a pipe's reader."""
    nearest = next(path for path in (file, *file.absolute().parents) if os.access(path, os.F_OK))
    if nearest.is_dir() == (nearest is file):
        raise CrawlError(f"Cannot write {what} {file}: {nearest} is {'a' if nearest is file else 'not a'} folder.")
    if not os.access(nearest, os.W_OK):
        raise CrawlError(f"Cannot write {what} {file}: {nearest} is read-only.")
