"""Tells HTML from other responses, by the Content-Type header or else by the first bytes."""

import re

from w3lib.encoding import read_bom

SNIFF_BYTES = 1_445  # MIME Sniffing §5.2

HTML_TYPES = frozenset({"text/html", "application/xhtml+xml", "application/vnd.wap.xhtml+xml"})
_XML_TYPES = frozenset({"text/xml", "application/xml"})
_UNKNOWN_TYPES = frozenset({"unknown/unknown", "application/unknown", "*/*"})
# MIME Sniffing §7.1, and some tags that real pages begin with.
_HTML_START = re.compile(
    r"\s*+(?:<!--|<(?:!doctype\s++html|html|head|body|script|iframe|h[1-6]|div|font|table|a|style|title|b|br|p"
    r"|meta|link|base|frameset|ul|img|center)[\s/>])",
    re.IGNORECASE,
)
_XHTML_START = re.compile(
    r"\s*+(?:(?><\?[^>]*+>\s*+|<!--.*?-->\s*+))*+<(?:!doctype\s++)?html[\s>]", re.IGNORECASE | re.DOTALL
)


def is_html(content_type: str, body: bytes) -> bool:
    """Tell whether a browser would show a response as HTML or XHTML."""
    media_type = media_type_of(content_type)
    if media_type in HTML_TYPES:
        return True
    unknown = "/" not in media_type or media_type in _UNKNOWN_TYPES
    if not unknown and media_type not in _XML_TYPES:
        return False
    encoding, bom = read_bom(body[:SNIFF_BYTES])
    start = body[len(bom or b"") : SNIFF_BYTES].decode(encoding or "latin-1", "replace")
    return bool(_XHTML_START.match(start) or (unknown and _HTML_START.match(start)))


def media_type_of(content_type: str) -> str:
    """Return the type in lower case, without parameters such as the charset."""
    return content_type.partition(";")[0].partition(",")[0].strip().lower()
