"""The orderings that are told something: a coverage, earlier ranks, a topic, or the sizes of hosts."""

from collections import Counter
from dataclasses import replace
from random import Random
from urllib.parse import quote

import networkx as nx
import numpy as np
import pytest

from crawlproject.formats import urls
from crawlproject.frontier.scoring import Scoring
from crawlproject.model import Links, Reason, Via, Visit
from crawlproject.results.ranks import Ranks
from crawlproject.simulation.order import SIMULATED, simulate
from crawlproject.simulation.web import WebGraph
from strategies import Context, Url
from strategies.selection.historical import Historical, HistoricalRandom, HistoricalZero
from strategies.selection.rankmass import RankMass
from strategies.selection.topic import Topic
from tests.frontier.support import Walk, random_web


def graph_of(web, seeds=(0,), **details):
    nodes = {url: node for node, url in enumerate(web)}
    pairs = np.array([(nodes[url], nodes[link]) for url, links in web.items() for link in links])
    return WebGraph.from_edges(len(web), *pairs.T, seeds, urls=list(web), page_order=True, **details)


def order_of(graph, strategy, **options):
    return [graph.url(node) for node in simulate(graph, strategy, **options).order]


def site(**pages):
    return {f"http://h.test/{name}": [f"http://h.test/{link}" for link in links] for name, links in pages.items()}


def names(order):
    return "".join(url.rpartition("/")[2] for url in order)


class Watched(RankMass):
    def __init__(self, context):
        super().__init__(context)
        self.bounds = []

    def fetched(self, page):
        self.bounds.append(self.coverage)  # for the pages before this one
        return super().fetched(page)


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize(("seed", "links", "connections"), [(0, 4, 1), (1, 1, 1), (2, 2, 8), (3, 8, 3)])
def test_rankmass_never_claims_more_than_personalised_pagerank(monkeypatch, background, seed, links, connections):
    if background:
        monkeypatch.setattr(Scoring, "BACKGROUND_SIZE", 0)
    web, seeds = random_web(seed, pages=200, links=links), range(seed + 1)
    graph = graph_of(web, seeds)
    exact = nx.pagerank(nx.DiGraph(web), personalization={graph.url(n): 1 for n in seeds}, tol=1e-14, max_iter=999)
    crawl = simulate(graph, Watched, connections=connections)
    held = np.cumsum([exact[graph.url(node)] for node in crawl.order])
    bounds = np.array([*crawl.strategy.bounds[1:], crawl.strategy.coverage])
    assert (bounds <= held + 1e-9).all()
    assert bounds[-1] > 0.95

    stopped = order_of(graph, RankMass, connections=connections, coverage=0.7)
    assert len(stopped) < len(web) and sum(map(exact.get, stopped)) >= 0.7


def test_the_rankmass_bound_is_reached_when_unfetched_pages_keep_all_they_get():
    crawl = simulate(graph_of(site(s="a", a="b", b="a")), RankMass, limit=1)
    assert crawl.strategy.coverage == pytest.approx(0.15)


@pytest.mark.parametrize("via", [Via.REDIRECT, Via.LISTED])
def test_a_seed_that_is_a_redirect_or_a_sitemap_covers_nothing(via):
    frontier = Walk(site(s=""), "rankmass").frontier
    reason = Reason.REDIRECTED if via == Via.REDIRECT else Reason.NONE
    frontier.finish(frontier.lease(), Visit(reason=reason, links=[Links(via, ["http://h.test/page"])]))
    assert frontier.lease() and frontier.scoring.strategy.coverage == 0


def test_larger_sites_takes_the_host_with_most_pending_pages():
    web = random_web(0, hosts=6)
    known, done = {next(iter(web))}, set()
    for url in order_of(graph_of(web), SIMULATED["larger-sites"]):
        pending = Counter(map(urls.hostname, known - done))
        assert pending[urls.hostname(url)] == max(pending.values())
        known.update(web[url])
        done.add(url)
    assert done == set(web)


def test_historical_with_a_complete_earlier_crawl_is_omniscient():
    graph = graph_of(random_web(0))
    assert order_of(graph, Historical, earlier=graph.ranks()) == order_of(graph, SIMULATED["omniscient"])


def test_what_historical_gives_a_new_page():
    graph = graph_of(site(s="abc", a="", b="n", c="", n=""))
    earlier = Ranks(graph.keys[:4], np.array([1.0, 2, 9, 8]))
    assert names(order_of(graph, Historical, earlier=earlier)) == "sbcna"
    assert names(order_of(graph, HistoricalZero, earlier=earlier)) == "sbcan"
    strategy = HistoricalRandom(Context(random=Random(0), earlier_ranks=earlier.values))
    assert {strategy.discovered(Url(9, "", 1, 0)) for _ in range(50)} == set(earlier.values)


def test_focused_goes_through_a_dull_page_behind_a_good_one():
    graph = graph_of(site(s="abc", a="x", b="x", c="d", d="e", e="", x=""))
    anchors = ["", "", "Solar power", *[""] * 4]
    graph = replace(graph, anchors=anchors, titles=["", "", "", "solar " * 10, "", "", ""])
    assert names(order_of(graph, SIMULATED["focused"], topic="solar")) == "scdeabx"


@pytest.mark.parametrize(
    ("topic", "text", "share"),
    [
        ("crawl", "Web CRAWLING", 1),
        ("crawl", "a scrawl", 0),
        ("art", "articles to start with", 0),
        ("art", "Fine arts", 1),
        ("solar, wind", "wind_farms", 0.5),
        ("C++", "Learn C++ today", 1),
        ("café straße", "CAFE STRASSE", 1),
        ("İstanbul", "ıstanbul", 1),
        ("οδός", "ΟΔΟΣ", 1),
        ("энергия", "Энергия", 1),
        ("كتاب", "وَالْكِتَابُ", 1),
        ("الْكِتَاب", "كتـــاب جديد", 1),
        ("إسلام", "الاسلام", 1),
        ("كتاب", "مدرسة", 0),
        ("שלום", "שָׁלוֹם", 1),
        ("机器学习", "我们研究机器学习的方法", 1),
        ("机器学习", "学习汉语", 1 / 3),
        ("python", "学习Ｐｙｔｈｏｎ语言", 1),
        ("ガス", "カス", 0),
        ("機械の学習", "機械学習", 1),
        ("काम", "कम", 0),
        ("พลังงาน", "ข่าวพลังงานไทย", 1),
        ("", "anything", 0),
    ],
)
def test_topic_words_in_any_script(topic, text, share):
    found = Topic(topic)
    assert found.in_label(text) == pytest.approx(share)
    assert found.in_url(f"https://h.test/{quote(text)}") == pytest.approx(share)
    assert found.in_text(f"{text} " * 10) == pytest.approx(share)


def test_a_topic_in_an_international_host_name():
    assert Topic("bücher").in_url("https://xn--bcher-kva.test/") == 1
    assert Topic("bücher").in_url("https://h.test/xn--99999999999/%ff") == 0
