"""Seeds that users push to Redis, in scrapy-redis's format: a URL, or a JSON object with one."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable
from math import inf
from typing import Any

from scrapy import Request, signals
from scrapy_redis.spiders import RedisMixin

from crawlproject.download.faults import describe
from crawlproject.formats.seeds.lines import BadSeed, as_seed, shown
from crawlproject.formats.textfiles import unwrap
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.workers.worker import Worker

logger = logging.getLogger(__name__)


class PushedSeeds:
    MAX_WARNINGS = 20

    def __init__(self, crawl: Crawl, worker: Worker) -> None:
        self._crawl = crawl
        self._worker = worker
        self._spider: Any = crawl.crawler.spider
        self._bad = 0
        assert crawl.options.fleet is not None
        patience = crawl.options.fleet.patience
        if isinstance(self._spider, RedisMixin):
            # Its own handler takes seeds only when idle, blocks the loop, and loses them in a crash.
            crawl.crawler.signals.disconnect(self._spider.spider_idle, signals.spider_idle)
            worker.session.seeds, patience = self._spider.redis_key, self._spider.max_idle_time
        worker.patience = 0.0 if patience is None else patience or inf
        worker.member.on_seed = self._take

    def _take(self, entry: bytes) -> None:
        try:
            seeds = self._read(entry)
        except Exception as error:  # the spider's own code may raise anything
            self._worker.member.set_aside(entry)
            self._bad += 1
            if self._bad <= self.MAX_WARNINGS:
                logger.warning("A seed in %s is set aside: %s", self._worker.session.seeds, shown(describe(error)))
            return
        for seed in seeds:
            if isinstance(seed, str):
                self._spider._add_seed(seed)
            else:
                self._crawl.frontier.scope.add_seed(seed.url)
                self._crawl.crawler.engine.crawl(seed)

    def _read(self, entry: bytes) -> list[str] | list[Request]:
        if not isinstance(self._spider, RedisMixin):
            url, meta = _parse(entry)
            return [url] if self._crawl.spider else [Request(url, meta=meta, dont_filter=True)]
        made = self._spider.make_request_from_data(entry)
        requests = list(made) if isinstance(made, Iterable) else [made]
        if not requests or not all(isinstance(request, Request) for request in requests):
            raise ValueError("the spider made no request of it")
        return requests


def _parse(entry: bytes) -> tuple[str, Any]:
    """The URL and the ``meta``."""
    text = unwrap(entry.decode("utf-8-sig"))
    fields = json.loads(text) if text.startswith("{") else {"url": text}
    if not isinstance(fields.get("url"), str):
        raise ValueError("its JSON has no url")
    if str(fields.get("method", "GET")).upper() != "GET":
        raise ValueError("only a RedisSpider takes a method other than GET")
    if isinstance(seed := as_seed(fields["url"].strip(), 1), BadSeed):
        raise ValueError(f"{seed.reason}: {seed.text}")
    return seed, fields.get("meta")
