"""A lease on its way through Scrapy."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response, TextResponse
from scrapy.utils.asyncio import CallLaterResult

from crawlproject.download.faults import MAX_DETAIL, fault_of
from crawlproject.formats.printing import printable
from crawlproject.model import FaultKind, Lease, Reason, State, Visit
from crawlproject.storage.page_states import PageState


class Forbidden(IgnoreRequest):
    """robots.txt forbids a request."""

    def __init__(self, line: str) -> None:
        super().__init__("Forbidden by robots.txt")
        self.line = line


@dataclass(slots=True, eq=False)
class Attempt:
    lease: Lease
    request: Request
    visit: Visit = field(default_factory=Visit)
    response: Response | None = None
    children: dict[int, str] = field(default_factory=dict)
    """The ids of the requests that its callback has yielded, with their anchor texts."""
    repeats: Counter[int] = field(default_factory=Counter)
    retry: Request | None = None
    requeue_at: float | None = None
    """Set when its failure is the host's: it is queued again for that time, and uses up no retry."""
    grace: CallLaterResult | None = None
    duplicate_of: str | None = None
    similar_to: str | None = None
    copy: PageState | None = None
    """What the visit before has left, as this one brings it up to date."""
    is_revisit: bool = False
    """It is fetched only to see whether it has changed, and not for the requests that its callback makes."""
    not_modified: bool = False
    is_archived: bool = True

    @property
    def content_type(self) -> str:
        response = self.response
        if isinstance(response, TextResponse) and "playwright" in response.flags and "html" in self.visit.content_type:
            return f"text/html; charset={response.encoding}"  # the rendered page has been encoded anew
        return self.visit.content_type

    def got_response(self, response: Response, retry_codes: frozenset[int]) -> None:
        self.response = response
        visit = self.visit
        if not 100 <= response.status <= 999:  # Twisted takes any number, even one too long to store
            self.failed(Reason.DOWNLOAD_ERROR, "a malformed status line")
            return
        visit.status, visit.size = response.status, len(response.body)
        visit.content_type = header(response, b"Content-Type")[:MAX_DETAIL]
        if response.status in retry_codes:
            self.failed(Reason.SERVER_ERROR, f"HTTP {response.status}")

    def got_error(self, error: BaseException) -> None:
        kind, detail = fault_of(error)
        self.visit.fault = kind
        if isinstance(error, Forbidden):
            self.visit.end(State.SKIPPED, Reason.ROBOTS_TXT, error.line)
        elif kind == FaultKind.ADDRESS_REFUSED:
            self.visit.end(State.SKIPPED, Reason.PRIVATE_ADDRESS, detail)
        elif kind == FaultKind.TOO_LARGE:
            self.visit.end(State.FAILED, Reason.TOO_LARGE, "larger than DOWNLOAD_MAXSIZE")
        elif kind == FaultKind.TOO_MANY_REDIRECTS:
            self.visit.end(State.FAILED, Reason.BAD_REDIRECT, detail)
        elif isinstance(error, IgnoreRequest):
            self.visit.end(State.SKIPPED, Reason.IGNORED, detail)
        else:
            self.failed(Reason.DOWNLOAD_ERROR, detail)

    def got_redirect(self, request: Request) -> None:
        self.visit.end(State.DONE, Reason.REDIRECTED, request.url)
        status = request.meta.get("redirect_reasons", [None])[-1]
        self.visit.status = status if isinstance(status, int) else None

    def failed(self, reason: Reason, detail: str) -> None:
        """A later run tries a failed page again, but only the spider can know that a POST is safe to repeat."""
        repeatable = self.request.method in ("GET", "HEAD")
        self.visit.end(State.FAILED, reason if repeatable else Reason.POST_FAILED, detail)


def header(response: Response, name: bytes) -> str:
    return printable((response.headers.get(name) or b"").decode("latin-1"))
