"""Makes the Scrapy requests for a page's browser, with the page's agent and proxy, and only its own site's login."""

from collections.abc import Hashable

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http import Headers, Response

from crawlproject._compat.hooks import has_own_proxy
from crawlproject.download.browser import BrowserRequest
from crawlproject.formats import caching, urls
from crawlproject.frontier.sites import Sites
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.logins.client import SENT_BY
from crawlproject.runtime.secrets import may_be_key
from crawlproject.runtime.sessions import Sessions, cookies_in, same_site
from crawlproject.runtime.side_requests import SideRequests
from crawlproject.runtime.turns import FOR_BROWSER

# Those of the connection and of the agent are Scrapy's to set. A 304 would be of no use to a browser without a cache.
_NOT_PASSED_ON = (
    *("host", "connection", "keep-alive", "content-length", "transfer-encoding", "te", "upgrade", "expect"),
    *("accept-encoding", "user-agent", "cookie", "if-none-match", "if-modified-since"),
)
_NOT_PASSED_ON_PREFIXES = (":", "proxy-", "sec-ch-")


class PageIdentity:
    """What one page's requests say about who asks. The cookies that they are given end with the page."""

    def __init__(
        self, crawler: Crawler, side_requests: SideRequests, sites: Sites, sessions: Sessions, attempt: Attempt
    ) -> None:
        self._settings = crawler.settings
        self._side_requests = side_requests
        self._sites = sites
        self._sessions = sessions
        self._page = page = attempt.request
        self._origin = urls.origin(page.url)
        self.session = sessions.of(page.url)
        self._crawl_cookies = crawler.get_downloader_middleware(CookiesMiddleware)
        self._must_be_fresh = bool(attempt.cache_control) or b"Cache-Control" in page.headers
        self._own_cookies = CookiesMiddleware()
        if attempt.response is not None:
            self.keep_cookies(page.url, attempt.response)

    def request(self, asked: BrowserRequest) -> Request:
        """Return the request for what the browser, or a redirect, asks for."""
        page, url = self._page, asked.url
        meta = {FOR_BROWSER: True, "dont_merge_cookies": True}
        meta["dont_obey_robotstxt"] = bool(page.meta.get("dont_obey_robotstxt"))
        request = self._side_requests.build_probe(url, page, **meta).replace(method=asked.method, body=asked.body)
        if not has_own_proxy(page):  # the environment's proxy depends on the URL, and is chosen anew
            request.meta.pop("proxy", None)
            request.headers.pop(b"Proxy-Authorization", None)
        is_from_page = self._is_from_page(asked)
        if not (is_from_page and self._shares_session(url)):
            request.meta[SENT_BY] = None
        if not (is_from_page and self._shares_credentials(url)):
            self._withhold_credentials(request.headers)
        if self._must_be_fresh:  # a page is only as fresh as its scripts and data
            request.headers[b"Cache-Control"] = caching.RELOAD
        for name, value in asked.headers.items():
            if name.lower() not in _NOT_PASSED_ON and not name.lower().startswith(_NOT_PASSED_ON_PREFIXES):
                request.headers[name] = value
        if agent := page.headers.get(b"User-Agent"):
            request.headers[b"User-Agent"] = agent
        if is_from_page and (cookies := self._cookies(asked)):
            request.headers[b"Cookie"] = "; ".join(map("=".join, cookies.items()))
        return request

    def cache_key(self, asked: BrowserRequest, request: Request) -> Hashable:
        """Return a key that two requests share only if they go with the same login."""
        url, headers = request.url, request.headers
        session = request.meta.get(SENT_BY, self.session)
        is_from_page = self._is_from_page(asked)
        cookies = is_from_page and self.is_same_site(url), self._page.meta.get("cookiejar")
        has_credentials = is_from_page and self._shares_credentials(url)
        return url, session, cookies, has_credentials, headers.get(b"Authorization"), headers.get(b"Origin")

    def keep_cookies(self, url: str, response: Response) -> None:
        if b"Set-Cookie" in response.headers:
            self._own_cookies.process_response(Request(url, meta={"verbatim_url": True}), response)

    def is_same_site(self, url: str) -> bool:
        """Return whether a URL has the page's registered domain, which is what a site is to a browser."""
        return _domain(url) == _domain(self._origin)

    def _is_from_page(self, asked: BrowserRequest) -> bool:
        """Return whether the page itself asks, and not another site's frame within it, which has no login."""
        headers = Headers(asked.headers)
        origin = headers.get(b"Origin")
        if origin is None and asked.is_from_frame:  # a <script> sends none. A frame can hide its Referer, not forge it
            origin = headers.get(b"Referer") or b"null"
        return origin is None or self.is_same_site(origin.decode("latin-1"))

    def _shares_session(self, url: str) -> bool:
        return self.session is not None and self._sessions.of(url) is self.session

    def _shares_credentials(self, url: str) -> bool:
        if site := self._sites.of(self._page.url):
            return self._sites.of(url) is site or urls.origin(url) == self._origin
        return urls.origin(url) in same_site(self._origin)

    def _withhold_credentials(self, headers: Headers) -> None:
        """Keep the seeds' passwords and the settings' keys off a request. Scrapy fills in no header that is None."""
        headers[b"Authorization"] = None
        for name, values in Headers(self._settings.getdict("DEFAULT_REQUEST_HEADERS")).items():
            if name == b"Cookie" or any(may_be_key((name, value)) for value in values):
                headers[name] = None

    def _cookies(self, asked: BrowserRequest) -> dict[str, str]:
        """Return the cookies for a request, except those of a session, which its middleware adds."""
        page, url, cookies = self._page, asked.url, dict[str, str]()
        if self._crawl_cookies is None or page.meta.get("dont_merge_cookies"):
            return cookies
        if urls.origin(url) == self._origin:
            cookies |= cookies_in(page.headers)
        if self.is_same_site(url):
            cookies |= _from_jar(self._crawl_cookies, url, page.meta.get("cookiejar"))
            cookies |= self._script_cookies(asked)
        return cookies | _from_jar(self._own_cookies, url, None)

    def _script_cookies(self, asked: BrowserRequest) -> dict[str, str]:
        """Return the cookies that scripts have set. The browser would also send the session's to any other port."""
        of_session = self.session.cookies_for(self._page.url) if self.session else {}
        return {name: value for name, value in cookies_in(Headers(asked.headers)).items() if name not in of_session}


def _from_jar(cookies: CookiesMiddleware, url: str, name: Hashable) -> dict[str, str]:
    request = Request(url, meta={"verbatim_url": True})
    cookies.jars[name].add_cookie_header(request)
    return cookies_in(request.headers)


def _domain(url: str) -> str:
    return urls.registered_domain(urls.hostname(url))
