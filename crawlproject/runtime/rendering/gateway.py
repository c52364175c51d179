"""Answers a browser's requests through Scrapy's downloader, so that they are as polite as any other request."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import DeferredSemaphore

from crawlproject._compat.hooks import Engine
from crawlproject.download.browser import BrowserRequest, BrowserResponse, header_pairs
from crawlproject.download.faults import HostPaused, fault_of, trouble
from crawlproject.formats import urls
from crawlproject.formats.printing import printable
from crawlproject.frontier.hosts import Hosts
from crawlproject.model import REDIRECTS, FaultKind
from crawlproject.runtime.attempt import Attempt, Forbidden
from crawlproject.runtime.rendering.blocks import Block
from crawlproject.runtime.rendering.cache import ResourceCache
from crawlproject.runtime.rendering.identity import PageIdentity
from crawlproject.runtime.rendering.permissions import CODE, DATA, MEDIA, Permissions
from crawlproject.runtime.secrets import may_be_key
from crawlproject.runtime.slots import site_of
from crawlproject.runtime.turns import TURN, Turn

logger = logging.getLogger(__name__)

# The limits of one page. What comes from the cache does not count.
MAX_REQUESTS = 300
MAX_BYTES = 64 * 1024 * 1024
MAX_AT_ONCE = 4
MAX_SECONDS = 300.0
MAX_REDIRECTS = 10

MAX_SHOWN_URL = 150
_BLOCKING_FAULTS = {FaultKind.ADDRESS_REFUSED: Block.PRIVATE_ADDRESS, FaultKind.TOO_LARGE: Block.TOO_LARGE}


@dataclass
class Outcome:
    """What a page has had to do without."""

    blocked: Counter[Block] = field(default_factory=Counter)
    """How many requests were not sent, by reason. Those that no page needs are left out."""
    examples: dict[Block, str] = field(default_factory=dict)
    """The first address for each reason, without its query."""
    failure: str = ""
    """The first request for code or data that failed, and how. If there is one, another try may show more."""
    missing: str = ""
    """The same for another site's scripts and style sheets. Many a page names a dead one, and is whole without it."""

    @property
    def has_met_limit(self) -> bool:
        """Whether code or data was left out only because there was too much of it."""
        return Block.TOO_MANY in self.blocked or Block.TOO_LARGE in self.blocked

    @property
    def detail(self) -> str:
        """Say in one line what was blocked, or nothing if nothing was."""
        parts = [f"{count} {why} ({self.examples[why]})" for why, count in self.blocked.most_common()]
        return f"blocked requests: {', '.join(parts)}" if parts else ""


class _Blocked(Exception):
    def __init__(self, why: Block) -> None:
        self.why = why


@dataclass(frozen=True, kw_only=True)
class Gateway:
    """What the rendered pages of one crawl share."""

    crawler: Crawler
    engine: Engine
    hosts: Hosts
    permissions: Permissions
    cache: ResourceCache
    identity_of: Callable[[Attempt], PageIdentity]
    may_send: Callable[[Attempt], bool]
    """Whether a page is still this process's to fetch."""

    def open(self, attempt: Attempt) -> "PageRequests":
        """Begin a page's turn. The attempt keeps its lease until that is closed, so its host's other pages wait."""
        self.permissions.note_page(attempt)
        return PageRequests(self, attempt)


class PageRequests:
    """The requests of one rendering."""

    def __init__(self, gateway: Gateway, attempt: Attempt) -> None:
        self._gateway = gateway
        self._stats = gateway.crawler.stats
        self._attempt = attempt
        self._permissions = gateway.permissions
        self._identity = gateway.identity_of(attempt)
        self._places = DeferredSemaphore(MAX_AT_ONCE)
        self._requests = self._bytes = 0
        self._outcome = Outcome()
        self._is_closed = False
        hosts = gateway.hosts
        self._turn = Turn(inf)
        if attempt.lease.holds_host:
            self._turn.hosts.add(hosts.of(site_of(hosts, attempt.request)))

    async def fetch(self, request: BrowserRequest) -> BrowserResponse | None:
        """Return the response at the end of a request's redirects, or ``None`` if it is blocked or has failed."""
        try:
            request = replace(request, url=urls.as_sent(urls.resolve(request.url) or ""))
            for _ in range(MAX_REDIRECTS + 1):
                response = await self._hop(request)
                if response.status not in REDIRECTS or not response.headers.get(b"Location"):
                    return self._answer(request, response)
                request = _redirected(request, response)
            raise _Blocked(Block.BAD_REDIRECT)
        except Exception as error:
            if why := _block_of(error):
                self._note_block(request, why)
            else:
                self._note_failure(request, trouble(fault_of(error)))
            return None

    def close(self) -> Outcome:
        """End the turn. The requests that still wait are not sent."""
        self._is_closed = True
        self._turn.end()
        return self._outcome

    async def _hop(self, asked: BrowserRequest) -> Response:
        if why := self._permissions.objection(asked, self._attempt):
            raise _Blocked(why)
        if await self._permissions.leads_inwards(asked.url, self._attempt):
            raise _Blocked(Block.PRIVATE_ADDRESS)
        request = self._identity.request(asked)
        download = partial(self._download, request, asked.kind)
        if asked.method != "GET" or b"Range" in request.headers:
            return await download()
        key = self._identity.cache_key(asked, request)
        return await self._gateway.cache.get(key, download, is_file=asked.kind in CODE | MEDIA)

    async def _download(self, request: Request, kind: str) -> Response:
        gateway = self._gateway
        share = 0.5 if kind in MEDIA else 1  # pictures must leave room for the data that comes after them
        if self._requests >= share * MAX_REQUESTS:
            raise _Blocked(Block.NOT_NEEDED if kind in MEDIA else Block.TOO_MANY)
        self._requests += 1
        # The time counts from the first request, since the page may have had to wait for the browser.
        self._turn.deadline = min(self._turn.deadline, gateway.hosts.clock() + MAX_SECONDS)
        await maybe_deferred_to_future(self._places.acquire())
        try:
            if gateway.engine.closing or not gateway.may_send(self._attempt):
                raise HostPaused("the crawl is stopping, or the page is another worker's by now")
            if gateway.hosts.clock() > self._turn.deadline:
                raise HostPaused(f"the page's requests have taken over {MAX_SECONDS:.0f} s")
            if (room := int(share * MAX_BYTES) - self._bytes) <= 0:
                raise _Blocked(Block.TOO_LARGE)
            limit = min(gateway.crawler.settings.getint("DOWNLOAD_MAXSIZE") or room, room)
            request.meta.update({TURN: self._turn, "download_maxsize": limit})
            try:
                response = await gateway.crawler.engine.download_async(request)
            except Exception as error:
                if fault_of(error).kind == FaultKind.TOO_LARGE:
                    self._bytes += limit // 2  # it may have been refused by its headers, or only at the limit
                raise
            self._bytes += len(response.body)
        finally:
            self._places.release()
        self._stats.inc_value("render/requests")
        self._identity.keep_cookies(request.url, response)
        return response

    def _answer(self, asked: BrowserRequest, response: Response) -> BrowserResponse:
        if response.status >= 500 or response.status in (408, 429):
            self._note_failure(asked, f"HTTP {response.status}")
        return BrowserResponse(asked.url, response.status, header_pairs(response.headers), response.body)

    def _note_block(self, asked: BrowserRequest, why: Block) -> None:
        if self._is_closed:
            return
        logger.debug("Blocked (%s): %s on %s", why, self._shown(asked.url), self._attempt.lease.url)
        if asked.kind in MEDIA:
            why = Block.NOT_NEEDED
        self._stats.inc_value(why.stat)
        if why != Block.NOT_NEEDED:
            self._outcome.blocked[why] += 1
            self._outcome.examples.setdefault(why, self._shown(asked.url))

    def _note_failure(self, asked: BrowserRequest, how: str) -> None:
        if self._is_closed:
            return
        failure = f"{self._shown(asked.url)}: {self._masked(how)}"
        logger.debug("Failed: %s on %s", failure, self._attempt.lease.url)
        self._stats.inc_value("render/failed_requests")
        if asked.kind in CODE and not self._identity.is_same_site(asked.url):
            self._outcome.missing = self._outcome.missing or failure
        elif asked.kind in CODE | DATA:
            self._outcome.failure = self._outcome.failure or failure

    def _shown(self, url: str) -> str:
        """Return an address as it may be stored and printed. A script's query often holds a key."""
        return printable(self._masked(urls.redact(url.partition("?")[0])))[:MAX_SHOWN_URL]

    def _masked(self, text: str) -> str:
        session = self._identity.session
        return session.masks.apply_to_text(text) if session else text


def _block_of(error: Exception) -> Block | None:
    """Return the rule that has stopped a request, or ``None`` if it has failed."""
    if isinstance(error, _Blocked):
        return error.why
    if isinstance(error, Forbidden):
        return Block.ROBOTS_TXT
    kind = fault_of(error).kind
    if kind == FaultKind.OTHER and isinstance(error, IgnoreRequest) and not isinstance(error, HostPaused):
        return Block.IGNORED
    return _BLOCKING_FAULTS.get(kind)


def _redirected(asked: BrowserRequest, response: Response) -> BrowserRequest:
    """Return the request that follows a redirect (Fetch Standard, "HTTP-redirect fetch")."""
    target = urls.location(response.headers.getlist(b"Location")[-1], asked.url)
    if target is None or not target.startswith(("http://", "https://")):
        raise _Blocked(Block.BAD_REDIRECT)
    dropped = {"cookie"}
    if urls.origin(target) != urls.origin(asked.url):
        dropped |= {"authorization", "referer"}
        dropped |= {
            name.lower() for name, value in asked.headers.items() if may_be_key((name.encode(), value.encode()))
        }
    if asked.method == "POST" and response.status not in (307, 308):
        asked = replace(asked, method="GET", body=b"")
        dropped.add("content-type")
    headers = {name: value for name, value in asked.headers.items() if name.lower() not in dropped}
    return replace(asked, url=urls.as_sent(target), headers=headers)
