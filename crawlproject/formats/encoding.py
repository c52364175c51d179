"""A page's text, in the encoding that a browser would pick (HTML §13.2.3.2)."""

import codecs
import re
from contextlib import suppress

from w3lib.encoding import (
    html_body_declared_encoding,
    html_encoding,
    http_content_type_encoding,
    read_bom,
    to_unicode,
)

PRESCAN_BYTES = 1_024  # the standard's prescan
DECLARATION_BYTES = 262_144  # browsers also obey a <meta> further down a long <head>
GUESS_BYTES = 65_536  # read from the first non-ASCII byte on

_SCRIPT_OR_STYLE = re.compile(rb"<(?:script|style)", re.IGNORECASE)
_QUOTED_CHARSET = re.compile(rb"charset='([\w-]+)'", re.IGNORECASE)
_NON_ASCII = re.compile(rb"[\x80-\xff]")


def decode(body: bytes, content_type: str = "") -> tuple[str, str]:
    """Return an HTML page's text and the Python codec name of its encoding. Bad bytes become U+FFFD."""
    body, encoding = _detect(body, content_type)
    return to_unicode(body, encoding), encoding


def as_utf8(body: bytes, content_type: str = "") -> bytes:
    """Return the same text in UTF-8, which most pages are already."""
    body, encoding = _detect(body, content_type)
    if encoding == "utf-8":
        with suppress(UnicodeDecodeError):
            body.decode()
            return body
    return to_unicode(body, encoding).encode(errors="replace")


def _detect(body: bytes, content_type: str) -> tuple[bytes, str]:
    """The body without a byte order mark, and its encoding."""
    encoding, bom = read_bom(body)
    encoding = encoding or http_content_type_encoding(content_type) or _declared(body)
    return body[len(bom or b"") :], encoding or _guess(body, content_type)


def _declared(body: bytes) -> str | None:
    if encoding := _meta(body[:DECLARATION_BYTES]):
        return encoding
    # The prescan also looks inside scripts and styles, and reads content="text/html; charset='utf-8'".
    start = _SCRIPT_OR_STYLE.sub(b"<x", body[:PRESCAN_BYTES])
    return _meta(_QUOTED_CHARSET.sub(rb"charset=\1", start))


def _meta(start: bytes) -> str | None:
    # An unfinished tag declares nothing, and one that stops at "<meta" makes w3lib's Rust scanner panic.
    return html_body_declared_encoding(start[: start.rfind(b">") + 1])


def _guess(body: bytes, content_type: str) -> str:
    first = None if body.isascii() else _NON_ASCII.search(body)
    if first is None:
        return "utf-8" if "xml" in content_type.lower() else "cp1252"
    try:
        # Not final: a body that was cut at a size limit may end inside a character.
        if codecs.utf_8_decode(body, "strict", False)[1] > first.start():
            return "utf-8"
    except UnicodeDecodeError:
        pass
    # Without "<", w3lib goes straight to Firefox's detector. Half a character would mislead it.
    sample = body[: first.start() + GUESS_BYTES].replace(b"<", b" ")
    if len(sample) < len(body) and (end := sample.rfind(b" ")) > first.start():
        sample = sample[:end]
    return html_encoding(None, sample + b" ")  # or a last "é" would pass for the start of a UTF-8 sequence
