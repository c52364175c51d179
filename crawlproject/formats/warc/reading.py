"""Reads records back, and names any damage."""

import zlib
from datetime import datetime

from crawlproject.formats.warc.messages import rendered_headers
from crawlproject.formats.warc.model import Exchange, Parsed
from crawlproject.formats.warc.syntax import END, GZIP, digest_of, field_lines, split_message


def unpack(member: bytes) -> Parsed:
    """Inflate and split one record. Raises ValueError, naming the damage."""
    try:
        return parse(zlib.decompress(member, GZIP))
    except zlib.error as error:
        raise ValueError(f"WARC record is not intact gzip: {error}") from None


def read(member: bytes, first: bytes | None = None) -> Exchange:
    """Return the exchange in a response record, or in a revisit record of ``first``, with its headers as stored.

    The method and the request's headers are filled in if the request record follows in ``member``. A rendered page
    reads as a response with status 200. Raises ValueError, naming the damage.
    """
    record, rest = _open_record(member, "response" if first is None else "revisit")
    original = None if first is None else _open_record(first, "response")[0].block
    exchange = exchange_in(record, original)
    if rest:
        request_line, exchange.request_headers, _ = split_message(_open_record(rest, "request")[0].block)
        exchange.method = request_line.partition(b" ")[0].decode("latin-1")
    return exchange


def exchange_in(record: Parsed, original: bytes | None = None) -> Exchange:
    """Return the response in a record. For a revisit record, ``original`` is the block of the one that it refers to."""
    fields, block = record
    if record.is_rendering:
        head = b"HTTP/1.1 200 OK\r\n%b\r\n" % field_lines(rendered_headers(record.navigated_to))
        block, original = head + (block if original is None else original), None
    status_line, headers, body = split_message(block or original or b"")
    if original and block:
        body = split_message(original)[2]
    try:
        protocol, status, *_ = status_line.split(b" ")
        exchange = Exchange(
            url=fields[b"warc-target-uri"].decode(),
            time=datetime.fromisoformat(fields[b"warc-date"].decode()).timestamp(),
            status=int(status),
            headers=headers,
            body=body,
            protocol=protocol.decode(),
            ip=fields.get(b"warc-ip-address", b"").decode() or None,
            # A revisit record is truncated only in that another one holds its body.
            truncated="" if record.kind == "revisit" else fields.get(b"warc-truncated", b"").decode(),
            is_visit=record.is_visit,
        )
    except KeyError as error:
        raise ValueError(f"WARC record has no {error.args[0].decode()} field") from None
    except ValueError as error:
        raise ValueError(f"WARC record has a malformed field or status line: {error}") from None
    return exchange


def named_values(record: Parsed) -> dict[str, str]:
    """Return the named values in the block of a warcinfo or metadata record, by lower-case name."""
    parts = (line.partition(b":") for line in record.block.splitlines())
    return {name.decode("latin-1").lower(): value.strip().decode(errors="replace") for name, _, value in parts}


def _open_record(data: bytes, kind: str) -> tuple[Parsed, bytes]:
    """Return the first record, which must be of this type or a rendered page, and the bytes after its gzip member."""
    inflater = zlib.decompressobj(GZIP)
    try:
        record = inflater.decompress(data)
    except zlib.error as error:
        raise ValueError(f"WARC record is not intact gzip: {error}") from None
    if not inflater.eof:
        raise ValueError("WARC record is cut short")
    parsed = parse(record)
    if parsed.kind != kind and not parsed.is_rendering:
        raise ValueError(f"WARC record is of type {parsed.kind or 'none'}, not {kind}")
    return parsed, inflater.unused_data


def parse(record: bytes) -> Parsed:
    """Split one inflated record. Raises ValueError, naming the damage."""
    if not record.startswith(b"WARC/1."):
        raise ValueError(f"not a WARC record: it starts with {record[:20]!r}")
    _, headers, rest = split_message(record)
    fields = {name.lower(): value for name, value in headers}
    block = rest[: -len(END)]
    if not rest.endswith(END) or fields.get(b"content-length") != b"%d" % len(block):
        raise ValueError("WARC record does not match its Content-Length")
    digest = fields.get(b"warc-block-digest", b"")
    if digest.startswith(b"sha1:") and digest != digest_of(block):
        raise ValueError("WARC record does not match its block digest")
    return Parsed(fields, block)
