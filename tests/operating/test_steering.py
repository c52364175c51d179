"""Orders change a running crawl, as its server sees it."""

import json
import threading

import pytest
import scrapy

from crawlproject import open_crawl
from crawlproject.cli.remembering import of_last_run
from crawlproject.model import CrawlError
from crawlproject.steering import orders
from crawlproject.steering.controls import Refused
from crawlproject.steering.files import OrderFiles
from crawlproject.steering.orders import AddSeeds, Deny, SetBudget, SetDelay
from crawlproject.steering.sending import Sender
from crawlproject.storage.folder import Folder
from tests.support.server import Reply, page, prose


def pages(*paths, root="/"):
    return {root: page(*paths, text=prose(root))} | {path: page(text=prose(path)) for path in paths}


def numbered(count, folder="/"):
    return pages(*(f"{folder}{n}" for n in range(count)), root=folder)


def gate(server, path):
    """Keep a page from being answered until the returned event is set."""
    opened, body = threading.Event(), server.routes[path]
    server.routes[path] = lambda request: opened.wait(60) and body
    return opened


def send(crawl, order):
    number, answer = Sender(crawl.folder).send(order)
    assert answer and answer.is_applied, (answer, crawl.runs[-1])
    return number


def listed(crawl):
    return [(row.order, row.holds) for row in Sender(crawl.folder).listed()]


def test_a_denial_stops_queued_urls_removes_pages_and_holds_until_it_is_lifted(crawl, serve):
    server = serve(pages("/a", "/old/1", "/old/2", "/old/3", "/b"))
    opened = gate(server, "/old/2")
    run = crawl.start(server.url(), CRAWL_STRATEGY="bfs").wait_until(lambda: "/old/2" in server.pages)
    steered = crawl.scrapy("steer", crawl.folder, "deny", "/old/")
    assert (steered.status, steered.stdout) == (0, "Applied order 1: deny /old/, until it is lifted.\n"), steered
    opened.set()
    assert run.wait().status == 0 and "Order 1 is applied: deny /old/." in run.output
    assert server.pages == ["/", "/a", "/old/1", "/old/2", "/b"]
    assert "Gone     2 denied\n" in run.output
    with open_crawl(crawl.folder) as results:  # also without the page that was in flight
        assert [one.url for one in results.pages()] == [server.url(path) for path in ("/", "/a", "/b")]
        mark = results.mark
    assert of_last_run(crawl.folder).settings.get("CRAWL_DENY") is None  # or it could not be lifted

    server.requests.clear()
    assert "Order 1 still holds" in crawl(CRAWL_MODE="refresh").output
    assert sorted(server.pages) == ["/", "/a", "/b"]

    assert Sender(crawl.folder).lift(1) and listed(crawl) == []
    crawl()
    with open_crawl(crawl.folder) as results:
        assert sorted(one.url for one in results.pages(since=mark)) == [server.url(f"/old/{n}") for n in (1, 2, 3)]


def test_a_watch_takes_a_seed_a_denial_and_its_lifting(crawl, serve):
    server, other = serve(pages("/a")), serve(pages("/b", "/c"))
    server.routes["/a"] = page(other.url("/b"), text=prose("a"))
    run = crawl.start(server.url(), CRAWL_MODE="watch", CRAWL_WATCH_RATE="50/s", CRAWL_REVISIT_MIN="1h")
    run.wait_until(lambda: "/a" in server.pages)
    send(crawl, Deny("/nothing"))  # its commit makes the page part of the mark
    with open_crawl(crawl.folder) as results:
        mark = results.mark
    denial = send(crawl, Deny("/[ac]$"))
    with open_crawl(crawl.folder) as results:
        assert (server.url("/a"), "removed") in [(one.url, one.change) for one in results.pages(since=mark)]

    other.routes["/"] = page("/c", text=prose("other"))
    send(crawl, AddSeeds([other.url()]))
    run.wait_until(lambda: sorted(other.pages) == ["/", "/b"])  # the link to /b was out of scope when it was found
    assert Sender(crawl.folder).lift(denial)
    run.wait_until(lambda: "/c" in other.pages)
    assert listed(crawl) == [("deny /nothing", "until it is lifted")]


class Links(scrapy.Spider):
    async def start(self):
        yield scrapy.Request(self.seeds)

    def parse(self, response):
        yield from response.follow_all(css="a")


@pytest.mark.oldest
def test_a_delay_falls_during_a_long_wait_and_rises_again_in_another_project(crawl, serve):
    server = serve(numbered(6))
    opened = gate(server, "/2")
    settings = {"DOWNLOAD_DELAY": 600, "CONCURRENT_REQUESTS_PER_DOMAIN": 1, "CRAWL_STRATEGY": "bfs"}
    run = crawl.start(server.url(), spider=Links, addon=True, **settings).wait_until(lambda: server.pages)
    send(crawl, SetDelay(0))
    run.wait_until(lambda: "/2" in server.pages, timeout=30)
    send(crawl, SetDelay(0.2, server.url()))
    server.routes["/extra"] = page()
    send(crawl, AddSeeds([server.url("/extra")]))
    opened.set()
    assert run.wait().status == 0
    assert sorted(server.pages[4:]) == ["/3", "/4", "/5", "/extra"]
    assert min(server.gaps()[3:]) >= 0.2
    assert listed(crawl) == []  # both are below the setting, so they have ended with the run


def test_a_delay_stays_above_robots_txts_and_a_raised_one_outlasts_the_run(crawl, serve):
    server = serve(numbered(2) | {"/robots.txt": Reply(body="User-agent: *\nCrawl-delay: 0.2\n")})
    opened = gate(server, "/")
    run = crawl.start(server.url()).wait_until(lambda: server.pages)
    _, answer = Sender(crawl.folder).send(SetDelay(0.01, server.url("/any")))
    assert "robots.txt asks for 0.2 s" in answer.remark
    opened.set()
    run.wait()
    assert min(server.gaps()) >= 0.2

    del server.routes["/robots.txt"]
    steered = crawl.scrapy("steer", crawl.folder, "delay", "300ms", "--site", f"127.0.0.1:{server.port}")
    assert steered.status == 3 and steered.stdout.startswith("No crawl is running. Order 2 waits"), steered
    server.requests.clear()
    assert "Order 1 is replaced by order 2" in crawl(CRAWL_MODE="refresh").output
    assert len(server.pages) == 3 and min(server.gaps()) >= 0.3
    assert listed(crawl) == [(f"delay 0.3 s for https://127.0.0.1:{server.port}/", "until it is lifted")]


def test_a_budget_is_exact_when_raised_and_lowered_survives_a_kill_and_ends_with_its_run(crawl, serve):
    server = serve(numbered(20))
    first, second = gate(server, "/1"), gate(server, "/6")
    settings = {"CRAWL_MAX_PAGES": 3, "CRAWL_STRATEGY": "bfs"}
    run = crawl.start(server.url(), **settings).wait_until(lambda: "/1" in server.pages)  # its last page
    send(crawl, SetBudget(15))
    first.set()
    run.wait_until(lambda: "/6" in server.pages)
    send(crawl, SetBudget(10))
    run.kill()
    second.set()
    assert listed(crawl) == [("a budget of 10 pages for the whole crawl", "until this run ends")]
    assert "the page budget is reached" in crawl(**settings).output
    assert len(set(server.pages)) == 10
    assert "Order 2 has ended with its run" in crawl(**settings).output
    assert len(set(server.pages)) == 13


@pytest.mark.parametrize("listed_as_sites", [False, True])
def test_one_site_gets_a_budget_and_a_delay_of_its_own(crawl, serve, listed_as_sites):
    one, other = serve(numbered(8)), serve(numbered(8), host="127.0.0.2")
    gates = gate(one, "/"), gate(other, "/")
    if listed_as_sites:
        sites = [{"seeds": one.url(), "max_pages": 1, "delay": 600}, {"seeds": other.url(), "max_pages": 6}]
        run = crawl.start(CRAWL_SITES=json.dumps(sites), ROBOTSTXT_OBEY=False)
    else:
        run = crawl.start(one.url(), other.url(), CRAWL_MAX_PAGES_PER_HOST=6)
    run.wait_until(lambda: one.pages and other.pages)
    send(crawl, SetBudget(8, one.url()))
    send(crawl, SetDelay(0.05, one.url()))
    for opened in gates:
        opened.set()
    assert "the page budget is reached" in run.wait().output
    assert (len(one.pages), len(other.pages)) == (8, 6)
    assert min(one.gaps()[1:]) >= 0.05


def test_of_two_sites_on_one_host_only_the_named_one_has_its_budget_lowered(crawl, serve):
    server = serve(numbered(6, "/a/") | numbered(6, "/b/"))
    opened = gate(server, "/a/")
    sites = [{"seeds": server.url(folder), "scope": "prefix"} for folder in ("/a/", "/b/")]
    run = crawl.start(CRAWL_SITES=json.dumps(sites)).wait_until(lambda: "/a/" in server.pages)
    send(crawl, SetBudget(3, server.url("/a/4")))
    opened.set()
    assert "the page budget is reached" in run.wait().output
    assert [sum(path.startswith(folder) for path in server.pages) for folder in ("/a/", "/b/")] == [3, 7]


@pytest.mark.parametrize(
    ("values", "why"),
    [
        ({"kind": "deny", "pattern": "("}, "not a regular expression"),
        ({"kind": "deny", "pattern": " "}, "is empty"),
        ({"kind": "deny", "pattern": 3}, "damaged"),
        ({"kind": "delay", "seconds": float("nan")}, "from 0 to one day"),
        ({"kind": "delay", "seconds": 1, "site": "mailto:a@b"}, "not a web address"),
        ({"kind": "budget", "pages": 1.5}, "whole number"),
        ({"kind": "seed", "seeds": ["http://me:secret@example.org/"]}, "must not keep"),
        ({"kind": "seed", "seeds": ["file:///notes.txt"]}, "not a web address"),
        ({"kind": "dance"}, "knows no order"),
        ([1], "damaged"),
    ],
)
def test_a_bad_order_is_refused_with_the_reason(values, why):
    with pytest.raises(Refused, match=why):
        orders.load(json.dumps(values).encode())


def test_numbers_are_never_given_twice(tmp_path):
    files = OrderFiles(tmp_path)
    for expected in (1, 2, 3):
        assert files.add({}) == expected
        files.remove(expected)


def test_workers_are_refused_with_the_reason(tmp_path):
    Folder(tmp_path / "worker-1").close()
    with pytest.raises(CrawlError, match="workers share through Redis"):
        Sender(tmp_path)


def test_a_refresh_keeps_to_a_raised_budget(crawl, serve):
    server = serve(numbered(12))
    crawl(server.url())
    server.requests.clear()
    routes, opened = server.routes, threading.Event()
    server.routes = lambda request: opened.wait(60) and routes.get(request.path)
    run = crawl.start(CRAWL_MODE="refresh", CRAWL_MAX_PAGES=2).wait_until(lambda: server.paths)
    send(crawl, SetBudget(7))
    opened.set()
    assert run.wait().status == 0
    assert len(server.pages) == len(set(server.pages)) == 7
