"""Decompresses bodies, and keeps a part of one from passing for the whole."""

import logging
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpcompression import HttpCompressionMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response, TextResponse
from scrapy.responsetypes import responsetypes

from crawlproject._compat.downloads import Download, report_resets, wrap_downloads
from crawlproject.download import bodies
from crawlproject.download.exchange import needs_body
from crawlproject.formats import codings

logger = logging.getLogger(__name__)

_FAILS_ON_LOSS = "download_fail_on_dataloss"


class DecompressionMiddleware(HttpCompressionMiddleware):
    """Takes the place of Scrapy's, which accepts a stream that is cut short and refuses a redirect with a bad one.

    It judges each response as it leaves the download handler, by its framing and its compression together.
    """

    def __init__(self, *, crawler: Crawler) -> None:
        super().__init__(crawler=crawler)
        self._crawler = crawler
        self._fails_on_loss = crawler.settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
        self._sizes = {
            name: crawler.settings.getint(name.upper()) for name in ("download_maxsize", "download_warnsize")
        }
        crawler.signals.connect(self._install, signals.spider_opened)

    def _install(self, spider: Spider) -> None:
        self._sizes = {name: getattr(spider, name, size) for name, size in self._sizes.items()}
        wrap_downloads(self._crawler, self._download)
        report_resets(self._crawler)

    def _size(self, request: Request, name: str) -> int:
        return request.meta.get(name, self._sizes[name]) or 0

    async def _download(self, download: Download, request: Request) -> Response:
        """Have the handler return whatever it gets, and then judge that."""
        meta = request.meta
        own, meta[_FAILS_ON_LOSS] = meta.get(_FAILS_ON_LOSS), False
        try:
            response = await download(request)
        finally:
            del meta[_FAILS_ON_LOSS]
            if own is not None:
                meta[_FAILS_ON_LOSS] = own
        if response.flags or response.status == 206 or bodies.codings_of(response.headers):
            self._check(request, response)
        return response

    def _check(self, request: Request, response: Response) -> None:
        limit = self._size(request, "download_maxsize")
        fails_on_loss = request.meta.get(_FAILS_ON_LOSS, self._fails_on_loss)
        bodies.check(request, response, limit, fails_on_loss=fails_on_loss, is_needed=_is_needed(request, response))

    def process_response(self, request: Request, response: Response) -> Response:  # type: ignore[override]
        names = bodies.codings_of(response.headers)
        if not names or request.method == "HEAD":
            return response
        self._check(request, response)  # it may come from the HTTP cache
        body = self._decompressed(request, response)
        self._crawler.stats.inc_value("httpcompression/response_bytes", len(body))
        self._crawler.stats.inc_value("httpcompression/response_count")

        del response.headers[b"Content-Encoding"]
        if unknown := [name for name in names if not codings.is_known(name)]:
            response.headers.setlist(b"Content-Encoding", unknown)
        kind = responsetypes.from_args(headers=response.headers, url=response.url, body=body)
        changes: dict[str, Any] = {"encoding": None} if issubclass(kind, TextResponse) else {}
        if isinstance(response, TextResponse) and not changes:  # replace() would pass its encoding on
            kind, changes = type(response), {"encoding": None}
        return response.replace(cls=kind, body=body, **changes)

    def _decompressed(self, request: Request, response: Response) -> bytes:
        limit, warn_size = self._size(request, "download_maxsize"), self._size(request, "download_warnsize")
        content = bodies.content_of(response, limit)
        if content.is_too_large and _is_needed(request, response):
            message = (
                f"Ignored response {response} because its body ({len(response.body)} B compressed) "
                f"exceeded DOWNLOAD_MAXSIZE ({limit} B) during decompression."
            )
            logger.warning(message)
            raise IgnoreRequest(message)
        if len(response.body) < warn_size <= len(content.body):
            logger.warning(
                "%s body size after decompression (%d B) is larger than the download warning size (%d B).",
                *(response, len(content.body), warn_size),
            )
        return content.body


def _is_needed(request: Request, response: Response) -> bool:
    """Return whether a response is of no use without its body. A spider that asks for an error's status reads that."""
    is_asked_for = response.status in request.meta.get("handle_httpstatus_list", ())
    return is_asked_for or needs_body(response.status, response.headers)
