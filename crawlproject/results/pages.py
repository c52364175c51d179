"""The pages that a crawl has now, and their stored responses."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crawlproject.formats import html, warc
from crawlproject.formats.document import PLAIN_BODY_HEADERS, Document
from crawlproject.frontier import scope
from crawlproject.frontier.owners import from_summary
from crawlproject.frontier.sites import Sites
from crawlproject.frontier.table import UrlTable
from crawlproject.model import (
    NO_PARENT,
    NOT_RENDERED,
    PARTLY_RENDERED,
    Change,
    CrawlError,
    Flag,
    Kind,
    Reason,
    State,
)
from crawlproject.results.source import Rewritten, Source
from crawlproject.storage import archive, denials, folder
from crawlproject.storage.archive_index import Record
from crawlproject.wording import moment

# Conditions on a row of `visits`. A redirect that is no change only passes through a login, and leads back.
_DONE = f"state IN ({State.DONE}, {State.AWAITING})"
SHOWS_PAGE = f"({_DONE} AND status BETWEEN 200 AND 299 AND reason != {Reason.REDIRECTED})"
_HAS_MOVED = f"reason = {Reason.REDIRECTED} AND change = {Change.CHANGED}"
ENDS_PAGE = f"({_DONE} AND (status IN (404, 410) OR {_HAS_MOVED}) OR reason = {Reason.ERASED})"
_MAY_DIFFER = f"(change BETWEEN 1 AND 2 OR change = {Change.NONE} AND {SHOWS_PAGE})"
FACTS = "run, time, status, title, content_type, size, robots, record, reason, detail"

DENIED = "now matches CRAWL_DENY"


class Latest(NamedTuple):
    """A page as its latest successful visit saw it."""

    id: int
    url: str
    visit: int
    """The visit that first saw this content, so it differs when the content does."""
    run: int
    time: float
    status: int
    title: str
    content_type: str
    size: int
    noindex: bool
    original: int | None
    """The id of the page that it duplicates."""
    record: int | None
    """Its number for :func:`stored`; ``None`` if it was not archived."""
    absence: str = ""
    """Why it is no page now, if it is none."""
    lack: str = ""
    """Why it may lack what its scripts would add."""


@dataclass(frozen=True)
class StoredPage:
    """A response from the archive."""

    url: str
    status: int
    headers: dict[str, str]
    """By lower-case name. Repeats are joined with commas."""
    body: bytes
    """Decompressed."""
    fetched_at: datetime
    rendered: bool = False
    """Whether the body is the page as a browser rendered it. The status and the other headers are the server's."""

    @property
    def text(self) -> str:
        """The body, decoded as a browser would."""
        return html.decode(self.body, self.headers.get("content-type", ""))[0]


def as_document(page: StoredPage) -> Document:
    """Return a stored response as the crawl saw it."""
    headers = {name.encode("latin-1").title(): [value.encode("latin-1")] for name, value in page.headers.items()}
    content_type = page.headers.get("content-type", "")
    when = page.fetched_at.timestamp()
    return Document(
        page.url, page.body, content_type, page.status, headers, received_at=when, is_rendered=page.rendered
    )


class DeniedPages:
    """Tells which pages ``CRAWL_DENY`` or a site's ``deny`` has ended. After it is lifted, a visit brings one back."""

    def __init__(self, source: Source) -> None:
        self.denials = sorted(denials.read(source.store), key=lambda denial: (denial.run, denial.time))
        self._patterns = {denial[:2]: re.compile(denial.pattern, denial.flags) for denial in self.denials}
        self._sites = source.sites
        self._by_site: dict[str, list[denials.Denial]] = {}
        """Those that are for all sites are under ""."""
        self._of_unlisted: list[tuple[Sites, denials.Denial]] = []
        for denial in self.denials:
            name = denial.site["seeds"][0] if denial.site else ""
            if denial.site and name not in self._sites.names:
                self._of_unlisted.append((Sites([from_summary(denial.site)]), denial))
            else:
                self._by_site.setdefault(name, []).append(denial)
        self._seeds: set[int] = set()
        if self.denials:  # the crawl fetches the user's seeds whatever the patterns say
            flags, parents = columns(source, "flags", "parent")
            self._seeds = set(np.flatnonzero((flags & Flag.SEED != 0) & (parents == NO_PARENT)).tolist())

    def matching(self, url_id: int, url: str) -> list[denials.Denial]:
        """Return the denials that a URL falls under, of all that have ever been in force, oldest first."""
        if not self.denials:
            return []
        site = self._sites.of(url, url_id)
        found = self._by_site.get("", []) + (self._by_site.get(site.name, []) if site else [])
        for former, denial in self._of_unlisted:  # it still ends its pages, unless they are clearly another site's
            if (owner := former.of(url)) and site in (None, self._sites.of(owner.name)):
                found.append(denial)
        found = [denial for denial in found if scope.matches(self._patterns[denial[:2]], url)]
        return sorted(found, key=lambda denial: (denial.run, denial.time))

    def first_after(self, page: Latest) -> denials.Denial | None:
        """Return the denial that ended a page after this visit, if one has."""
        if page.absence or page.id in self._seeds:
            return None
        for denial in self.matching(page.id, page.url):
            is_later = (denial.run, denial.time) >= (page.run, page.time)
            if is_later and (denial.crawl_runs is None or page.run in denial.crawl_runs):
                return denial
        return None


def current(source: Source, among: Sequence[int] | None = None) -> Iterator[Latest]:
    """Yield each URL that is a page now, in order of discovery. A failed visit doesn't remove a page."""
    return (page for page in known(source, among) if not page.absence)


def known(source: Source, among: Sequence[int] | None = None) -> Iterator[Latest]:
    """Like :func:`current`, but also yield the URLs that are gone, redirecting or denied, with their ``absence``."""
    chosen = "" if among is None else "WHERE urls.id IN (SELECT value FROM json_each(:among))"
    with folder.explained(source.path):
        kinds, flags, originals = columns(source, "kind", "flags", "original")
        denied = DeniedPages(source)
        rows = source.store.select(
            f"""SELECT urls.id, urls.url,
                (SELECT coalesce(max(id), last.id) FROM visits WHERE url = urls.id AND {_MAY_DIFFER}),
                {FACTS}
            FROM urls CROSS JOIN visits AS last
                ON last.id = (SELECT max(id) FROM visits WHERE url = urls.id AND ({SHOWS_PAGE} OR {ENDS_PAGE}))
            {chosen} ORDER BY urls.id""",
            among=json.dumps(among),
        )
        for row in rows:
            if kinds.item(row[0]) == Kind.PAGE and not flags.item(row[0]) & Flag.LISTING:
                page = latest(row, originals)
                yield page._replace(absence=DENIED) if denied.first_after(page) else page


def latest(row: Sequence[Any], originals: NDArray[Any]) -> Latest:
    """Build a page from its id, its URL, a visit's id and the ``FACTS`` of that visit, which shows or ends it."""
    *facts, robots, record, reason, detail = row
    original, directives = originals.item(facts[0]), robots.split()
    page = Latest._make((*facts, "noindex" in directives, original - 1 if original else None, record, "", ""))
    if detail.startswith((NOT_RENDERED, PARTLY_RENDERED)):
        page = page._replace(lack=detail)
    if reason in (Reason.REDIRECTED, Reason.ERASED):
        return page._replace(absence=detail)
    if page.status in (404, 410):
        return page._replace(absence=f"gone: HTTP {page.status}")
    return page


def redirecting(target: str) -> str:
    """Return the ``absence`` of a page that redirects."""
    return f"now redirects to {target}"


def columns(source: Source, *names: str) -> list[NDArray[Any]]:
    """Load some of the URL table's columns, in a fraction of the memory that the whole table takes."""
    saved, empty = source.store.load(), UrlTable()
    found = [np.zeros(saved.meta.get("urls", 0), empty.columns[name].dtype) for name in names]
    for rows in saved.log:
        for name, column in zip(names, found, strict=True):
            if name in (rows.dtype.names or ()):
                column[rows["id"]] = rows[name]
    return found


def stored(source: Source, record: int) -> StoredPage:
    """Read a response for its body, by its number in the archive. Raise :class:`CrawlError` if that fails.

    If only a revisit record is lost, the response that it referred to stands in for it.
    """
    with folder.explained(source.path):
        own = source.store.archive_index.record(record)
        try:
            return read(source, record)
        except Rewritten:
            if (later := source.following(record)) is None:
                raise
            return stored(later, record)
        except CrawlError:
            if own.payload is None:
                raise
        return read(source, own.payload)


def read(source: Source, number: int) -> StoredPage:
    """Read a response or a rendered page. Raise :class:`CrawlError`, naming the file at fault, if that fails."""
    with folder.explained(source.path):
        page = _read(source, source.store.archive_index.record(number))
        if (response := source.store.archive_index.rendered_from(number)) is None:
            return page
        record = source.store.archive_index.record(response)
    try:
        head = warc.exchange_in(warc.unpack(_member(source, record)))  # its body may be in another file
    except ValueError as error:
        raise _unreadable(source, record, error) from error
    headers = _joined(pair for pair in head.headers if pair[0].title() not in PLAIN_BODY_HEADERS)
    return replace(page, status=head.status, headers=headers | page.headers, rendered=True)


def _read(source: Source, record: Record) -> StoredPage:
    with folder.explained(source.path):
        payload = None if record.payload is None else source.store.archive_index.record(record.payload)
    own = _member(source, record)
    first = _member(source, payload) if payload else None
    try:
        exchange = warc.read(own, first)
    except ValueError as error:
        is_payloads_fault = payload is not None and not archive.is_sound(source.file(payload), payload)
        raise _unreadable(source, payload if payload and is_payloads_fault else record, error) from error
    try:
        body = warc.content(exchange)
    except ValueError as error:
        raise _unreadable(source, payload or record, error) from error
    return StoredPage(exchange.url, exchange.status, _joined(exchange.headers), body, moment(exchange.time))


def _joined(pairs: Iterable[warc.Header]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in pairs:
        header, value = raw_name.decode("latin-1").lower(), raw_value.decode("latin-1")
        headers[header] = f"{headers[header]}, {value}" if header in headers else value
    return headers


def _member(source: Source, record: Record) -> bytes:
    try:
        return archive.member(source.file(record), record)
    except FileNotFoundError:
        if folder.is_replaced(source.file(record)):
            raise Rewritten(source.path) from None
        raise CrawlError(f"{source.file(record)} is missing.") from None
    except OSError as error:
        raise _unreadable(source, record, error) from error


def _unreadable(source: Source, record: Record, error: Exception) -> CrawlError:
    return CrawlError(f"The record at byte {record.start:,} of {source.file(record)} cannot be read: {error}.")
