"""Scrapy's settings, read and checked once into a typed object."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from scrapy.settings import BaseSettings

from crawlproject.dedup.deduplicator import DedupSettings
from crawlproject.frontier.parts import FrontierSettings
from crawlproject.maintenance.removal.versions import Keep
from crawlproject.model import Mode, Render
from crawlproject.options.authorities import read_authorities
from crawlproject.options.checks import ignored_links, refuse_for_check
from crawlproject.options.frontier import read_dedup, read_frontier, read_intervals, read_revisits
from crawlproject.options.logins import LoginSettings, read_logins
from crawlproject.options.profile import SpiderProfile
from crawlproject.options.sites import Sites, SiteSettings
from crawlproject.options.storing import StoringSettings, read_storing
from crawlproject.options.values import (
    DEFAULTS,
    Reader,
    SettingError,
    as_class,
    as_count,
    as_pattern,
    parsed,
    unknown_names,
)
from crawlproject.options.webhook import WebhookSettings, read_webhook
from crawlproject.options.workers import WorkerSettings, is_shared, read_worker_settings, refuse_unshared_sites
from crawlproject.revisit.settings import Intervals, RevisitSettings
from strategies import Strategy
from strategies.selection import STRATEGIES
from strategies.selection.focused import Focused
from strategies.selection.historical import Historical

__all__ = ["DEFAULTS", "Options", "SettingError", "ignored_links", "ineffective_settings", "is_shared", "unknown_names"]


@dataclass(frozen=True, kw_only=True)
class Options:
    strategy: type[Strategy]
    previous: Path | None
    topic: str
    coverage: float
    folder: Path | None
    profile: SpiderProfile
    worker: WorkerSettings | None
    frontier: FrontierSettings
    storing: StoringSettings
    webhook: WebhookSettings
    dedup: DedupSettings
    revisits: RevisitSettings
    accept_after: Intervals
    keep: Keep | None
    assets: bool
    render: Render
    ignored_links: list[str]
    concurrency: int
    obey_robots: bool
    robots_agent: str
    retries: int
    retry_codes: frozenset[int]
    max_redirects: int
    logins: list[LoginSettings]
    authorities: tuple[bytes, ...]

    @property
    def sites(self) -> Sites:
        return self.frontier.scope.sites

    def render_at(self, site: SiteSettings | None) -> Render:
        """Return which of a site's pages are rendered. ``None`` stands for the sites that are not listed."""
        return Render(site.render) if site and site.render else self.render

    @property
    def renders(self) -> bool:
        """Whether any page may be rendered."""
        return any(self.render_at(site) != Render.NEVER for site in (None, *self.sites))

    @property
    def strategy_name(self) -> str:
        own = f"{self.strategy.__module__}.{self.strategy.__qualname__}"
        return next((name for name, cls in STRATEGIES.items() if cls is self.strategy), own)

    def summary(self) -> dict[str, Any]:
        """Return the settings that a folder records, so that its results can say which one kept a page out."""
        frontier, scope, politeness = self.frontier, self.frontier.scope, self.frontier.politeness
        sites = {"sites": [site.summary() for site in self.sites]} if self.sites else {}
        return sites | {
            "strategy": self.strategy_name,
            "scope": ",".join(scope.suffixes) or scope.form,
            "allow": [pattern.pattern for pattern in scope.allow],
            "deny": [pattern.pattern for pattern in scope.deny],
            "max_depth": scope.max_depth,
            "max_url_length": scope.max_url_length,
            "max_pages": frontier.max_pages,
            "max_pages_per_host": frontier.max_pages_per_host,
            "delay": politeness.delay,
            "delay_factor": politeness.delay_factor,
            "politeness_key": politeness.key,
            "render": self.render.value,
        }

    def keeping_allow(self, patterns: Iterable[str]) -> Self:
        """Return a retry's options. Its own ``CRAWL_ALLOW`` only chooses pages, so the scope keeps the run before's."""
        scope = replace(self.frontier.scope, allow=[as_pattern("CRAWL_ALLOW", pattern) for pattern in patterns])
        return replace(self, frontier=replace(self.frontier, scope=scope))

    @classmethod
    def read(cls, settings: BaseSettings, profile: SpiderProfile) -> Self:
        """Read the settings. Raise :class:`SettingError` for the first bad value."""
        read, checks = Reader(settings), profile.checks_links
        read.choice("CRAWL_BACKEND", ["embedded", "redis"])
        why = "but only the crawlproject command and the Python call start workers."
        read.refuse({"CRAWL_WORKERS": (read.count("CRAWL_WORKERS") != 1, why)})
        if checks:
            refuse_for_check(read)
        worker = read_worker_settings(read) if is_shared(settings) else None
        read.number("DOWNLOAD_TIMEOUT")
        for name in ("DOWNLOAD_MAXSIZE", "CLOSESPIDER_PAGECOUNT", "CLOSESPIDER_ITEMCOUNT"):
            read.count(name)
        folder = read.path("CRAWL_DIR") or read.path("JOBDIR")
        strategy = as_class("CRAWL_STRATEGY", read.value("CRAWL_STRATEGY"), STRATEGIES, Strategy)
        for needy, name in ((Focused, "CRAWL_TOPIC"), (Historical, "CRAWL_PREVIOUS")):
            if issubclass(strategy, needy) and not read.value(name):
                raise SettingError("CRAWL_STRATEGY", read.value("CRAWL_STRATEGY"), f"which needs {name}.")
        frontier = read_frontier(read, profile, has_folder=bool(folder or worker))
        if worker:
            refuse_unshared_sites(frontier)
        return cls(
            strategy=strategy,
            previous=read.path("CRAWL_PREVIOUS"),
            topic=" ".join(read.words("CRAWL_TOPIC")),
            coverage=_coverage(read, strategy),
            folder=folder,
            profile=profile,
            worker=worker,
            frontier=frontier,
            storing=read_storing(read),
            webhook=read_webhook(read),
            logins=read_logins(frontier.scope.sites),
            authorities=read_authorities(read),
            dedup=read_dedup(read, profile),
            revisits=read_revisits(read, frontier.mode),
            accept_after=read_intervals(read, "CRAWL_ACCEPT_AFTER"),
            keep=_keep(read, is_worker=worker is not None),
            assets=read.flag("CRAWL_ASSETS") or checks,
            render=Render(read.choice("CRAWL_RENDER", [mode.value for mode in Render])),
            ignored_links=ignored_links(settings) if checks else [],
            concurrency=read.count("CONCURRENT_REQUESTS"),
            obey_robots=read.flag("ROBOTSTXT_OBEY"),
            robots_agent=settings.get("ROBOTSTXT_USER_AGENT") or settings.get("USER_AGENT") or "",
            retries=read.count("RETRY_TIMES") if read.flag("RETRY_ENABLED") else 0,
            retry_codes=frozenset(as_count("RETRY_HTTP_CODES", code) for code in read.words("RETRY_HTTP_CODES")),
            max_redirects=read.count("REDIRECT_MAX_TIMES") if read.flag("REDIRECT_ENABLED") else 0,
        )


def ineffective_settings(options: Options) -> list[str]:
    """Return a warning for each setting that won't do what it seems to. A user's own strategy may read any."""
    readers = {
        "CRAWL_TOPIC": (options.topic, ["focused"]),
        "CRAWL_PREVIOUS": (options.previous, ["auto", "historical"]),
    }
    strategy = options.strategy_name
    warnings = [
        f"{name} has no effect with the strategy {strategy}. It needs CRAWL_STRATEGY={' or '.join(names)}."
        for name, (value, names) in readers.items()
        if value and strategy in STRATEGIES and strategy not in names
    ]
    if options.frontier.mode == Mode.WATCH and any(site.max_pages for site in options.sites):
        warnings.append("A watch is one run, so it stops visiting a site once that site's max_pages is spent.")
    return warnings


def _keep(read: Reader, *, is_worker: bool) -> Keep | None:
    if (value := read.value("CRAWL_KEEP")) is None:
        return None
    if is_worker:
        raise SettingError("CRAWL_KEEP", value, "but workers' folders cannot be pruned.")
    return parsed("CRAWL_KEEP", value, Keep.parse)


def _coverage(read: Reader, strategy: type[Strategy]) -> float:
    name = "CRAWL_COVERAGE"
    share = read.share(name)
    if share and strategy.satisfied is Strategy.satisfied:
        raise SettingError(name, read.value(name), "which needs CRAWL_STRATEGY=rankmass.")
    return share
