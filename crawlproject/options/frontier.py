"""The settings that the frontier goes by: scope, politeness, duplicates and revisits."""

import re
from collections.abc import Mapping
from ipaddress import IPv4Network, IPv6Network, ip_network

from crawlproject.dedup.deduplicator import DedupSettings
from crawlproject.formats import durations
from crawlproject.formats.url_map import UrlMap
from crawlproject.frontier.hosts import PolitenessSettings
from crawlproject.frontier.parts import FrontierSettings
from crawlproject.frontier.scope import ScopeSettings
from crawlproject.model import Mode
from crawlproject.options.checks import read_check_map
from crawlproject.options.profile import SpiderProfile
from crawlproject.options.sites import read_sites
from crawlproject.options.values import (
    Reader,
    SettingError,
    as_class,
    as_connections,
    as_number,
    as_pattern,
    as_scope,
    as_selector,
    parsed,
)
from crawlproject.revisit.settings import Intervals, RevisitSettings
from strategies import RevisitPolicy, revisit

_LIMITS = (
    "CRAWL_MAX_PAGES",
    "CRAWL_MAX_PAGES_PER_HOST",
    "CLOSESPIDER_TIMEOUT",
    "CLOSESPIDER_PAGECOUNT",
    "CLOSESPIDER_ITEMCOUNT",
)


def read_frontier(read: Reader, profile: SpiderProfile, *, has_folder: bool) -> FrontierSettings:
    return FrontierSettings(
        politeness=_politeness(read),
        scope=_scope(read, profile),
        mode=_mode(read, has_folder=has_folder, makes_folder=profile.follows_links),
        max_pages=read.count("CRAWL_MAX_PAGES"),
        max_pages_per_host=read.count("CRAWL_MAX_PAGES_PER_HOST"),
        max_wait=read.number("CRAWL_MAX_WAIT"),
        may_stop_early=any(read.number(name) for name in _LIMITS),
    )


def _politeness(read: Reader) -> PolitenessSettings:
    slots = {}
    for key, slot in read.mapping("DOWNLOAD_SLOTS").items():
        if not isinstance(slot, Mapping):
            raise SettingError(f"DOWNLOAD_SLOTS[{key!r}]", slot, 'but must be like {"delay": 2}.')
        checks = {"delay": as_number, "jitter": as_number, "concurrency": as_connections}
        slots[key] = {k: checks[k](f"DOWNLOAD_SLOTS[{key!r}][{k!r}]", v) for k, v in slot.items() if k in checks}
    # Scrapy's default jitter goes both ways. Ours only adds, so it would slow every project by a quarter.
    wants_jitter = read.settings.getpriority("DOWNLOAD_DELAY_JITTER")
    name = "CONCURRENT_REQUESTS_PER_DOMAIN"
    return PolitenessSettings(
        key=read.choice("CRAWL_POLITENESS_KEY", ["host", "domain", "ip"]),
        delay=read.number("DOWNLOAD_DELAY"),
        delay_factor=read.number("CRAWL_DELAY_FACTOR"),
        jitter=read.number("DOWNLOAD_DELAY_JITTER") if wants_jitter else 0.0,
        concurrency=as_connections(name, read.value(name)),
        slots=slots,
    )


def _scope(read: Reader, profile: SpiderProfile) -> ScopeSettings:
    own_spider, checks = profile.follows_links, profile.checks_links
    form, suffixes = as_scope("CRAWL_SCOPE", read.words("CRAWL_SCOPE") or ["domain" if own_spider else "any"])
    takes_all_others = form == "any" and not own_spider
    boost = {}
    for pattern, value in read.mapping("CRAWL_BOOST").items():
        if not (factor := as_number(f"CRAWL_BOOST[{pattern!r}]", value)):
            raise SettingError(f"CRAWL_BOOST[{pattern!r}]", value, "but must be above 0. CRAWL_DENY skips URLs.")
        boost[as_pattern("CRAWL_BOOST", pattern)] = factor
    networks = [_network(word) for word in read.words("CRAWL_ALLOW_NETWORKS")]
    return ScopeSettings(
        form=form,
        suffixes=suffixes,
        allow=read.patterns("CRAWL_ALLOW"),
        deny=read.patterns("CRAWL_DENY"),
        boost=boost,
        # Other spiders choose their own links, and Scrapy's spider middlewares apply these limits to them.
        max_depth=read.count("DEPTH_LIMIT") if own_spider else 0,
        max_url_length=read.count("URLLENGTH_LIMIT") if own_spider else 0,
        skip_media=own_spider,
        obey_nofollow=read.flag_or("CRAWL_OBEY_NOFOLLOW", default=read.flag("ROBOTSTXT_OBEY")) and not checks,
        checks_off_site=read.flag("CRAWL_CHECK_OFFSITE") if checks else None,
        check_map=read_check_map(read) if checks else UrlMap(),
        networks=networks if own_spider else None,
        sites=read_sites(read.value("CRAWL_SITES"), ("domain", []) if takes_all_others else (form, suffixes)),
        takes_all_others=takes_all_others,
    )


def _network(word: str) -> IPv4Network | IPv6Network:
    try:
        return ip_network(word, strict=False)
    except ValueError:
        raise SettingError("CRAWL_ALLOW_NETWORKS", word, "but must list networks like 10.0.0.0/8.") from None


def read_dedup(read: Reader, profile: SpiderProfile) -> DedupSettings:
    by_default = profile.follows_links and not profile.checks_links
    enabled = read.flag_or("CRAWL_DUPLICATES", default=by_default)
    return DedupSettings(enabled=enabled, exempt=read.patterns("CRAWL_DUPLICATES_EXEMPT"))


def _mode(read: Reader, *, has_folder: bool, makes_folder: bool) -> Mode:
    mode = Mode(read.choice("CRAWL_MODE", list(Mode)))
    if not has_folder and (mode == Mode.REFRESH or (mode == Mode.WATCH and not makes_folder)):
        raise SettingError("CRAWL_MODE", mode.value, "which needs CRAWL_DIR: the folder of the crawl to keep fresh.")
    if not has_folder and mode == Mode.RETRY:
        raise SettingError(
            "CRAWL_MODE", mode.value, "which needs CRAWL_DIR: the folder of the crawl whose pages failed."
        )
    if mode != Mode.CONTINUE and read.share("CRAWL_COVERAGE"):
        raise SettingError("CRAWL_MODE", mode.value, "which CRAWL_COVERAGE would stop at once. Remove one of the two.")
    if mode == Mode.WATCH and read.count("CRAWL_MAX_PAGES_PER_HOST"):
        raise SettingError("CRAWL_MODE", mode.value, "so CRAWL_MAX_PAGES_PER_HOST would end a host's visits for good.")
    return mode


def read_revisits(read: Reader, mode: Mode) -> RevisitSettings:
    rate, least = read.value("CRAWL_WATCH_RATE"), read_intervals(read, "CRAWL_REVISIT_MIN")
    greatest = read_intervals(read, "CRAWL_REVISIT_MAX")
    if any(least[pattern] > greatest[pattern] for pattern in least.keys() & greatest.keys()):
        raise SettingError("CRAWL_REVISIT_MIN", read.value("CRAWL_REVISIT_MIN"), "which is above CRAWL_REVISIT_MAX.")
    if mode == Mode.WATCH and rate is None:  # else a site of ten pages would be fetched every ten seconds
        least = {**least, re.compile(""): least.get(re.compile(""), 3600.0)}
    return RevisitSettings(
        policy=as_class("CRAWL_REVISIT", read.value("CRAWL_REVISIT"), revisit.POLICIES, RevisitPolicy),
        least=least,
        greatest=greatest,
        by_importance=read.flag("CRAWL_REVISIT_IMPORTANCE"),
        rate=1.0 if rate is None else parsed("CRAWL_WATCH_RATE", rate, durations.per_second),
        ignore=[as_selector("CRAWL_IGNORE", css) for css in read.items("CRAWL_IGNORE")],
        retry_only=read.patterns("CRAWL_ALLOW") if mode == Mode.RETRY else (),
        is_archive_moved=read.flag("CRAWL_ARCHIVE_MOVED"),
    )


def read_intervals(read: Reader, name: str) -> Intervals:
    """Read one duration for all URLs, or ``{pattern: duration}``. The empty pattern is for the rest."""
    value = read.value(name)
    if value is None:
        return {}
    by_pattern = read.mapping(name) if isinstance(value, Mapping) or str(value).lstrip()[:1] == "{" else {"": value}
    return {
        as_pattern(name, pattern): parsed(f"{name}[{pattern!r}]" if pattern else name, duration, durations.seconds)
        for pattern, duration in sorted(by_pattern.items(), key=lambda item: item[0] == "")
    }
