"""Seeds that users push to Redis, in scrapy-redis's format: a URL, or a JSON object with one."""

import json
import logging
from collections.abc import Iterable
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy_redis.spiders import RedisMixin

from crawlproject.download.faults import describe
from crawlproject.formats.seeds.lines import BadSeed, as_seed, shown
from crawlproject.formats.textfiles import unwrap
from crawlproject.frontier.scope import Scope
from crawlproject.runtime.spider import FrontierSpider

logger = logging.getLogger(__name__)


class PushedSeeds:
    MAX_WARNINGS = 20

    def __init__(self, crawler: Crawler, scope: Scope, key: str) -> None:
        self._crawler = crawler
        self._scope = scope
        self._key = key
        self._spider: Any = crawler.spider
        self._bad = 0
        if isinstance(self._spider, RedisMixin):
            # Its own handler takes seeds only when idle, blocks the loop, and loses them in a crash.
            crawler.signals.disconnect(self._spider.spider_idle, signals.spider_idle)

    def take(self, entry: bytes) -> bool:
        """Add an entry's seeds to the crawl. Return whether it could be read."""
        try:
            seeds = self._read(entry)
        except Exception as error:  # the spider's own code may raise anything
            self._bad += 1
            if self._bad <= self.MAX_WARNINGS:
                logger.warning("A seed in %s is set aside: %s", self._key, shown(describe(error)))
            return False
        for seed in seeds:
            if isinstance(seed, str):
                self._spider._add_seed(seed)
            else:
                self._scope.add_seed(seed.url)
                self._crawler.engine.crawl(seed)
        return True

    def _read(self, entry: bytes) -> list[str] | list[Request]:
        if not isinstance(self._spider, RedisMixin):
            url, meta = _parse(entry)
            return [url] if isinstance(self._spider, FrontierSpider) else [Request(url, meta=meta, dont_filter=True)]
        made = self._spider.make_request_from_data(entry)
        requests = list(made) if isinstance(made, Iterable) else [made]
        if not requests or not all(isinstance(request, Request) for request in requests):
            raise ValueError("the spider made no request of it")
        return requests


def _parse(entry: bytes) -> tuple[str, Any]:
    """Return an entry's URL and its ``meta``."""
    text = unwrap(entry.decode("utf-8-sig"))
    fields = json.loads(text) if text.startswith("{") else {"url": text}
    if not isinstance(fields.get("url"), str):
        raise ValueError("its JSON has no url")
    if str(fields.get("method", "GET")).upper() != "GET":
        raise ValueError("only a RedisSpider takes a method other than GET")
    if isinstance(seed := as_seed(fields["url"].strip(), 1), BadSeed):
        raise ValueError(f"{seed.reason}: {seed.text}")
    return seed, fields.get("meta")
