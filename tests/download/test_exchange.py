"""The short way's reading of responses, however they are cut into packets."""

import pytest

from crawlproject.download.exchange import MAX_HEAD, ResponseReader, request_head

OK = b"HTTP/1.1 200 OK\r\n"


def read(data, step, method="GET"):
    parts = []
    reader = ResponseReader(method, lambda head: None, parts.append)
    for start in range(0, len(data), step):
        reader.feed(data[start : start + step])
    return reader, b"".join(parts)


@pytest.mark.parametrize("step", [1, 2, 3, 1000])
@pytest.mark.parametrize(
    ("data", "body", "is_reusable"),
    [
        (OK + b"Content-Length: 2\r\n\r\nhi", b"hi", True),
        (OK + b"content-length: 2, 2\r\nContent-Length: 2\r\n\r\nhi", b"hi", True),
        (OK + b"Content-Length: 0\r\nConnection: Close\r\n\r\n", b"", False),
        (OK + b"Content-Length: 9\r\nTransfer-Encoding: Chunked\r\n\r\n2;x\r\nhi\r\n0\r\nA: b\r\n\r\n", b"hi", True),
        (b"HTTP/1.1 200\nno colon\nContent-Length:\n 2\n\nhi", b"hi", True),
        (b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK + b"Content-Length: 2\r\n\r\nhi", b"hi", True),
        (b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n", b"", True),
        (b"HTTP/1.1 204 No Content\r\n\r\n", b"", True),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi", b"hi", False),
        (b"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nhi", b"hi", True),
    ],
)
def test_where_a_response_ends(data, body, is_reusable, step):
    reader, found = read(data, step)
    assert (reader.is_complete, found, reader.is_reusable) == (True, body, is_reusable)


def test_bytes_past_the_end_spoil_the_connection():
    for method, body in (("GET", b"hi"), ("HEAD", b"")):
        reader, found = read(OK + b"Content-Length: 2\r\n\r\nhi there", 1000, method)
        assert (reader.is_complete, found, reader.is_reusable) == (True, body, False)
        assert reader.head.fields == {b"Content-Length": [b"2"]}


@pytest.mark.parametrize(
    "data",
    [
        b"SSH-2.0-OpenSSH\r\n",
        b"HTTP/1.1 OK\r\n\r\n",
        OK + b"Content-Length: -1\r\n\r\n",
        OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
        OK + b"Transfer-Encoding: gzip\r\n\r\n",
        OK + b"A: b\r\n" * (MAX_HEAD // 5),
        (b"HTTP/1.1 100 " + b"x" * 1000 + b"\r\n\r\n") * 1100,
    ],
    ids=lambda data: repr(data[:40]),
)
def test_what_is_no_response(data):
    with pytest.raises(ValueError):
        read(data, 65536)


def test_a_header_cannot_start_another():
    head = request_head("GET", "/a?b", "example.org:81", {b"Referer": [b"x\r\nCookie: y"]})
    assert head == b"GET /a?b HTTP/1.1\r\nHost: example.org:81\r\nReferer: x Cookie: y\r\n\r\n"
