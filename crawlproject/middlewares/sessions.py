"""Logs in to the sites of ``CRAWL_SITES``, sends their requests in that session, and renews it when it ends."""

from collections.abc import Iterable
from contextlib import suppress
from math import inf
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes

from crawlproject.formats import credentials, urls, warc
from crawlproject.formats.document import Document
from crawlproject.frontier.hosts import Site
from crawlproject.frontier.leases import SitePreparation
from crawlproject.middlewares.base import CrawlMiddleware
from crawlproject.middlewares.shared_downloads import SharedDownloads
from crawlproject.middlewares.site_health import requeue_without_retry
from crawlproject.model import NO_PARENT
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.logins.client import SENT_BY, LoginClient
from crawlproject.runtime.logins.keeper import SessionKeeper
from crawlproject.runtime.masking import LogFilter
from crawlproject.runtime.sessions import LoginRefused, LoginUnavailable, Session, cookie_pairs, cookies_in
from crawlproject.runtime.side_requests import OURS, PROBE, as_document
from crawlproject.runtime.slots import site_of
from crawlproject.runtime.turns import FOR_BROWSER

_REFUSED = "its login was refused"
_UNAVAILABLE = "its login does not answer"
_ADDED = "_crawl_session_headers"
"""In ``meta``: the names of the headers that a session has put on a request, or on the one that it is a copy of."""


class SessionMiddleware(CrawlMiddleware):
    """Adds a session's cookies and headers as a request leaves, and takes them off again as its response returns.

    It stands between Scrapy's cookie middleware and the downloader. So no redirect, retry or stored request inherits
    them, and Scrapy's jar, which knows no ports or sites, never holds them.
    """

    def __init__(self, crawler: Crawler) -> None:
        if not crawler.settings["CRAWL_SITES"]:
            raise NotConfigured
        super().__init__(crawler)
        self._sent = WeakKeyDictionary[Request, tuple[Session, int]]()
        self._logins = SharedDownloads[Session, None]()
        self._tests = SharedDownloads[Session, bool]()
        self._outages: dict[Session, str] = {}

    def _open(self, crawl: Crawl) -> None:
        self._sessions = crawl.sessions
        self._keepers: dict[Session, SessionKeeper] = {}
        for session in crawl.sessions:
            client = LoginClient(session, crawl.sessions, crawl.side_requests, crawl.robots, crawl.erased)
            self._keepers[session] = SessionKeeper(session, client, self._crawler.stats, self._hosts.clock)
        for site in self._hosts.sites:
            if site.trouble == _REFUSED:  # in an earlier run, whose password may have been corrected
                site.paused_until = 0.0
                self._hosts.site_up(site)
        if self._keepers:
            crawl.components.preparers.append(self._prepare)
            crawl.components.has_lost_session = self._has_lost_session
            self._log_filter = LogFilter([session.masks for session in crawl.sessions])
            self._log_filter.install()
            self._crawler.signals.connect(self._log_filter.remove, signals.engine_stopped)
            # A later middleware may return a request in place of ours, and then no process_response() is called.
            self._crawler.signals.connect(_remove_headers, signals.request_scheduled)

    # Logging in.

    async def _prepare(self, preparation: SitePreparation, like: Request | None) -> float:
        site = preparation.site
        url = f"{site.origin}/" if preparation.url_id == NO_PARENT else self._crawl.store.url(preparation.url_id)
        session = self._sessions.of(url)
        if session is None or await self._is_open(session, like):
            return inf
        self._hold(session, site)
        return 0.0

    async def _is_open(self, session: Session, like: Request | None) -> bool:
        """Log in if need be, once for all who wait. Return whether there is a session."""
        if not session.is_open:
            keeper = self._keepers[session]
            keeper.client.like = like
            try:
                await self._logins.share(session, keeper.open)
            except LoginUnavailable as error:
                self._note_outage(session, error)
            else:
                self._outages.pop(session, None)
        return session.is_open

    def _note_outage(self, session: Session, error: Exception) -> None:
        self._outages[session] = f"{_UNAVAILABLE}: {session.masks.apply_to_text(str(error))}"

    def _hold(self, session: Session, site: Site) -> None:
        """Keep a site's URLs queued until it is time to log in again."""
        site.prepared_until = 0.0
        if session in self._outages:
            self._hosts.site_down(site, self._outages[session])
        elif session.refusal and self._sessions.is_shared(site.origin):
            session.is_withheld = True
        elif session.refusal:
            self._hosts.pause_site(site, _REFUSED)
            site.paused_until = self._keepers[session].retry_at

    def _later(self, session: Session, request: Request) -> Request:
        """Return the request that fetches a page once there is a session again."""
        if attempt := self._crawl.attempts.get(request):
            self._hold(session, site_of(self._hosts, request))
            attempt.is_archived = False
            return requeue_without_retry(attempt)
        if session.refusal or session in self._outages:
            raise IgnoreRequest(f"{session.name}: {self._outages.get(session, _REFUSED)}")
        return request.replace(dont_filter=True)

    # Requests go out.

    async def process_request(self, request: Request) -> Request | None:
        self._join()
        _remove_headers(request)  # engine.download() follows a replaced request without scheduling it
        session: Session | None = request.meta.get(SENT_BY, self._sessions.of(request.url))
        if session is None:
            return None
        if _is_page(request) and not session.is_open:
            with self._waiting(request):
                if not await self._is_open(session, request):
                    return self._later(session, request)
        headers = session.headers_for(request.url)
        others = cookies_in(request.headers)
        if "Cookie" in headers:
            own = cookie_pairs(headers["Cookie"])
            headers["Cookie"] += "".join(f"; {name}={value}" for name, value in others.items() if name not in own)
        request.headers.update(headers)
        request.meta[_ADDED] = ["Cookie", *session.settings.headers]
        request.meta["dont_cache"] = True  # Scrapy's cache would store the headers, and answer with old pages
        self._sent[request] = session, session.number
        return None

    def _take_off(self, request: Request) -> None:
        if attempt := self._crawl.attempts.get(request):
            attempt.has_cookies = b"Cookie" in request.headers
        _remove_headers(request)

    # Responses come back.

    def process_exception(self, request: Request, exception: Exception) -> None:
        if self._sent.pop(request, None):
            self._take_off(request)

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        if (sent := self._sent.pop(request, None)) is None:
            return response
        session, number = sent
        self._take_off(request)
        if _is_page(request) and (number != session.number or not session.is_open):
            return self._later(session, request)
        before = session.cookies_for(request.url)
        self._keep_cookies(session, request, response, before)
        if SENT_BY in request.meta:
            return response
        if _is_page(request):
            try:
                has_ended = await self._has_ended(session, request, response, before)
            except (LoginUnavailable, LoginRefused) as error:  # nothing can be told now
                self._note_outage(session, error)
                session.is_open, has_ended = False, True
            if has_ended or number != session.number:
                return self._later(session, request)
        return self._without_secrets(session, request, response)

    def _without_secrets(self, session: Session, request: Request, response: Response) -> Response:
        """Mask a response. A spider's own callback and a page's scripts keep the tokens, which they send back."""
        attempt = self._crawl.attempts.get(request)
        is_ours = attempt.is_read if attempt else OURS in request.meta
        if not is_ours or FOR_BROWSER in request.meta:  # the renderer masks what the scripts make of it
            return _masked(session, response, tokens=False)
        masked = _masked(session, response, tokens=True)
        if masked is not response and self._crawl.options.renders:
            session.bodies_with_tokens[request] = session.masks.apply(_document(request, response).body, tokens=False)
        return masked

    async def _has_lost_session(self, request: Request, page: Document | None, number: int) -> bool:
        """Judge a rendered page as its response was judged, since a shell is the same with a session and without.

        If the session has ended, see to it that the page waits for the next one, at no cost to its tries.
        """
        session = self._sessions.of(request.url)
        assert session is not None
        keeper = self._keepers[session]
        is_suspicious = page is not None and keeper.is_suspicious(page)
        if is_suspicious and session.is_open and number == session.number:
            try:
                await self._tests.share(session, lambda: keeper.has_ended(request.url))
            except (LoginUnavailable, LoginRefused) as error:  # nothing can be told now
                self._note_outage(session, error)
                session.is_open = False
        is_lost = not session.is_open or (is_suspicious and number != session.number)
        if is_lost:
            self._later(session, request)
        return is_lost

    def _keep_cookies(self, session: Session, request: Request, response: Response, held: Iterable[str]) -> None:
        """Move a login's cookies to its session, and later its renewed ones and new tokens. Leave the rest."""
        kept, left = list[bytes](), list[bytes]()
        for line in response.headers.getlist(b"Set-Cookie"):
            name, _, value = line.decode(errors="replace").partition(";")[0].strip().partition("=")
            is_sessions = SENT_BY in request.meta or name in held or credentials.is_login_token(name, value)
            (kept if is_sessions else left).append(line)
        if kept:
            session.keep_cookies(request.url, kept)
            response.headers.setlist(b"Set-Cookie", left or [b""])  # that a redirect sets a cookie still matters

    async def _has_ended(self, session: Session, request: Request, response: Response, held: Iterable[str]) -> bool:
        keeper = self._keepers[session]
        has_lost_cookie = bool(set(held) - session.cookies_for(request.url).keys())
        is_suspicious = keeper.is_suspicious(_document(request, response))
        if not is_suspicious and not has_lost_cookie:
            return False
        with self._waiting(request):
            has_ended = await self._tests.share(session, lambda: keeper.has_ended(request.url))
        # A site also deletes the cookie of a session that has expired, but then it asks for a login.
        if has_ended and not is_suspicious and keeper.is_loss_certain:
            keeper.ban(request.url)
        return has_ended


def _remove_headers(request: Request) -> None:
    for name in request.meta.pop(_ADDED, ()):
        request.headers.pop(name, None)


def _is_page(request: Request) -> bool:
    """Return whether a request needs the session, unlike one for robots.txt or of the login itself."""
    return SENT_BY not in request.meta and (OURS not in request.meta or PROBE in request.meta)


def _exchange(response: Response) -> warc.Exchange:
    pairs = [(name, value) for name, values in response.headers.items() for value in values]
    return warc.Exchange(response.url, 0.0, response.status, pairs, response.body)


def _document(request: Request, response: Response) -> Document:
    body = b""
    with suppress(ValueError):  # Scrapy reports a body that cannot be decompressed
        body = warc.content(_exchange(response))
    return as_document(urls.as_sent(request.url), response, body)


def _masked(session: Session, response: Response, *, tokens: bool) -> Response:
    exchange = _exchange(response)
    masked = session.masks.apply_to_exchange(exchange, tokens=tokens)
    if masked == exchange:
        return response
    headers = Headers()
    for name, value in masked.headers:
        headers.appendlist(name, value)
    kind = responsetypes.from_args(headers=headers, url=response.url, body=masked.body)
    parts = {name: getattr(response, name) for name in Response.attributes}
    parts.update(headers=headers, body=masked.body)
    return kind(**parts)
