"""The settings of a worker."""

import re
from dataclasses import dataclass

from scrapy.settings import BaseSettings

from crawlproject.formats import urls
from crawlproject.frontier.hosts import politeness_key
from crawlproject.frontier.parts import FrontierSettings
from crawlproject.frontier.places import literal_address
from crawlproject.frontier.sites import SiteSettings
from crawlproject.options.sites import SiteError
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


def refuse_unshared_sites(frontier: FrontierSettings) -> None:
    """Raise for a key of ``CRAWL_SITES`` that cannot hold across workers."""
    scope = frontier.scope
    why_not_any = "cannot hold across workers: none knows from which site another has reached a page."
    for number, site in enumerate(scope.sites, 1):
        label = f"CRAWL_SITES, site {number} ({site.name})"
        if site.form == "any":
            raise SiteError(f"{label}: the scope 'any' {why_not_any} Use suffixes, or a crawl without sites.")
        if site.max_pages and not _has_one_worker(site, frontier.politeness.key):
            raise SiteError(
                f"{label}: max_pages cannot be exact, since the site's hosts may go to different workers. Keep it to "
                "one host with the scope 'host' or 'prefix', or to one domain with CRAWL_POLITENESS_KEY=domain."
            )
    if scope.sites and scope.form == "any" and not scope.takes_all_others:
        raise SettingError("CRAWL_SCOPE", "any", f"which beside CRAWL_SITES {why_not_any}")


def _has_one_worker(site: SiteSettings, key: str) -> bool:
    """Return whether all of a site's pages have one politeness key."""
    origins = {urls.origin(address) for address in site.addresses}
    if site.form == "suffixes" or len({politeness_key(key, origin) for origin in origins}) > 1:
        return False
    has_subdomains = any("." in urls.hostname(origin) and not literal_address(origin) for origin in origins)
    return site.form != "domain" or key == "domain" or not has_subdomains


def read_worker_settings(read: Reader) -> WorkerSettings:
    refusals = {
        "CRAWL_POLITENESS_KEY": (
            str(read.value("CRAWL_POLITENESS_KEY")).strip().lower() == "ip",
            "which cannot hold across workers: a host has its worker before its address is known. Use host or domain.",
        ),
        "CRAWL_COVERAGE": (read.share("CRAWL_COVERAGE"), "but no worker knows what all have covered."),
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
