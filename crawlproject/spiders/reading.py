"""What a response says: its links, its redirect, its title. The result goes into the attempt's visit."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence

from scrapy.http import Response
from scrapy.utils.asyncio import run_in_thread

from crawlproject.formats import html, sitemaps, urls
from crawlproject.formats.directives import directives
from crawlproject.formats.document import Document
from crawlproject.model import FaultKind, Flag, Kind, Links, Reason, State, Via
from crawlproject.runtime.attempt import Attempt, header
from crawlproject.runtime.crawl import Crawl

logger = logging.getLogger(__name__)

REDIRECTS = (301, 302, 303, 307, 308)
MEDIA_TYPE = re.compile(
    r"\s*(?:video/|audio/|multipart/x-mixed-replace|text/event-stream|application/(?:zip|x-tar|x-7z|x-rar|vnd\.rar"
    r"|x-bzip|x-xz|x-iso9660|x-apple-diskimage|x-msdownload|java-archive|vnd\.android|vnd\.debian|ogg))",
    re.IGNORECASE,
)


def document_of(response: Response, attempt: Attempt) -> Document:
    return Document(response.url, response.body, attempt.content_type, response.status, dict(response.headers))


class Reader:
    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._frontier = crawl.frontier
        self._options = crawl.options
        self._sitemaps_asked: set[str] = set()
        # A sitemap says nothing of depth, and would bring in the whole site past a depth limit.
        self._finds_sitemaps = not crawl.options.policy.scope.max_depth

    async def read(self, response: Response, attempt: Attempt) -> list[Links]:
        visit, kind = attempt.visit, attempt.lease.kind
        if response.status in REDIRECTS and (location := response.headers.get(b"Location")):
            target = urls.location(location, response.url)
            if target is not None and target.startswith(("http://", "https://")):
                return self._redirect(response, attempt, target)
            shown = urls.redact(header(response, b"Location"))[:200]
            visit.end(State.FAILED, Reason.BAD_REDIRECT, f"redirect to {shown}, which is not a web address")
            if re.match(rb"(?i)\s*(?!https?:)[a-z][a-z0-9+.-]*:", location):
                visit.fault = FaultKind.OTHER_SCHEME
            return []
        if _was_redirected(response, attempt):
            visit.status = response.meta["redirect_reasons"][0]
            return self._redirect(response, attempt, response.url)
        if "download_stopped" in response.flags:
            visit.end(State.DONE, Reason.MEDIA_BODY, f"not downloaded: {visit.content_type}")
            return []
        if attempt.not_modified:
            visit.is_page = not self._frontier.table.has(attempt.lease.id, Flag.LISTING)
            return self._site_sitemaps(attempt)
        is_html = html.is_html(visit.content_type, response.body)
        if not 200 <= response.status < 300:
            if kind == Kind.PAGE and is_html:
                visit.title = document_of(response, attempt).page.title
            return self._site_sitemaps(attempt)
        if kind == Kind.ASSET:
            return self._found_page(attempt, "an asset") if is_html else self._style_sheet(response, attempt)
        # Servers label sitemaps as HTML too, but only those that claim to be one are worth a look.
        if (kind == Kind.SITEMAP or self._is_seed(attempt)) and _is_sitemap(response, attempt):
            visit.is_page = False
            self._frontier.table.mark(attempt.lease.id, Flag.LISTING)
            return await self._sitemap(response, attempt)
        if kind == Kind.SITEMAP:
            return self._found_page(attempt, "a sitemap") if is_html else await self._sitemap(response, attempt)
        links = self._page(response, attempt) if is_html else await self._document(response, attempt)
        return [*links, *self._site_sitemaps(attempt)]

    def _is_seed(self, attempt: Attempt) -> bool:
        return self._frontier.table.has(attempt.lease.id, Flag.SEED)

    def _redirect(self, response: Response, attempt: Attempt, target: str) -> list[Links]:
        visit, frontier = attempt.visit, self._frontier
        address, spelling = urls.address(target), urls.as_sent(target)
        visit.sets_cookie = b"Set-Cookie" in response.headers
        problem = frontier.redirects.check(
            attempt.lease.id,
            frontier.intake.index.get(urls.key(address)),
            sets_cookie=visit.sets_cookie,
            spelling=spelling if spelling != address else "",
            limit=self._options.max_redirects,
        )
        if problem:
            visit.end(State.FAILED, Reason.BAD_REDIRECT, problem)
            return []
        visit.end(State.DONE, Reason.REDIRECTED, address)
        return [Links(Via.REDIRECT, [address])]

    def _directives(self, response: Response, metas: Sequence[tuple[str, str]] = ()) -> list[str]:
        tags = [value.decode("latin-1") for value in response.headers.getlist(b"X-Robots-Tag")]
        return sorted(directives(metas, tags, self._options.robots_agent))

    def _page(self, response: Response, attempt: Attempt) -> list[Links]:
        visit, page = attempt.visit, document_of(response, attempt).page
        self._describe(response, attempt, page)

        followed, unfollowed = page.links, page.nofollow
        if not self._options.obey_robots:
            followed, unfollowed = followed | unfollowed, {}
        elif "nofollow" in visit.robots:  # a refresh is a redirect, not a link
            followed = {url: text for url, text in followed.items() if url == page.refresh}
            unfollowed = {url: text for url, text in (page.links | unfollowed).items() if url != page.refresh}
        groups = {Via.LINK: followed, Via.NOFOLLOW: unfollowed, Via.MALFORMED: page.malformed}
        links = [Links(via, list(group), list(group.values())) for via, group in groups.items() if group]
        return [*links, Links(Via.ASSET, page.assets)] if self._options.assets and page.assets else links

    def _describe(self, response: Response, attempt: Attempt, page: html.Page) -> None:
        visit = attempt.visit
        visit.title, visit.text = page.title, document_of(response, attempt).text
        visit.robots = self._directives(response, page.robots)
        if page.truncated:
            visit.detail = f"only its first {html.MAX_LINKS:,} links were read"
        if page.refresh and self._is_seed(attempt):
            visit.moved_to = page.refresh

    async def _document(self, response: Response, attempt: Attempt) -> list[Links]:
        """A linked file that is no HTML. Many a footer links the very sitemap that robots.txt names."""
        visit = attempt.visit
        visit.robots = self._directives(response)
        may_follow = "nofollow" not in visit.robots or not self._options.policy.scope.obey_nofollow
        if self._finds_sitemaps and may_follow and _is_sitemap(response, attempt):
            return await self._sitemap(response, attempt)
        return self._style_sheet(response, attempt) if self._options.assets else []

    def _style_sheet(self, response: Response, attempt: Attempt) -> list[Links]:
        content_type = attempt.visit.content_type.lower()
        if not content_type.startswith("text/css"):
            return []
        return [Links(Via.ASSET, document_of(response, attempt).style_references())]

    def _found_page(self, attempt: Attempt, expected: str) -> list[Links]:
        attempt.visit.end(State.SKIPPED, Reason.NOT_AN_ASSET, f"an HTML page, not {expected}")
        self._frontier.intake.found_page(attempt.lease.id)
        return []

    async def _sitemap(self, response: Response, attempt: Attempt) -> list[Links]:
        sitemap = await run_in_thread(sitemaps.parse, response.body, response.url)  # a large one takes a second
        attempt.visit.detail = sitemap.problem
        if sitemap.problem:
            logger.info("Sitemap %s: %s", response.url, sitemap.problem)
        groups = {Via.LISTED: sitemap.pages, Via.SITEMAP: sitemap.sitemaps}
        return [Links(via, list(dated), dates=list(dated.values())) for via, dated in groups.items()]

    def _site_sitemaps(self, attempt: Attempt) -> list[Links]:
        """Those that robots.txt names. They join with a site's first page, so that a host of assets has none."""
        origin = attempt.lease.site.origin
        if attempt.lease.kind != Kind.PAGE or origin in self._sitemaps_asked or not self._options.obey_robots:
            return []
        self._sitemaps_asked.add(origin)
        named = self._crawl.robots.rules(origin, self._options.robots_agent).sitemaps
        found = list(filter(None, (urls.link(url, f"{origin}/robots.txt") for url in named)))
        return [Links(Via.SITEMAP, found)] if found and self._finds_sitemaps else []


def _is_sitemap(response: Response, attempt: Attempt) -> bool:
    return sitemaps.is_sitemap(response.body, response.url, attempt.visit.content_type)


def _was_redirected(response: Response, attempt: Attempt) -> bool:
    """A browser follows redirects by itself. Its last page is still to be judged, and stored under its own name."""
    if not response.meta.get("redirect_reasons") or (address := urls.link(response.url)) is None:
        return False
    return urls.key(address) != urls.key(attempt.lease.url)
