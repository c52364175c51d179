"""WARC 1.1 records (ISO 28500:2017), each a gzip member that can be read back on its own."""

from crawlproject.formats.warc.messages import MAX_CONTENT, content, decompressed, rendered_headers
from crawlproject.formats.warc.model import RENDERED_TYPE, RESPONSES, Exchange, Header, Parsed, Reference
from crawlproject.formats.warc.reading import exchange_in, named_values, parse, read, unpack
from crawlproject.formats.warc.writing import (
    doubted,
    readdressed,
    records,
    reference,
    rendering,
    unchanged,
    warcinfo,
    with_fields,
)

__all__ = [
    "MAX_CONTENT",
    "RENDERED_TYPE",
    "RESPONSES",
    "Exchange",
    "Header",
    "Parsed",
    "Reference",
    "content",
    "decompressed",
    "doubted",
    "exchange_in",
    "named_values",
    "parse",
    "read",
    "readdressed",
    "records",
    "reference",
    "rendered_headers",
    "rendering",
    "unchanged",
    "unpack",
    "warcinfo",
    "with_fields",
]
