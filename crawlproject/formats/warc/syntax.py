"""The syntax that writing and reading share: lines of fields, and digests."""

import hashlib
import re
from collections.abc import Iterable
from urllib.parse import quote_from_bytes

from crawlproject.formats.warc.model import Header

GZIP = 31  # zlib's wbits for a gzip wrapper
END = b"\r\n\r\n"
_BASE32 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
_BASE32_PAIRS = [bytes((first, second)) for first in _BASE32 for second in _BASE32]
CONTROLS_TO_SPACES = bytes(32 if byte < 32 and byte != 9 else byte for byte in range(256))


def field_lines(headers: Iterable[Header]) -> bytes:
    return b"".join([b"%b: %b\r\n" % header for header in headers])


def field_value(text: str) -> bytes:
    return text.encode(errors="replace").translate(CONTROLS_TO_SPACES).strip()


def percent_encoded(match: re.Match[bytes]) -> bytes:
    return quote_from_bytes(match[0], safe="").encode()


def digest_of(data: bytes) -> bytes:
    # SHA-1 in base 32 is what CDX indexes and replay tools compare. base64.b32encode is slower than the hash.
    number = int.from_bytes(hashlib.sha1(data, usedforsecurity=False).digest())
    return b"sha1:" + b"".join([_BASE32_PAIRS[number >> shift & 1023] for shift in range(150, -1, -10)])


def split_message(message: bytes) -> tuple[bytes, list[Header], bytes]:
    """Return the first line, the headers and the rest, in the syntax that WARC and HTTP share."""
    head, end, rest = message.partition(END)
    if not end:
        raise ValueError("WARC record has headers that never end")
    first, *lines = head.split(b"\r\n")
    parts = (line.partition(b":") for line in lines)
    return first, [(name, value.strip()) for name, _, value in parts], rest
