"""The short ways give what Scrapy's own would, and other people's components still see everything."""

import pytest
from scrapy import Request, Spider, signals
from scrapy.exceptions import StopDownload

from crawlproject._compat.backports import sleep
from crawlproject.spiders.web import WebSpider
from tests.support.server import DROP, Reply, endless, page

OURS = dict.fromkeys(("http", "https"), "crawlproject.download.handler.DownloadHandler")


class Witness(Spider):
    name = "witness"

    async def start(self):
        self.crawler.signals.connect(self.stop, signals.bytes_received)
        for url in self.seeds.split(","):
            meta = {"handle_httpstatus_all": True, "download_fail_on_dataloss": "lossy" not in url}
            meta["download_timeout"] = 0.2 if "slow" in url else 60
            yield Request(url, method="HEAD" if "head" in url else "GET", meta=meta, errback=self.failed)

    def stop(self, request):
        if "stopped" in request.url:
            raise StopDownload(fail=False)

    def parse(self, response):
        facts = (type(response), response.status, sorted(response.headers.items()), response.body, response.flags)
        route = (response.protocol, response.ip_address, response.certificate and response.certificate.digest())
        yield {"url": response.url, "seen": repr((facts, route, "download_latency" in response.meta))}

    def failed(self, failure):
        yield {"url": failure.request.url, "seen": failure.type.__name__}


def test_the_handler_answers_as_scrapys_does(serve, crawl):
    def cut(request):
        return Reply(body=iter([b"half", DROP]))

    routes = {
        "/": Reply(headers=[("set-cookie", "a=1"), ("Set-Cookie", "b=2"), ("Keep-Alive", "timeout=5")], body="hi"),
        "/head": page(),
        "/empty": Reply(204),
        "/chunks": lambda request: Reply(body=iter([b"a", b"b"])),
        "/until-closed": lambda request: Reply(headers={"Transfer-Encoding": None}, body=iter([b"a"])),
        "/cut": cut,
        "/lossy": cut,
        "/dropped": DROP,
        "/slow": Reply(delay=30),
        "/large": endless(),
        "/stopped": "x",
    }
    servers = [serve(routes), serve(routes, tls=True)]
    urls = [server.url(path) for server in servers for path in routes]
    settings = {"spider": Witness, "RETRY_ENABLED": False, "DOWNLOAD_MAXSIZE": 50_000, "DOWNLOAD_DELAY": 0}
    runs = [crawl.start(*urls, **settings, DOWNLOAD_HANDLERS=handlers) for handlers in (OURS, {})]
    ours, theirs = ({item["url"]: item["seen"] for item in run.wait().items} for run in runs)
    assert len(ours) == len(urls) and ours == theirs
    sent = {frozenset(request.headers.items()) for request in servers[0].requests if request.path == "/"}
    assert len(sent) == 1


class Marking:
    """A spider middleware, and a slow receiver of a signal."""

    @classmethod
    def from_crawler(cls, crawler):
        middleware = cls()
        crawler.signals.connect(middleware.scraped, signals.item_scraped)
        return middleware

    async def process_spider_output(self, response, result):
        async for item in result:
            item["title"] = "marked"
            yield item

    async def scraped(self, item):
        await sleep(0.01)
        print("heard of", item["url"])


class Marked(WebSpider):
    name = "marked"


def test_other_components_are_not_skipped(serve, crawl):
    server = serve({"/": page()})
    middlewares = {f"{Marking.__module__}.Marking": 500}
    run = crawl(server.url(), spider=Marked, CRAWL_DIR=crawl.folder, CONCURRENT_ITEMS=1, SPIDER_MIDDLEWARES=middlewares)
    assert [item["title"] for item in run.items] == ["marked"] and f"heard of {server.url()}" in run.stdout, run


@pytest.mark.parametrize("settings", [{"CRAWL_STRATEGY": "opci"}, {"SCHEDULER": "scrapy_redis.scheduler.Scheduler"}])
def test_a_bad_setting_in_another_project_costs_no_traceback(crawl, settings):
    run = crawl(spider=Witness, addon=True, **settings)
    assert run.status == 1 and f"{next(iter(settings))} is " in run.output and "Traceback" not in run.output, run
