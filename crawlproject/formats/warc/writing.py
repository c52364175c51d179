"""Makes records."""

import os
import re
import zlib
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache

from isal import isal_zlib

from crawlproject.formats import passwords
from crawlproject.formats.warc.messages import request_head, response_head
from crawlproject.formats.warc.model import (
    NAVIGATED_TO,
    RENDERED,
    RENDERED_TYPE,
    SAME_AS,
    SIDE_REQUEST,
    Exchange,
    Header,
    Reference,
)
from crawlproject.formats.warc.reading import unpack
from crawlproject.formats.warc.syntax import END, GZIP, digest_of, field_lines, field_value, percent_encoded

_SAME_PAYLOAD = b"http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
_NOT_MODIFIED = b"http://netpreserve.org/warc/1.1/revisit/server-not-modified"
_SAME_CONTENT = b"urn:scrapy-crawl-strategies:revisit:same-content"  # the standard allows profiles of one's own
_REFERS_TO = (b"WARC-Refers-To", b"WARC-Refers-To-Target-URI", b"WARC-Refers-To-Date")
_NOT_URL = re.compile(rb"[^!-;=?-~]")  # all but visible ASCII, and "<" and ">"


def reference(exchange: Exchange) -> Reference:
    """Return a new record id, with the URL, date and digest that the response record will have."""
    url = _NOT_URL.sub(percent_encoded, passwords.redact_url(field_value(exchange.url)))
    return Reference(*map(bytes.decode, (_new_id(), url, _date(exchange.time), digest_of(exchange.body))))


def warcinfo(filename: str, software: str, time: float, more: Mapping[str, str] | None = None) -> bytes:
    """The record that opens a file. :func:`named_values` reads ``more`` back."""
    fields = [(b"WARC-Date", _date(time)), (b"WARC-Filename", field_value(filename))]
    block = field_lines([(b"software", field_value(software)), (b"format", b"WARC File Format 1.1")])
    block += field_lines((field_value(name), field_value(value)) for name, value in (more or {}).items())
    return _record(b"warcinfo", _new_id(), fields, b"application/warc-fields", block)


def doubted(url: str, time: float) -> bytes:
    """Return the metadata record which says that the latest response for a URL was not its page."""
    fields = [(b"WARC-Date", _date(time)), (b"WARC-Target-URI", field_value(url))]
    return _record(b"metadata", _new_id(), fields, b"application/warc-fields", field_lines([(b"doubted", b"true")]))


def records(exchange: Exchange, own: Reference | None = None, first: Reference | None = None) -> tuple[bytes, bytes]:
    """The response record and its request record, without credentials or a request body.

    If the record `first` has the same body, the response is a revisit record: only its headers (WARC 1.1, 6.7.2).
    """
    response_id, url, date, digest = map(str.encode, own or reference(exchange))
    shared = [(b"WARC-Date", date), (b"WARC-Target-URI", url)]

    fields = [*shared, (b"WARC-Payload-Digest", digest)]
    if first:
        fields += [(b"WARC-Profile", _SAME_PAYLOAD), *zip(_REFERS_TO, map(str.encode, first), strict=False)]
    if exchange.ip:
        fields.append((b"WARC-IP-Address", field_value(exchange.ip)))
    if first:  # the block stops after the headers
        fields.append((b"WARC-Truncated", b"length"))
    elif exchange.truncated:
        fields.append((b"WARC-Truncated", field_value(exchange.truncated)))
    if not exchange.is_visit:
        fields.append(SIDE_REQUEST)
    kind, body = (b"revisit", b"") if first else (b"response", exchange.body)
    block = response_head(exchange) + body
    response = _record(kind, response_id, fields, b"application/http; msgtype=response", block)
    return response, _request(exchange, shared, response_id)


def unchanged(exchange: Exchange, first: Reference) -> tuple[bytes, bytes]:
    """Return the revisit and request records for a page that has not changed since the record `first`.

    After a 304, or if only ignored parts differ, the block is empty. With the 304's headers in it, replay tools would
    serve an empty 304.
    """
    own = reference(exchange)
    if exchange.status != 304 and own.digest == first.digest:
        return records(exchange, own, first)
    response_id, url, date, _ = map(str.encode, own)
    shared = [(b"WARC-Date", date), (b"WARC-Target-URI", url)]
    fields = [
        *shared,
        (b"WARC-Payload-Digest", first.digest.encode()),
        (b"WARC-Profile", _NOT_MODIFIED if exchange.status == 304 else _SAME_CONTENT),
        *zip(_REFERS_TO, map(str.encode, first), strict=False),
    ]
    revisit = _record(b"revisit", response_id, fields, b"application/http; msgtype=response", b"")
    return revisit, _request(exchange, shared, response_id)


def rendering(response: Reference, html: bytes, navigated_to: str | None, same_as: str = "") -> tuple[bytes, Reference]:
    """Return the record of a page as a browser has rendered it from a response, and the reference to that record.

    It is a conversion record (WARC 1.1, 6.8), which replay tools leave alone. If the page has not changed since the
    record ``same_as``, it is a metadata record that says so: a revisit record would be replayed.
    """
    own = Reference(_new_id().decode(), response.url, response.date, digest_of(html).decode())
    fields = [
        (b"WARC-Date", own.date.encode()),
        (b"WARC-Target-URI", own.url.encode()),
        (b"WARC-Refers-To", response.record_id.encode()),
        RENDERED,
    ]
    if navigated_to:
        fields.append((NAVIGATED_TO, _NOT_URL.sub(percent_encoded, passwords.redact_url(field_value(navigated_to)))))
    if same_as:
        fields.append((SAME_AS, same_as.encode()))
        block = field_lines([(b"rendered-page", b"unchanged")])
        return _record(b"metadata", own.record_id.encode(), fields, b"application/warc-fields", block), own
    fields.append((b"WARC-Payload-Digest", own.digest.encode()))
    return _record(b"conversion", own.record_id.encode(), fields, RENDERED_TYPE.encode(), html), own


def _request(exchange: Exchange, shared: list[Header], response_id: bytes) -> bytes:
    fields, block = [*shared, (b"WARC-Concurrent-To", response_id)], request_head(exchange, shared[1][1])
    return _record(b"request", _new_id(), fields, b"application/http; msgtype=request", block)


def with_fields(member: bytes, fields: Mapping[str, str]) -> bytes:
    """Return a record with these fields set. Its block, and so its digests, stay the same."""
    head, _, rest = zlib.decompress(member, GZIP).partition(END)
    names = {name.lower().encode() for name in fields}
    kept = [line for line in head.split(b"\r\n") if line.partition(b":")[0].lower() not in names]
    added = field_lines((field_value(name), field_value(value)) for name, value in fields.items())
    return isal_zlib.compress(b"%b\r\n%b\r\n%b" % (b"\r\n".join(kept), added, rest), 1, GZIP)


def readdressed(member: bytes, url: str) -> tuple[bytes, bytes]:
    """Return a response record as a side request for another URL with the same body, and a request record for it."""
    own = unpack(member).reference
    shared = [(b"WARC-Date", own.date.encode()), (b"WARC-Target-URI", url.encode())]
    response = with_fields(member, {"WARC-Target-URI": url, SIDE_REQUEST[0].decode(): SIDE_REQUEST[1].decode()})
    return response, _request(Exchange(url, 0.0, 200, [], b""), shared, own.record_id.encode())


def _record(kind: bytes, record_id: bytes, fields: list[Header], content_type: bytes, block: bytes) -> bytes:
    record = (
        b"WARC/1.1\r\nWARC-Type: %b\r\nWARC-Record-ID: %b\r\n%bWARC-Block-Digest: %b\r\n"
        b"Content-Type: %b\r\nContent-Length: %d\r\n\r\n%b\r\n\r\n"
    ) % (kind, record_id, field_lines(fields), digest_of(block), content_type, len(block), block)
    return isal_zlib.compress(record, 1, GZIP)


def _date(time: float) -> bytes:
    second, microsecond = divmod(round(time * 1_000_000), 1_000_000)
    return b"%b.%06dZ" % (_second(second), microsecond) if microsecond else b"%bZ" % _second(second)


@lru_cache(2)  # many records share a second
def _second(time: int) -> bytes:
    return datetime.fromtimestamp(time, UTC).replace(tzinfo=None).isoformat().encode()


def _new_id() -> bytes:
    """A version 4 UUID (RFC 9562, 5.4), in a third of the uuid module's time."""
    digits = os.urandom(16).hex()
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"<urn:uuid:{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:]}>".encode()
