"""The HTTP messages in records: without secrets, and with headers that are true of the stored body."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from http import HTTPStatus

from crawlproject.formats import codings, passwords
from crawlproject.formats.warc.model import RENDERED_TYPE, Exchange, Header
from crawlproject.formats.warc.syntax import CONTROLS_TO_SPACES, field_lines, field_value, percent_encoded

MAX_CONTENT = 64 << 20
MAX_CACHED_NAME = 64
_RENAMED = b"X-Crawler-"  # keeps a header's value on record where no HTTP parser acts on it
_REASONS = {status.value: status.phrase.encode() for status in HTTPStatus}
_SECRET_NAME = re.compile(
    rb"cookie|auth(?!ors?\b)|token|secret|passw|credential|session|signature|[cx]srf|jwt"
    rb"|(?:api|access|app|[-_])key\b"
)
_NOT_SECRET = {b"www-authenticate", b"proxy-authenticate", b"access-control-allow-credentials"}
_NOT_TOKEN = re.compile(rb"[^-!#$%&'*+.^_`|~0-9A-Za-z]")


def content(exchange: Exchange, limit: int = MAX_CONTENT) -> bytes:
    """Return the body with its Content-Encoding undone. A stream that breaks off gives what it has.

    Raises ValueError if nothing can be decoded, or if decoding gives more than ``limit`` bytes.
    """
    names = codings.names(value for name, value in exchange.headers if name.lower() == b"content-encoding")
    decoded = codings.decode(exchange.body, names, limit)
    if decoded.problem and not decoded.body:
        raise ValueError(decoded.problem)
    return decoded.body


def decompressed(exchange: Exchange, body: bytes) -> Exchange:
    """Return an exchange with its decompressed body, for a coding that replay tools may not be able to undo."""
    return replace(exchange, headers=_rename(exchange.headers, b"content-encoding"), body=body)


def rendered_headers(navigated_to: str | None) -> list[Header]:
    """Return the headers that describe a rendered page. A script's navigation reads as an instant refresh."""
    headers = [(b"Content-Type", RENDERED_TYPE.encode())]
    if navigated_to:
        headers.append((b"Refresh", b"0; url=" + field_value(navigated_to)))
    return headers


def response_head(exchange: Exchange) -> bytes:
    headers = _storable(exchange.headers)
    # Without a body, Content-Length describes the page that was not sent (RFC 9110, 8.6).
    bodiless = exchange.method == "HEAD" or exchange.status in (204, 304)
    if exchange.body or not bodiless:
        # A cut or browser-rendered body no longer has the announced length, and replay would trust it.
        length = b"%d" % len(exchange.body)
        if [value for name, value in headers if name.lower() == b"content-length"] != [length]:
            headers = [*_rename(headers, b"content-length"), (b"Content-Length", length)]
    reason = _REASONS.get(exchange.status, b"Unknown")
    return b"%b %03d %b\r\n%b\r\n" % (_protocol(exchange), exchange.status, reason, field_lines(headers))


def request_head(exchange: Exchange, url: bytes) -> bytes:
    rest = url.partition(b"#")[0].partition(b"//")[2]
    host = rest.partition(b"/")[0].partition(b"?")[0]
    path = b"/" + rest[len(host) :].removeprefix(b"/")
    headers = _rename(_storable(exchange.request_headers), b"content-length")
    if all(name.lower() != b"host" for name, _ in headers):
        headers.insert(0, (b"Host", host))
    method = _NOT_TOKEN.sub(percent_encoded, field_value(exchange.method))
    return b"%b %b %b\r\n%b\r\n" % (method, path, _protocol(exchange), field_lines(headers))


def _protocol(exchange: Exchange) -> bytes:
    # Every message is stored in HTTP/1 syntax, and strict readers refuse a label such as "h2".
    return b"HTTP/1.0" if exchange.protocol == "HTTP/1.0" else b"HTTP/1.1"


def _storable(headers: Iterable[Header]) -> list[Header]:
    """Return the headers without credentials, and each sure to stay on its own line."""
    kept = []
    for written, value in headers:
        if name := _cached_name(written) if len(written) <= MAX_CACHED_NAME else _storable_name(written):
            value = value.translate(CONTROLS_TO_SPACES).strip()
            kept.append((name, passwords.redact_header(name, value) if b"@" in value else value))
    return kept


def _storable_name(name: bytes) -> bytes:
    """Return the name under which a header is stored, or b"" if it may hold a secret."""
    name = name.strip()
    lower = name.lower()
    if _SECRET_NAME.search(lower) and lower not in _NOT_SECRET:
        return b""
    # The stored body is no longer chunked.
    return _RENAMED + name if lower == b"transfer-encoding" else _NOT_TOKEN.sub(percent_encoded, name)


_cached_name = lru_cache(1024)(_storable_name)


def _rename(headers: list[Header], lower: bytes) -> list[Header]:
    return [(_RENAMED + name if name.lower() == lower else name, value) for name, value in headers]
