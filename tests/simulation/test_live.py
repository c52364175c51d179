"""The simulator and the strategies against real crawls."""

from urllib.parse import quote, urlsplit

import networkx as nx
import pytest

from crawlproject import open_crawl
from crawlproject.formats import urls
from crawlproject.results import ranks
from crawlproject.simulation import graphs
from crawlproject.simulation.order import SIMULATED, simulate
from tests.support import page, redirect, site
from tests.support.crawls import Crawls
from tests.support.server import Server


def simulated(graph, name, **options):
    return [urlsplit(graph.url(node)).path for node in simulate(graph, SIMULATED[name], **options).order]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A server, and the folder of a complete crawl of it."""
    server, crawls = Server(site(70)), Crawls(tmp_path_factory.mktemp("recorded"))
    server.start()
    try:
        run = crawls(server.url(), CRAWL_STRATEGY="bfs", CONCURRENT_REQUESTS=1)
        assert run.status == 0, run
        yield server, crawls.folder
    finally:
        crawls.close()
        server.close()


@pytest.mark.parametrize("name", ["opic", "pagerank", "larger-sites", "historical", "focused", "rankmass"])
def test_a_live_crawl_with_one_connection_has_the_simulated_order(recorded, crawl, name):
    server, folder = recorded
    server.requests.clear()
    settings, options = {
        "historical": ({"CRAWL_PREVIOUS": folder}, {"earlier": ranks.read(folder)}),
        "rankmass": ({"CRAWL_COVERAGE": 0.6}, {"coverage": 0.6}),
        "focused": ({"CRAWL_TOPIC": "absent"}, {"topic": "absent"}),
    }.get(name, ({}, {}))
    run = crawl(server.url(), CRAWL_STRATEGY=name, CONCURRENT_REQUESTS=1, **settings)
    assert run.status == 0, run
    assert server.pages == simulated(graphs.load(folder), name, **options)
    assert (len(server.pages) < 70) == (name == "rankmass")


def test_a_strategy_keeps_what_it_has_learned_over_a_restart(recorded, crawl):
    server, folder = recorded
    server.requests.clear()
    for pages in (10, 0):
        crawl(server.url(), CRAWL_STRATEGY="rankmass", CRAWL_COVERAGE=0.6, CRAWL_MAX_PAGES=pages)
    assert len(server.pages) > 10
    assert server.pages == simulated(graphs.load(folder), "rankmass", coverage=0.6)


def test_earlier_ranks_are_pagerank_with_an_average_of_one(recorded):
    earlier = ranks.read(recorded[1])
    with open_crawl(recorded[1]) as results:
        expected = nx.pagerank(results.graph(), tol=1e-12)
    assert {url: earlier(urls.key(url)) / 70 for url in expected} == pytest.approx(expected, rel=1e-3)
    assert [earlier(key) for key in (0, 2**64 - 1, urls.key("http://other.test/"))] == [None] * 3


def test_a_crawl_folder_joins_redirects_and_drops_what_was_not_fetched(serve, crawl):
    home = page("/old", "http://elsewhere.test/", "/b", "/unfetched")
    server = serve({"/": redirect("/home"), "/home": home, "/old": redirect("/a"), "/a": page("/"), "/b": page()})
    crawl(server.url(), CRAWL_STRATEGY="bfs", CRAWL_MAX_PAGES=3)
    graph = graphs.load(crawl.folder)
    assert graph.urls == [server.url(path) for path in ("/home", "/a", "/b")]
    assert [graph.links(node).tolist() for node in range(3)] == [[1, 2], [0], []]
    assert (graph.seeds.tolist(), graph.anchors) == ([0], ["/old", "/b", "/"])
    assert len(ranks.read(crawl.folder)) == 6  # all but the link out of scope


def test_focused_finds_its_topic_in_anchors_urls_and_text(serve, crawl):
    dull = [f"/dull/{number}" for number in range(10)]
    named = f"/{quote('الطاقة')}"
    routes = {path: page() for path in (*dull, named, "/behind")}
    routes["/"] = page(*dull, ("/anchor", "أخبار الطَّاقَةِ"), (named, "more"))
    routes["/anchor"] = page(("/behind", "more"), text="وللطاقة مستقبل. " * 10)
    server = serve(routes)
    crawl(server.url(), CRAWL_STRATEGY="focused", CRAWL_TOPIC="الطاقة", CRAWL_MAX_PAGES=4)
    assert set(server.pages) == {"/", "/anchor", named, "/behind"}
