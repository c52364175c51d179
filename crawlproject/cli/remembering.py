"""Decides which settings a folder may remember.

A folder may be copied or published, so it holds no secret. It may also come from a stranger, so it must not make
us import code or write elsewhere. One list of harmless settings is therefore applied when saving and when loading.
"""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from crawlproject.cli import approvals, paths, secrets
from crawlproject.formats import seeds, urls
from crawlproject.formats.printing import one_line
from crawlproject.linkcheck.folders import is_check
from crawlproject.options import environment
from crawlproject.storage import folder, remembered
from crawlproject.storage.remembered import Remembered
from crawlproject.wording import counted

_HARMLESS = """
    CRAWL_PREVIOUS CRAWL_TOPIC CRAWL_COVERAGE CRAWL_MAX_PAGES CRAWL_MAX_PAGES_PER_HOST CRAWL_SCOPE CRAWL_ALLOW
    CRAWL_DENY CRAWL_BOOST CRAWL_OBEY_NOFOLLOW CRAWL_KEEP_COOKIES CRAWL_ASSETS CRAWL_DUPLICATES CRAWL_DUPLICATES_EXEMPT
    CRAWL_REVISIT_MIN CRAWL_REVISIT_MAX CRAWL_REVISIT_IMPORTANCE CRAWL_WATCH_RATE CRAWL_IGNORE CRAWL_ARCHIVE_MOVED
    CRAWL_ACCEPT_AFTER CRAWL_DELAY_FACTOR CRAWL_MAX_WAIT CRAWL_POLITENESS_KEY CRAWL_ALLOW_NETWORKS CRAWL_BACKEND
    CRAWL_NAME CRAWL_LEASE_SECONDS CRAWL_KEEP CRAWL_STORE_BODIES CRAWL_STORE_HEADERS CRAWL_RENDER
    CRAWL_CA_CERTS CRAWL_WORKERS

    REDIS_HOST REDIS_PORT REDIS_DB REDIS_START_URLS_KEY MAX_IDLE_TIME_BEFORE_CLOSE

    AUTOTHROTTLE_ENABLED AUTOTHROTTLE_MAX_DELAY AUTOTHROTTLE_START_DELAY AUTOTHROTTLE_TARGET_CONCURRENCY BOT_NAME
    CLOSESPIDER_ERRORCOUNT CLOSESPIDER_ITEMCOUNT CLOSESPIDER_PAGECOUNT CLOSESPIDER_PAGECOUNT_NO_ITEM CLOSESPIDER_TIMEOUT
    CLOSESPIDER_TIMEOUT_NO_ITEM COMPRESSION_ENABLED CONCURRENT_ITEMS CONCURRENT_REQUESTS CONCURRENT_REQUESTS_PER_DOMAIN
    COOKIES_ENABLED DEPTH_LIMIT DEPTH_PRIORITY DNS_TIMEOUT DNSCACHE_ENABLED DNSCACHE_SIZE DOWNLOAD_BIND_ADDRESS
    DOWNLOAD_DELAY DOWNLOAD_DELAY_JITTER DOWNLOAD_FAIL_ON_DATALOSS DOWNLOAD_MAXSIZE DOWNLOAD_SLOTS DOWNLOAD_TIMEOUT
    DOWNLOAD_TLS_MAX_VERSION DOWNLOAD_TLS_MIN_VERSION DOWNLOAD_VERIFY_CERTIFICATES DOWNLOAD_WARNSIZE
    DOWNLOADER_CLIENT_TLS_CIPHERS FEED_EXPORT_FIELDS HTTPAUTH_DOMAIN HTTPPROXY_AUTH_ENCODING HTTPPROXY_ENABLED
    MEMUSAGE_LIMIT_MB MEMUSAGE_WARNING_MB METAREFRESH_ENABLED METAREFRESH_IGNORE_TAGS METAREFRESH_MAXDELAY
    RANDOMIZE_DOWNLOAD_DELAY REACTOR_THREADPOOL_MAXSIZE REDIRECT_ENABLED REDIRECT_MAX_TIMES REFERER_ENABLED
    RETRY_ENABLED RETRY_HTTP_CODES RETRY_PRIORITY_ADJUST RETRY_TIMES ROBOTSTXT_OBEY ROBOTSTXT_USER_AGENT
    SCRAPER_SLOT_MAX_ACTIVE_SIZE URLLENGTH_LIMIT USER_AGENT
"""
HARMLESS = frozenset(_HARMLESS.split())
NAME_OR_CLASS = ("CRAWL_STRATEGY", "CRAWL_REVISIT", "REFERRER_POLICY")
"""Harmless unless the value is a dotted path."""

_FOR_ONE_COMMAND = re.compile(r"CRAWL_DIR|JOBDIR|CRAWL_MODE|CRAWL_CHECK_\w+|LOG_\w+")
_CODE = re.compile(r"ADDONS|EXTENSIONS|SCHEDULER|\w+_(?:CLASS|MIDDLEWARES|PIPELINES|HANDLERS|EXPORTERS|STORAGES)")
NAMES_CODE = "it names code"

# What each run records of its settings, also under `scrapy crawl`: the key, its setting and that one's default.
_RECORDED = {
    "strategy": ("CRAWL_STRATEGY", "auto"),
    "scope": ("CRAWL_SCOPE", "domain"),
    "allow": ("CRAWL_ALLOW", []),
    "deny": ("CRAWL_DENY", []),
    "ignore": ("CRAWL_IGNORE", []),
    "max_depth": ("DEPTH_LIMIT", 0),
    "max_url_length": ("URLLENGTH_LIMIT", 2083),
    "max_pages": ("CRAWL_MAX_PAGES", 0),
    "max_pages_per_host": ("CRAWL_MAX_PAGES_PER_HOST", 0),
    "delay": ("DOWNLOAD_DELAY", 1),
    "delay_factor": ("CRAWL_DELAY_FACTOR", 2),
    "politeness_key": ("CRAWL_POLITENESS_KEY", "host"),
    "render": ("CRAWL_RENDER", "never"),
}
# A run records too little for these: they need a topic or an earlier crawl.
_NEEDY_STRATEGIES = ("focused", "historical")

MAX_SHOWN = 200  # characters of a value
MAX_SITES_SHOWN = 5


def is_for_one_command(name: str) -> bool:
    return _FOR_ONE_COMMAND.fullmatch(name) is not None


def objection(name: str, value: Any) -> str | None:
    """Return why a folder must not hold a setting, or ``None`` if it may."""
    if name in HARMLESS:
        return None
    if name in NAME_OR_CLASS:
        return None if isinstance(value, str) and "." not in value else NAMES_CODE
    if name in secrets.FINDERS:
        return secrets.FINDERS[name](value) if value else None
    if name == "FEEDS":
        return "it names files to write"
    if _CODE.fullmatch(name):
        return NAMES_CODE
    return "it may hold a secret, or name code or a file"


def of(settings: Mapping[str, Any]) -> Remembered:
    """Return what a folder may remember of the settings that the user has given."""
    lasting = {name: value for name, value in settings.items() if not is_for_one_command(name)}
    lasting = paths.anchored(json.loads(json.dumps(lasting, default=str)), Path.cwd())
    if sites := lasting.get("CRAWL_SITES"):  # with the URLs of their seed files, which may be gone by the next run
        lasting["CRAWL_SITES"] = [site | {"seeds": _urls(site["seeds"])} for site in sites]
    return _sifted(Remembered(lasting))


def _urls(source: str | list[str]) -> list[str]:
    return [seed for seed in seeds.read([source] if isinstance(source, str) else source) if isinstance(seed, str)]


def _sifted(found: Remembered, object_to: Callable[[str, Any], str | None] = objection) -> Remembered:
    refused = {name: why for name, value in found.settings.items() if (why := object_to(name, value))}
    kept = {name: value for name, value in found.settings.items() if name not in refused}
    return Remembered(kept, found.left_out | refused, found.private_seeds)


def save(path: Path, new: Remembered) -> None:
    for name, value in new.settings.items():
        approvals.record(path, name, value)
    remembered.write(path, new)


def load(path: Path) -> Remembered | None:
    """Return what a folder remembers, without anything that it may not, or that this user has not given."""
    found = remembered.read(path)
    return _sifted(_sifted(found), partial(approvals.objection, path)) if found else None


def of_last_run(path: Path) -> Remembered | None:
    """Return the settings that the last run recorded, as a stand-in for remembered ones. ``None`` if none began."""
    with folder.reading(path) as store:
        if not store.meta().get("urls") or is_check(store):  # the crawl refuses a check's folder, and says why
            return None
        notes = store.notes()
    recorded = {"ignore": notes.get("ignore", []), **notes.get("settings", {})}
    settings = {name: recorded[key] for key, (name, usual) in _RECORDED.items() if recorded.get(key, usual) != usual}
    left_out = {}
    if settings.get("CRAWL_STRATEGY") in _NEEDY_STRATEGIES:
        left_out["CRAWL_STRATEGY"] = f"{settings.pop('CRAWL_STRATEGY')} needs settings that the run did not record"
    if recorded.get("sites"):
        left_out["CRAWL_SITES"] = "only `crawlproject crawl` saves it"
    return _sifted(Remembered(settings, left_out))


def described(settings: Mapping[str, Any]) -> str:
    """Return remembered settings in words, with the environment variables that they will send."""
    parts = [_described(name, value) for name, value in settings.items()]
    if variables := environment.names_in(json.dumps(settings)):
        parts.append(f"with {' and '.join(sorted(set(variables)))} from the environment")
    return one_line(", ".join(parts))


def _described(name: str, value: Any) -> str:
    if name == "CRAWL_SITES" and value:
        shown = [urls.address(site["seeds"][0]) for site in value[:MAX_SITES_SHOWN]]
        more = " ..." if len(value) > MAX_SITES_SHOWN else ""
        return f"{counted(len(value), 'site')} ({' '.join(shown)}{more})"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"{name}={text[:MAX_SHOWN]}{'...' * (len(text) > MAX_SHOWN)}"
