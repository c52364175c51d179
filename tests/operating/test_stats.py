"""Scrapy's stats and its engine status tell the truth, while a crawl runs and when it closes."""

import json
from pathlib import Path

import pytest
import scrapy
from scrapy import signals
from scrapy.utils.asyncio import create_looping_call
from scrapy.utils.engine import get_engine_status

from crawlproject.reporting.stats import Sweep
from tests.support.server import Reply, page, prose

OBSERVED = {"EXTENSIONS": {f"{__name__}.Observer": -1}}  # its handlers come before any of ours


class Observer:
    """Reads the stats as a metrics exporter does while the crawl runs, and as Spidermon does at the end."""

    def __init__(self, crawler):
        self.crawler = crawler
        self.ticker = create_looping_call(self.write, "live")
        crawler.signals.connect(self.opened, signals.spider_opened)
        crawler.signals.connect(self.closed, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def opened(self):
        self.ticker.start(0.1, now=False)

    def closed(self):
        self.ticker.stop()
        self.write("final")

    def write(self, name):
        figures = self.crawler.stats.get_stats() | dict(get_engine_status(self.crawler.engine))
        Path("draft").write_text(json.dumps(figures, default=str))
        Path("draft").replace(name)


def seen(crawl, name):
    file = crawl.cwd / name
    return json.loads(file.read_text()) if file.exists() else {}


def ours(figures):
    return {key.removeprefix("crawl/"): value for key, value in figures.items() if key.startswith("crawl/")}


class Shop(scrapy.Spider):
    async def start(self):
        yield scrapy.Request(self.seeds)

    def parse(self, response):
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href, cb_kwargs={"unstorable": object()} if href == "/1" else {}, callback=self.item)

    def item(self, response, unstorable=None):
        pass


def test_the_final_figures_of_a_crawl_and_of_its_refresh(crawl, serve):
    routes = {f"/{n}": page(text=prose(n)) for n in range(4)}
    server = serve(routes | {"/": page("/0", "/1", "/2", "/secret", "http://elsewhere.test/")})
    crawl(server.url(), CRAWL_DENY="secret", CRAWL_MAX_PAGES=10, **OBSERVED)
    assert len(server.pages) == 4
    assert ours(seen(crawl, "final")) == {
        "urls": 7,  # with /sitemap.xml
        "queued": 0,
        "pages": 4,
        "budget_left": 6,
        "paused_hosts": 0,
        "parked": 0,
        "failed": 0,
        "skipped": 2,
        "skipped/denied": 1,
        "skipped/out_of_scope": 1,
        "changes/new": 4,
        "changes/changed": 0,
        "changes/gone": 0,
    }

    server.routes["/0"] = page("/3", text=prose("another"))
    server.routes["/1"] = Reply(410)
    run = crawl(CRAWL_DENY="secret", CRAWL_MODE="refresh", **OBSERVED)
    final = ours(seen(crawl, "final"))
    assert [final[f"changes/{kind}"] for kind in ("new", "changed", "gone")] == [1, 1, 1], run
    assert "budget_left" not in final


def test_another_project_sees_a_paused_host_and_its_queue_while_it_waits(crawl, serve):
    server = serve({"/": page("/0", "/1", "/2", "/3")})
    server.routes |= dict.fromkeys(("/0", "/1", "/2", "/3"), Reply(429, {"Retry-After": "60"}))
    settings = {"CONCURRENT_REQUESTS": 1, "CRAWL_STRATEGY": "bfs", "CRAWL_MAX_PAGES": 9}
    run = crawl.start(server.url(), spider=Shop, addon=True, **settings, **OBSERVED)
    run.wait_until(lambda: seen(crawl, "live").get("crawl/paused_hosts") and seen(crawl, "live")["crawl/queued"] == 4)
    live = seen(crawl, "live")
    assert server.pages == ["/", "/0"]
    assert (live["crawl/paused_hosts"], live["crawl/pages"], live["crawl/budget_left"]) == (1, 1, 8)
    assert [key for key, value in live.items() if "(exception)" in str(value)] == []
    assert (live["len(engine.scheduler.dqs or [])"], live["len(engine.scheduler.mqs)"]) == (3, 1)


@pytest.mark.oldest
def test_the_figures_are_final_under_scrapys_scheduler_too(crawl, serve):
    server = serve({"/": page("/0", "/1", "/2", "/3")})
    queue = "crawlproject.pqueues.StrategyQueue"
    crawl(server.url(), spider=Shop, SCHEDULER_PRIORITY_QUEUE=queue, CRAWL_MAX_PAGES=3, **OBSERVED)
    final = ours(seen(crawl, "final"))
    assert (final["pages"], final["queued"], final["budget_left"]) == (len(server.pages), 2, 0)


def test_a_sweep_measures_one_slice_at_a_step_and_follows_growth():
    values, read = [1] * 25, []

    def measure(start, end):
        read.append(end - start)
        return sum(values[start:end])

    sweep = Sweep(values.__len__, measure, 10)
    sweep.complete()
    values[:] = [2] * 35
    read.clear()
    for _ in range(5):
        sweep.advance()
    assert read == [10, 10, 10, 5, 10]
    assert sum(sweep.results.values()) == 70


def test_a_worker_has_the_figures_too(crawl, serve, redis_server):
    server = serve({"/": page("/0", "/1", "/2", "/3")})
    run = crawl(server.url(), CRAWL_BACKEND="redis", REDIS_URL=redis_server().url, CRAWL_MAX_PAGES=3, **OBSERVED)
    final = ours(seen(crawl, "final"))
    assert (final["pages"], final["queued"], final["budget_left"]) == (len(server.pages), 2, 0), run
