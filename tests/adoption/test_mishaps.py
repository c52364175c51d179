"""What a spider survives under stock Scrapy, it survives with the add-on."""

import asyncio
import gzip
import json
from contextlib import suppress
from itertools import count

from scrapy import Request

from tests.adoption.script import ADDON, job, together
from tests.adoption.spiders import Base, path
from tests.support import Reply, page, redirect


class Fan(Base):
    def parse(self, response):
        yield from self.odd(response)
        yield from (Request(f"{self.base}/{number}", self.leaf) for number in range(5))

    def leaf(self, response):
        yield {"path": path(response)}


class DeadProxy(Fan):
    def odd(self, response):
        yield Request(f"{self.base}/proxied", self.leaf, meta={"proxy": self.settings["DEAD_PROXY"]})


class DropProxy:
    def process_exception(self, request, exception):
        again = request.replace(dont_filter=True)
        return again if again.meta.pop("proxy", None) else None


class MalformedLink(Fan):
    def odd(self, response):
        yield Request("http://:/%xn--", self.leaf)


class Impatient(Fan):
    async def parse(self, response):
        for _ in range(2):  # the second is cancelled while it waits behind the first
            with suppress(TimeoutError):
                await asyncio.wait_for(self.crawler.engine.download_async(Request(f"{self.base}/slow")), 0.3)
        for number in range(5):
            yield Request(f"{self.base}/{number}", self.leaf)


def test_a_dead_proxy_a_malformed_link_and_a_cancelled_download_cost_no_other_page(serve, crawl):
    server, dead = serve(lambda request: Reply(body=page(), delay=2 * (request.path == "/slow"))), serve({})
    dead.stop()
    settings = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1, "DEAD_PROXY": dead.url("")}
    settings["DOWNLOADER_MIDDLEWARES"] = {f"{__name__}.DropProxy": 610}
    jobs = {
        spider: job(spider, server.url(), ADDON, CRAWL_DIR=spider.__name__, **settings)
        for spider in (DeadProxy, MalformedLink, Impatient)
    }
    for spider, outcome in together(crawl, jobs)[0].items():
        expected = {f"/{number}" for number in range(5)} | ({"/proxied"} if spider is DeadProxy else set())
        assert ({item["path"] for item in outcome.items}, outcome.reason) == (expected, "finished"), spider


class Posts(Fan):
    def parse(self, response):
        yield from (Request(f"{self.base}/api", self.leaf, "POST", body=f"id={number}") for number in range(40))


class Listing(Base):
    def parse(self, response):
        yield from response.follow_all(css="a", callback=lambda response: [{"path": path(response)}])


def test_a_resume_keeps_the_budget_for_posts_and_tells_of_requests_that_are_not_made_again(serve, crawl):
    editions = count()

    def route(request):
        if request.host.startswith("posts"):
            return Reply(headers={"Set-Cookie": "a=b"}, body=page())
        edition = next(editions) if request.path == "/" else None
        return page() if edition is None else page(*(f"/{edition}-{number}" for number in range(10)))

    server = serve(route)
    for budget in (3, 0):
        jobs = {
            "posts": job(Posts, server.url(name="posts.test"), ADDON, CRAWL_DIR="posts", CRAWL_MAX_PAGES=5),
            "list": job(Listing, server.url(name="list.test"), ADDON, CRAWL_DIR="list", CRAWL_MAX_PAGES=budget),
        }
        _, log = together(crawl, jobs)
    posts = [request.body for request in server.requests if request.path == "/api"]
    assert (len(set(posts)), len(posts)) == (4 + 5, 4 + 5 + 1)  # the first was given a cookie, as a login is
    assert "8 requests of earlier runs could not be stored" in log


class Parameters(Fan):
    def odd(self, response):
        yield from (Request(self.base + link, self.leaf) for link in ("/p?secretaria=1", "/p?secretaria=2", "/out"))


def test_the_archive_drops_tokens_from_urls_and_keeps_other_parameters(serve, crawl):
    from crawlproject import open_crawl

    routes = {"/out": redirect("/back?access_token=T0KEN1234")}
    server = serve(lambda request: routes.get(request.path) or json.dumps(request.path.endswith("=2")))
    pipelines = {"crawlproject.pipelines.PagePipeline": 10}
    together(crawl, {"": job(Parameters, server.url(), ADDON, CRAWL_DIR="archived", ITEM_PIPELINES=pipelines)})
    folder = crawl.cwd / "archived"
    assert b"T0KEN1234" not in gzip.decompress((folder / "archive/00001.warc.gz").read_bytes())
    with open_crawl(folder) as results:
        assert [results.page(server.url(f"/p?secretaria={number}")).text for number in (1, 2)] == ["false", "true"]
        assert results.page(server.url("/back?access_token=T0KEN1234")).status == 200
