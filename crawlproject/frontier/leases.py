"""The two kinds of work that the frontier hands out."""

from dataclasses import dataclass

from crawlproject.frontier.hosts import Host, Site
from crawlproject.frontier.sites import SiteSettings


@dataclass(slots=True, eq=False)
class Lease:
    """The right to fetch one URL once. Each try gets a new lease, so a late answer cannot end a later try."""

    id: int
    url: str
    kind: int
    site: Site
    host: Host
    holds_host: bool = True
    unsent: bool = True
    owner: SiteSettings | None = None
    """Its site in ``CRAWL_SITES``."""
    is_guess: bool = False
    """Whether its URL is only a guess at a sitemap's address, so that no answer is a failure."""


@dataclass(slots=True, eq=False)
class SitePreparation:
    """The order to get a site's address and robots.txt before its first lease. Its host waits meanwhile."""

    site: Site
    host: Host
    url_id: int
