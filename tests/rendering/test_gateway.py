"""The manners of a browser's requests, by the servers' record. A stand-in asks for what each page lists."""

import asyncio
import json
import re
from ipaddress import ip_address
from itertools import pairwise

import pytest
from scrapy import Request, Spider, signals
from scrapy.http import Response

from crawlproject.download.browser import BrowserRequest
from crawlproject.runtime.assembly import crawl_of
from crawlproject.runtime.rendering import cache
from crawlproject.runtime.rendering.assembly import build_gateway
from crawlproject.runtime.rendering.gateway import MAX_AT_ONCE, MAX_REQUESTS
from tests.support.server import Reply, page, prose, redirect


class StandIn:
    """A downloader middleware in the browser's place. It writes what it got to fetched.jsonl."""

    def __init__(self, crawler):
        self.crawler = crawler
        crawler.signals.connect(self.opened, signals.spider_opened)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def opened(self):
        self.crawl = crawl_of(self.crawler)
        self.gateway = build_gateway(self.crawl)

    async def process_response(self, request, response):
        attempt = self.crawl.attempts.get(request)
        if attempt is None or b"X-Asks" not in response.headers:
            return response
        seems_public = b"X-Public" in response.headers
        attempt.response = response.replace(ip_address=ip_address("8.8.8.8")) if seems_public else response
        requests, attempt.response, got = self.gateway.open(attempt), attempt.response, []
        for group in json.loads(response.headers[b"X-Asks"]):
            asked = [
                BrowserRequest(response.urljoin(url), method, headers, body.encode(), kind, in_frame)
                for url, kind, method, headers, body, in_frame in group
            ]
            got += await asyncio.gather(*map(requests.fetch, asked))
        outcome, attempt.response = requests.close(), None
        bodies = [one and one.body.decode() for one in got]
        line = {"url": request.url, "got": bodies, "blocked": outcome.blocked, "failure": outcome.failure}
        line["missing"] = outcome.missing
        with open("fetched.jsonl", "a") as file:  # noqa: PTH123
            print(json.dumps(line), file=file)
        return response


def ask(url, kind="fetch", method="GET", body="", in_frame=False, **headers):
    return url, kind, method, headers, body, in_frame


def asking(*groups, links=(), **headers):
    """A page whose groups of requests are made one after the other, each group at once."""
    asks = json.dumps([group if isinstance(group, list) else [group] for group in groups])
    return Reply(headers={"X-Asks": asks, **headers}, body=page(*links, text=prose(asks + repr(links))))


def run(crawl, *seeds, **settings):
    done = crawl(*seeds, DOWNLOADER_MIDDLEWARES={f"{__name__}.StandIn": 10}, **settings)
    assert done.status == 0, done
    assert not done.refused
    return {one["url"]: one for one in map(json.loads, (crawl.cwd / "fetched.jsonl").read_text().splitlines())}


def test_what_may_not_be_asked_for_reaches_no_server(crawl, serve, tmp_path):
    (file := tmp_path / "notes.txt").write_text("private")
    inner = serve({}, host="127.0.0.2")
    cdn = serve({"/robots.txt": "User-agent: *\nDisallow: /no", "/yes": "cdn"})
    broken = serve({"/robots.txt": Reply(503)})
    crawl.hosts |= {"inner.test": "127.0.0.2", "widgets.test": "127.0.0.1"}
    blocked = {
        "robots.txt": [ask("/private"), ask("/to-private"), ask(cdn.url("/no"), "script")],
        "private address": [ask(inner.url()), ask("/to-inner"), ask(inner.url(name="inner.test"), "document")],
        "denied": [ask("/track")],
        "not a read": [
            ask("/api", method="DELETE"),
            ask("/api", "document", "POST"),
            ask("/api", method="POST", body='{"query": "\\n mutation { buy }"}'),
        ],
        "bad address": [ask(file.as_uri())],
        "bad redirect": [ask("/to-file"), ask("/loop")],
        "too large": [ask("/large")],
    }
    unneeded = [ask("/a.png", "image"), ask("/api", "ping", "POST")]
    allowed = [ask(cdn.url("/yes"), "script"), ask("/api", method="POST", body="{a}"), ask("/moved", method="POST")]
    allowed.append(ask("/gate.js", "script"))
    gate = Reply(301, {"Location": "/gate.js", "Set-Cookie": "seen=1"})
    routes = {
        "/robots.txt": "User-agent: *\nDisallow: /private",
        "/": asking(*blocked.values(), unneeded, allowed, links=["/many", "/broken"]),
        "/many": asking([ask(f"/n?{n}") for n in range(MAX_REQUESTS + 2)]),
        "/broken": asking([ask(broken.url("/data")), ask(broken.url("/widget.js", name="widgets.test"), "script")]),
        "/to-private": redirect("/private"),
        "/to-inner": redirect(inner.url()),
        "/to-file": redirect(file.as_uri()),
        "/loop": redirect("/loop"),
        "/gate.js": lambda request: request.headers["Cookie"] or gate,
        "/large": "x" * 60_000,
        "/moved": redirect("/api", 303),
        "/api": lambda request: f"{request.method} {request.body.decode()}",
    }
    site = serve(routes)
    got = run(crawl, site.url(), CRAWL_DENY="track", DOWNLOAD_MAXSIZE=50_000, RETRY_TIMES=0)
    first = got[site.url()]
    assert first["blocked"] == {why: len(asks) for why, asks in blocked.items()}
    assert (list(filter(None, first["got"])), first["failure"]) == (["cdn", "POST {a}", "GET ", "seen=1"], "")
    assert not {"/private", "/track", "/a.png"} & set(site.paths)
    assert site.paths.count("/api") == 2
    assert (inner.paths, cdn.paths, broken.pages) == ([], ["/robots.txt", "/yes"], [])
    assert re.fullmatch(".*/data: .*robots.txt answers HTTP 503", got[site.url("/broken")]["failure"])
    assert "/widget.js" in got[site.url("/broken")]["missing"]
    assert got[site.url("/many")]["blocked"] == {"too many": 2}
    assert len({request.headers["User-Agent"] for request in site.requests + cdn.requests}) == 1
    assert len(crawl.runs[0].items) == 3


def test_a_page_is_one_turn_but_a_crawl_delay_holds_for_each_request(crawl, serve):
    slow = serve({"/robots.txt": "User-agent: *\nCrawl-delay: 0.3"}, host="127.0.0.2")
    data = [ask(f"/data?{n}") for n in range(8)]
    elsewhere = [ask(slow.url(f"/{n}")) for n in range(3)]
    pages = {"/": asking(elsewhere, data, links=["/next"]), "/next": page(), "/robots.txt": ""}
    site = serve(lambda request: pages.get(request.path, Reply(delay=0.1)))
    run(crawl, site.url(), DOWNLOAD_DELAY=0.2, CRAWL_ALLOW_NETWORKS="127.0.0.2", CONCURRENT_REQUESTS=1)
    assert len(slow.pages) == 3
    assert min(slow.gaps()) >= 0.3
    *_, last, after = site.requests
    assert after.path == "/next"
    assert after.arrived - last.finished >= 0.2
    burst = site.requests[2:-1]
    at_once = max(sum(other.arrived <= one.arrived < other.finished for other in burst) for one in burst)
    assert 1 < at_once <= MAX_AT_ONCE


def test_pages_that_ask_each_others_hosts_go_on_and_a_429_pauses_the_host(crawl, serve):
    one, two = serve({}), serve({}, host="127.0.0.2")
    for here, there in ((one, two), (two, one)):
        here.routes |= {"/robots.txt": "User-agent: *\nCrawl-delay: 0.05", "/data": "data"}
        here.routes["/"] = asking([ask(there.url("/data"))] * 2, links=["/busy"])
    one.routes |= {"/busy": asking(ask("/limit"), links=["/last"]), "/limit": Reply(429, {"Retry-After": "1"})}
    got = run(crawl, one.url(), two.url())
    assert got[one.url()]["got"] == got[two.url()]["got"] == ["data", "data"]
    assert got[one.url("/busy")]["failure"] == f"{one.url('/limit')}: HTTP 429"
    assert min(one.gaps() + two.gaps()) >= 0.05
    assert all(after.arrived - before.finished >= 1 for before, after in pairwise(one.requests) if before.status == 429)


def test_an_interrupt_does_not_wait_for_a_pages_requests(crawl, serve):
    slow = serve({"/robots.txt": "User-agent: *\nCrawl-delay: 40"}, host="127.0.0.2")
    site = serve({"/": asking([ask(slow.url(f"/{n}")) for n in range(8)])})
    settings = {"DOWNLOADER_MIDDLEWARES": {f"{__name__}.StandIn": 10}, "CRAWL_ALLOW_NETWORKS": "127.0.0.2"}
    stopped = crawl.start(site.url(), **settings).wait_until(lambda: slow.paths).signal().wait()
    assert "Interrupted" in stopped.output
    assert slow.pages == []
    assert json.loads((crawl.cwd / "fetched.jsonl").read_text())["failure"]


def test_logins_stay_with_their_site_and_shared_files_are_fetched_once(crawl, serve):
    def echo(request):
        seen = [name for name in ("X-Api-Key", "Authorization", "Cookie") if request.headers[name]]
        return Reply(body=" ".join(seen) or "nothing", delay=0.05)

    private, other = serve({"/echo": echo}), serve({"/echo": echo}, host="127.0.0.2")
    shared = [ask(path, "script") for path in ("/app.js", "/app.js", "/unkept.js")] + [ask("/data"), ask("/fresh")]
    private.routes |= {
        "/": page("/a", "/b", text=prose(0)),
        "/a": asking(
            ask("/echo", "script"),
            ask("/away", Authorization="Bearer own"),
            ask("/echo", Origin="http://frame.test"),
            ask(other.url("/echo")),
            ask("/logout"),
            ask("/echo", "script", in_frame=True, Referer="http://frame.test/"),
            ask("/echo", in_frame=True),
            ask("/echo", in_frame=True, Referer=private.url("/frame")),
            shared,
            **{"Set-Cookie": "seen=1"},
        ),
        "/b": asking(shared, ask("/echo")),
        "/away": redirect(other.url("/echo")),
        "/app.js": Reply(headers={"Cache-Control": "max-age=0"}, delay=0.05),
        "/unkept.js": Reply(headers={"Cache-Control": "no-store"}),
        "/data": "data",
        "/fresh": Reply(headers={"Cache-Control": "max-age=60"}),
    }
    other.routes["/"] = asking(ask(private.url("/echo"), "script"), ask("/echo"))
    sites = [
        {"seeds": [private.url()], "headers": {"X-Api-Key": "${KEY}"}},
        {"seeds": [other.url().replace("//", "//ann:secret@")]},
    ]
    crawl.env["KEY"] = "k8f3a9d2c1b7e4"
    got = run(crawl, CRAWL_SITES=json.dumps(sites))
    assert got[private.url("/a")]["got"][:5] == ["X-Api-Key Cookie", "nothing", "nothing", "nothing", None]
    assert got[private.url("/a")]["got"][5:8] == ["nothing", "nothing", "X-Api-Key Cookie"]
    assert got[private.url("/b")]["got"][-1] == "X-Api-Key"
    assert got[other.url()]["got"] == ["nothing", "Authorization"]
    counts = [private.paths.count(path) for path in ("/app.js", "/unkept.js", "/data", "/fresh", "/logout")]
    assert counts == [1, 2, 2, 1, 0]


class Theirs(Spider):
    async def start(self):
        for url in self.seeds.split(","):
            yield Request(url)

    def parse(self, response):
        return None


@pytest.mark.parametrize("project", [{}, {"spider": Theirs, "addon": True, "ROBOTSTXT_OBEY": True}])
def test_only_a_private_page_reaches_a_private_seed(crawl, serve, project):
    inner, seed = serve({}, host="127.0.0.3"), serve({"/data": "data", "/": page()}, host="127.0.0.2")
    bouncing = serve({"/robots.txt": redirect(inner.url("/robots.txt"))})
    crawl.hosts |= {"inner.test": "127.0.0.3", "public.test": "127.0.0.1"}
    asks = [ask(seed.url("/data")), ask(inner.url()), ask(inner.url(name="inner.test"))]
    site = serve({"/": asking(ask("/wait"), asks, ask(bouncing.url())), "/wait": Reply(delay=0.3)})
    site.routes["/public"] = asking(asks, **{"X-Public": "1"})
    public = site.url("/public", name="public.test")
    got = run(crawl, seed.url(), site.url(), public, RETRY_TIMES=0, **project)
    assert got[site.url()]["got"] == ["", "data", None, None, None]
    assert got[public]["blocked"] == {"private address": 3}
    assert (inner.paths, seed.paths.count("/data")) == ([], 1)


def test_the_cache_forgets_what_is_old_or_beyond_its_size():
    now, downloads = [0.0], []
    kept = cache.ResourceCache(lambda: now[0])

    def get(name, size=1):
        async def download():
            downloads.append(name)
            return Response("http://site.test/", headers={"Cache-Control": "max-age=31536000"}, body=bytes(size))

        asyncio.run(kept.get(name, download, is_file=True))

    for now[0] in (0, cache.MAX_SECONDS - 1, cache.MAX_SECONDS + 1):
        get("app")
    get("large", cache.MAX_BYTES)
    get("app")
    assert downloads == ["app", "app", "large", "app"]
