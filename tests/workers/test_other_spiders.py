"""Other projects' spiders as workers, and projects that come from scrapy-redis."""

import json

import pytest
import scrapy
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule
from scrapy_redis.dupefilter import RFPDupeFilter
from scrapy_redis.spiders import RedisCrawlSpider, RedisSpider

from tests.support.examples import saved_file
from tests.support.server import page, redirect
from tests.workers.fleet import Web, members, shared, statuses

OLD_SETTINGS = {
    "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
    "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
    "SCHEDULER_FLUSH_ON_START": True,
    "ITEM_PIPELINES": {"scrapy_redis.pipelines.RedisPipeline": 300},
}
POLITE = {"DOWNLOAD_DELAY": 0.2, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}


class Carrying(CrawlSpider):
    rules = (Rule(LinkExtractor(), "item", cb_kwargs={"kind": ("a", 1)}, follow=True, process_request="mark"),)

    async def start(self):
        yield scrapy.Request(self.seeds)

    def mark(self, request, response):
        request.meta["source"] = response.url
        return request

    def item(self, response, kind):
        yield {"url": response.url, "source": response.meta["source"], "is_tuple": kind == ("a", 1)}
        if response.url.endswith("/5"):
            other = response.css("a::attr(href)").getall()[-1]
            address = response.urljoin(other).rpartition("/")[0] + f"/private?{response.url.split('/')[2]}"
            yield scrapy.Request(address, lambda response: {"private": response.url})


class Pushed(RedisSpider):
    redis_key = "queue:%(name)s"

    def parse(self, response):
        yield {"url": response.url, "job": response.meta.get("job"), "method": response.request.method}
        yield from response.follow_all(css="a")


class PushedRules(RedisCrawlSpider):
    rules = (Rule(LinkExtractor(), "item", follow=True),)

    def item(self, response):
        yield {"url": response.url}


class OwnFilter(RFPDupeFilter):
    pass


def documented_settings():
    """Those that the page on moving over tells to add."""
    settings = {}
    exec(saved_file("how-to/machines.md", "settings.py"), {}, settings)
    return settings


@pytest.mark.slow
@pytest.mark.parametrize(
    "way", [{"ADDONS": {"crawlproject.Addon": 100}}, {"SCHEDULER": "crawlproject.scheduler.Scheduler"}], ids=str
)
def test_requests_cross_between_workers_with_all_that_they_carry(serve, crawl, redis_server, way):
    web = Web(serve, crawl, hosts=6, pages=15)
    for name, other in zip(web.names, [*web.names[1:], web.names[0]], strict=True):
        web.routes[name, "/14"] = page("/away")
        web.routes[name, "/away"], web.routes[other, "/here"] = redirect(web.url(other, "/here")), page()
    expected = dict.fromkeys(web.routes, 1)
    web.routes |= {(name, f"/private?{other}:{web.server.port}"): "" for name in web.names for other in web.names}
    web.wait_for(redis := redis_server(), 2, "other")
    settings = shared(redis, **POLITE, **way)
    runs = [crawl.start(web.url(), spider=Carrying, **settings) for _ in range(2)]

    assert statuses(runs) == [0, 0] and all(run.items for run in runs), runs
    assert {pair: count for pair, count in web.fetches().items() if "private" not in pair[1]} == expected
    items = [item for run in runs for item in run.items]
    assert sum("private" in item for item in items) == 6
    assert all(item["is_tuple"] and item["source"] for item in items if "url" in item)
    assert sum(item.get("url", "").endswith("/here") for item in items) == 6
    for run in runs:
        assert "'finish_reason': 'finished'" in run.output and "Traceback" not in run.output, run
        assert "crawl-worker-" not in run.output


@pytest.mark.slow
def test_a_redis_spider_moves_over_with_its_old_settings_left_in(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=4, pages=12), redis_server()
    client, expected = redis.client(), {web.url(*pair) for pair in web.routes}
    web.routes[web.names[1], "/form"] = web.routes[web.names[2], "/plain"] = ""
    settings = OLD_SETTINGS | POLITE | documented_settings() | {"REDIS_URL": redis.url}
    runs = [crawl.start(spider=Pushed, **settings) for _ in range(2)]
    runs[0].wait_until(lambda: members(client, "other") == 2)

    form = {"url": web.url(web.names[1], "/form"), "method": "POST", "q": "x"}
    seeds = json.dumps({"url": web.url(), "meta": {"job": 7}}), json.dumps(form), web.url(web.names[2], "/plain")
    client.rpush("queue:other", *seeds, "no seed")

    def items():
        return [json.loads(item) for item in client.lrange("other:items", 0, -1)]

    runs[0].wait_until(lambda: {item["url"] for item in items()} == expected | {form["url"], seeds[2]})
    assert {"url": web.url(), "job": 7, "method": "GET"} in items()
    assert {"url": form["url"], "job": None, "method": "POST"} in items()
    assert client.lrange("other:crawl:garbage", 0, -1) == [b"no seed"]
    assert min(gap for name in web.names for gap in web.server.gaps(name)) >= 0.2
    for run in runs:
        assert run.status is None and run.signal().wait().status == 0 and "Traceback" not in run.output, run
        assert all(f"WARNING: {name} " in run.output for name in OLD_SETTINGS if name != "ITEM_PIPELINES"), run
    assert not client.keys("*dupefilter*")


@pytest.mark.oldest
def test_a_redis_crawl_spider_moves_over(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=2, pages=6), redis_server()
    redis.client().sadd("other:start_urls", json.dumps({"url": web.url()}))
    old = {"REDIS_URL": redis.url, "REDIS_START_URLS_AS_SET": True, "MAX_IDLE_TIME_BEFORE_CLOSE": 1}
    run = crawl(spider=PushedRules, **old | documented_settings())

    assert "'finish_reason': 'finished'" in run.output and web.fetches().keys() == web.routes.keys(), run


def test_settings_that_would_share_nothing_or_lose_requests_are_refused(serve, crawl, redis_server):
    server, redis = serve({"/": page()}), redis_server()
    addon = {"ADDONS": {"crawlproject.Addon": 100}}
    cases = {
        "set CRAWL_BACKEND=redis": addon | OLD_SETTINGS | {"REDIS_URL": redis.url},
        "would lose requests": shared(redis, **addon, DUPEFILTER_CLASS=f"{__name__}.OwnFilter"),
        "cannot share a crawl": shared(redis, SCHEDULER_PRIORITY_QUEUE="crawlproject.pqueues.StrategyQueue"),
    }
    runs = {message: crawl.start(server.url(), spider=Carrying, **settings) for message, settings in cases.items()}
    for message, run in runs.items():
        assert run.wait().status == 1 and message in run.output, run
    assert not server.requests

    options = ["-s", "CRAWL_BACKEND=redis", "-s", f"REDIS_URL={redis.url}"]
    shell = crawl.scrapy("shell", server.url(), "-c", "response.status", *options)
    assert shell.stdout.strip() == "200", shell
    assert not redis.client().keys()
