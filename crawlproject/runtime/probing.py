"""Asks a site for a page outside the queue, as the crawl's own requests would."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from scrapy import Request
from scrapy.http import Response

from crawlproject.formats import urls
from crawlproject.formats.document import Document
from crawlproject.frontier.hosts import Site
from crawlproject.options import Options
from crawlproject.runtime.robots import RobotsCache
from crawlproject.runtime.side_requests import SideRequests, as_document

MAX_REDIRECTS = 5
_NOT_PASSED_ON = (b"Cookie", b"If-None-Match", b"If-Modified-Since", b"Referer", b"Range", b"Host")

RenderProbe = Callable[[Site, Request, Response, Document], Awaitable[Document | None]]
"""Returns a probe's answer in the form that its site's pages are compared in, or ``None`` if that fails."""


class SiteProber:
    def __init__(
        self,
        side_requests: SideRequests,
        robots: RobotsCache,
        options: Options,
        render: RenderProbe | None,
        site: Site,
        like: Request | None,
    ) -> None:
        """Probes carry the headers, proxy and cookie jar of the request ``like``, so that they share its login."""
        self._side_requests = side_requests
        self._robots = robots
        self._options = options
        self._render = render
        self._site = site
        self._like = like

    def allows(self, url: str) -> bool:
        if self._robots.allows(url) or (self._like and self._like.meta.get("dont_obey_robotstxt")):
            return True
        self._robots.use(urls.origin(url))  # so that the next run reads it again
        return False

    def is_noindex(self, document: Document) -> bool:
        options = self._options
        return options.profile.follows_links and "noindex" in document.directives(options.robots_agent)

    async def get(self, url: str, *, follows_redirects: bool = True) -> Document | None:
        """Return the answer for a URL, or ``None`` if there is none.

        Many a site starts a session with redirects that lead back. Those to another site are not followed.
        """
        first = document = await self._download(url, [])
        hops = [url]
        for _ in range(MAX_REDIRECTS if follows_redirects else 0):
            location = document.headers.get(b"Location") if document and 300 <= document.status < 400 else None
            target = urls.location(location[-1], document.url) if location and document else None
            if target is None or urls.origin(target) != self._site.origin or not self.allows(target):
                break
            document = await self._download(target, hops.copy())
            hops.append(target)
        is_back = document is not None and urls.address(document.url) == urls.address(url)
        return document if is_back else first

    async def _download(self, url: str, hops: list[str]) -> Document | None:
        like = self._like
        jar = {key: like.meta[key] for key in ("cookiejar",) if key in like.meta} if like else {}
        request = self._side_requests.build_probe(url, like, redirect_urls=hops, **jar)
        if like and urls.origin(like.url) == self._site.origin:
            request.headers.update(
                {name: values for name, values in like.headers.items() if name not in _NOT_PASSED_ON}
            )
        with suppress(Exception):
            response = await self._side_requests.probe(request, "detect/probes")
            if response.status not in self._options.retry_codes:
                document = as_document(url, response)
                return await self._render(self._site, request, response, document) if self._render else document
        return None
