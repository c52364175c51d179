"""Stores pages as WARC."""

import logging
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import filterfalse
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response

from crawlproject.download import bodies
from crawlproject.formats import urls, warc
from crawlproject.formats.document import Document
from crawlproject.model import Change, Reason, Visit
from crawlproject.pipelines.base import RecordingPipeline
from crawlproject.runtime.assembly import crawl_of
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.secrets import Secrets, may_be_key
from crawlproject.runtime.side_requests import PROBE
from crawlproject.storage.archive import Archive, may_share_body

logger = logging.getLogger(__name__)


class PagePipeline(RecordingPipeline):
    """Archives every response as it came from the server, and indexes it by URL.

    A pipeline sees only final, decompressed responses, so each is copied as it leaves the downloader.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._raw: dict[Attempt, warc.Exchange | None] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open_spider(self) -> None:
        crawl = crawl_of(self._crawler)
        if crawl.archive is None:
            logger.warning("PagePipeline stores nothing: it needs CRAWL_DIR, and crawlproject's add-on or scheduler.")
            return
        self.attach(crawl)
        crawl.components.keeps_bodies = True
        self._crawler.signals.connect(self._response_downloaded, signals.response_downloaded)

    def _response_downloaded(self, response: Response, request: Request) -> None:
        if (attempt := self._crawl.attempts.get(request)) is not None:
            self._raw[attempt] = _exchange(response, request)
        elif PROBE not in request.meta:  # it has bypassed the scheduler, as robots.txt does
            exchange = _exchange(response, request)
            self._store(exchange and replace(exchange, is_visit=False), Visit())

    def _record(self, attempt: Attempt) -> None:
        exchange = self._raw.pop(attempt, None)
        if exchange is None and attempt.response is not None:  # from the HTTP cache
            exchange = _exchange(attempt.plain_response or attempt.response, attempt.request)
        if exchange and attempt.route:
            exchange = replace(exchange, url=exchange.url + attempt.route)
        if attempt.is_archived:
            self._store(exchange, attempt.visit, attempt.document)

    def _store(self, exchange: warc.Exchange | None, visit: Visit, document: Document | None = None) -> None:
        crawl = self._crawl
        if exchange is None or crawl.archive is None or crawl.guard.error:
            return
        with crawl.guard:  # a failed write must stop the page from counting as done
            key = urls.key(urls.link_with_route(exchange.url))
            exchange = crawl.sessions.without_secrets(exchange)
            if crawl.options.profile.scrubs_archive:
                exchange = _scrubbed(exchange, crawl.secrets)
            if document and document.is_rendered:
                self._write_rendered(crawl.archive, key, exchange, visit, document)
            else:
                self._write(crawl.archive, key, exchange, visit)

    def _write_rendered(
        self, archive: Archive, key: int, exchange: warc.Exchange, visit: Visit, document: Document
    ) -> None:
        state = None if visit.reason == Reason.REDIRECTED else visit.page_state
        target = document.navigated_to
        if target and self._crawl.options.profile.scrubs_archive:
            target = self._crawl.secrets.scrub(target)
        same_as = None
        if state and state.is_rendered and state.payload is not None and visit.change == Change.UNCHANGED:
            same_as = state.payload if archive.holds(state.payload) else None
        visit.record, digest = archive.write_rendered(key, exchange, document.body, target, same_as=same_as)
        if state:
            state.payload = digest

    def _write(self, archive: Archive, key: int, exchange: warc.Exchange, visit: Visit) -> None:
        is_page = exchange.status == 304 or 200 <= exchange.status < 300
        state = visit.page_state if is_page and visit.reason != Reason.REDIRECTED else None
        payload = state.payload if state and visit.change == Change.UNCHANGED else None
        if payload is not None and (exchange.status == 304 or archive.holds(payload)):
            visit.record = archive.write_unchanged(key, exchange, payload)
            return
        digest = None
        if may_share_body(exchange):
            once = self._crawl.options.dedup.enabled or self._crawl.frontier.run.revisits
            visit.record, digest = archive.write_body(key, exchange, once=once)
        else:
            visit.record = archive.write(key, *warc.records(exchange))
        if state:
            state.payload = digest


def _scrubbed(exchange: warc.Exchange, secrets: Secrets) -> warc.Exchange:
    """Return *exchange* without its secrets, and without the request headers that may be keys."""
    scrub = secrets.scrub

    def clean(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
        return [(name, scrub(value.decode("latin-1")).encode("latin-1")) for name, value in headers]

    headers, request_headers = clean(exchange.headers), clean(filterfalse(may_be_key, exchange.request_headers))
    return replace(exchange, url=scrub(exchange.url), headers=headers, request_headers=request_headers)


def _exchange(response: Response, request: Request) -> warc.Exchange | None:
    if not request.url.startswith("http"):
        return None
    headers = _pairs(response.headers)
    if "playwright" in response.flags:  # the body is the rendered page, not what the headers describe
        headers = [pair for pair in headers if pair[0].lower() != b"content-encoding"]
    exchange = warc.Exchange(
        url=request.url.partition("#")[0],
        time=time.time(),
        status=response.status,
        headers=headers,
        body=response.body,
        method=request.method,
        request_headers=_pairs(request.headers),
        protocol=response.protocol or "HTTP/1.1",
        ip=str(response.ip_address) if response.ip_address else None,
        truncated=_truncation_reason(response),
    )
    content = bodies.content_of(response, warc.MAX_CONTENT)
    return exchange if content.is_standard or content.is_too_large else warc.decompressed(exchange, content.body)


def _truncation_reason(response: Response) -> str:
    """Return the WARC-Truncated value, or "" for a whole body."""
    if "download_stopped" in response.flags:
        return "length"
    if "dataloss" in response.flags:
        return "disconnect"
    return ""


def _pairs(headers: Headers) -> list[tuple[bytes, bytes]]:
    # Its own items() would normalise each name again.
    return [(name, value) for name, values in dict.items(headers) for value in values]
