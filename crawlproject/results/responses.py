"""Reads stored responses from the archive, and names the file at fault if that fails."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from crawlproject.formats import html, warc
from crawlproject.formats.document import PLAIN_BODY_HEADERS, Document
from crawlproject.model import (
    CrawlError,
)
from crawlproject.results.source import Rewritten, Source
from crawlproject.storage import archive, folder
from crawlproject.storage.archive_index import Record
from crawlproject.wording import moment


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
