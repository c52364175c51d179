"""The keys by which the frontier tells a spider's requests apart."""

import logging
from collections import Counter
from collections.abc import Sequence

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers
from scrapy.utils.request import RequestFingerprinter
from xxhash import xxh3_64_intdigest

from crawlproject.download.faults import describe
from crawlproject.formats import urls
from crawlproject.frontier.table import UrlTable
from crawlproject.runtime.attempt import Attempt

logger = logging.getLogger(__name__)

CACHED_KEYS = 32_768
MAX_CACHED_URL = 512


class RequestKeys:
    def __init__(
        self, crawler: Crawler, table: UrlTable, named_headers: Sequence[str], salt: bytes, *, by_address: bool
    ) -> None:
        """``salt`` keeps workers' repeats apart. With ``by_address``, a GET has the key of a link to its URL."""
        self._fingerprinter = crawler.request_fingerprinter
        self._has_stock_fingerprints = type(self._fingerprinter) is RequestFingerprinter
        self._default_headers = Headers(crawler.settings.getdict("DEFAULT_REQUEST_HEADERS"))
        self._table = table
        self._named_headers = named_headers
        self._salt = salt
        self._by_address = by_address
        self._starts = Counter[int]()
        self._cache: dict[str, int] = {}

    def distinguishing_headers(self, request: Request) -> list[tuple[str, list[bytes]]]:
        """Return a request's headers of ``CRAWL_STORE_HEADERS``. Defaults don't count: only a redirect has them."""
        found = [(name, request.headers.getlist(name)) for name in self._named_headers]
        return [(name, values) for name, values in found if values and values != self._default_headers.getlist(name)]

    def of(self, request: Request) -> int:
        """Return a request's key, which leaves its headers out."""
        url, is_get = request.url, request.method == "GET"
        if self._by_address and is_get and (address := urls.link(url)):
            return urls.key(address)
        is_plain = is_get and not request.body and not request.meta.get("verbatim_url")
        if not (self._has_stock_fingerprints and is_plain and len(url) <= MAX_CACHED_URL and url.isascii()):
            return self._fingerprint(request)
        # Most requests are duplicates, and Scrapy's fingerprint of this one depends only on its URL up to the "#".
        url = url[: url.find("#") + 1] or url
        if (key := self._cache.get(url)) is None:
            if len(self._cache) >= CACHED_KEYS:
                self._cache.clear()
            key = self._cache[url] = self._fingerprint(request)
        return key

    def _fingerprint(self, request: Request) -> int:
        try:
            return xxh3_64_intdigest(self._fingerprinter.fingerprint(request))
        except Exception as error:  # as for some malformed URLs, which then fail in the downloader
            logger.warning("A request has no fingerprint, and is known by its URL and body: %s", describe(error))
            return xxh3_64_intdigest(repr((request.method, request.url, request.body)).encode())

    def of_repeat(self, key: int, parent: Attempt | None, *, start: bool) -> int:
        """Return a new key for a deliberate repeat: the same one when its parent page is parsed again after a stop."""
        if parent is None and not start:
            return xxh3_64_intdigest(b"%d at %d%b" % (key, self._table.size, self._salt))
        counts = parent.repeats if parent else self._starts
        counts[key] += 1
        parent_id = self._table.key.item(parent.lease.id) if parent else 0
        return xxh3_64_intdigest(b"%d from %d, %d" % (key, parent_id, counts[key]))
