"""The first response step of our spiders: tells a redirect from a page, an asset or a sitemap, and reads a page."""

import logging
import re
from collections.abc import Callable
from typing import TypeVar

from crawlproject.formats import html, sitemaps, urls
from crawlproject.formats.document import Document
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.places import folder_of, path_of
from crawlproject.model import NEEDS_SCRIPTS, NO_PARENT, REDIRECTS, FaultKind, Flag, Kind, Links, Reason, State, Via
from crawlproject.steps import Fetch, ResponseStep, referring

logger = logging.getLogger(__name__)

T = TypeVar("T")

_SITEMAP_PATH = re.compile(r"sitemap|\.xml(?:\.gz)?$", re.IGNORECASE)


class PageReader(ResponseStep):
    """Fills in a visit's outcome, title and robots directives."""

    def __init__(
        self,
        frontier: Frontier,
        *,
        agent: str,
        max_redirects: int,
        wants_assets: bool,
        renders: Callable[[str], bool] | None = None,
    ) -> None:
        """``renders`` says whether the page at an address may be rendered. It is ``None`` if none may."""
        self._renders = renders
        self._table = frontier.table
        self._intake = frontier.intake
        self._redirects = frontier.redirects
        self._transitions = frontier.transitions
        self._referrers = referring.Referrers(frontier.table, frontier.store)
        self._agent = agent
        self._max_redirects = max_redirects
        self._obeys_nofollow = frontier.scope.settings.obey_nofollow
        self.wants_assets = wants_assets
        self._scope, self._owners = frontier.scope, frontier.owners

    def address_of(self, url: str) -> str:
        """Return what the crawl knows a resolved URL by. Only a browser can tell one route from another."""
        address = urls.address(url)
        return address + urls.route(url) if self._renders and self._renders(address) else address

    def finds_sitemaps(self, fetch: Fetch) -> bool:
        """Return whether to read the sitemaps that a page leads to.

        A sitemap says nothing of depth, and would bring in the whole site past a depth limit.
        """
        return not self._scope.max_depth(fetch.lease.owner)

    def seed_folder(self, fetch: Fetch) -> str:
        """Return the folder of a seed whose scope is ``prefix``, or "" for any other page."""
        lease = fetch.lease
        is_prefix = (lease.owner or self._scope.settings).form == "prefix"
        return folder_of(lease.url) if is_prefix and self._table.has(lease.id, Flag.SEED) else ""

    def listed_pages(self, fetch: Fetch, pages: dict[str, T]) -> dict[str, T]:
        """Return a sitemap's pages without those of a site that has a depth limit, unless its own seed led to it."""
        if not self._owners.is_on:
            return pages
        table, page = self._table, fetch.lease.id
        while table.kind.item(page) == Kind.SITEMAP and table.parent.item(page) != NO_PARENT:
            page = table.parent.item(page)
        finder = self._owners.of(page)

        def is_wanted(url: str) -> bool:
            owner = self._owners.map.of(url, urls.origin(url))
            return owner in (None, finder) or not self._scope.max_depth(owner)

        return {url: date for url, date in pages.items() if is_wanted(url)}

    def inspect(self, fetch: Fetch, document: Document) -> None:
        if not fetch.is_read:
            return
        if fetch.lease.is_guess and not _may_give_sitemap(document):
            self._give_up_guess(fetch)
        elif document.status in REDIRECTS and document.header(b"Location"):
            self._read_redirect(fetch, document)
        elif document.is_cut:
            fetch.visit.end(State.DONE, Reason.MEDIA_BODY, f"not downloaded: {fetch.visit.content_type}")
        elif 200 <= document.status < 300:
            self._read_body(fetch, document)
        elif fetch.lease.kind == Kind.PAGE and document.body and document.is_html:
            fetch.visit.title = document.page.title

    def finish(self, fetch: Fetch) -> None:
        if fetch.lease.is_guess and fetch.visit.state != State.DONE and fetch.visit.reason != Reason.NO_SITEMAP:
            self._give_up_guess(fetch)

    def _give_up_guess(self, fetch: Fetch) -> None:
        """End the try at a sitemap's usual address. The site never said that it had one, so nothing has failed."""
        visit = fetch.visit
        if visit.reason in (Reason.SERVER_ERROR, Reason.DOWNLOAD_ERROR, Reason.TOO_LARGE):
            logger.info("No sitemap was read at %s (%s). A refresh tries again.", fetch.lease.url, visit.detail)
        visit.end(State.SKIPPED, Reason.NO_SITEMAP, visit.detail or f"HTTP {visit.status}, and no sitemap")
        visit.fault, fetch.is_archived = None, False

    def _read_redirect(self, fetch: Fetch, document: Document) -> None:
        target = urls.location(document.headers[b"Location"][-1], document.url)
        if target is not None and target.startswith(("http://", "https://")):
            self._redirect(fetch, document, target)
            return
        if target is not None:
            fetch.visit.fault = FaultKind.OTHER_SCHEME
        shown = urls.redact(document.header(b"Location"))[:200]
        fetch.visit.end(State.FAILED, Reason.BAD_REDIRECT, f"redirect to {shown}, which is not a web address")

    def _redirect(self, fetch: Fetch, document: Document, target: str) -> None:
        if "#" not in target and document.status in REDIRECTS:  # RFC 9110 §10.2.2: it inherits the fragment.
            target += urls.route(document.url)
        visit, address, spelling = fetch.visit, self.address_of(target), urls.as_sent(target)
        visit.sets_cookie = b"Set-Cookie" in document.headers
        problem = self._redirects.check(
            fetch.lease.id,
            self._intake.index.get(urls.key(address)),
            sets_cookie=visit.sets_cookie,
            spelling=spelling if spelling != address.partition("#")[0] else "",
            limit=self._max_redirects,
        )
        if problem:
            visit.end(State.FAILED, Reason.BAD_REDIRECT, problem)
        else:
            visit.end(State.DONE, Reason.REDIRECTED, address)

    def _read_body(self, fetch: Fetch, document: Document) -> None:
        lease, visit = fetch.lease, fetch.visit
        is_seed = self._table.has(lease.id, Flag.SEED)
        # Servers label sitemaps as HTML too, but only those that claim to be one are worth a look.
        may_be_sitemap = lease.kind == Kind.SITEMAP or (is_seed and lease.kind != Kind.ASSET)
        if may_be_sitemap and _is_sitemap(document):
            fetch.is_sitemap, visit.is_page = True, False
            self._transitions.mark_listing(lease.id)
        elif lease.kind != Kind.PAGE and document.is_html:
            expected = "an asset" if lease.kind == Kind.ASSET else "a sitemap"
            visit.end(State.SKIPPED, Reason.NOT_AN_ASSET, f"an HTML page, not {expected}")
            self._intake.found_page(lease.id)
        elif lease.kind != Kind.PAGE:
            fetch.is_sitemap = lease.kind == Kind.SITEMAP
        elif document.is_html:
            self._read_page(fetch, document)
        else:  # many a footer links the very sitemap that robots.txt names
            visit.robots = document.directives(self._agent)
            may_follow = "nofollow" not in visit.robots or not self._obeys_nofollow
            fetch.is_sitemap = self.finds_sitemaps(fetch) and may_follow and _is_sitemap(document)

    def _read_page(self, fetch: Fetch, document: Document) -> None:
        visit, page = fetch.visit, document.page
        if page.refresh and (target := document.redirect):
            routes = (route.url for route in self._routes(document) if route.url.partition("#")[0] == target)
            self._redirect(fetch, document, next(routes, target))
            return
        visit.title, visit.text, visit.robots = page.title, document.text, document.directives(self._agent)
        visit.inherited = referring.inherited_from(document, wants_assets=self.wants_assets)
        if page.truncated:
            visit.detail = f"only its first {html.MAX_LINKS:,} links were read"
        elif not visit.detail and document.needs_scripts:
            visit.detail = NEEDS_SCRIPTS

    def page_links(self, fetch: Fetch, document: Document) -> list[Links]:
        """Return what an HTML page refers to, grouped by how it is to be followed."""
        page = document.page
        followed, unfollowed = page.links, page.nofollow
        if routes := self._routes(document):
            followed = followed | {route.url: route.anchor for route in routes if not route.is_nofollow}
            unfollowed = unfollowed | {route.url: route.anchor for route in routes if route.url not in followed}
        if not self._obeys_nofollow:
            followed, unfollowed = followed | unfollowed, {}
        elif "nofollow" in fetch.visit.robots:  # a browser follows a refresh by itself
            unfollowed = {url: text for url, text in (followed | unfollowed).items() if url != page.refresh}
            followed = {url: text for url, text in followed.items() if url == page.refresh}
        links = grouped({Via.LINK: followed, Via.NOFOLLOW: unfollowed, Via.MALFORMED: page.malformed})
        if self.wants_assets and page.assets:
            links.append(Links(Via.ASSET, page.assets))
        return links

    def file_assets(self, fetch: Fetch, document: Document) -> list[str]:
        """Return the files that a script, an SVG picture or a web app manifest needs."""
        if document.is_script:
            return document.script_references(*self._referrers.page_of(fetch.lease.id))
        return document.picture_references()

    def _routes(self, document: Document) -> list[html.Route]:
        """Return a page's links to the routes of sites that are rendered."""
        if self._renders is None:
            return []
        return [route for route in document.page.routes if self._renders(route.url.partition("#")[0])]


def grouped(groups: dict[Via, dict[str, str]]) -> list[Links]:
    """Return the groups that are not empty as :class:`Links`. Each maps URLs to their anchor texts."""
    return [Links(via, list(group), list(group.values())) for via, group in groups.items() if group]


def _may_give_sitemap(document: Document) -> bool:
    """Return whether a response is a sitemap, or redirects to what is named like one, unlike a home or login page."""
    if document.status in REDIRECTS and document.header(b"Location"):
        target = urls.location(document.headers[b"Location"][-1], document.url)
        return target is not None and _SITEMAP_PATH.search(path_of(target)) is not None
    return 200 <= document.status < 300 and _is_sitemap(document)


def _is_sitemap(document: Document) -> bool:
    return sitemaps.is_sitemap(document.body, document.url, document.content_type)
