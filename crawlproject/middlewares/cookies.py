"""Decides which cookies go with a request, beside those of a login."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.exceptions import NotConfigured
from scrapy.http import Headers, Response

from crawlproject._compat.cookies import cookies_for
from crawlproject.formats import urls
from crawlproject.formats.credentials import is_login_token
from crawlproject.middlewares.base import CrawlMiddleware
from crawlproject.model import NO_PARENT, Flag
from crawlproject.runtime.assembly import crawl_of
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.sessions import cookie_pairs, cookies_in, same_site
from crawlproject.runtime.side_requests import OURS

MAX_REMEMBERED = 10_000
"""Of so many of the latest responses, the cookies that were not kept can still go on to a redirect or a form."""


class _Given(NamedTuple):
    """The ``Set-Cookie`` headers of one response."""

    key: int
    url: str
    headers: list[bytes]


class _Hop(NamedTuple):
    """A request that the crawl has made by itself, and the keys of the redirects that have led to it."""

    key: int
    before: Sequence[int]

    @property
    def loop(self) -> Sequence[int]:
        """The redirects since it was first asked for, if they have come back to it."""
        return self.before[self.before.index(self.key) :] if self.key in self.before else ()


class ChainCookiesMiddleware(CookiesMiddleware):
    """Scrapy's cookie middleware, except that a followed link's cookies last only for its own chain of redirects.

    The jar keeps those of the user, of a subclass's own requests, of seeds, and of a chain that returns to a URL it
    has asked for, which is how a site starts a session. A login also gets the cookies of the page with its form, and
    any page may renew its token.
    """

    def __init__(self, debug: bool = False) -> None:
        super().__init__(debug)
        self._unkept = OrderedDict[int, list[_Given]]()
        """By a URL's key: what its response, and the redirects that led to it, have set."""
        self._logged_in: set[str] = set()
        """The domains that were sent a form or the user's own cookies."""

    @cached_property
    def _crawl(self) -> Crawl:
        return crawl_of(self.crawler)  # Scrapy builds its middlewares before the scheduler opens the crawl

    def process_request(self, request: Request, spider: Spider | None = None) -> Request | Response | None:
        if request.body or request.cookies:
            self._logged_in.add(_domain(request))
        lent: list[_Given] = []
        if self._unkept and not request.meta.get("dont_merge_cookies"):
            kept, lent = self._inherited(request)
            for given in kept:
                super().process_response(*_exchange(given, request))
        if not lent:
            return super().process_request(request)
        scratch = self._scratch(request, [request.url, *(given.url for given in lent)])
        for given in lent:
            scratch.process_response(*_exchange(given, request))
        return scratch.process_request(request)

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        headers = response.headers.getlist(b"Set-Cookie")
        if not (headers or self._unkept) or request.meta.get("dont_merge_cookies"):
            return response
        if (hop := self._hop(request)) is None:
            return super().process_response(request, response)
        _, unkept = self._from_chain(hop)
        if hop.loop:
            super().process_response(request, response)
        elif headers:
            unkept.append(_Given(hop.key, request.url, headers))
            if self._logged_in and _domain(request) in self._logged_in:
                self._renew_tokens(request, response)
        self._remember(hop.key, unkept)
        return response

    def _hop(self, request: Request) -> _Hop | None:
        """Return a request's place in its chain, or ``None`` if the user asked for it."""
        if OURS in request.meta:  # for robots.txt, or a probe
            return _Hop(_key(request.url), list(map(_key, request.meta.get("redirect_urls", ()))))
        attempt, frontier = self._crawl.attempts.get(request), self._crawl.frontier
        if attempt is None:
            return None
        url_id = attempt.lease.id
        if frontier.table.has(url_id, Flag.SEED | Flag.STORED_REQUEST | Flag.MEMORY_REQUEST):
            return None
        return _Hop(frontier.table.key.item(url_id), frontier.redirects.hops_to(url_id))

    def _inherited(self, request: Request) -> tuple[list[_Given], list[_Given]]:
        """Return the earlier cookies that a request needs: those to keep from now on, and those only for itself."""
        if hop := self._hop(request):
            return self._from_chain(hop)
        attempt, table = self._crawl.attempts.get(request), self._crawl.frontier.table
        if attempt is None or attempt.is_read or (parent := table.parent.item(attempt.lease.id)) == NO_PARENT:
            return [], []
        # A subclass has made it from a followed page. A form's hidden token is often tied to that page's cookie.
        key = table.key.item(parent)
        return (self._unkept.pop(key, []), []) if request.body else ([], self._unkept.get(key, []))

    def _from_chain(self, hop: _Hop) -> tuple[list[_Given], list[_Given]]:
        # The latest hop may be missing, because another worker has fetched it.
        chain = next((self._unkept[key] for key in reversed(hop.before) if key in self._unkept), [])
        chain, loop = [given for given in chain if given.key in hop.before], hop.loop
        return [given for given in chain if given.key in loop], [given for given in chain if given.key not in loop]

    def _remember(self, key: int, unkept: list[_Given]) -> None:
        self._unkept.pop(key, None)
        if unkept:
            self._unkept[key] = unkept
        if len(self._unkept) > MAX_REMEMBERED:
            self._unkept.popitem(last=False)

    def _renew_tokens(self, request: Request, response: Response) -> None:
        """Keep the new value of a login's token, since some sites replace it as they go and refuse the old one."""
        name, scratch = request.meta.get("cookiejar"), self._scratch(request, [request.url])
        before = {(cookie.domain, cookie.path, cookie.name) for cookie in scratch.jars[name]}
        scratch.process_response(request, response)
        for cookie in scratch.jars[name]:
            if (cookie.domain, cookie.path, cookie.name) in before and is_login_token(cookie.name, cookie.value or ""):
                self.jars[name].set_cookie(cookie)

    def _scratch(self, request: Request, addresses: Iterable[str]) -> CookiesMiddleware:
        """Return Scrapy's middleware with a copy of the cookies that are kept for these URLs' hosts."""
        scratch, name = CookiesMiddleware.from_crawler(self.crawler), request.meta.get("cookiejar")
        for hostname in set(map(urls.hostname, addresses)):
            for cookie in cookies_for(self.jars[name], hostname):
                scratch.jars[name].set_cookie(cookie)
        return scratch


class DefaultCookieMiddleware(CrawlMiddleware):
    """Sends a ``Cookie`` of ``DEFAULT_REQUEST_HEADERS``, which Scrapy's cookie middleware drops.

    It names no domain and is often a login, so it goes only to the sites of the seeds or start requests.
    """

    def __init__(self, crawler: Crawler) -> None:
        given = Headers(crawler.settings.getdict("DEFAULT_REQUEST_HEADERS")).get(b"Cookie")
        if not given or not crawler.settings.getbool("COOKIES_ENABLED"):
            raise NotConfigured
        super().__init__(crawler)
        self._cookies = cookie_pairs(given.decode(errors="replace"))

    def _open(self, crawl: Crawl) -> None:
        table = crawl.frontier.table
        is_seed = table.flagged(Flag.SEED) & (table.parent[: table.size] == NO_PARENT)
        sites = np.unique(table.site[: table.size][is_seed]).tolist()
        self._origins = {same for site in sites for same in same_site(self._hosts.sites[site].origin)}

    def process_request(self, request: Request) -> None:
        self._join()
        if not (origin := urls.origin(request.url)) or request.meta.get("dont_merge_cookies"):
            return
        if origin not in self._origins and self._is_seed(request):
            self._origins |= same_site(origin)
        if origin in self._origins:
            from_jar = cookies_in(request.headers)
            request.headers[b"Cookie"] = "; ".join(map("=".join, (self._cookies | from_jar).items()))

    def _is_seed(self, request: Request) -> bool:
        if request.meta.get("redirect_urls"):
            return False
        attempt, table = self._crawl.attempts.get(request), self._crawl.frontier.table
        if attempt is None:
            return bool(request.meta.get("is_start_request"))
        return table.parent.item(attempt.lease.id) == NO_PARENT and table.has(attempt.lease.id, Flag.SEED)


def _exchange(given: _Given, later: Request) -> tuple[Request, Response]:
    """Return a request and a response that set these cookies again, in the jar of a later request."""
    request = Request(given.url, meta={"cookiejar": later.meta.get("cookiejar"), "verbatim_url": True})
    return request, Response(given.url, headers={b"Set-Cookie": given.headers})


def _key(url: str) -> int:
    return urls.key(urls.address(url))


def _domain(request: Request) -> str:
    return urls.registered_domain(urls.hostname(request.url))
