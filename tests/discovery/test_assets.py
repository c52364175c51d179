"""CRAWL_ASSETS: what a page needs to be shown."""

import crawlproject
from tests.discovery.support import Web, at, ok, typed
from tests.support.server import page, redirect

IMAGE = typed("image/png", b"PNG")


def test_a_page_within_the_budget_gets_all_its_assets_from_any_host(serve, crawl):
    assets = {
        "cdn.test/site.css": typed("text/css", '@import "more.css"; p { background: url(/back.png) }'),
        "cdn.test/more.css": typed("text/css", f"@font-face {{ src: url({at('fonts.test/a.woff2')}) }}"),
        "cdn.test/back.png": IMAGE,
        "cdn.test/real.png": IMAGE,
        "fonts.test/a.woff2": typed("font/woff2", b"wOF2"),
        "a.test/app.js": typed("text/javascript", "go()"),
        "a.test/moved.png": redirect(at("cdn.test/real.png")),
        "a.test/linked.png": IMAGE,
        "a.test/soft-404.png": page("/never"),
    }
    markup = (
        f'<link rel=stylesheet href="{at("cdn.test/site.css")}"><script src=/app.js></script><img src=/moved.png>'
        '<a href=/linked.png><img src=/linked.png></a><img src=/soft-404.png><img src="/private.png">'
        f'<img src="{at("cdn.test/forbidden.png")}">'
    )
    robots = {"cdn.test/robots.txt": "User-agent: *\nDisallow: /forbidden\nSitemap: /map.xml"}
    web = Web(serve, {"a.test/": page("/second", text=markup)} | assets | robots)
    run = ok(crawl(web.url("a.test/"), CRAWL_ASSETS=True, CRAWL_MAX_PAGES=1, CRAWL_DENY="private"))

    assert sorted(web.fetched()) == sorted(["a.test/", *assets])
    assert [item["url"] for item in run.items] == [web.url("a.test/")]
    assert web.reasons(run) == {
        "a.test/moved.png": "redirected",
        "a.test/soft-404.png": "not an asset",
        "a.test/private.png": "denied",
        "cdn.test/forbidden.png": "robots.txt",
    }
    with crawlproject.open_crawl(run.folder) as results:
        assert results.page(web.url("fonts.test/a.woff2")).body == b"wOF2"


def test_endless_imports_end_and_an_embedded_page_is_still_a_page(serve, crawl):
    pages = {
        "/": page("/both", "/next", text="<link rel=stylesheet href=/a.css><embed src=/both><embed src=/later>"),
        "/next": page("/later", text="<embed src=/both>"),
        "/both": page("/from-both"),
        "/later": page("/from-later"),
        "/from-both": page(),
        "/from-later": page(),
    }
    server = serve(lambda request: pages.get(request.path) or typed("text/css", '@import "more/a.css";'))
    run = ok(crawl(server.url(), CRAWL_ASSETS=True))

    assert sum(path.endswith(".css") for path in server.pages) == 5
    assert sorted(item["url"] for item in run.items) == sorted(map(server.url, pages))


def test_a_redirect_that_is_both_an_asset_and_a_link_leads_to_its_page(serve, crawl):
    preloads = "<link rel=preload href=/docs><link rel=preload href=/news>"
    routes = {"/": page("/docs", "/later", text=preloads), "/later": page("/news")}
    for name in ("docs", "news"):
        routes |= {f"/{name}": redirect(f"/{name}/", 301), f"/{name}/": page("deep"), f"/{name}/deep": page()}
    server = serve(routes)
    run = ok(crawl(server.url(), CRAWL_ASSETS=True))
    assert {item["url"] for item in run.items} == set(map(server.url, routes.keys() - {"/docs", "/news"}))
