"""A resumed spider logs in again before any queued page, and its folder holds no secret."""

import base64
import gzip
import json
import re
from itertools import count

from scrapy import FormRequest, Request
from scrapy.http import JsonRequest

from crawlproject import open_crawl
from tests.adoption.script import ADDON, asked, job, together
from tests.adoption.spiders import Base, path
from tests.support import Reply, page

PASSWORD, TOKEN, FORM_TOKEN = "hunter2hunter", "7f3a9c1d5e8b", "c41d8cd98f00"
PRIVATE = [f"/private/{number}" for number in range(12)]


class Shop:
    """No field here has a telling name. Sessions last for one run, and each form has a token of its own."""

    def __init__(self):
        self.sessions = set()
        self.numbers = count()
        self.refused = []
        self.broken = False

    def __call__(self, request):
        route = request.path.partition("?")[0]
        if route == "/form":
            hidden = f'<input type="hidden" name="n" value="{FORM_TOKEN}{next(self.numbers)}">'
            return f'<form>{hidden}<input name="kennwort" type="password"></form>'
        if route == "/app":
            return page()
        if route in ("/enter", "/api"):
            if self.broken:
                return Reply(500)
            assert PASSWORD in request.path + request.body.decode()
            self.sessions.add(token := f"{TOKEN}{next(self.numbers)}")
            if route == "/api":  # slow, so that a queued page would overtake it
                return Reply(body=json.dumps({"t": token}), delay=0.3)
            return Reply(302, {"Location": "/home", "Set-Cookie": f"s={token}"}, delay=0.3)
        shown = f"{request.path} {request.headers}"
        if not any(token in shown for token in self.sessions) and PASSWORD not in shown:
            self.refused.append((request.host, request.path))
            return Reply(403)
        return page(*PRIVATE) if route == "/home" else page()


class WorkerState(Base):
    def home(self, response):
        yield from response.follow_all(css="a", callback=self.private)

    def private(self, response, **arguments):
        yield {"path": path(response).partition("?")[0]}


class PostsForm(WorkerState):
    first = ("/form",)
    method = "POST"

    def parse(self, response):
        form = {"n": response.css("[name=n]::attr(value)").get(), "kennwort": PASSWORD}
        yield FormRequest(f"{self.base}/enter", method=self.method, formdata=form, callback=self.home)


class GetsForm(PostsForm):
    method = "GET"


class PostsAtStart(WorkerState):
    async def start(self):
        yield FormRequest(f"{self.base}/enter", formdata={"k": PASSWORD}, callback=self.home)


class LogsInInsideStart(WorkerState):
    async def start(self):
        await self.crawler.engine.download_async(FormRequest(f"{self.base}/enter", formdata={"k": PASSWORD}))
        yield Request(f"{self.base}/home", self.home)


class BringsCookie(WorkerState):
    async def start(self):
        yield Request(f"{self.base}/home", self.home, cookies={"c": PASSWORD})


class TokenInHeader(WorkerState):
    first = ("/app",)

    def parse(self, response):
        yield JsonRequest(f"{self.base}/api", data={"k": PASSWORD}, callback=self.entered)

    def entered(self, response):
        for url in PRIVATE:
            yield self.signed(self.base + url, json.loads(response.body)["t"])

    def signed(self, url, token):
        return Request(url, self.private, headers={"X-Shop": token})


class Signs:
    """A downloader middleware."""

    @classmethod
    def from_crawler(cls, crawler):
        middleware = cls()
        middleware.crawler = crawler
        return middleware

    def process_request(self, request):
        request.headers["X-Shop"] = request.cb_kwargs.get("t") or getattr(self.crawler.spider, "t", "")


class TokenInArguments(TokenInHeader):
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {Signs: 1}}

    def signed(self, url, token):
        return Request(url, self.private, cb_kwargs={"t": token})


class TokenOnSpider(TokenInArguments):
    def signed(self, url, token):
        self.t = token
        return Request(url, self.private)


class TokenInUrl(TokenInHeader):
    def signed(self, url, token):
        return Request(f"{url}?t={token}", self.private)


class KeyFromSettings(WorkerState):
    custom_settings = {"SHOP_API_KEY": PASSWORD}
    first = ("/app",)

    def parse(self, response):
        for url in PRIVATE:
            yield response.follow(f"{url}?k={self.settings['SHOP_API_KEY']}", self.private)


SPIDERS = [
    PostsForm,
    GetsForm,
    PostsAtStart,
    LogsInInsideStart,
    BringsCookie,
    TokenInHeader,
    TokenInArguments,
    TokenOnSpider,
    TokenInUrl,
    KeyFromSettings,
]


def leaks(folder, *secrets):
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert files
    return [(file, secret) for file in files for secret in secrets if secret.encode() in file.read_bytes()]


def test_a_resumed_spider_logs_in_first_and_stores_no_secret(serve, crawl, tmp_path):
    shop = Shop()
    server = serve(shop)
    found = {spider.__name__.lower(): set() for spider in SPIDERS}
    for budget, reason in ((5, "budget_reached"), (3, "budget_reached"), (0, "finished")):
        shop.sessions.clear()
        jobs = {
            name: job(
                spider, server.url("", f"{name}.test"), ADDON, CRAWL_DIR=tmp_path / "f" / name, CRAWL_MAX_PAGES=budget
            )
            for name, spider in zip(found, SPIDERS, strict=True)
        }
        outcomes, _ = together(crawl, jobs)
        assert shop.refused == []
        assert leaks(tmp_path / "f", PASSWORD, TOKEN, FORM_TOKEN) == []
        assert {name: outcome.reason for name, outcome in outcomes.items()} == dict.fromkeys(found, reason)
        for name, outcome in outcomes.items():
            found[name].update(item["path"] for item in outcome.items)
    assert found == {name: set(PRIVATE) for name in found}
    for name in found.keys() - {"tokeninurl"}:  # whose URLs are new in each session
        assert len([url for url in asked(server, f"{name}.test") if "private" in url]) == len(PRIVATE), name


def test_if_logging_in_again_fails_the_queue_is_kept(serve, crawl, tmp_path):
    shop = Shop()
    server = serve(shop)

    def run(budget=0):
        shop.sessions.clear()
        settings = {"CRAWL_DIR": tmp_path / "c", "CRAWL_MAX_PAGES": budget, "RETRY_ENABLED": False}
        outcomes, log = together(crawl, {0: job(PostsForm, server.url(), ADDON, settings)})
        return outcomes[0].reason, len(outcomes[0].items), "Cannot log in again" in log

    assert run(budget=4) == ("budget_reached", 2, False)
    shop.broken = True
    assert run() == ("incomplete", 0, True)
    shop.broken = False
    assert run() == ("finished", 10, False)
    assert shop.refused == []


class Proxied(Base):
    def meta(self):
        return {"proxy": self.base.replace("//", f"//ann:{PASSWORD}@")}

    async def start(self):
        yield Request("http://shop.test/", meta=self.meta())

    def parse(self, response):
        yield from response.follow_all(css="a", meta=self.meta())


class ProxyAsSlot(Proxied):
    def meta(self):
        return super().meta() | {"download_slot": super().meta()["proxy"]}


def test_proxy_credentials_are_not_stored(serve, crawl, tmp_path):
    proxy = serve(lambda request: page(*PRIVATE))
    jobs = {
        spider: job(spider, proxy.url(), ADDON, CRAWL_DIR=tmp_path / "f" / spider.__name__, CRAWL_MAX_PAGES=3)
        for spider in (Proxied, ProxyAsSlot)
    }
    together(crawl, jobs)
    header = base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
    assert [request.headers["Proxy-Authorization"] for request in proxy.requests] == [f"Basic {header}"] * 6
    assert leaks(tmp_path / "f", PASSWORD, header) == []


class Bills(Base):
    session = "2023-2024"

    async def start(self):
        yield FormRequest(f"{self.base}/enter", formdata={"password": PASSWORD})

    def parse(self, response):
        yield from response.follow_all(css="a")


def test_urls_are_stored_as_they_are_or_as_a_label(serve, crawl, tmp_path):
    product, bill = "/p/blue-widget-2024/reviews", "/bills/2023-2024/0"
    server = serve(
        {
            "/enter": Reply(302, {"Location": product, "Set-Cookie": "last_viewed=blue-widget-2024"}),
            product: page(bill, f"/out?k={PASSWORD}"),
            f"/out?k={PASSWORD}": page(),
            bill: page(),
        }
    )
    folder, pipeline = tmp_path / "f", {"crawlproject.pipelines.PagePipeline": 1}
    together(crawl, {0: job(Bills, server.url(), ADDON, CRAWL_DIR=folder, ITEM_PIPELINES=pipeline)})
    expected = {*map(server.url, ("/enter", product, bill)), f"redacted:{server.url('/out?k=...')}"}
    with open_crawl(folder) as results:
        assert {status.url for status in results.urls()} == expected
        assert results.url(server.url("/enter")).detail == server.url(product)
    archive = b"".join(gzip.decompress(file.read_bytes()) for file in folder.rglob("*.warc.gz")).decode()
    assert set(re.findall(r"WARC-Target-URI: (\S+)", archive)) - {server.url("/robots.txt")} == expected
    assert f"Location: {product}\r\n" in archive
    assert f"Referer: {server.url(product)}\r\n" in archive
    assert PASSWORD not in re.sub("<a .*?</a>", "", archive)  # a body is archived as it was sent
