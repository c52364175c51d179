"""Seeds that users push to Redis, in scrapy-redis's format: a URL, or a JSON object with one."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from math import inf
from typing import Any

from scrapy import Request, signals
from scrapy_redis.spiders import RedisMixin

from crawlproject.formats import urls
from crawlproject.runtime.attempt import describe
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.worker import Worker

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
            if isinstance(self._spider, RedisMixin):
                made = self._spider.make_request_from_data(entry)
                requests = list(made) if isinstance(made, Iterable) else [made]
            else:
                requests = [_request(entry)]
            if not requests or not all(isinstance(request, Request) for request in requests):
                raise ValueError("the spider made no request of it")
        except Exception as error:  # the spider's own code may raise anything
            self._worker.member.set_aside(entry)
            self._bad += 1
            if self._bad <= self.MAX_WARNINGS:
                logger.warning("A seed in %s is set aside: %s", self._worker.session.seeds, describe(error))
            return
        for request in requests:
            if self._crawl.spider:
                self._crawl.spider._add_seed(request.url)
            else:
                self._crawl.frontier.scope.add_seed(request.url)
                self._crawl.crawler.engine.crawl(request)


def _request(entry: bytes) -> Request:
    text, meta = entry.decode("utf-8-sig").strip(), None
    if text.startswith("{"):
        with suppress(json.JSONDecodeError, KeyError):
            text, meta = str((fields := json.loads(text))["url"]), fields.get("meta")
    url = urls.resolve(text) if text.lower().startswith(("http://", "https://")) else None
    if url is None:
        raise ValueError(f"it is neither a web address nor JSON with a url: {text[:100]}")
    return Request(url, meta=meta, dont_filter=True)
