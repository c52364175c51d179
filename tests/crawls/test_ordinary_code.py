"""Pipelines, middlewares and subclasses as people write them don't change what is crawled."""

import pytest

from crawlproject import open_crawl
from tests.crawls import ordinary
from tests.support import page, redirect, site

HERE = ordinary.__name__


def stored(crawl):
    with open_crawl(crawl.folder) as results:
        return {known.url for known in results.urls() if known.status == 200 and results.page(known.url)}


@pytest.mark.parametrize(
    "settings",
    [
        {"ITEM_PIPELINES": {f"{HERE}.Rebuilds": 1}},
        {"ITEM_PIPELINES": {f"{HERE}.Drops": 1}},
        {"DOWNLOADER_MIDDLEWARES": {f"{HERE}.ReplacesRequest": 543, f"{HERE}.AddsHeader": 544}},
    ],
    ids=["rebuilt items", "dropped items", "replaced requests"],
)
def test_every_page_is_fetched_once_and_stored(serve, crawl, settings):
    routes = site(13)
    server = serve(routes)
    run = crawl(server.url(), **settings)
    assert run.status == 0 and "Traceback" not in run.output, run
    assert sorted(server.pages) == sorted(routes)
    assert stored(crawl) == set(map(server.url, routes))


def test_a_request_that_is_replaced_for_ever_fails_its_page(serve, crawl):
    server = serve({"/": page("/1", "/2"), "/1": page(), "/2": page()})
    run = crawl(server.url(), DOWNLOADER_MIDDLEWARES={f"{HERE}.NeverSatisfied": 543})
    assert server.pages == ["/", "/2"]
    assert "Failed   1 spider error" in run.output, run


def test_a_subclasss_plain_requests_are_pages_too(serve, crawl):
    routes = site(13) | {"/moved": redirect("/new"), "/new": page("/beyond"), "/beyond": page(text="Far")}
    server = serve(routes)
    options = {"spider": ordinary.StartsPlainly, "addon": True, "DOWNLOAD_DELAY": 0}
    run = crawl(server.url(), **options)
    assert sorted(server.pages) == sorted([*routes, "/dead"]), run
    statuses = {item["url"]: item["status"] for item in run.items if "url" in item}
    assert statuses == {server.url(path): 200 for path in routes if path != "/moved"} | {server.url("/dead"): 404}
    assert {"parsed": server.url("/new"), "label": "kept"} in run.items

    routes["/"] = routes["/"].replace("</body>", '<a href="/added">Added</a></body>')
    routes["/added"] = page(text="News")
    run = crawl(server.url(), CRAWL_MODE="refresh", **options)
    changes = {item["url"]: item["change"] for item in run.items if "url" in item}
    assert changes == {server.url(): "changed", server.url("/added"): "new"}, run


def test_a_link_that_a_subclass_takes_for_its_own_callback_is_still_followed(serve, crawl):
    routes = {
        "/": page("/section"),
        "/section": page("/moved", "/leaf"),
        "/moved": redirect("/new"),
        "/new": page("/beyond"),
        "/unlinked": page("/not-followed"),
        "/leaf": page(text="Near"),
        "/beyond": page(text="Far"),
    }
    server = serve(routes)
    run = crawl(server.url(), spider=ordinary.HasOwnCallback, addon=True, DOWNLOAD_DELAY=0)
    assert sorted(server.pages) == sorted(routes), run
    details = {item["detail"] for item in run.items if "detail" in item}
    assert details == {server.url(path) for path in ("/section", "/new", "/unlinked")}
