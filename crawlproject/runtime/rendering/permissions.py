"""Decides which of a browser's requests may be sent. robots.txt and names' addresses are judged on the way out.

The scope and ``CRAWL_ALLOW`` apply only to pages. A script's POST is sent, since applications ask for data that way. A
form's POST, a GraphQL mutation and other methods that write are not.
"""

import re
from collections.abc import Callable
from ipaddress import ip_network

from scrapy import Request
from scrapy.crawler import Crawler

from crawlproject._compat.hooks import Engine
from crawlproject.download import addresses
from crawlproject.download.browser import BrowserRequest
from crawlproject.formats import urls
from crawlproject.formats.addresses import is_public, literal
from crawlproject.frontier.scope import Scope
from crawlproject.model import NO_PARENT, Kind, Reason
from crawlproject.options.values import Reader
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.rendering.blocks import Block
from crawlproject.runtime.sessions import Sessions
from crawlproject.runtime.turns import FOR_BROWSER
from crawlproject.storage.erasures import Erasures

# Chromium's resource types. Workers' scripts and some modules come as "other".
CODE = frozenset(("script", "stylesheet", "other"))
DATA = frozenset(("xhr", "fetch", "preflight"))
MEDIA = frozenset(("image", "font", "media", "texttrack"))
FRAME = "document"

_GRAPHQL_MUTATION = re.compile(rb'"query"\s*:\s*"(?:\s|\\[nrt])*+mutation\b')


_BY_REASON = {Reason.PRIVATE_ADDRESS: Block.PRIVATE_ADDRESS, Reason.DENIED: Block.DENIED}


class Permissions:
    def __init__(
        self,
        crawler: Crawler,
        engine: Engine,
        scope: Scope,
        erased: Erasures,
        sessions: Sessions,
        *,
        wants_assets: bool,
    ) -> None:
        self._crawler = crawler
        self._scope = scope
        self._erased = erased
        self._sessions = sessions
        self._kinds = CODE | DATA | {FRAME} | (MEDIA if wants_assets else set())
        words = Reader(crawler.settings).words("CRAWL_ALLOW_NETWORKS")
        self._networks = [ip_network(word, strict=False) for word in words]
        has_guard = scope.settings.networks is not None
        self._guard = None if has_guard else _BrowserGuard(crawler, engine, self._is_open_to_all)

    def note_page(self, attempt: Attempt) -> None:
        if self._guard:
            self._guard.note(attempt.request)

    def objection(self, asked: BrowserRequest, page: Attempt) -> Block | None:
        """Return why a request, or one hop of its redirects, must not be sent."""
        scope, url = self._scope, asked.url
        if asked.kind not in self._kinds:
            return Block.NOT_NEEDED
        if not _is_read(asked):
            return Block.WRITE
        if not url.startswith(("http://", "https://")) or not urls.can_exist(origin := urls.origin(url)):
            return Block.BAD_ADDRESS
        for owner in {page.lease.owner, scope.site_map.of(url, origin)}:
            if reason := scope.judge(url, origin, Kind.ASSET, 1, owner=owner):
                return _BY_REASON.get(reason, Block.BAD_ADDRESS)
        if self._erased.covers(url):
            return Block.ERASED
        withheld = self._sessions.check(NO_PARENT, url)
        if withheld and withheld.reason == Reason.ACTION_LINK:
            return Block.LOGOUT
        return None

    async def leads_inwards(self, url: str, page: Attempt) -> bool:
        """Return whether a public page asks for a private address that another seed has opened.

        A link may lead there. But a script could also post to it, or read its answer and pass that on.
        """
        name, page_name = urls.hostname(url), urls.hostname(page.request.url)
        if name == page_name or not (self._guard or self._scope.seed_addresses):
            return False
        is_proxied = bool(page.request.meta.get("proxy"))  # then the names are the proxy's to look up
        source, target = literal(page_name), literal(name)
        if source is None and page.response is not None and not is_proxied:
            source = page.response.ip_address
        if source is not None and not is_public(str(source)):
            return False
        if target is None and not is_proxied:
            return not all(map(self._is_open_to_all, await addresses.resolve(self._crawler, name)))
        return target is not None and not self._is_open_to_all(str(target))

    def _is_open_to_all(self, address: str) -> bool:
        ip = literal(address)
        return is_public(address) or (ip is not None and any(ip in network for network in self._networks))


def _is_read(asked: BrowserRequest) -> bool:
    """Return whether a request may only be asking. Applications post their queries, as GraphQL does."""
    if asked.method == "POST":
        return asked.kind in DATA and not _GRAPHQL_MUTATION.search(asked.body)
    if asked.method == "OPTIONS":  # a CORS preflight, which names the method that is to follow
        return asked.headers.get("access-control-request-method", "GET") in ("GET", "HEAD", "POST")
    return asked.method in ("GET", "HEAD")


class _BrowserGuard:
    """The address guard for another project's spider, whose own requests may go anywhere.

    The browser may reach the hosts that the spider has asked for, as if they were seeds, and otherwise only public
    addresses and ``CRAWL_ALLOW_NETWORKS``.
    """

    def __init__(self, crawler: Crawler, engine: Engine, is_open_to_all: Callable[[str], bool]) -> None:
        self._own_names: set[str] = set()
        addresses.guard(crawler, engine, lambda name, address: name in self._own_names or is_open_to_all(address))
        engine.before_download(self.note)  # added last, so it is called first

    def note(self, request: Request) -> None:
        if FOR_BROWSER not in request.meta:
            self._own_names.add(urls.hostname(request.url))
