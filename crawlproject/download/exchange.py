"""One HTTP/1.1 request and its response (RFC 9112), read as leniently as Scrapy's own handler reads them."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from crawlproject._compat.http import ChunkedDecoder

MAX_HEAD = 1024 * 1024

_END_OF_HEAD = re.compile(rb"\n\r?\n")
_STATUS_LINE = re.compile(rb"([A-Za-z]+/(\d+\.\d+)) +(\d+)(?:\s|$)")
_FOLD = re.compile(rb"\r?\n(?=[ \t])")
# They describe the connection, and Scrapy's handler doesn't show them either.
_HOP_BY_HOP = (b"Keep-Alive", b"Proxy-Connection", b"Te", b"Trailers", b"Upgrade")

Fields = dict[bytes, list[bytes]]


def request_head(method: str, target: str, host: str, fields: Fields) -> bytes:
    lines = [f"{method} {target} HTTP/1.1".encode()]
    if b"Host" not in fields:
        lines.append(f"Host: {host}".encode())
    for name, values in dict.items(fields):  # Scrapy's Headers would normalise each name again
        for value in values:
            lines.append(b" ".join((name + b": " + value).splitlines()))  # a line break would start another field
    return b"\r\n".join(lines) + b"\r\n\r\n"


class Head(NamedTuple):
    protocol: str
    status: int
    fields: Fields
    length: int | None
    """Of the body, if it is known beforehand."""
    is_chunked: bool
    keeps_alive: bool


def _read_head(text: bytes, method: str) -> Head:
    first, _, rest = text.partition(b"\n")
    if not (line := _STATUS_LINE.match(first)):
        raise ValueError(f"a malformed status line: {first[:80]!r}")
    status = int(line[3])
    fields: Fields = {}
    if b"\n " in rest or b"\n\t" in rest:
        rest = _FOLD.sub(b"", rest)
    for field in rest.replace(b"\r\n", b"\n").replace(b"\r", b" ").split(b"\n"):
        name, colon, value = field.partition(b":")
        if colon and name:  # browsers skip other lines too
            fields.setdefault(name.strip().title(), []).append(value.strip())

    for name in _HOP_BY_HOP:
        fields.pop(name, None)
    tokens = b",".join(fields.pop(b"Connection", ())).lower()
    keeps_alive = b"close" not in tokens and (line[2] >= b"1.1" or b"keep-alive" in tokens)
    codings = fields.pop(b"Transfer-Encoding", None)
    stated = fields.get(b"Content-Length") if method == "HEAD" else fields.pop(b"Content-Length", None)
    length, is_chunked = None, False
    if method == "HEAD" or status in (204, 304) or 100 <= status < 200:
        length = 0
    elif codings:
        if not (is_chunked := codings[0].lower() == b"chunked"):
            raise ValueError(f"an unknown Transfer-Encoding: {codings[0][:80]!r}")
    elif stated:
        length = _length(b",".join(stated))
    if length is not None:
        fields.setdefault(b"Content-Length", [b"%d" % length])
    return Head(line[1].decode(), status, fields, length, is_chunked, keeps_alive)


def _length(stated: bytes) -> int:
    """Parse Content-Length. It may be repeated, so long as the numbers agree (RFC 9110, 8.6)."""
    numbers = {int(part) if part.strip().isdigit() else -1 for part in stated.split(b",")}
    if len(numbers) > 1 or -1 in numbers:
        raise ValueError(f"a malformed Content-Length: {stated[:80]!r}")
    return numbers.pop()


class ResponseReader:
    """Parses a response from the bytes that it is fed, until :attr:`is_complete`. It raises if they are malformed."""

    def __init__(self, method: str, got_head: Callable[[Head], None], got_body: Callable[[bytes], None]) -> None:
        self._method, self._got_head, self._got_body = method, got_head, got_body
        self._start = b""
        self._left: int | None = None
        self._chunks: Any = None
        self._interim = 0
        self.head: Head | None = None
        self.is_complete = False
        self.is_reusable = False
        """Whether the connection can take another request."""

    @property
    def has_begun(self) -> bool:
        return bool(self.head or self._start or self._interim)

    def feed(self, data: bytes) -> None:
        if self.head is None:
            data = self._feed_head(data)
            if self.head is None:
                return
        if self._chunks:
            self._chunks.dataReceived(data)
            return
        body = data[: self._left]
        if body:
            self._got_body(body)
        if self._left is not None:
            self._left -= len(body)
            if not self._left:
                self._end(data[len(body) :])

    def _feed_head(self, data: bytes) -> bytes:
        """Return what follows the head."""
        searched, data = max(len(self._start) - 2, 0), self._start + data
        while end := _END_OF_HEAD.search(data, searched, MAX_HEAD - self._interim):
            head = _read_head(data[: end.start()], self._method)
            searched, data = 0, data[end.end() :]
            if not 100 <= head.status < 200:
                self.head, self._left, self._start = head, head.length, b""
                if head.is_chunked:
                    self._chunks = ChunkedDecoder(self._got_body, self._end)
                self._got_head(head)
                return data
            self._interim += end.end()
        if self._interim + len(data) > MAX_HEAD:
            raise ValueError(f"more than {MAX_HEAD} bytes of headers")
        if b"\n" in data and not _STATUS_LINE.match(data):  # another protocol, whose server would wait for us
            raise ValueError(f"a malformed status line: {data[:80]!r}")
        self._start = data
        return b""

    def _end(self, excess: bytes) -> None:
        self.is_complete = True
        self.is_reusable = bool(self.head and self.head.keeps_alive) and not excess

    def close(self) -> None:
        """Drop the callbacks, so that no cycle keeps a body in memory until the next collection."""
        self._chunks = None
        del self._got_head, self._got_body
