"""The seam through which a feature sees each request and its response. It has no Scrapy types."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from crawlproject.formats.document import Document
from crawlproject.frontier.hosts import Site
from crawlproject.frontier.leases import Lease
from crawlproject.model import Reason, State, Visit


@dataclass(slots=True, eq=False, kw_only=True)
class Fetch:
    """One lease's request, and what has come of it so far."""

    lease: Lease
    visit: Visit = field(default_factory=Visit)
    document: Document | None = None

    # The request.
    is_plain_get: bool = False
    """Whether it is a GET without a body, which is safe to repeat."""
    is_read: bool = False
    """Whether we read its page and follow the links. If not, only the spider's own callback does."""
    needs_body: bool = False
    """Whether a 304 would not do: a browser needs the page, and a validator may be what made a server fail."""
    keeps_body: bool = False
    """Whether the crawl archives bodies."""
    has_extras: bool = False
    """Whether a step has added headers to it, other than ``Cache-Control``."""
    cache_control: str = ""
    """What a step has asked of the caches on its way."""
    is_retry: bool = False
    """Whether a try before it has failed."""
    has_cookies: bool = False
    """Whether it was sent with any. That is known once it has a response."""

    number: int = 0
    """Grows from one request to the next, if a step counts them."""
    is_text: bool = False
    """Whether its response is text of any kind."""

    # What the steps have found, beside the visit.
    is_revisit: bool = False
    """Whether it is fetched only to see if it has changed, and not for the requests that its callback makes."""
    is_not_modified: bool = False
    cache_age: float = 0.0
    """The age in seconds of a cache's copy that answered a revisit."""
    lost_from: str | None = None
    """The missing or damaged archive file that held its page's copy."""
    is_sitemap: bool = False
    duplicate_of: str | None = None
    similar_to: str | None = None
    is_archived: bool = True

    def discard(self, reason: Reason, detail: str) -> None:
        """Fail the visit and forget its response, so that the page stays as its last good visit saw it."""
        self.visit.end(State.FAILED, reason, detail)
        self.document, self.is_archived = None, False


class RequestExtras(NamedTuple):
    headers: Mapping[str, str] = {}
    """Those that the request has already are left as they are."""
    bypasses_cache: bool = False
    """Whether Scrapy's HTTP cache is left out."""
    cache_control: str = ""
    """For the other caches. The user's own ``Cache-Control`` is left as it is."""


class Retry(NamedTuple):
    """Drop the response, and ask again in the host's next turn, within the same place in the budget."""

    is_failure: bool = False
    """Whether it uses up one of the page's tries, and waits as after a failed download."""


class Stop:
    """Keep the response from the spider. The later steps see it, and its visit is stored."""


class Hold:
    """Keep the response from the later steps and the spider, until a :class:`HoldingStep` releases it."""


class Wait(NamedTuple):
    """Do slow work in another thread while the crawl goes on, and then show the response to this step again."""

    work: Callable[[], object]


class Await(NamedTuple):
    """Like :class:`Wait`, for work that awaits on the crawl's own loop. Many may be under way, and may download."""

    work: Callable[[], Awaitable[object]]


Answer = Retry | Stop | Hold | Wait | Await | None


class ResponseStep:
    """Sees each request as it leaves, its response before the spider does, and its end. Override what you need."""

    def prepare(self, fetch: Fetch) -> RequestExtras | None:
        """Return what to add to a request that is about to leave."""
        return None

    def note_probe(self, url: str) -> None:
        """See a request that leaves outside the queue, and whose response no step inspects."""

    def inspect(self, fetch: Fetch, document: Document) -> Answer:
        """Add to ``fetch`` what a response shows. Return ``None`` to pass it on. An error fails only this page.

        The later steps see ``fetch.document``, which a step may replace.
        """
        return None

    def finish(self, fetch: Fetch) -> None:
        """See a visit just before it is stored, with the spider's requests or its failure. It may have no document."""


class Release(NamedTuple):
    """The end of a :class:`Hold`. Unless the response is accepted, it is forgotten and its URL is queued again."""

    fetch: Fetch
    is_accepted: bool
    is_dropped: bool = False
    """Whether a URL whose response is not accepted is skipped instead."""


class Prober(Protocol):
    """Asks one site for pages outside the queue and the budget. The answers are not archived."""

    def allows(self, url: str) -> bool:
        """Return whether robots.txt lets us ask for a URL."""

    async def get(self, url: str, *, follows_redirects: bool = True) -> Document | None:
        """Return the response, or ``None`` if there is none. Redirects are followed only to see if they lead back."""

    def is_noindex(self, document: Document) -> bool:
        """Return whether a visit would note that a response says noindex."""


class HoldingStep(ResponseStep):
    """A step that may hold responses back and probe their sites. A crawl has one; this class holds nothing."""

    def review(self, fetch: Fetch) -> Hold | None:
        """See a fetch that the spider has finished with, before it is archived and stored."""
        return None

    def sites_to_probe(self, site: Site | None = None) -> Iterable[Site]:
        """Release what need not wait, at one site or all. Return the sites to prepare now, even without a lease."""
        return ()

    def stop(self) -> None:
        """Release what needs no probe, because the crawl is closing. The rest is fetched again by the next run."""

    def unsettled(self) -> Iterable[int]:
        """Return the URLs whose first visits in a refresh have been let through, but may yet be taken back."""
        return ()

    def take_released(self) -> list[Release]:
        return []

    async def prepare_site(self, site: Site, url: str, prober: Prober) -> bool:
        """Return whether a site, whose next URL is ``url``, may be crawled. If not, pause it. Its host waits."""
        return True
