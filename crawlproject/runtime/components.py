"""What the components that Scrapy builds add to a crawl."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from scrapy import Request

from crawlproject.formats.document import Document
from crawlproject.frontier.leases import SitePreparation
from crawlproject.runtime.attempt import Attempt

Preparer = Callable[[SitePreparation, Request | None], Awaitable[float]]
"""Prepares a site, given its next request if that exists yet. Returns until when that holds; 0 if it failed."""


@dataclass
class Components:
    """What middlewares, pipelines and extensions add to a crawl. Scrapy builds them, so each registers as it opens."""

    preparers: list[Preparer] = field(default_factory=list)
    recorders: list[Callable[[Attempt], None]] = field(default_factory=list)
    """Each is called when Scrapy has finished with an attempt, before its visit is stored."""
    has_lost_session: Callable[[Request, Document | None, int], Awaitable[bool]] | None = None
    """Given a page's request, its rendering and its session's number: whether it must be fetched after a new login."""
    keeps_gaps: bool = False
    keeps_bodies: bool = False
