"""Asks conditionally, and compares each answer with the copy from the visit before."""

from __future__ import annotations

import time
from collections import Counter
from contextlib import suppress

import numpy as np
from scrapy import Request
from scrapy.http import Response, TextResponse
from xxhash import xxh3_64_intdigest

from crawlproject.formats import caching, warc
from crawlproject.formats.directives import directives
from crawlproject.formats.document import Document
from crawlproject.formats.retry_after import http_date
from crawlproject.frontier.core import Frontier
from crawlproject.model import Change, Flag, Kind, Reason, State
from crawlproject.runtime.attempt import Attempt, header
from crawlproject.storage.archive import Archive
from crawlproject.storage.page_states import PageState, Standing
from crawlproject.storage.sqlite import SqliteStore
from strategies.revisit import changes
from strategies.revisit.changes import Version

GONE = (404, 410)
TEMPORARY = (302, 303, 307)
REFUSALS = (400, 412, 431)
_CONDITIONS = "_crawl_conditions"
_ASKS_AGAIN = "_crawl_asks_again"


class ChangeDetector:
    """:meth:`prepare` sees a request as it leaves, :meth:`examine` its response, and :meth:`conclude` the visit."""

    TRUST_SECONDS = 30 * 86_400.0
    """After this long a page is fetched whole, in case its validator stays the same whatever it shows."""
    MAX_REFUSALS = 3
    """A site that rejects this many conditional requests in a row gets no more from this process."""

    def __init__(
        self, frontier: Frontier, store: SqliteStore, archive: Archive, ignore: list[str], *, own_spider: bool
    ) -> None:
        self._frontier = frontier
        self._table = table = frontier.table
        self._store = store
        self._archive = archive
        self._ignore = ignore
        self._own_spider = own_spider
        self.keeps_bodies = False
        """Set by the pipeline that archives them."""
        self._refusals = Counter[int]()
        self._firsts: dict[int, Version] = {}
        """Answers that differ from their copies, while a second fetch shows what of that is noise."""
        self._gated = set(np.unique(table.site[: table.size][table.flagged(Flag.SETS_COOKIE)]).tolist())

    def prepare(self, attempt: Attempt) -> None:
        request, url_id = attempt.request, attempt.lease.id
        _drop_conditions(request)  # a retry or a redirect has inherited them
        asks_again = request.meta.pop(_ASKS_AGAIN, False)
        if request.method != "GET" or request.body or attempt.lease.kind == Kind.CHECK_ONLY:
            return
        attempt.copy = copy = self._store.copies.get(url_id) or PageState()
        if copy.standing != Standing.ABSENT:
            attempt.visit.keeps_links = True  # until the page has been read
        if copy.tried:
            request.meta["dont_cache"] = True
        attempt.is_revisit = self._table.has(url_id, Flag.REVISIT) or copy.standing == Standing.DETOURED
        if attempt.is_revisit and not asks_again and self._may_ask_conditionally(attempt, copy):
            conditions = {"If-None-Match": copy.etag, "If-Modified-Since": copy.modified}
            conditions = {name: value for name, value in conditions.items() if value and name not in request.headers}
            request.headers.update(conditions)
            request.meta[_CONDITIONS] = list(conditions)

    def _may_ask_conditionally(self, attempt: Attempt, copy: PageState) -> bool:
        meta = attempt.request.meta
        if meta.get("playwright") or meta.get("retry_times") or attempt.lease.id in self._firsts:
            return False  # a browser needs the page; and a validator may be what made the server fail
        has_copy = copy.standing == Standing.PRESENT and copy.visit is not None
        lacks_body = self.keeps_bodies and copy.payload is None
        is_trusted = abs(time.time() - copy.downloaded) < self.TRUST_SECONDS
        return has_copy and not lacks_body and is_trusted and self._refusals[attempt.lease.site.id] < self.MAX_REFUSALS

    def _has_own_callback(self, attempt: Attempt) -> bool:
        """Ours knows what to do with an unchanged page. A subclass of our spider may make requests of its own."""
        return self._own_spider and not self._table.has(attempt.lease.id, Flag.STORED_REQUEST | Flag.MEMORY_REQUEST)

    def examine(self, attempt: Attempt, response: Response) -> bool:
        """Return whether the spider is to see the response. If not, the attempt may be set to be retried."""
        copy, visit, status = attempt.copy, attempt.visit, response.status
        first = self._firsts.pop(attempt.lease.id, None)
        was_conditional = _drop_conditions(attempt.request)  # a callback may build on this request
        if copy is None or visit.state != State.DONE:
            return True
        if was_conditional and status in REFUSALS:  # it chokes on its own validator
            self._refusals[attempt.lease.site.id] += 1
            return self._ask_again(attempt)
        if was_conditional and status == 304:
            self._refusals.pop(attempt.lease.site.id, None)
            if self._has_own_callback(attempt) and not copy.noindex and _forbids_indexing(response):
                return self._ask_again(attempt)  # a validator covers only the body
            assert copy.visit is not None
            self._store.recall(copy.visit, visit)
            visit.change, attempt.not_modified = Change.UNCHANGED, True
            copy.fresh_for = _lifetime(response) or copy.fresh_for
        elif 200 <= status < 300:
            if not self._compare(attempt, response, copy, first):
                return self._ask_again(attempt)
        elif status in GONE:
            was_page = copy.standing in (Standing.PRESENT, Standing.DETOURED)
            visit.change = Change.GONE if was_page else Change.UNCHANGED
        if visit.change == Change.UNCHANGED and attempt.is_revisit and not self._has_own_callback(attempt):
            return False
        visit.keeps_links &= not 200 <= status < 300
        return True

    def _ask_again(self, attempt: Attempt) -> bool:
        """In the host's next turn, and within the same place in the budget."""
        attempt.retry = attempt.request.copy()
        attempt.retry.meta[_ASKS_AGAIN] = True
        attempt.is_archived = False
        return False

    def _compare(self, attempt: Attempt, response: Response, copy: PageState, first: Version | None) -> bool:
        """Return whether the answer is conclusive."""
        visit, digest, new = attempt.visit, _digest(response), None
        is_page = attempt.lease.kind == Kind.PAGE and not self._table.has(attempt.lease.id, Flag.LISTING)
        is_content = is_page and "download_stopped" not in response.flags
        if copy.standing in (Standing.ABSENT, Standing.MOVED):
            visit.change = Change.NEW
        elif digest == copy.digest:
            visit.change = Change.UNCHANGED
        elif not is_content or (old := self._old(attempt, copy)) is None:
            visit.change = Change.CHANGED
        else:
            new = self._version(attempt, response)
            if first is not None:
                changed, copy.noise = changes.confirm(old, first, new, copy.noise)
            else:
                changed = changes.differs(old, new, copy.noise)
                if changed and isinstance(response, TextResponse):
                    self._firsts[attempt.lease.id] = new
                    return False
            visit.change = Change.CHANGED if changed else Change.UNCHANGED
            if not changed and isinstance(old, Version):  # its bytes never match, so it must not depend on the archive
                copy.fingerprint = copy.fingerprint or changes.fingerprint(old)
        if visit.change != Change.UNCHANGED:
            may_lack_page = not self._own_spider or self._frontier.peers is not None  # at the next visit
            may_have_noise = may_lack_page and (visit.change != Change.NEW or not _is_file(response))
            keep = is_content and (bool(copy.noise) or may_have_noise)  # else its digest is enough
            copy.fingerprint = changes.fingerprint(new or self._version(attempt, response)) if keep else b""
            copy.digest, copy.payload = digest, None
        now, date = time.time(), header(response, b"Date")
        copy.etag = caching.etag((response.headers.get(b"ETag") or b"").decode("latin-1"))
        copy.modified = caching.last_modified(header(response, b"Last-Modified"), date, now)
        copy.downloaded, copy.fresh_for = now, _lifetime(response)
        return True

    def _version(self, attempt: Attempt, response: Response) -> Version:
        return self._read(response.body, attempt, attempt.content_type, time.time())

    def _read(self, body: bytes, attempt: Attempt, kind: str, when: float) -> Version:
        scripts = not self._has_own_callback(attempt)
        return Version(Document(attempt.lease.url, body, kind).lines(self._ignore, scripts=scripts), when)

    def _old(self, attempt: Attempt, copy: PageState) -> Version | bytes | None:
        if copy.payload is not None:
            with suppress(OSError, ValueError):  # a finished file may have been moved away
                old = self._archive.exchange(copy.payload)
                kind = next((value for name, value in old.headers if name.lower() == b"content-type"), b"")
                return self._read(warc.content(old), attempt, kind.decode("latin-1"), old.time)
        return copy.fingerprint or None

    def conclude(self, attempt: Attempt) -> None:
        """Once the visit's outcome is known. It may be called again, in case that has become a failure."""
        copy, visit = attempt.copy, attempt.visit
        self._firsts.pop(attempt.lease.id, None)
        if copy is not None and visit.state != State.DONE:  # even in a pipeline: it is still news at the next visit
            visit.change, visit.copy = Change.NONE, self._store.copies.get(attempt.lease.id) or PageState()
            was_read = bool(visit.links) and 200 <= (visit.status or 0) < 300
            visit.keeps_links = visit.copy.standing != Standing.ABSENT and not was_read
        if copy is None or visit.copy is not None:
            return
        visit.copy = copy
        if visit.reason == Reason.REDIRECTED:
            self._redirected(attempt, copy)
        elif visit.status in GONE:
            copy.standing, copy.payload, visit.keeps_links = Standing.ABSENT, None, False
        elif visit.change:
            noindex = "noindex" in visit.robots
            if noindex != copy.noindex and visit.change != Change.NEW:
                visit.change, visit.news = Change.CHANGED, "now says noindex" if noindex else "no longer says noindex"
            copy.standing, copy.noindex = Standing.PRESENT, noindex

    def _redirected(self, attempt: Attempt, copy: PageState) -> None:
        visit, site = attempt.visit, attempt.lease.site.id
        visit.keeps_links = False
        if visit.sets_cookie:
            self._gated.add(site)
        may_return = visit.status in TEMPORARY and site in self._gated
        if copy.standing == Standing.DETOURED and not self._table.has(attempt.lease.id, Flag.REVISIT):
            return
        if copy.standing == Standing.PRESENT and may_return:
            copy.standing = Standing.DETOURED
            return
        if copy.standing in (Standing.PRESENT, Standing.DETOURED):
            visit.change, visit.news = Change.CHANGED, f"now redirects to {visit.detail}"
        else:  # where a redirect leads is no content, and often holds a token
            visit.change = Change.UNCHANGED
        copy.standing, copy.payload = Standing.MOVED, None


def _drop_conditions(request: Request) -> bool:
    """Return whether we had made the request conditional."""
    names = request.meta.pop(_CONDITIONS, ())
    for name in names:
        request.headers.pop(name, None)
    return bool(names)


def _forbids_indexing(response: Response) -> bool:
    tags = [value.decode("latin-1") for value in response.headers.getlist(b"X-Robots-Tag")]
    return bool(tags) and "noindex" in directives((), tags, "")


def _digest(response: Response) -> int:
    if "download_stopped" not in response.flags:
        return xxh3_64_intdigest(response.body) >> 1
    told = (header(response, name) for name in (b"ETag", b"Last-Modified", b"Content-Length"))
    return xxh3_64_intdigest(repr(list(told)).encode()) >> 1


def _is_file(response: Response) -> bool:
    """A page that is made for each request has no date, or that of the request."""
    modified, date = (http_date(header(response, name)) for name in (b"Last-Modified", b"Date"))
    return modified is not None and date is not None and modified < date - 3600


def _lifetime(response: Response) -> float:
    if b"Cache-Control" not in response.headers and b"Expires" not in response.headers:
        return 0.0
    return caching.lifetime(*(header(response, name) for name in (b"Cache-Control", b"Expires", b"Date")))
