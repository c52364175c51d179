"""Stores pages as WARC."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import filterfalse
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response

from crawlproject.formats import urls, warc
from crawlproject.items import Page
from crawlproject.model import Change, Visit
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.requests.secrets import Secrets, may_be_key

logger = logging.getLogger(__name__)


class PagePipeline:
    """Archives every response as it came from the server, and indexes it by URL.

    A pipeline sees only final, decompressed responses, so each is copied as it leaves the downloader.
    It is written with its :class:`Page`; one that has none (a redirect, an asset, another spider's
    page) is written when Scrapy has finished with it.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._held: dict[Attempt, warc.Exchange | None] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open_spider(self) -> None:
        self._crawl = Crawl.of(self._crawler)
        if self._crawl.archive is None:
            logger.warning("PagePipeline stores nothing: it needs CRAWL_DIR, and crawlproject's add-on or scheduler.")
            return
        if self._crawl.changes:
            self._crawl.changes.keeps_bodies = True
        self._crawler.signals.connect(self._response_downloaded, signals.response_downloaded)
        self._crawl.on_attempt_end.append(self._attempt_ended)

    def process_item(self, item: Any) -> Any:
        if isinstance(item, Page) and item._attempt is not None and self._crawl.archive:
            self._store(item._attempt)
        return item

    def _response_downloaded(self, response: Response, request: Request) -> None:
        if (attempt := self._crawl.attempts.get(request)) is not None:
            self._held[attempt] = _exchange(response, request)
        else:
            self._write(_exchange(response, request))

    def _attempt_ended(self, attempt: Attempt) -> None:
        self._store(attempt)
        del self._held[attempt]

    def _store(self, attempt: Attempt) -> None:
        if attempt in self._held:
            self._write(self._held[attempt], attempt)
        elif attempt.response is not None:  # from the HTTP cache
            self._write(_exchange(attempt.response, attempt.request), attempt)
        self._held[attempt] = None

    def _write(self, exchange: warc.Exchange | None, attempt: Attempt | None = None) -> None:
        crawl, archive = self._crawl, self._crawl.archive
        if exchange is None or archive is None or crawl.error or (attempt and not attempt.is_archived):
            return
        with crawl.guard():  # a failed write must stop the page from counting as done
            key = urls.key(urls.link(exchange.url) or exchange.url)
            # Our spiders' URLs come from pages that are archived anyway, and replay needs them whole.
            if crawl.spider is None:
                exchange = _scrubbed(exchange, crawl.secrets)
            visit, copy = (attempt.visit, attempt.copy) if attempt else (Visit(), None)
            is_page = exchange.status == 304 or 200 <= exchange.status < 300
            payload = copy.payload if copy and is_page and visit.change == Change.UNCHANGED else None
            if payload is not None and (exchange.status == 304 or archive.holds(payload)):
                visit.record = archive.write_unchanged(key, exchange, payload)
                return
            digest = None
            if exchange.status == 200 and exchange.body and not exchange.truncated:
                once = crawl.options.policy.duplicates.enabled or crawl.frontier.revisits is not None
                visit.record, digest = archive.write_body(key, exchange, once=once)
            else:
                visit.record = archive.write(key, *warc.records(exchange))
            if copy and is_page:
                copy.payload = digest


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
    cut = "length" if "download_stopped" in response.flags else "disconnect" if "dataloss" in response.flags else ""
    return warc.Exchange(
        url=request.url.partition("#")[0],
        time=time.time(),
        status=response.status,
        headers=headers,
        body=response.body,
        method=request.method,
        request_headers=_pairs(request.headers),
        protocol=response.protocol or "HTTP/1.1",
        ip=str(response.ip_address) if response.ip_address else None,
        truncated=cut,
    )


def _pairs(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, values in headers.items() for value in values]
