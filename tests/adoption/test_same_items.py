"""An unchanged spider asks for the same pages and gives the same items, whichever way it adopts us."""

import json
from collections import Counter

import pytest

from tests.adoption import spiders
from tests.adoption.script import ADDON, MIDDLEWARES, QUEUE, SCHEDULER, asked, job, together
from tests.support import Reply, page, redirect, site

# How many items each gives, so that two crawls cannot agree by both doing nothing.
ITEMS = {
    spiders.Rules: 20,
    spiders.Sitemaps: 3,
    spiders.Login: 2,
    spiders.ItemInMeta: 3,
    spiders.SharedDict: 1,
    spiders.Lambdas: 20,
    spiders.RequestClasses: 4,
    spiders.Errbacks: 7,
    spiders.Redirects: 5,
    spiders.Retries: 1,
    spiders.Repeats: 7,
    spiders.Cached: 2,
    spiders.Files: 1,
    spiders.Inline: 2,
    spiders.Fingerprinter: 2,
    spiders.CoarseFilter: 2,
    spiders.NoFilter: 3,
    spiders.Shallow: 3,
    spiders.OnSite: 1,
    spiders.Local: 3,
    spiders.Idle: 3,
    spiders.Faulty: 1,
}
WAYS = {"stock": {}, "addon": ADDON, "folder": ADDON, "scheduler": SCHEDULER, "queue": QUEUE, "mw": MIDDLEWARES}


def routes():
    tries = Counter()

    def flaky(request):
        tries[request.host] += 1
        return page() if tries[request.host] > 1 else Reply(503)

    def with_cookie(inside, outside):
        return lambda request: inside if "id=1" in request.headers.get("Cookie", "") else outside

    def login(request):
        if request.body == b"user=ann&password=open+sesame":
            return Reply(302, {"Location": "/account", "Set-Cookie": "id=1"})
        return '<form method="post"><input name="user"><input name="password" type="password"></form>'

    def sitemap(kind, entry, *paths):
        def route(request):
            entries = "".join(f"<{entry}><loc>http://{request.host}{path}</loc></{entry}>" for path in paths)
            return Reply(headers={"Content-Type": "application/xml"}, body=f"<{kind}>{entries}</{kind}>")

        return route

    return site(20, links=2) | {
        "/robots.txt": lambda request: f"User-agent: *\nDisallow: /forbidden\nSitemap: http://{request.host}/all.xml",
        "/all.xml": sitemap("sitemapindex", "sitemap", "/some.xml"),
        "/some.xml": sitemap("urlset", "url", "/1", "/2", "/3"),
        "/login": login,
        "/account": with_cookie(page("/private/1", "/private/2"), Reply(403)),
        "/private/1": with_cookie("one", Reply(403)),
        "/private/2": with_cookie("two", Reply(403)),
        "/broken": Reply(500),
        "/flaky": flaky,
        "/loop": redirect("/loop"),
        "/moved": redirect("/1", 301),
        "/moved-too": redirect("/1"),
        "/moved-twice": redirect("/moved", 307),
        "/refresh": '<meta http-equiv="refresh" content="0; url=/2">',
        "/gate": with_cookie(page(), Reply(302, {"Location": "/gate", "Set-Cookie": "id=1"})),
        "/away": lambda request: redirect(f"http://away-{request.host}/3"),
        **{f"/chain/{number}": page(f"/chain/{number + 1}") for number in range(5)},
    }


@pytest.mark.parametrize(
    ("reactor", "ways"),
    [
        ("asyncio", ["addon", "folder"]),
        ("select", ["addon", "folder"]),
        ("none", ["addon", "folder"]),
        ("asyncio", ["scheduler", "queue", "mw"]),
    ],
    ids=["asyncio", "select", "no reactor", "parts alone"],
)
@pytest.mark.slow
def test_an_unchanged_spider_gives_the_same_items(serve, crawl, tmp_path, reactor, ways):
    server, refusing = serve(routes()), serve({})
    refusing.stop()
    crawl.hosts["nowhere.test"] = None

    def name(spider, way):
        return f"{spider.__name__.lower()}-{way}.test"

    def settings(spider, way):
        own = tmp_path / name(spider, way)
        folder = {"CRAWL_DIR": own / "crawl"} if way in ("folder", "scheduler") else {}
        return folder | {"FILES_STORE": own / "files", "HTTPCACHE_DIR": own / "cache", "REFUSING_URL": refusing.url()}

    jobs = {
        (spider, way): job(spider, server.url("", name(spider, way)), WAYS[way], settings(spider, way))
        for spider in ITEMS
        for way in ["stock", *ways]
    }
    outcomes, log = together(crawl, jobs, reactor)

    def summary(spider, way):
        outcome = outcomes[spider, way]
        for item in outcome.items:
            for file in item.get("files", ()):
                file.pop("path", None)  # a hash of the URL, with its host
        items = [json.dumps(item).replace(name(spider, way), "host") for item in outcome.items]
        paths = Counter(asked(server, name(spider, way)))
        if spider is spiders.Errbacks:
            for good in {"/", "/1"} & paths.keys():
                paths[good] = 1  # before we give a page up, we ask one that worked whether the site is down
        return outcome.reason, sorted(items), paths

    assert {spider: len(outcomes[spider, "stock"].items) for spider in ITEMS} == ITEMS
    pairs = {name(*key): (summary(*key), summary(key[0], "stock")) for key in jobs}
    assert not {key: (ours, stock) for key, (ours, stock) in pairs.items() if ours != stock}
    assert not [key for key in jobs if len(outcomes[key].errors) > len(outcomes[key[0], "stock"].errors)]
    assert not [request for request in server.requests if request.host.startswith("away-")]
    assert "Unhandled error" not in log and "Internal error" not in log and "never retrieved" not in log
    assert not list(tmp_path.rglob("*.warc.gz"))


@pytest.mark.oldest
def test_a_crawl_spider_with_the_addon_stops_at_its_budget_and_resumes(serve, crawl, tmp_path):
    pages = site(20)
    server = serve(pages)

    def run(budget):
        settings = {"CRAWL_DIR": tmp_path / "rules", "CRAWL_MAX_PAGES": budget}
        return together(crawl, {"rules": job(spiders.Rules, server.url(""), ADDON, settings)})[0]["rules"]

    first = run(budget=8)
    assert (first.reason, len(server.pages)) == ("budget_reached", 8)
    second = run(budget=0)
    assert second.reason == "finished"
    assert sorted(server.pages) == sorted(["/", *pages])  # Scrapy doesn't count a start request as seen
    items = {item["path"]: item for item in first.items + second.items}
    assert items.keys() == pages.keys()
    assert items["/15"]["kind"] == "teen"
