"""The private parts of Scrapy's and Twisted's HTTP client that ours is built on."""

from contextlib import suppress
from typing import Any

from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from twisted.web import http

from crawlproject._compat.known import recognises

ChunkedDecoder: Any = getattr(http, "_ChunkedTransferDecoder", None)
helpers: Any = None
with suppress(ImportError):
    from scrapy.utils import _download_handlers

    helpers = _download_handlers


def is_usable() -> bool:
    """Return whether our HTTP client can stand in for this Scrapy's."""
    parts: list[bytes] = []
    with suppress(Exception):
        ChunkedDecoder(parts.append, parts.append).dataReceived(b"1\r\na\r\n0\r\n\r\nrest")
    return parts == [b"a", b"rest"] and recognises("http")


class ScrapyHandler(HTTP11DownloadHandler):
    """Scrapy's HTTP/1.1 handler, with public names for what a subclass must share with it."""

    @property
    def tls_policy(self) -> Any:
        return self._contextFactory

    @property
    def repeats_dropped_requests(self) -> bool:
        return bool(self._pool.retryAutomatically)
