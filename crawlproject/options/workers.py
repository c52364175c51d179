"""The settings of a worker."""

import re
from dataclasses import dataclass

from scrapy.settings import BaseSettings

from crawlproject.options.values import Reader, SettingError


@dataclass(frozen=True, kw_only=True)
class WorkerSettings:
    """The settings of one worker of a crawl in Redis."""

    name: str
    """Empty for the spider's."""
    lease: float
    seeds_key: str
    seed_wait: float | None
    """Seconds to wait for seeds. As in scrapy-redis, 0 is for ever."""


def is_shared(settings: BaseSettings) -> bool:
    return str(settings["CRAWL_BACKEND"]).strip().lower() == "redis"


def read_worker_settings(read: Reader) -> WorkerSettings:
    refusals = {
        "CRAWL_POLITENESS_KEY": (
            str(read.value("CRAWL_POLITENESS_KEY")).strip().lower() == "ip",
            "which cannot hold across workers: a host has its worker before its address is known. Use host or domain.",
        ),
        "CRAWL_COVERAGE": (read.value("CRAWL_COVERAGE") not in (0, "0"), "but no worker knows what all have covered."),
    }
    read.refuse(refusals)
    if not 1 <= (lease := read.number("CRAWL_LEASE_SECONDS")) <= 86_400:
        raise SettingError("CRAWL_LEASE_SECONDS", read.value("CRAWL_LEASE_SECONDS"), "but must be from 1 to 86400.")
    if not re.fullmatch(r"(?:\w[\w.:-]{0,99})?", name := str(read.value("CRAWL_NAME") or "")):
        raise SettingError("CRAWL_NAME", name, "but must be up to 100 letters, digits and marks such as - _ . :")
    waits = read.value("MAX_IDLE_TIME_BEFORE_CLOSE") is not None
    return WorkerSettings(
        name=name,
        lease=lease,
        seeds_key=str(read.value("REDIS_START_URLS_KEY") or "%(name)s:start_urls"),
        seed_wait=read.number("MAX_IDLE_TIME_BEFORE_CLOSE") if waits else None,
    )
