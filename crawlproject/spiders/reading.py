"""What a response says: its links, its redirect, its title. The result goes into the attempt's visit."""

from __future__ import annotations

import logging
import re
from functools import partial

from scrapy.http import Response
from scrapy.utils.asyncio import run_in_thread

from crawlproject.formats import css, html, sitemaps, urls
from crawlproject.formats.directives import directives
from crawlproject.frontier.model import Flag, Kind, Links, Reason, State, Via
from crawlproject.runtime.attempt import Attempt, header
from crawlproject.runtime.crawl import Crawl

logger = logging.getLogger(__name__)

REDIRECTS = (301, 302, 303, 307, 308)
MEDIA_TYPE = re.compile(
    r"\s*(?:video/|audio/|multipart/x-mixed-replace|text/event-stream|application/(?:zip|x-tar|x-7z|x-rar|vnd\.rar"
    r"|x-bzip|x-xz|x-iso9660|x-apple-diskimage|x-msdownload|java-archive|vnd\.android|vnd\.debian|ogg))",
    re.IGNORECASE,
)


class Reader:
    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._frontier = crawl.frontier
        self._options = crawl.options
        self._sitemaps_asked: set[str] = set()

    async def read(self, response: Response, attempt: Attempt) -> list[Links]:
        visit, kind = attempt.visit, attempt.lease.kind
        if response.status in REDIRECTS and (location := response.headers.get(b"Location")):
            return self._redirect(response, attempt, location)
        if "download_stopped" in response.flags:
            visit.end(State.DONE, Reason.MEDIA_BODY, f"not downloaded: {visit.content_type}")
            return []
        if not 200 <= response.status < 300:
            if kind == Kind.PAGE and html.is_html(visit.content_type, response.body):
                visit.title = html.parse(response.body, response.url, visit.content_type).title
            return self._site_sitemaps(attempt)
        if kind == Kind.ASSET:
            return self._asset(response, attempt)
        if kind == Kind.SITEMAP:
            return await self._sitemap(response, attempt)
        is_seed = self._frontier.table.has(attempt.lease.id, Flag.SEED)
        if is_seed and sitemaps.is_sitemap(response.body, response.url, visit.content_type):
            visit.is_page = False
            return await self._sitemap(response, attempt)
        return [*self._page(response, attempt), *self._site_sitemaps(attempt)]

    def _redirect(self, response: Response, attempt: Attempt, location: bytes) -> list[Links]:
        visit, frontier = attempt.visit, self._frontier
        target = urls.location(location, attempt.lease.url)
        if target is None or not target.startswith(("http://", "https://")):
            shown = urls.redact(header(response, b"Location"))[:200]
            visit.end(State.FAILED, Reason.BAD_REDIRECT, f"redirect to {shown}, which is not a web address")
            return []
        target, visit.sets_cookie = urls.address(target), b"Set-Cookie" in response.headers
        problem = frontier.redirects.problem(
            attempt.lease.id,
            frontier.intake.index.get(urls.key(target)),
            sets_cookie=visit.sets_cookie,
            limit=self._options.max_redirects,
        )
        if problem:
            visit.end(State.FAILED, Reason.BAD_REDIRECT, problem)
            return []
        visit.end(State.DONE, Reason.REDIRECTED, target)
        return [Links(Via.REDIRECT, [target])]

    def _page(self, response: Response, attempt: Attempt) -> list[Links]:
        visit, body = attempt.visit, response.body
        tags = [value.decode("latin-1") for value in response.headers.getlist(b"X-Robots-Tag")]
        if not html.is_html(visit.content_type, body):
            visit.robots = sorted(directives((), tags, self._options.robots_agent))
            return self._asset(response, attempt) if self._options.assets else []
        page = html.parse(
            body,
            response.url,
            visit.content_type,
            assets=self._options.assets,
            refresh=header(response, b"Refresh"),
        )
        visit.title, visit.text = page.title, partial(html.text, body, visit.content_type)
        visit.robots = sorted(directives(page.robots, tags, self._options.robots_agent))
        if page.truncated:
            visit.detail = f"only its first {html.MAX_LINKS:,} links were read"
        if page.refresh and self._frontier.table.has(attempt.lease.id, Flag.SEED):
            visit.moved_to = page.refresh

        followed, unfollowed = page.links, page.nofollow
        if not self._options.obey_robots:
            followed, unfollowed = followed | unfollowed, {}
        elif "nofollow" in visit.robots:  # a refresh is a redirect, not a link
            followed = {url: text for url, text in followed.items() if url == page.refresh}
            unfollowed = {url: text for url, text in (page.links | unfollowed).items() if url != page.refresh}
        groups = {Via.LINK: followed, Via.NOFOLLOW: unfollowed, Via.MALFORMED: page.malformed}
        links = [Links(via, list(group), list(group.values())) for via, group in groups.items() if group]
        return [*links, Links(Via.ASSET, page.assets)] if page.assets else links

    def _asset(self, response: Response, attempt: Attempt) -> list[Links]:
        content_type = attempt.visit.content_type.lower()
        if content_type.startswith("text/css"):
            return [Links(Via.ASSET, css.references(response.body, response.url, content_type))]
        if content_type.startswith("text/html"):  # left for the day that a link leads to it
            attempt.visit.end(State.SKIPPED, Reason.NOT_AN_ASSET)
        return []

    async def _sitemap(self, response: Response, attempt: Attempt) -> list[Links]:
        sitemap = await run_in_thread(sitemaps.parse, response.body, response.url)  # a large one takes a second
        attempt.visit.detail = sitemap.problem
        if sitemap.problem:
            logger.info("Sitemap %s: %s", response.url, sitemap.problem)
        return [Links(Via.LISTED, list(sitemap.pages)), Links(Via.SITEMAP, list(sitemap.sitemaps))]

    def _site_sitemaps(self, attempt: Attempt) -> list[Links]:
        """Those that robots.txt names. They join with a site's first page, so that a host of assets has none."""
        origin = attempt.lease.site.origin
        if attempt.lease.kind != Kind.PAGE or origin in self._sitemaps_asked or not self._options.obey_robots:
            return []
        self._sitemaps_asked.add(origin)
        named = self._crawl.robots.rules(origin, self._options.robots_agent).sitemaps
        found = list(filter(None, (urls.link(url, f"{origin}/robots.txt") for url in named)))
        # A sitemap says nothing of depth, and would bring in the whole site past a depth limit.
        return [Links(Via.SITEMAP, found)] if found and not self._options.policy.scope.max_depth else []
