"""Replays one archive file: each record is indexed again, and each visit's response goes through the steps."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from isal.isal_zlib import crc32

from crawlproject.formats import sitemaps, urls, warc
from crawlproject.formats.document import Document
from crawlproject.formats.printing import printable
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.index import UNKNOWN
from crawlproject.maintenance.survey import SurveyedFile, key_of
from crawlproject.model import REDIRECTS, CrawlError, Kind, Presence, Reason, State
from crawlproject.steps import Fetch, ResponseStep, Wait
from crawlproject.steps.links import LinkRecorder
from crawlproject.storage import archive, scanning
from crawlproject.storage.archive_index import Record
from crawlproject.storage.sqlite import SqliteStore

COMMIT_RECORDS = 2_000
MAX_DETAIL = 300

_ASSET_TYPE = re.compile(r"image/|font/|text/css|(text|application)/(x-)?javascript", re.IGNORECASE)
_NO_URL = 0
"""The key of a retracted response. It stays in the index, since a later record may share its body."""


class Crawler(NamedTuple):
    """The parts of a crawl that a response goes through."""

    frontier: Frontier
    steps: Sequence[ResponseStep]
    links: LinkRecorder | None
    """``None`` for another project's spider, whose links only its callbacks can tell."""
    key: Callable[[str, str], int]
    """Returns the frontier's key for a method and a URL."""
    retry_codes: frozenset[int]
    keep_robots: Callable[[str, bytes], None]
    """Stores the robots.txt of an origin."""


@dataclass
class ReplayCounts:
    visits: int = 0
    retracted: int = 0
    without_body: int = 0
    """Responses whose body is lost, or cannot be decoded."""
    inferred_seeds: int = 0


class Clock:
    """The time of the record that is being replayed. It never goes back."""

    def __init__(self) -> None:
        self._now = 0.0

    def __call__(self) -> float:
        return self._now

    def advance(self, time: float) -> None:
        self._now = max(self._now, time)


@dataclass
class _Capture:
    """The records of one fetch."""

    span: scanning.Span
    record: warc.Parsed
    method: str = "GET"
    rendering: scanning.Span | None = None
    navigated_to: str = ""


class _Stored(NamedTuple):
    """A response with its place in the new index."""

    exchange: warc.Exchange
    number: int
    digest: int | None
    """Finds its body, if other records may share that."""
    is_unchanged: bool
    """Whether its record says only that the page had not changed."""


class Replay:
    def __init__(
        self,
        crawler: Crawler,
        store: SqliteStore,
        file: SurveyedFile,
        clock: Clock,
        counts: ReplayCounts,
        *,
        infers_seeds: bool,
    ) -> None:
        """If it ``infers_seeds``, a page that nothing has led to is a seed."""
        self._crawler = crawler
        self._frontier = crawler.frontier
        self._store = store
        self._file = file
        self._clock = clock
        self._counts = counts
        self._infers_seeds = infers_seeds
        self._robots_hops: dict[str, str] = {}
        """Where a robots.txt has redirected to, with the origin that it is for."""
        self._after_retracted: set[str] = set()
        """The URLs that retracted responses led to."""

    def run(self) -> None:
        for count, capture in enumerate(self._captures(), 1):
            self._clock.advance(capture.record.time)
            self._take(capture)
            if count % COMMIT_RECORDS == 0:
                self._frontier.commit()

    def _captures(self) -> Iterator[_Capture]:
        """Yield each response or revisit record, with what its request record and its rendering add."""
        capture = None
        for span in scanning.spans(self._file.path, self._file.size):
            record = span.record
            if capture and record and record.kind == "request":
                capture.method = record.block.partition(b" ")[0].decode("latin-1")
            elif capture and record and record.is_rendering and record.refers_to == capture.record.reference.record_id:
                capture.rendering, capture.navigated_to = span, record.navigated_to
            else:
                if capture:
                    yield capture
                capture = _Capture(span, record) if record and record.kind in warc.RESPONSES else None
        if capture:
            yield capture

    def _take(self, capture: _Capture) -> None:
        span, record, method = capture.span, capture.record, capture.method
        is_retracted = span.start in self._file.retracted
        index_key = _NO_URL if is_retracted else key_of(record.url)
        try:
            stored = self._index(span, record, index_key)
            document = _document(stored.exchange)
            if capture.rendering:
                stored = self._index_rendering(capture.rendering, index_key, stored.number)
                document = document.rendered(stored.exchange.body, capture.navigated_to)
        except ValueError:
            self._counts.without_body += record.is_visit
            return
        url = urls.link_with_route(document.url)
        key = self._crawler.key(method, document.url)
        is_known = self._frontier.intake.index.get(key) != UNKNOWN
        if self._take_robots(url, document, record) or not record.is_visit:
            return
        if is_retracted or (url in self._after_retracted and not is_known):
            self._counts.retracted += is_retracted
            self._after_retracted.update(_targets(document))
            return
        if document.status in REDIRECTS and span.start in self._file.asked_again:
            # Cookies are not archived. A redirect that was asked for again has set one, to start a session.
            document.headers = {**document.headers, b"Set-Cookie": [b""]}
        if not is_known:
            self._add(key, url, document)
        self._visit(self._frontier.intake.index.get(key), document, stored, method)

    def _index(self, span: scanning.Span, record: warc.Parsed, key: int) -> _Stored:
        """Add a record to the archive's index. Raise ``ValueError`` if it refers to a body that is lost."""
        store, place = self._store, Record(self._file.path.name, span.start, span.size)
        digest = archive.payload_key(record.reference.digest)
        if record.kind == "response":
            exchange, number = warc.exchange_in(record), store.archive_index.add_record(key, place)
            if not archive.may_share_body(exchange):
                return _Stored(exchange, number, None, is_unchanged=False)
            store.archive_index.put_payload(
                digest, number, record.reference, crc32(archive.member(self._file.path, place))
            )
            return _Stored(exchange, number, digest, is_unchanged=False)
        if (found := store.archive_index.payload(digest)) is None:
            raise ValueError("its body is lost")
        body = found.record
        first = archive.member(self._file.path.with_name(body.archive), body)
        exchange = warc.read(archive.member(self._file.path, place), first)
        number = store.archive_index.add_record(key, place._replace(payload=found.number))
        return _Stored(exchange, number, digest, is_unchanged=not record.block)

    def _index_rendering(self, span: scanning.Span, key: int, response: int) -> _Stored:
        """Like :meth:`_index`, for the page that was rendered from the record ``response``."""
        store, record, place = self._store, span.record, Record(self._file.path.name, span.start, span.size)
        assert record is not None
        digest = archive.payload_key(record.same_as or record.reference.record_id)
        if not record.same_as:
            number = store.archive_index.add_rendering(key, place, response)
            store.archive_index.put_payload(
                digest, number, record.reference, crc32(archive.member(self._file.path, place))
            )
            return _Stored(warc.exchange_in(record), number, digest, is_unchanged=False)
        if (found := store.archive_index.payload(digest)) is None:
            raise ValueError("its body is lost")
        exchange = warc.read(archive.member(self._file.path.with_name(found.archive), found.record))
        number = store.archive_index.add_rendering(key, place._replace(payload=found.number), response)
        return _Stored(exchange, number, digest, is_unchanged=False)

    def _take_robots(self, url: str, document: Document, record: warc.Parsed) -> bool:
        """Keep a robots.txt for the sitemaps that it names. Return whether the response is one, or leads to one."""
        if record.is_visit and self._file.info:  # only format 1 leaves it to be told by its URL
            return False
        origin = urls.origin(url)
        if url != f"{origin}/robots.txt" and url not in self._robots_hops:
            return False
        origin = self._robots_hops.pop(url, origin)
        if document.status in REDIRECTS:
            self._robots_hops |= dict.fromkeys(_targets(document), origin)
        elif document.status < 500:
            self._crawler.keep_robots(origin, document.body if 200 <= document.status < 300 else b"")
        return True

    def _add(self, key: int, url: str, document: Document) -> None:
        """Add a URL that no replayed response has led to."""
        intake = self._frontier.intake
        is_ours = self._crawler.links is not None
        is_asset = is_ours and bool(_ASSET_TYPE.match(document.content_type))
        # Without any seed nothing would be in scope.
        if is_ours and not is_asset and (self._infers_seeds or not self._frontier.scope.growth):
            intake.add_seed(url, key)
            self._counts.inferred_seeds += 1
        else:
            intake.add_orphan(key, url if is_ours else document.url, Kind.ASSET if is_asset else Kind.PAGE)

    def _visit(self, url_id: int, document: Document, stored: _Stored, method: str) -> None:
        crawler, frontier = self._crawler, self._frontier
        # `is_text` stays false, so that no step asks for a second fetch: the crawl has made that, and kept only one.
        fetch = Fetch(lease=frontier.lease_url(url_id), is_plain_get=method == "GET", is_read=crawler.links is not None)
        visit = fetch.visit
        for step in crawler.steps:
            step.prepare(fetch)
        state = visit.page_state
        is_same = state and state.standing == Presence.PRESENT and state.visit and state.payload == stored.digest
        if stored.is_unchanged and is_same:
            document, fetch.has_extras = Document(document.url, b"", status=304, received_at=document.received_at), True
        try:
            self._read(fetch, document)
        except (CrawlError, OSError, sqlite3.Error):
            raise
        except Exception as error:  # as in a crawl, it fails only this page
            visit.end(State.FAILED, Reason.SPIDER_ERROR, printable(f"{type(error).__name__}: {error}")[:MAX_DETAIL])
        visit.record = stored.number
        if state and 200 <= stored.exchange.status < 300 and visit.reason != Reason.REDIRECTED:
            state.payload = stored.digest
        for step in crawler.steps:
            step.finish(fetch)
        frontier.finish(fetch.lease, visit)
        if crawler.links is None:  # as after a stop that lost its request: the spider has to make that again
            frontier.transitions.attach_request(url_id, is_stored=False)
            frontier.transitions.await_requests(url_id)
        self._counts.visits += 1

    def _read(self, fetch: Fetch, document: Document) -> None:
        crawler, visit = self._crawler, fetch.visit
        sent = document.plain or document
        visit.status, visit.size, visit.content_type = sent.status, len(sent.body), sent.content_type
        if not fetch.is_read and document.status in REDIRECTS and (targets := _targets(document)):
            visit.end(State.DONE, Reason.REDIRECTED, targets[0])  # Scrapy followed it, and no step saw it
            return
        fetch.document = document
        if document.status in crawler.retry_codes:
            visit.end(State.FAILED, Reason.SERVER_ERROR, f"HTTP {document.status}")
        for step in crawler.steps:
            while isinstance(answer := step.inspect(fetch, document), Wait):
                answer.work()
            if answer:
                break
        if crawler.links:
            sitemap = sitemaps.parse(document.body, document.url) if fetch.is_sitemap else None
            if sitemap:
                visit.detail = sitemap.problem
            crawler.links.record(fetch, sitemap)


def _document(exchange: warc.Exchange) -> Document:
    """Return a stored response as the steps saw it. Raise ``ValueError`` if its body cannot be decoded."""
    headers: dict[bytes, list[bytes]] = {}
    for name, value in exchange.headers:
        headers.setdefault(name.title(), []).append(value)
    is_cut = exchange.truncated == "length"
    if is_cut:  # it is compared by the length that the server announced
        headers[b"Content-Length"] = headers.get(b"X-Crawler-Content-Length", [])
    document = Document(exchange.url, warc.content(exchange), "", exchange.status, headers, is_cut, exchange.time)
    document.content_type = document.header(b"Content-Type")[:MAX_DETAIL]
    return document


def _targets(document: Document) -> list[str]:
    """Return where a response redirects to, or else what it links to."""
    if document.status in REDIRECTS and document.header(b"Location"):
        target = urls.location(document.headers[b"Location"][-1], document.url)
        return [urls.address(target)] if target and target.startswith(("http://", "https://")) else []
    return list(document.page.links) if document.status == 200 and document.is_html else []
