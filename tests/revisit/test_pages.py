"""What a refresh makes of single pages. Each crawl has many kinds of them, since crawls are slow to start."""

import gzip
import secrets
import shutil
from collections import Counter
from email.utils import parsedate_to_datetime

import pytest
from scrapy import Request

from crawlproject import open_crawl
from crawlproject.spiders.web import WebSpider
from tests.revisit.sites import Site, check_archive, news, product, record_types, since, tagged
from tests.support.server import DROP, Reply, page, redirect

MONDAY, TUESDAY = "Mon, 05 Jan 2015 10:00:00 GMT", "Tue, 06 Jan 2015 10:00:00 GMT"
REFRESH = {"CRAWL_MODE": "refresh"}


def dated(body, date):
    def route(request):
        asked = request.headers["If-Modified-Since"]
        is_same = asked and parsedate_to_datetime(date) <= parsedate_to_datetime(asked)
        return Reply(304 if is_same else 200, {"Last-Modified": date}, body)

    return route


def choking(body, status):
    return lambda request: Reply(status) if request.headers["If-None-Match"] else Reply(200, {"ETag": '"1"'}, body())


def with_token(path, price="19.99"):
    return lambda request=None: product(path, price=price, extra=f"<p>Visitor {secrets.token_hex(8)}</p>")


def answers(server, start):
    found = {}
    for path, status in since(server, start):
        found.setdefault(path, []).append(status)
    return found


def links(results, server, path):
    return {url.removeprefix(server.url("")) for url in results.graph().successors(server.url(path))}


@pytest.mark.oldest
def test_validators_and_noise(serve, crawl):
    pdf, video = {"Content-Type": "application/pdf"}, {"Content-Type": "video/mp4"}
    site = Site.of(
        {
            "/etag": product("/etag"),
            "/dated": dated(product("/dated"), MONDAY),
            "/redated": dated(product("/redated"), MONDAY),
            "/future": dated(product("/future"), "Fri, 01 Jan 2100 00:00:00 GMT"),
            "/malformed": Reply(200, {"ETag": "*", "Last-Modified": "soon"}, product("/malformed")),
            "/zipped": Reply(200, {"Content-Encoding": "gzip"}, gzip.compress(product("/zipped").encode())),
            "/400": choking(with_token("/400"), 400),
            "/500": choking(lambda: product("/500"), 500),
            "/always-304": product("/always-304"),
            "/token": with_token("/token"),
            "/ignored": product("/ignored", extra="<p class=stock>7 left</p>"),
            "/pdf": tagged(b"%PDF-1.4 \x01 one", pdf),
            "/film": tagged(b"\x00" * 100_000, video),
            "/styled": product("/styled", extra="<link rel=stylesheet href=/s.css>"),
        }
    )
    site.pages["/s.css"] = tagged("p {}", {"Content-Type": "text/css"})
    site.pages["/i.png"] = tagged(b"\x89PNG", {"Content-Type": "image/png"})
    server = serve(site)
    settings = {"CRAWL_ASSETS": True, "CRAWL_IGNORE": ".stock"}
    crawl(server.url(), **settings)

    site.pages |= {
        "/redated": dated(product("/redated", price="1"), TUESDAY),
        "/future": dated(product("/future", price="1"), TUESDAY),
        "/zipped": product("/zipped"),
        "/500": choking(lambda: product("/500", price="1"), 500),
        "/always-304": Reply(304),
        "/ignored": product("/ignored", extra="<p class=stock>6 left</p>"),
        "/pdf": tagged(b"%PDF-1.4 \x01 two", pdf),
        "/s.css": tagged("p { background: url(/i.png) }", {"Content-Type": "text/css"}),
    }
    start = len(server.requests)
    run = crawl(**settings, **REFRESH)
    assert news(run, server) == dict.fromkeys(["/redated", "/future", "/500", "/pdf"], "changed"), run
    asked = answers(server, start)
    assert all(set(asked[path]) == {304} for path in ("/dated", "/always-304", "/styled")), asked
    once = ("/malformed", "/zipped", "/ignored", "/pdf", "/s.css", "/i.png")
    assert {path: asked[path] for path in once} == {path: [200] for path in once}
    assert (asked["/token"], asked["/400"]) == ([200, 200], [400, 200, 200])
    assert not any(r.headers["If-None-Match"] for r in server.requests if r.path == "/malformed")
    check_archive(crawl.folder)
    with open_crawl(crawl.folder) as results:
        assert results.url(server.url("/film")).reason == "media body"
        assert results.page(server.url("/film")).status == 200
        assert "$19.99" in results.page(server.url("/always-304")).text

    # Noise is remembered, also without the archive; and a body that comes anyway is stored again.
    shutil.move(crawl.folder / "archive", crawl.cwd)
    site.pages["/400"] = with_token("/400", price="1")
    start = len(server.requests)
    run = crawl(**settings, **REFRESH, CRAWL_ARCHIVE_MOVED=True)
    assert news(run, server) == {"/400": "changed"}, run
    asked = answers(server, start)
    assert (asked["/token"], asked["/etag"], asked["/i.png"]) == ([200], [304], [304])
    with open_crawl(crawl.folder) as results:
        assert "$19.99" in results.page(server.url("/malformed")).text


def test_pages_that_go_move_fail_and_come_back(serve, crawl):
    names = "404 410 403 500 slow dropped moved detour round noindex header relinked renamed twin"
    site = Site.of({f"/{name}": product(f"/{name}", "/kept") for name in names.split()})
    site.pages |= {"/kept": product("/kept"), "/round": redirect("/round/", 301), "/round/": product("/round")}
    site.pages |= {"/twin": product("/twin", "/twin2"), "/twin2": product("/twin", "/twin2")}
    before, server = dict(site.pages), serve(site)
    assert sum(bool(item["duplicate_of"]) for item in crawl(server.url()).items) == 1

    site.pages |= {
        "/404": None,
        "/410": Reply(410),
        "/403": Reply(403),
        "/500": Reply(500),
        "/slow": Reply(delay=30),
        "/dropped": DROP,
        "/moved": redirect("/moved-here", 301),
        "/moved-here": before["/moved"],
        "/detour": redirect("/kept"),
        "/round": before["/round/"],
        "/round/": redirect("/round", 301),
        "/noindex": before["/noindex"].replace("<head>", "<head><meta name=robots content=noindex>"),
        "/header": tagged(before["/header"], {"X-Robots-Tag": "noindex"}),
        "/relinked": product("/relinked", "/renamed2"),
        "/renamed": None,
        "/renamed2": before["/renamed"],
        "/twin": product("/twin", "/twin2", price="1"),
    }
    run = crawl(**REFRESH, RETRY_TIMES=0, DOWNLOAD_TIMEOUT=3)
    changed = ["/moved", "/detour", "/round/", "/noindex", "/header", "/relinked", "/twin"]
    assert news(run, server) == {
        **dict.fromkeys(["/404", "/410", "/renamed"], "gone"),
        **dict.fromkeys(["/moved-here", "/round", "/renamed2"], "new"),
        **dict.fromkeys(changed, "changed"),
    }, run
    assert "Changes  3 new, 2 changed, 8 gone" in run.output
    assert "Gone     3 missing, 2 noindex, 3 redirecting" in run.output
    with open_crawl(crawl.folder) as results:
        assert sum(page.change == "removed" for page in results.pages(since=1, text="none")) == 8
    items = {item["url"].removeprefix(server.url("")): item for item in run.items}
    assert items["/moved"]["redirects_to"] == server.url("/moved-here")
    assert items["/noindex"]["noindex"]
    assert items["/header"]["noindex"]
    with open_crawl(crawl.folder) as results:
        assert all(links(results, server, path) == {"/", "/kept"} for path in ("/403", "/500", "/slow", "/dropped"))
        assert links(results, server, "/relinked") == {"/", "/renamed2"}
        assert links(results, server, "/404") == set()
        assert [url.url for url in results.urls() if url.duplicate_of] == []

    site.pages |= {path: before[path] for path in ("/404", "/403", "/500", "/slow", "/dropped", "/detour", "/noindex")}
    start = len(server.requests)
    run = crawl()  # continuing tries the failures again, and nothing else
    assert answers(server, start).keys() == {"/500", "/slow", "/dropped"}
    assert set(news(run, server).values()) == {None}

    run = crawl(**REFRESH)
    assert news(run, server) == {"/404": "new", "/detour": "new", "/noindex": "changed"}, run
    check_archive(crawl.folder)


def sitemap(kind, *entries):
    tag = {"urlset": "url", "sitemapindex": "sitemap"}[kind]
    body = "".join(f"<{tag}><loc>{url}</loc><lastmod>2015-01-05</lastmod></{tag}>" for url in entries)
    xml = f'<?xml version="1.0"?><{kind} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{body}</{kind}>'
    return tagged(xml, {"Content-Type": "application/xml"})


def test_sitemaps_gates_rules_and_odd_servers(serve, crawl):
    """Five sites in one crawl."""
    listed = Site(1)
    maps = serve(listed, host="127.0.0.2")
    listed.pages |= {path: product(path) for path in ("/a", "/b", "/c", "/d")}
    listed.pages["/index.xml"] = sitemap("sitemapindex", maps.url("/child.xml"))
    listed.pages["/child.xml"] = sitemap("urlset", maps.url("/a"))
    listed.pages["/seed.xml"] = sitemap("urlset", maps.url("/c"))

    behind = Site(4)

    def gate(request):
        if request.path.startswith("/gate?"):
            return Reply(302, {"Location": request.path.partition("=")[2], "Set-Cookie": "in=1"})
        is_in = request.headers["Cookie"] or request.path == "/robots.txt"
        return behind(request) if is_in else redirect(f"/gate?next={request.path}")

    gated = serve(gate, host="127.0.0.3")

    lone = Site(1)
    failing = serve(lone, host="127.0.0.4")
    lone.pages["/"] = page("http://elsewhere.test/")
    lone.pages["/robots.txt"] = Reply(200, {"Content-Type": "text/plain"}, f"Sitemap: {failing.url('/map.xml')}")

    fussy = serve(Site.of({f"/{n}": choking(lambda n=n: product(n), 400) for n in range(10)}), host="127.0.0.5")

    def shop(price):
        paths = [f"/item{n}{query}" for query in ("", "?from=a", "?from=b", "?from=c") for n in range(12)]
        return Site.of({path: product(path.partition("?")[0], price=price) for path in paths})

    ruled = serve(shop("1"), host="127.0.0.6")
    seeds = maps.url("/index.xml"), maps.url("/seed.xml"), gated.url(), failing.url(), fussy.url(), ruled.url()
    first = crawl(*seeds, CRAWL_SCOPE="host")
    assert "Rule" in first.output, first

    listed.pages["/child.xml"] = sitemap("urlset", maps.url("/a"), maps.url("/b"))
    listed.pages["/seed.xml"] = sitemap("urlset", maps.url("/c"), maps.url("/d"))
    listed.pages["/a"] = product("/a", price="1")  # its date says otherwise
    behind.pages["/p2"] = product("/p2", price="1")
    lone.pages["/"] = Reply(500)
    ruled.routes = shop("2")
    fetched = set(ruled.pages) - {"/"}
    starts = {server: len(server.requests) for server in (maps, fussy, ruled)}
    run = crawl(**REFRESH, CRAWL_SCOPE="host", RETRY_TIMES=0, CRAWL_MAX_WAIT=2)
    assert {item["url"]: item["change"] for item in run.items} == {
        maps.url("/a"): "changed",
        maps.url("/b"): "new",
        maps.url("/d"): "new",
        gated.url("/p2"): "changed",
        **{ruled.url(path): "changed" for path in fetched},
    }, run
    asked = answers(maps, starts[maps])
    assert (asked["/index.xml"], asked["/seed.xml"]) == ([304], [200])
    assert 3 <= Counter(status for _, status in since(fussy, starts[fussy]))[400] <= 6
    assert answers(ruled, starts[ruled]).keys() == fetched | {"/"}
    with open_crawl(crawl.folder) as results:
        assert links(results, failing, "/") == {"http://elsewhere.test/"}
        assert links(results, gated, "/") == {"/p1", "/p2", "/p3"}
        originals = {url.url: url.duplicate_of for url in results.urls()}
        assert not any(originals[original] for original in originals.values() if original)
    assert record_types(crawl.folder / "archive" / "00002.warc.gz")["revisit"] > 10


class Reviews(WebSpider):
    name = "reviews"

    def parse(self, response):
        yield {"parsed": response.url}
        if response.url.endswith("/p1"):
            yield Request(response.urljoin("/stored"), self.review, errback=self.failed)
            yield Request(response.urljoin("/unstored"), lambda response: self.review(response))

    def review(self, response):
        yield {"parsed": response.url}

    def failed(self, failure):
        yield {"parsed": "failure"}


def test_a_subclass_sees_only_news_but_can_make_its_requests_again(serve, crawl):
    site = Site(3)
    site.pages |= {path: product(path) for path in ("/stored", "/unstored")}
    server = serve(site)

    def parsed(**settings):
        run = crawl(server.url(), spider=Reviews, CRAWL_DIR=crawl.folder, CRAWL_STRATEGY="bfs", **settings)
        return {item["parsed"].removeprefix(server.url("")) for item in run.items if "parsed" in item}

    assert parsed(CRAWL_MAX_PAGES=2, CONCURRENT_REQUESTS=1) == {"/", "/p1"}
    assert parsed() == {"/p1", "/p2", "/stored", "/unstored"}
    site.pages["/p2"] = product("/p2", price="1")
    assert parsed(**REFRESH) == {"/p2"}
