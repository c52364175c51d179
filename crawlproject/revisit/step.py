"""The response step that asks conditionally, and compares each answer with the one before."""

import logging
import time
from collections.abc import Callable, Iterable

import numpy as np
from xxhash import xxh3_64_intdigest

from crawlproject.formats import caching, urls
from crawlproject.formats.caching import Validators
from crawlproject.formats.document import Document
from crawlproject.formats.html import lines
from crawlproject.formats.http_dates import http_date
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Change, Flag, Kind, PageState, Presence, Reason, State
from crawlproject.revisit.conditions import Condition, Conditions
from crawlproject.revisit.settings import RevisitSettings
from crawlproject.revisit.trails import Trails
from crawlproject.steps import Fetch, RequestExtras, ResponseStep, Retry, Stop, Wait
from crawlproject.storage.archive import Archive
from crawlproject.storage.sqlite import SqliteStore
from strategies.revisit import changes
from strategies.revisit.changes import Version

logger = logging.getLogger(__name__)

NOT_COMPARED = "not compared: it varies with each fetch, and only an earlier release's fingerprint was kept"
COPY_LOST = "not compared: it varies with each fetch, and its archived copy was lost"
NEEDS_RENDERING = "it was rendered before, and is empty without CRAWL_RENDER"
GONE = (404, 410)
PERMANENT = (301, 308)
REFUSALS = (400, 403, 406, 412, 417, 431, 501)
"""How servers, and firewalls that take a tag's quotes for an attack, reject a conditional request."""


class ChangeDetector(ResponseStep):
    """Sets each visit's ``change``, and brings its page's state up to date."""

    TRUST_SECONDS = 30 * 86_400.0
    """After this long a page is fetched whole, in case its validator stays the same whatever it shows."""

    def __init__(
        self,
        table: UrlTable,
        store: SqliteStore,
        archive: Archive,
        settings: RevisitSettings,
        trails: Trails,
        conditions: Conditions,
        *,
        has_all_bodies: bool,
        elsewhere: Callable[[int, str], Iterable[Document]],
    ) -> None:
        """Unless the crawl ``has_all_bodies``, a page's state gets a fingerprint to stand in for its body.

        ``elsewhere`` takes a URL's key and text, and returns the versions that other workers have archived.
        """
        self._table = table
        self._store = store
        self._archive = archive
        self._ignore = settings.ignore
        self._trails = trails
        self._is_archive_moved = settings.is_archive_moved
        self._has_all_bodies = has_all_bodies
        self._elsewhere = elsewhere
        self._conditions = conditions
        self._sent: dict[int, Condition] = {}
        """How each URL was last asked for conditionally, until an answer has shown what that was worth."""
        self._asked_again: set[int] = set()
        self._firsts: dict[int, Version] = {}
        """Answers that differ from the one before, while a second fetch shows how much of that is noise."""
        self._converted: dict[int, Document | None] = {}
        """The archived copy of each PDF or Office file that is being converted, along with its new version."""
        self._gated = set(np.unique(table.site[: table.size][table.flagged(Flag.SETS_COOKIE)]).tolist())
        """The sites that start a session with a redirect."""

    def prepare(self, fetch: Fetch) -> RequestExtras | None:
        url_id = fetch.lease.id
        self._trails.note_request(fetch.lease.site.origin, fetch.lease.url)
        if not fetch.is_plain_get or fetch.lease.kind == Kind.CHECK_ONLY:
            return None
        state = fetch.visit.page_state = self._store.page_states.get(url_id) or PageState()
        fetch.visit.keeps_links = state.standing != Presence.ABSENT  # until the page has been read
        fetch.is_revisit = self._table.has(url_id, Flag.REVISIT) or state.standing == Presence.REDIRECTING
        if fetch.keeps_body and (file := self._lost_from(state)):
            fetch.lost_from, state.payload = file, None  # so it is fetched whole, and archived anew
        if not (fetch.is_revisit and self._may_ask_conditionally(fetch, state)):
            return None
        if (condition := self._conditions.choose(fetch.lease.site, _known(state))) is None:
            return None
        self._sent[url_id] = condition
        return RequestExtras(condition.headers)

    def note_probe(self, url: str) -> None:
        self._trails.note_request(urls.origin(url), url)

    def _lost_from(self, state: PageState) -> str | None:
        """Return the name of the archive file that held a page's copy, if that can no longer be read."""
        loss = None
        if state.payload is not None:
            loss = self._archive.loss(state.payload)
        elif state.standing == Presence.PRESENT and (record := self._store.archive_index.response_of(state.visit)):
            loss = self._archive.loss_of(record)  # a body that is never shared, such as that of a 203
        if loss is None or (loss.is_missing and self._is_archive_moved):
            return None
        return loss.file

    def _may_ask_conditionally(self, fetch: Fetch, state: PageState) -> bool:
        if fetch.needs_body or state.is_rendered or fetch.lease.id in self._asked_again:
            return False
        if state.standing != Presence.PRESENT or state.visit is None:
            return False
        if fetch.keeps_body and state.payload is None:
            return False
        return abs(time.time() - state.downloaded) < self.TRUST_SECONDS

    def inspect(self, fetch: Fetch, document: Document) -> Retry | Stop | Wait | None:
        visit, url_id = fetch.visit, fetch.lease.id
        if url_id not in self._converted and (wait := self._conversion(fetch, document)):
            return wait
        first = self._firsts.pop(url_id, None)
        self._trails.study(fetch, document)
        if visit.page_state is None or visit.state != State.DONE:
            return None
        if _would_be_emptied(visit.page_state, document):
            fetch.discard(Reason.NOT_RENDERED, NEEDS_RENDERING)
            return None if fetch.is_read else Stop()
        is_conclusive = self._examine(fetch, document, visit.page_state, first)
        self._converted.pop(url_id, None)
        if not is_conclusive:
            self._asked_again.add(url_id)
            return Retry()
        has_own_request = self._table.has(url_id, Flag.STORED_REQUEST | Flag.MEMORY_REQUEST)
        is_repeat = visit.change == Change.UNCHANGED and fetch.is_revisit and has_own_request
        if 200 <= document.status < 300 and (fetch.is_read or not is_repeat):
            visit.keeps_links = False
        self._conclude(fetch, visit.page_state)
        return Stop() if is_repeat and visit.change == Change.UNCHANGED else None

    def _conversion(self, fetch: Fetch, document: Document) -> Wait | None:
        """Return the work of converting the PDF or Office files that are about to be compared, if there are any."""
        state = fetch.visit.page_state
        if state is None or state.standing in (Presence.ABSENT, Presence.MOVED) or fetch.visit.state != State.DONE:
            return None
        if not (200 <= document.status < 300 and self._is_content(fetch, document) and document.is_convertible):
            return None
        if _digest(document) == state.digest:
            return None
        old = self._converted[fetch.lease.id] = self._archived(fetch, state)
        return Wait(lambda: [one.converted for one in (old, document) if one and one.is_convertible])

    def _is_content(self, fetch: Fetch, document: Document) -> bool:
        """Return whether a response is compared by what it shows, and not only by its bytes."""
        is_page = fetch.lease.kind == Kind.PAGE and not self._table.has(fetch.lease.id, Flag.LISTING)
        return is_page and not document.is_cut

    def _examine(self, fetch: Fetch, document: Document, state: PageState, first: Version | None) -> bool:
        """Set the visit's change. Return false if the page must be asked for again to tell."""
        visit, status = fetch.visit, document.status
        if fetch.has_extras and status in REFUSALS:  # it may choke on its own validator
            if condition := self._sent.pop(fetch.lease.id, None):
                self._conditions.refused(fetch.lease.site, condition)
            return False
        if fetch.has_extras and status == 304 and state.visit is not None:
            if not self._believe(fetch, document, state):
                return False
            if fetch.is_read and not state.noindex and "noindex" in document.directives(""):
                return False  # a validator covers only the body
            self._store.recall(state.visit, visit)
            visit.change, fetch.is_not_modified = Change.UNCHANGED, True
            visit.is_page = not self._table.has(fetch.lease.id, Flag.LISTING)
            state.fresh_for = _lifetime(document) or state.fresh_for
        elif 200 <= status < 300 and visit.reason != Reason.REDIRECTED:
            known, was_rendered = _known(state), state.is_rendered
            self._learn(fetch, document, state)
            is_conclusive = self._compare(fetch, document, state, first)
            if visit.change == Change.CHANGED and is_conclusive and not was_rendered and not document.is_rendered:
                self._conditions.changed(fetch.lease.site, known, _known(state))
            return is_conclusive
        elif status in GONE:
            was_page = state.standing in (Presence.PRESENT, Presence.REDIRECTING)
            visit.change = Change.GONE if was_page else Change.UNCHANGED
        return True

    def _believe(self, fetch: Fetch, document: Document, state: PageState) -> bool:
        """Return whether a 304 shows that the page is unchanged. If so, take the validators that it brings."""
        site, known = fetch.lease.site, _known(state)
        if (condition := self._sent.get(fetch.lease.id)) is None:  # a rebuild makes up 304s, even without validators
            return True
        told = Validators(caching.etag(_tag(document)), document.header(b"Last-Modified"))
        if self._conditions.is_contradicted(site, condition, known, told):
            return False
        del self._sent[fetch.lease.id]
        self._conditions.confirmed(site, condition)
        # RFC 9111, 4.3.4. But what a date has let pass must not vouch for a new tag, or that would hide an edit.
        new, is_same_tag = _validators(document), caching.is_same_tag(known.etag, told.etag)
        if condition.tags and (is_same_tag or not condition.date):
            state.modified = new.modified or state.modified
            if new.etag and not is_same_tag:  # a 304 has no coding, and so its tag may lack the suffix
                state.etag = new.etag
        return True

    def _learn(self, fetch: Fetch, document: Document, state: PageState) -> None:
        """Note what a whole response shows of the validators that were sent for it."""
        site, condition = fetch.lease.site, self._sent.pop(fetch.lease.id, None)
        if condition is None:
            return
        if fetch.is_retry:  # it failed with its validators, and works without
            self._conditions.refused(site, condition)
        elif _digest(document) == state.digest:
            self._conditions.wasted(site, condition, _known(state), _validators(document))

    def _compare(self, fetch: Fetch, document: Document, state: PageState, first: Version | None) -> bool:
        """Compare a whole response with the one before. Return whether that is conclusive."""
        visit, digest, new = fetch.visit, _digest(document), None
        is_content = self._is_content(fetch, document)
        may_ask_again = fetch.is_text and not document.is_convertible
        if state.standing in (Presence.ABSENT, Presence.MOVED):
            visit.change = Change.NEW
        elif digest == state.digest:
            visit.change = Change.UNCHANGED
        elif is_content and fetch.lost_from and may_ask_again and not state.fingerprint:
            # Only the old bytes' digest is left, which says nothing of a page whose bytes differ at each fetch.
            if first is None:
                self._firsts[fetch.lease.id] = Version([], document.received_at)._replace(digest=digest)
                return False
            if first.digest == digest:
                visit.change = Change.CHANGED
            else:
                visit.change, visit.change_detail, state.visit = Change.NONE, COPY_LOST, None
        elif not is_content or (old := self._old(fetch, document, state)) is None:
            visit.change = Change.CHANGED
        else:
            new = self._version(fetch, document, document.received_at)._replace(digest=digest)
            if first is not None:
                changed, state.noise = changes.confirm(old, first, new, state.noise)
            else:
                changed = changes.differs(old, new, state.noise)
                if changed and may_ask_again:
                    self._firsts[fetch.lease.id] = new
                    return False
            visit.change = Change.CHANGED if changed else Change.UNCHANGED
            if changed and first is not None and changes.may_be_the_reader(old, first, new):
                visit.change, visit.change_detail = Change.NONE, NOT_COMPARED
                logger.warning("%s was %s", fetch.lease.url, NOT_COMPARED)
            # Its bytes never match, so it must not depend on the archive, nor on an earlier release's reading.
            if not changed and not changes.is_current(state.fingerprint):
                state.fingerprint = changes.fingerprint(old if isinstance(old, Version) else new)
            if document.is_convertible and _has_same_lines(old, new):
                state.digest = digest  # so that these bytes are never converted again
        if visit.change != Change.UNCHANGED:
            state.digest, state.payload, state.fingerprint = digest, None, b""
            may_have_noise = not self._has_all_bodies and (visit.change != Change.NEW or not _is_file(document))
            is_new_file = visit.change == Change.NEW and document.is_convertible  # it would have to be converted
            if is_content and (state.noise or may_have_noise) and not is_new_file:  # else its digest is enough
                state.fingerprint = changes.fingerprint(new or self._version(fetch, document, document.received_at))
        if state.is_rendered != document.is_rendered:  # a rendering and a response never share a body
            state.is_rendered, state.digest, state.payload = document.is_rendered, digest, None
        _note_validators(document, state)
        return True

    def _version(self, fetch: Fetch, document: Document, when: float) -> Version:
        """Return a page's lines for comparison. Scripts count only for a spider's own callback, which may read them."""
        trails = self._trails.to_leave_out(fetch)
        ignore = [*self._ignore, *fetch.lease.owner.ignore] if fetch.lease.owner else self._ignore
        return Version(document.lines(ignore, scripts=not fetch.is_read, trails=trails), when)

    def _old(self, fetch: Fetch, new: Document, state: PageState) -> Version | bytes | None:
        """Return the version before from the archive, or else its fingerprint, if it has one."""
        old = self._converted.get(fetch.lease.id) or self._archived(fetch, state)
        if old is None:
            return state.fingerprint or None
        if old.is_convertible and not new.is_convertible:  # that is a change, whatever its text was
            return Version([lines.of_bytes(old.body)], old.received_at)
        return self._version(fetch, old, old.received_at)

    def _archived(self, fetch: Fetch, state: PageState) -> Document | None:
        if fetch.document is None:
            return None
        if state.payload is not None:
            return self._archive.document(state.payload, fetch.document.url)
        versions = self._elsewhere(self._table.key.item(fetch.lease.id), fetch.document.url)
        return next((old for old in versions if _digest(old) == state.digest), None)

    def finish(self, fetch: Fetch) -> None:
        visit, url_id = fetch.visit, fetch.lease.id
        self._firsts.pop(url_id, None)
        self._converted.pop(url_id, None)
        self._asked_again.discard(url_id)
        self._sent.pop(url_id, None)
        if visit.page_state is None:
            if self._table.has(url_id, Flag.REVISIT):  # its request never left
                visit.page_state, visit.keeps_links = self._store.page_states.get(url_id), True
        elif visit.state != State.DONE:  # even in a pipeline: the change is reported at the next visit
            visit.change, visit.page_state = Change.NONE, self._store.page_states.get(url_id) or PageState()
            was_read = bool(visit.links) and 200 <= (visit.status or 0) < 300
            visit.keeps_links = visit.page_state.standing != Presence.ABSENT and not was_read
        elif fetch.document is None:  # a redirect that Scrapy follows
            self._conclude(fetch, visit.page_state)
        is_absent = visit.page_state is not None and visit.page_state.standing != Presence.PRESENT
        is_still_absent = is_absent and visit.change == Change.UNCHANGED
        visit.reports_change = fetch.lease.kind == Kind.PAGE and visit.is_page and not is_still_absent

    def _conclude(self, fetch: Fetch, state: PageState) -> None:
        """Note whether the URL now is a page, a redirect or nothing."""
        visit = fetch.visit
        if visit.reason == Reason.REDIRECTED:
            self._redirected(fetch, state)
        elif visit.status in GONE:
            state.standing, state.payload, visit.keeps_links = Presence.ABSENT, None, False
        elif visit.change:
            noindex = "noindex" in visit.robots
            if noindex != state.noindex and visit.change != Change.NEW:
                visit.change = Change.CHANGED
                visit.change_detail = "now says noindex" if noindex else "no longer says noindex"
            state.standing, state.noindex = Presence.PRESENT, noindex

    def _redirected(self, fetch: Fetch, state: PageState) -> None:
        visit, site = fetch.visit, fetch.lease.site.id
        visit.keeps_links = False
        if visit.sets_cookie:
            self._gated.add(site)
        may_return = visit.status is not None and visit.status not in PERMANENT and site in self._gated
        if state.standing == Presence.REDIRECTING and not self._table.has(fetch.lease.id, Flag.REVISIT):
            return
        if state.standing == Presence.PRESENT and may_return:
            state.standing = Presence.REDIRECTING
            return
        if state.standing in (Presence.PRESENT, Presence.REDIRECTING):
            visit.change, visit.change_detail = Change.CHANGED, f"now redirects to {visit.detail}"
        else:  # where a redirect leads is no content, and often holds a token
            visit.change = Change.UNCHANGED
        state.standing, state.payload = Presence.MOVED, None
        state.is_rendered = fetch.document is not None and fetch.document.is_rendered  # a script's redirect


def _would_be_emptied(state: PageState, document: Document) -> bool:
    """Return whether a shell is about to replace the page or the redirect that was rendered from it."""
    if not state.is_rendered or document.is_rendered or state.standing == Presence.ABSENT:
        return False
    return 200 <= document.status < 300 and document.needs_scripts


def _has_same_lines(old: Version | bytes, new: Version) -> bool:
    """Return whether two versions are equal even in what was taken for noise, which may yet prove to be an edit."""
    if isinstance(old, Version):
        return old.lines == new.lines
    return old == changes.fingerprint(new)


def _note_validators(document: Document, state: PageState) -> None:
    state.etag, state.modified = _validators(document)
    state.downloaded, state.fresh_for = document.received_at, _lifetime(document)


def _known(state: PageState) -> Validators:
    return Validators(state.etag, state.modified)


def _validators(document: Document) -> Validators:
    modified, date = document.header(b"Last-Modified"), document.header(b"Date")
    return caching.validators(_tag(document), modified, date, document.received_at)


def _tag(document: Document) -> str:
    return (document.headers.get(b"Etag") or [b""])[-1].decode("latin-1")


def _digest(document: Document) -> int:
    """Return a hash of the body, or of what the headers say of a body that we did not download."""
    if not document.is_cut:
        return xxh3_64_intdigest(document.body) >> 1
    told = [document.header(name) for name in (b"Etag", b"Last-Modified", b"Content-Length")]
    return xxh3_64_intdigest(repr(told).encode()) >> 1


def _is_file(document: Document) -> bool:
    """Return whether a page is a plain file. One that is made for each request has no date, or that of the request."""
    modified, date = (http_date(document.header(name)) for name in (b"Last-Modified", b"Date"))
    return modified is not None and date is not None and modified < date - 3600


def _lifetime(document: Document) -> float:
    if b"Cache-Control" not in document.headers and b"Expires" not in document.headers:
        return 0.0
    lifetime = caching.lifetime(*(document.header(name) for name in (b"Cache-Control", b"Expires", b"Date")))
    return max(lifetime - caching.age(document.header(b"Age")), 0.0)
