"""The seam through which a feature sees each request and its response. It has no Scrapy types."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from crawlproject.formats.document import Document
from crawlproject.frontier.leases import Lease
from crawlproject.model import Visit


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
    """Whether a step has added headers to it."""

    is_text: bool = False
    """Whether its response is text of any kind."""

    # What the steps have found, beside the visit.
    is_revisit: bool = False
    """Whether it is fetched only to see if it has changed, and not for the requests that its callback makes."""
    is_not_modified: bool = False
    lost_from: str | None = None
    """The missing or damaged archive file that held its page's copy."""
    is_sitemap: bool = False
    duplicate_of: str | None = None
    similar_to: str | None = None


class RequestExtras(NamedTuple):
    headers: Mapping[str, str] = {}
    """Those that the request has already are left as they are."""
    bypasses_cache: bool = False


class Retry:
    """Drop the response, and ask again in the host's next turn, within the same place in the budget."""


class Stop:
    """Keep the response from the later steps and the spider. Its visit is stored all the same."""


class ResponseStep:
    """Sees each request as it leaves, its response before the spider does, and its end. Override what you need."""

    def prepare(self, fetch: Fetch) -> RequestExtras | None:
        """Return what to add to a request that is about to leave."""
        return None

    def inspect(self, fetch: Fetch, document: Document) -> Retry | Stop | None:
        """Add to ``fetch`` what a response shows. Return ``None`` to pass it on. An error fails only this page."""
        return None

    def finish(self, fetch: Fetch) -> None:
        """See a visit just before it is stored, with the spider's requests or its failure. It may have no document."""
