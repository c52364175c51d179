"""Records the link graph."""

from crawlproject.formats import sitemaps, urls
from crawlproject.formats.document import Document
from crawlproject.model import Kind, Links, Reason, Via
from crawlproject.pipelines.base import RecordingPipeline
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crawl import Crawl


class LinkGraphPipeline(RecordingPipeline):
    """Adds all that a response of our spiders refers to, with anchor texts, to its visit.

    The frontier follows those links, strategies score them, and ``open_crawl(...).graph()`` reads them. Other spiders'
    links are the requests that they yield, which the scheduler adds to the same graph.
    """

    def attach(self, crawl: Crawl) -> None:
        """Start recording. Our spiders call it, so a subclass may have its own constructor and ``open_spider``."""
        super().attach(crawl)
        self._sites_seen: set[str] = set()

    def _record(self, attempt: Attempt) -> None:
        visit, document = attempt.visit, attempt.document
        if document is None or not attempt.is_read or attempt.retry is not None:
            return
        if visit.reason == Reason.REDIRECTED:
            visit.links.append(Links(Via.REDIRECT, [visit.detail]))
        elif attempt.lease.kind != Kind.CHECK_ONLY and visit.reason not in (Reason.MEDIA_BODY, Reason.NOT_AN_ASSET):
            if 200 <= document.status < 300:
                visit.links += self._body_links(attempt, document)
            if attempt.lease.kind == Kind.PAGE and visit.is_page and visit.reason != Reason.BAD_REDIRECT:
                visit.links += self._site_sitemaps(attempt.lease.site.origin)

    def _body_links(self, attempt: Attempt, document: Document) -> list[Links]:
        reader = self._crawl.reader
        if attempt.is_sitemap:
            sitemap = attempt.sitemap or sitemaps.parse(document.body, document.url)
            groups = {Via.LISTED: sitemap.pages, Via.SITEMAP: sitemap.sitemaps}
            return [Links(via, list(dated), dates=list(dated.values())) for via, dated in groups.items()]
        if document.is_html:
            return reader.page_links(attempt, document)
        is_style_sheet = document.content_type.lower().startswith("text/css")
        if is_style_sheet and (reader.wants_assets or attempt.lease.kind == Kind.ASSET):
            return [Links(Via.ASSET, document.style_references())]
        return []

    def _site_sitemaps(self, origin: str) -> list[Links]:
        """Return the sitemaps in robots.txt, with a site's first page only. So a host of assets has none."""
        crawl = self._crawl
        if origin in self._sites_seen or not crawl.options.obey_robots or not crawl.reader.finds_sitemaps:
            return []
        self._sites_seen.add(origin)
        named = crawl.robots.rules(origin, crawl.options.robots_agent).sitemaps
        found = list(filter(None, (urls.link(url, f"{origin}/robots.txt") for url in named)))
        return [Links(Via.SITEMAP, found)] if found else []
