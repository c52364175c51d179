"""Refreshes and watches together with strategies, workers and questions."""

import json
import signal

import pytest

from crawlproject import open_crawl
from tests.duplicates import sites
from tests.revisit.sites import Site, news, product
from tests.support import Reply, site
from tests.workers.fleet import failed_with, shared, statuses, workers


def rows(crawl, *words):
    run = crawl.scrapy("results", *words, "--format", "jsonl")
    assert run.status == 0, run
    return [json.loads(line) for line in run.stdout.splitlines()]


@pytest.mark.slow
def test_workers_refresh_a_site_with_learned_rules_from_new_folders(serve, crawl, redis_server):
    gallery, shop, redis = sites.Gallery(3), Site(10), redis_server()
    names = {"gallery.test": lambda request: gallery(sites.HOME + request.path), "shop.test": shop}
    server = serve(
        lambda request: None if request.path == "/robots.txt" else names[request.host.split(":")[0]](request)
    )
    seeds = [server.url("/", name) for name in names]

    assert statuses(workers(crawl, redis, 2, *seeds)) == [0, 0], crawl.runs
    first = {(request.host, request.path) for request in server.requests}
    assert len(first) < 150
    assert {gallery.content(sites.HOME + path) for host, path in first if "gallery" in host} >= set(range(40))

    shop.pages["/p1"] = product("/p1", price="5.00")
    server.requests.clear()
    later = crawl.cwd / "later"
    run = crawl(*seeds, **shared(redis, CRAWL_MODE="refresh", CRAWL_DIR=later))
    assert run.status == 0, run
    assert {(request.host, request.path) for request in server.requests} == first
    changes = rows(crawl, "changes", crawl.folder, later)
    assert [(row["url"], row["change"]) for row in changes] == [(server.url("/p1", "shop.test"), "changed")]
    assert sum(row["saved"] for row in rows(crawl, "rules", crawl.folder, later)) > 200


def test_a_watch_starts_from_an_earlier_crawl_and_goes_on_under_another_strategy(serve, crawl):
    shop = Site(8)
    shop.pages |= {path: product(path, "/p7") for path in shop.paths[:6]}
    server, earlier = serve(shop), crawl.cwd / "earlier"
    crawl(server.url(), CRAWL_DIR=earlier)
    server.requests.clear()

    watch = {"CRAWL_MODE": "watch", "CRAWL_WATCH_RATE": "40/s"}
    run = crawl.start(server.url(), CRAWL_STRATEGY="historical", CRAWL_PREVIOUS=earlier, **watch)
    run.wait_until(lambda: len(run.items) == 8)
    assert list(dict.fromkeys(server.pages))[:2] == ["/", "/p7"]
    shop.pages["/p3"] = product("/p3", price="5.00")
    run.wait_until(lambda: len(run.items) == 9).signal(signal.SIGINT).wait()
    assert (run.items[-1]["url"], run.items[-1]["change"]) == (server.url("/p3"), "changed")

    shop.pages |= {"/p4": product("/p4", "/new"), "/new": product("/new")}
    run = crawl.start(CRAWL_STRATEGY="opic", **watch)
    run.wait_until(lambda: len(run.items) == 2).signal(signal.SIGINT).wait()
    assert news(run, server) == {"/p4": "changed", "/new": "new"}


def test_a_killed_refresh_goes_on_under_another_strategy(serve, crawl):
    shop = Site(80)

    def route(request):
        if len(server.pages) == 140 and len(crawl.runs) == 2:
            crawl.runs[1].kill()
        return shop(request)

    server = serve(route)
    crawl(server.url())
    edited = shop.paths[::10]
    shop.pages |= {path: product(path, price="5.00") for path in edited}
    assert crawl(CRAWL_MODE="refresh").status < 0
    assert crawl(CRAWL_MODE="refresh", CRAWL_STRATEGY="backlinks").status == 0

    assert set(server.pages[80:]) == set(shop.pages)
    assert len(server.pages) < 80 + 80 + len(edited) + 40
    assert sorted(row["url"] for row in rows(crawl, "changes", crawl.folder)) == sorted(map(server.url, edited))


@pytest.mark.slow
def test_every_question_is_answered_during_a_crawl(serve, crawl):
    routes = site(60) | {"/7": Reply(404)}
    server = serve(lambda request: routes.get(request.path))
    run = crawl.start(server.url(), CRAWL_MODE="watch", CRAWL_WATCH_RATE="30/s")
    run.wait_until(lambda: len(server.pages) > 150)

    folder = crawl.folder
    assert "running" in json.dumps(rows(crawl, "status", folder))
    assert [row["url"] for row in rows(crawl, "broken", folder)] == [server.url("/7")]
    assert rows(crawl, "search", folder, "Page", "12")[0]["url"] == server.url("/12")
    assert rows(crawl, "why", folder, server.url("/12"))[0]["state"] == "done"
    pages = len(run.items)
    assert len(rows(crawl, "export", folder)) == len(rows(crawl, "changes", folder)) == pages > 50
    for question in ("top", "hosts", "markup", "seeds", "report"):
        assert crawl.scrapy("results", question, folder).status == 0, crawl.runs[-1]
    assert run.status is None, run
    asked = len(server.pages)
    run.wait_until(lambda: len(server.pages) > asked + 5).signal(signal.SIGINT).wait()
    with open_crawl(folder) as results:
        assert len(list(results.pages())) == pages


@pytest.mark.parametrize(
    ("spider", "settings", "named"),
    [
        ("web", {"CRAWL_MODE": "refresh", "CRAWL_STRATEGY": "rankmass", "CRAWL_COVERAGE": 0.9}, "CRAWL_COVERAGE"),
        ("web", {"CRAWL_MODE": "watch", "CRAWL_MAX_PAGES_PER_HOST": 5}, "CRAWL_MAX_PAGES_PER_HOST"),
        ("check", {"CRAWL_MODE": "watch"}, "CRAWL_MODE"),
    ],
)
def test_a_pair_that_cannot_work_is_refused_before_any_request(serve, crawl, spider, settings, named):
    server = serve(site(3))
    run = crawl(server.url(), spider=spider, **settings)
    assert failed_with(run, named), run
    assert server.requests == []
