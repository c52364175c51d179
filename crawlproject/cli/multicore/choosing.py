"""Decides whether a job runs in the command's own process, or in how many workers."""

import os
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from crawlproject.model import CrawlError
from crawlproject.options.values import SettingError, as_count
from crawlproject.results import folders
from crawlproject.storage import private_redis
from strategies.parallel import PARTITIONS

SETTING = "CRAWL_WORKERS"
_SERVER_SETTINGS = ("REDIS_URL", "REDIS_HOST", "REDIS_PORT")


class Workers(NamedTuple):
    number: int
    has_private_redis: bool


def cores() -> int:
    """Return how many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def uses_users_redis(settings: Mapping[str, Any], lacking: Collection[str] = ()) -> bool:
    """Return whether a job joins a Redis of the user's. Its folder has not remembered the ``lacking`` settings."""
    if str(settings.get("CRAWL_BACKEND")).strip().lower() == "redis":
        return True
    return SETTING in settings and any(settings.get(name) or name in lacking for name in _SERVER_SETTINGS)


def choose(folder: Path | None, settings: Mapping[str, Any]) -> Workers | None:
    """Return the workers to start, or ``None`` to crawl in this process. Raise if the folder cannot have them."""
    asked = _asked(settings)
    members = folders.find_even_damaged(folder) if folder and folders.holds_crawl(folder) else []
    is_users = uses_users_redis(settings)
    if folder and members and private_redis.exists(folder):
        if is_users:
            raise CrawlError(f"The crawl in {folder} has a Redis of its own. Leave out CRAWL_BACKEND and REDIS_URL.")
        return Workers(asked or len(members), has_private_redis=True)
    if members and members != [folder] and not is_users:
        raise CrawlError(f"{folder} holds workers' folders. Give -s CRAWL_BACKEND=redis and their REDIS_URL.")
    if asked in (None, 1):
        return None
    if folder in members:
        raise CrawlError(
            f"The crawl in {folder} began without workers, so it is stored in a form that they cannot share. "
            "Go on with --workers 1, or start another crawl with a new --dir."
        )
    if sys.platform == "win32":
        raise CrawlError("--workers needs Linux or macOS. On Windows, run the command in WSL.")
    return Workers(asked, has_private_redis=not is_users)


def _asked(settings: Mapping[str, Any]) -> int | None:
    if (value := settings.get(SETTING)) is None:
        return None
    number = as_count(SETTING, value) or min(cores(), PARTITIONS)
    if number > PARTITIONS:
        raise SettingError(SETTING, value, f"but a crawl has work for at most {PARTITIONS} workers.")
    return number
