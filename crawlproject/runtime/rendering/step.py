"""The first response step of a crawl with ``CRAWL_RENDER``: puts the rendered page in the place of the plain one."""

import logging
from functools import partial
from typing import NamedTuple

from scrapy import Request
from scrapy.http import Response
from scrapy.statscollectors import StatsCollector
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import Deferred

from crawlproject._compat.hooks import Engine
from crawlproject.detect.challenges import is_challenge
from crawlproject.download.browser import RenderError
from crawlproject.download.faults import MAX_DETAIL
from crawlproject.formats import sitemaps, urls
from crawlproject.formats.document import Document
from crawlproject.formats.printing import printable
from crawlproject.frontier.hosts import Site
from crawlproject.frontier.index import UNKNOWN
from crawlproject.frontier.leases import Lease
from crawlproject.frontier.parts import Parts
from crawlproject.model import (
    NO_PARENT,
    NOT_RENDERED,
    PARTLY_RENDERED,
    Flag,
    Kind,
    Mode,
    Presence,
    Reason,
    Render,
    State,
)
from crawlproject.options import Options
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.components import Components
from crawlproject.runtime.rendering.renderer import Renderer, Rendering
from crawlproject.runtime.secrets import Secrets
from crawlproject.runtime.sessions import Sessions
from crawlproject.steps import Answer, Await, Fetch, ResponseStep, Retry, Stop
from crawlproject.storage.archive import Archive
from crawlproject.storage.sqlite import SqliteStore
from strategies.rendering import RenderPolicy, gains

logger = logging.getLogger(__name__)

_Layout = tuple[int, int]
"""A site's id, and the key of a layout of its pages."""


class _Result(NamedTuple):
    """What came of one try."""

    failure: str = ""
    has_lost_session: bool = False


class RenderStep(ResponseStep):
    """Renders the pages that ``CRAWL_RENDER`` asks for. The later steps and the spider see only the result."""

    def __init__(
        self,
        renderer: Renderer,
        options: Options,
        parts: Parts,
        store: SqliteStore,
        archive: Archive | None,
        sessions: Sessions,
        components: Components,
        secrets: Secrets,
        engine: Engine,
        stats: StatsCollector,
    ) -> None:
        self._renderer = renderer
        self._options = options
        self._store = store
        self._archive = archive
        self._sessions = sessions
        self._components = components
        self._secrets = secrets
        self._engine = engine
        self._stats = stats
        self._table = parts.state.table
        self._hosts = parts.state.hosts
        self._index = parts.intake.index
        self._is_retry = parts.state.run.mode == Mode.RETRY
        self._policy = RenderPolicy(parts.state.run.notes.setdefault("rendering", {}))
        self._results: dict[Fetch, _Result] = {}
        self._chosen: set[int] = set()
        """The URLs to render until their visits end, so that a retry or a second look treats them like the first."""
        self._sampling: dict[_Layout, list[Deferred[None]]] = {}
        """The layouts of which a page is being rendered, each with the pages that wait for what that will teach."""

    def prepare(self, fetch: Fetch) -> None:
        """Have a page sent whole if it is to be rendered now, although it was taken plainly before."""
        if not self._may_render(fetch) or fetch.needs_body:
            return
        state, archive = self._store.page_states.get(fetch.lease.id), self._archive
        if self._is_retry and self._has_failed_before(fetch):  # whatever has been learned
            self._chosen.add(fetch.lease.id)
        if state is None or state.is_rendered or not (state.etag or state.modified):
            return  # it is not asked for conditionally
        copy = archive.document(state.payload, fetch.lease.url) if archive and state.payload is not None else None
        fetch.needs_body = copy is None or (self._is_page(copy) and self._wants(fetch, copy))

    def inspect(self, fetch: Fetch, document: Document) -> Answer:
        assert isinstance(fetch, Attempt)
        if (result := self._results.pop(fetch, None)) is not None:
            return self._conclude(fetch, document, result)
        if fetch.visit.state != State.DONE or not self._may_render(fetch) or not self._is_page(document):
            return None
        if not self._wants(fetch, document):
            return None
        if self._is_kept_anyway(fetch, document):
            return Await(partial(self._render, fetch, document))
        layout = fetch.lease.site.id, document.layout.key
        if layout in self._sampling:  # that sample may show that this page needs no rendering
            self._sampling[layout].append(sampled := Deferred[None]())
            return Await(lambda: maybe_deferred_to_future(sampled))
        self._sampling[layout] = []
        return Await(partial(self._sample, fetch, document, layout))

    def finish(self, fetch: Fetch) -> None:
        self._chosen.discard(fetch.lease.id)
        if fetch.document and fetch.document.is_rendered:
            self._stats.inc_value("render/pages")

    async def render_probe(self, site: Site, request: Request, response: Response, plain: Document) -> Document | None:
        """Return a probe's answer in the form that the site's pages are compared in, or ``None`` if that fails."""
        url = plain.url
        mode = self._options.render_at(self._options.sites.of(url))
        if mode == Render.NEVER or not self._is_page(plain):
            return plain
        url_id = self._index.get(urls.key(urls.address(url)))
        if mode == Render.AUTO and not plain.needs_scripts and not self._was_rendered(url_id):
            return plain
        lease = Lease(NO_PARENT, url, Kind.PAGE, site, self._hosts.of(site))
        probe = Attempt(lease=lease, request=request, response=response, is_read=self._options.profile.follows_links)
        try:
            rendering = await self._renderer.render(probe, url, plain)
        except RenderError:
            return None
        is_empty = rendering.missing and plain.needs_scripts and not self._gains(plain, rendering.document)
        return None if is_empty else rendering.document

    # Which pages are rendered.

    def _mode(self, fetch: Fetch) -> Render:
        return self._options.render_at(fetch.lease.owner)

    def _may_render(self, fetch: Fetch) -> bool:
        is_login = self._table.has(fetch.lease.id, Flag.LOGIN)
        is_page = fetch.is_plain_get and fetch.lease.kind == Kind.PAGE and not is_login
        return is_page and self._mode(fetch) != Render.NEVER

    def _is_page(self, document: Document) -> bool:
        """Return whether a response is a whole HTML page, and no error, redirect, challenge or sitemap."""
        is_whole = 200 <= document.status < 300 and bool(document.body) and not document.is_cut
        if not (is_whole and document.url.startswith("http") and document.is_html):
            return False
        if document.is_convertible or sitemaps.is_sitemap(document.body, document.url, document.content_type):
            return False
        noindex = "noindex" in document.directives(self._options.robots_agent)
        return not document.redirect and not is_challenge(document, noindex=noindex)

    def _is_required(self, fetch: Fetch) -> bool:
        """Return whether a page is rendered whatever it shows, and whatever has been learned."""
        is_route = isinstance(fetch, Attempt) and bool(fetch.route)
        return self._mode(fetch) == Render.ALWAYS or is_route or fetch.lease.id in self._chosen

    def _is_kept_anyway(self, fetch: Fetch, plain: Document) -> bool:
        """Return whether a page's rendering takes its place even if it gains nothing, unlike a sample's."""
        return self._is_required(fetch) or plain.needs_scripts or self._was_rendered(fetch.lease.id)

    def _was_rendered(self, url_id: int) -> bool:
        state = self._store.page_states.get(url_id)
        return state is not None and state.is_rendered and state.standing != Presence.ABSENT

    def _has_failed_before(self, fetch: Fetch) -> bool:
        visit = next(self._store.latest_visits(fetch.lease.id), None)
        return visit is not None and (
            visit["reason"] == Reason.NOT_RENDERED or visit["detail"].startswith(NOT_RENDERED)
        )

    def _wants(self, fetch: Fetch, plain: Document) -> bool:
        if isinstance(fetch, Attempt) and fetch.request.meta.get("playwright"):  # scrapy-playwright renders it
            return False
        if self._is_required(fetch):
            return True
        return self._policy.wants(
            fetch.lease.url,
            needs_scripts=plain.needs_scripts,
            has_scripts=plain.has_scripts,
            was_rendered=self._was_rendered(fetch.lease.id),
            layout=plain.layout,
        )

    # Rendering.

    async def _sample(self, attempt: Attempt, plain: Document, layout: _Layout) -> None:
        try:
            await self._render(attempt, plain)
        finally:
            for waiting in self._sampling.pop(layout):
                waiting.callback(None)

    async def _render(self, attempt: Attempt, plain: Document) -> None:
        """Try to render a page. A rendering is put in place here, before the response is handed over again."""
        url = attempt.lease.url if attempt.is_read else plain.url
        session = self._sessions.of(url)
        login, failure = session.number if session else 0, ""
        rendering: Rendering | None = None
        try:
            rendering = await self._render_whole(attempt, url, plain)
        except RenderError as error:
            failure = printable(str(error))[:MAX_DETAIL]
        if self._engine.closing:  # it is fetched again next time
            return
        has_lost_session = self._components.has_lost_session
        page = rendering.document if rendering else None
        if session and has_lost_session and await has_lost_session(attempt.request, page, login):
            self._results[attempt] = _Result(has_lost_session=True)
            return
        if rendering:
            has_gained = self._gains(plain, rendering.document)
            self._learn(attempt, plain, has_gained=has_gained)
            self._take(attempt, plain, rendering, has_gained=has_gained)
        self._results[attempt] = _Result(failure)

    async def _render_whole(self, attempt: Attempt, url: str, plain: Document) -> Rendering:
        """Raise ``RenderError`` also if the page is empty for lack of another site's script."""
        rendering = await self._renderer.render(attempt, url, plain)
        if rendering.missing and self._lacks_content(attempt, plain, rendering.document):
            raise RenderError(f"a request failed: {rendering.missing}")
        return rendering

    def _lacks_content(self, fetch: Fetch, plain: Document, rendered: Document) -> bool:
        """Return whether a rendering has gained nothing, although the page is known to need one."""
        has_gained_before = self._mode(fetch) == Render.AUTO and self._was_rendered(fetch.lease.id)
        return (plain.needs_scripts or has_gained_before) and not self._gains(plain, rendered)

    def _gains(self, plain: Document, rendered: Document) -> bool:
        return gains(
            plain.shown(),
            rendered.shown(),
            needs_scripts=plain.needs_scripts,
            is_known=lambda url: self._index.get(urls.key(url)) != UNKNOWN,
        )

    def _learn(self, fetch: Fetch, plain: Document, *, has_gained: bool) -> None:
        if self._mode(fetch) == Render.AUTO:
            url = fetch.lease.url
            self._policy.learn(url, gained=has_gained, needs_scripts=plain.needs_scripts, layout=plain.layout)

    def _has_tries_left(self, attempt: Attempt) -> bool:
        meta = attempt.request.meta
        allowed = 0 if meta.get("dont_retry") else meta.get("max_retry_times", self._options.retries)
        return bool(meta.get("retry_times", 0) < allowed)

    # What becomes of the page.

    def _conclude(self, attempt: Attempt, plain: Document, result: _Result) -> Answer:
        if not result.failure and not result.has_lost_session:
            return None
        self._chosen.add(attempt.lease.id)
        if result.has_lost_session:
            return Retry()
        self._stats.inc_value("render/errors")
        if self._has_tries_left(attempt):
            logger.debug("Rendering %s failed, and is tried again: %s", attempt.lease.url, result.failure)
            return Retry(is_failure=True)
        self._learn(attempt, plain, has_gained=False)
        return self._give_up(attempt, plain, result.failure)

    def _take(self, attempt: Attempt, plain: Document, rendering: Rendering, *, has_gained: bool) -> None:
        """Put a rendering in the page's place. A sample that gained nothing is dropped: its page stays cheap."""
        checks_links = self._options.profile.checks_links  # scripts may have added only a link's target
        if not (has_gained or checks_links or self._is_kept_anyway(attempt, plain)):
            return
        self._chosen.add(attempt.lease.id)
        attempt.got_rendered(rendering.document)
        # Most pages ask for something that they may not have, such as a tracker. It matters if they stay empty.
        is_still_empty = plain.needs_scripts and not has_gained
        if why := rendering.cut_short or (rendering.blocked if is_still_empty else ""):
            attempt.visit.detail = f"{PARTLY_RENDERED}: {why}"[:MAX_DETAIL]
            self._stats.inc_value("render/partly_rendered")

    def _give_up(self, attempt: Attempt, plain: Document, why: str) -> Stop | None:
        """End a page whose tries have run out. Its plain text stands in, unless there is none or a better copy."""
        logger.warning("Cannot render %s: %s", attempt.lease.url, self._secrets.scrub(why))
        self._stats.inc_value("render/not_rendered")
        if self._was_rendered(attempt.lease.id):
            attempt.discard(Reason.NOT_RENDERED, why)
        elif plain.needs_scripts:
            attempt.failed(Reason.NOT_RENDERED, why)
        else:
            attempt.visit.detail = f"{NOT_RENDERED}: {why}"
            return None
        return None if attempt.is_read else Stop()
