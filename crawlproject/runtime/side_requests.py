"""The requests that a crawl sends outside its queue and budget: for robots.txt, probes, logins and a browser."""

from collections.abc import Sequence
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from crawlproject.formats import caching
from crawlproject.formats.document import Document
from crawlproject.runtime.attempt import header
from crawlproject.runtime.credentials import SeedCredentials
from crawlproject.runtime.turns import FOR_BROWSER
from crawlproject.steps import ResponseStep

OURS = "_crawl_own_request"
"""In the ``meta`` of a request for robots.txt or of a probe: no item lacks anything if it is dropped."""
PROBE = "_crawl_probe"
"""In the ``meta`` of a probe, whose answer may be false and is not archived."""


_ROUTE = ("proxy", "download_slot", FOR_BROWSER)
_FLAGS = (OURS, "dont_obey_robotstxt", "dont_retry", "dont_redirect", "allow_offsite", "verbatim_url")


class SideRequests:
    def __init__(self, crawler: Crawler, credentials: SeedCredentials, steps: Sequence[ResponseStep]) -> None:
        self._crawler = crawler
        self._credentials = credentials
        self._steps = steps

    def build(self, url: str, like: Request | None, **meta: Any) -> Request:
        """Return a request with the proxy and download slot of ``like``. It is neither retried nor redirected."""
        route = {key: value for key, value in like.meta.items() if key in _ROUTE} if like else {}
        request = Request(url, callback=NO_CALLBACK, meta={**route, **dict.fromkeys(_FLAGS, True), **meta})
        if like and "proxy" in route and b"Proxy-Authorization" in like.headers:
            request.headers[b"Proxy-Authorization"] = like.headers[b"Proxy-Authorization"]
        self._credentials.authorise(request)
        return request

    def build_probe(self, url: str, like: Request | None, **meta: Any) -> Request:
        """Return a request whose answer is kept out of the archive and of Scrapy's cache."""
        return self.build(url, like, dont_cache=True, **{PROBE: True}, **meta)

    async def probe(self, request: Request, stat: str) -> Response:
        """Download a probe from the server itself, and count it in Scrapy's stats under ``stat``."""
        request.headers[b"Cache-Control"] = caching.RELOAD  # a cached copy would show only that the site once worked
        self._crawler.stats.inc_value(stat)
        for step in self._steps:
            step.note_probe(request.url)
        return await self._crawler.engine.download_async(request)


def as_document(url: str, response: Response, body: bytes | None = None) -> Document:
    """Return a response as the page at ``url``. Pass its decompressed ``body`` if it is still compressed."""
    headers, content_type = dict(dict.items(response.headers)), header(response, b"Content-Type")
    return Document(url, response.body if body is None else body, content_type, response.status, headers)
