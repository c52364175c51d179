"""The simulated crawl and its measures."""

import os

import numpy as np
import pytest

from crawlproject.simulation import graphs, measures, synthetic
from crawlproject.simulation.order import SIMULATED, simulate
from crawlproject.simulation.web import WebGraph
from strategies import Strategy
from strategies.graph import metrics
from tests.simulation.baselines import average, shared_baselines

WEB = synthetic.generate(400, sites=12)


def star(leaves, hosts=1, **details):
    urls = [f"http://h{node % hosts}.test/{node}" for node in range(leaves + 1)]
    return WebGraph.from_edges(leaves + 1, np.zeros(leaves, int), np.arange(1, leaves + 1), [0], urls=urls, **details)


# It has 1.5 million links.
LARGE = [("pydocs", 0.643, 0.804, {"opic": 0.28, "pagerank": -0.05})] if os.environ.get("CRAWL_TEST_ALL") else []


@pytest.mark.parametrize(
    ("name", "bfs", "omniscient", "gaps"),
    [
        ("hollins", 0.565, 0.690, {"opic": -0.02, "pagerank": 0.47, "rankmass": -0.02}),
        ("uic", 0.526, 0.575, {"opic": 0.07, "pagerank": 0.31, "rankmass": 0.05}),
        ("wikispeedia", 0.731, 0.796, {"opic": 0.58, "pagerank": 0.86, "rankmass": 0.61}),
        ("polblogs", 0.731, 0.786, {"opic": 0.53, "pagerank": 0.69, "rankmass": 0.53}),
        *LARGE,
    ],
)
@pytest.mark.slow
def test_reference_values(data, once, name, bfs, omniscient, gaps):
    """They come from prototypes that share no code with the product."""
    graph = graphs.load(data / "graphs" / name)
    low, high = shared_baselines(once, graph, name)
    assert low == pytest.approx(bfs, abs=0.003)
    assert high == pytest.approx(omniscient, abs=0.005)
    found = {strategy: metrics.gap_closed(average(graph, strategy), low, high) for strategy in gaps}
    assert found == pytest.approx(gaps, abs=0.05)


@pytest.mark.parametrize("name", SIMULATED)
def test_every_page_comes_once_and_the_numbering_plays_no_part(name):
    order = simulate(WEB, SIMULATED[name]).order
    assert sorted(order) == list(range(len(WEB)))
    new = np.random.default_rng(0).permutation(len(WEB))
    sources, urls = np.repeat(new, np.diff(WEB.offsets)), [WEB.urls[old] for old in np.argsort(new)]
    renumbered = WebGraph.from_edges(len(WEB), sources, new[WEB.targets], new[WEB.seeds], urls=urls)
    again = simulate(renumbered, SIMULATED[name]).order
    if name == "omniscient":  # equal ranks may differ in their last digit
        assert renumbered.rank[again] == pytest.approx(WEB.rank[order])
    else:
        assert again.tolist() == new[order].tolist()


class Spy(Strategy):
    def discovered(self, url):
        self.state.setdefault("urls", []).append((url.text, url.earlier_rank))
        return 0.0

    def fetched(self, page):
        self.state.setdefault("links", page.links.tolist())
        return ()


def test_a_strategy_sees_no_ids_or_ranks_and_positions_only_if_they_are_real():
    graph = WebGraph.from_edges(31, np.zeros(30, int), np.arange(1, 31), [0])
    crawl = simulate(graph, Spy)
    assert set(crawl.strategy.state["urls"]) == {("http://graph.invalid/", None)}
    assert crawl.order.tolist() == list(range(31))
    assert crawl.strategy.state["links"] != list(range(1, 31))
    assert simulate(star(30, page_order=True), Spy).strategy.state["links"] == list(range(1, 31))


@pytest.mark.parametrize("connections", [1, 8])
def test_a_limit_is_exact(connections):
    assert len(simulate(WEB, SIMULATED["opic"], limit=37, connections=connections, delay=2).order) == 37


def test_the_clock_follows_connections_and_politeness():
    def seconds(hosts, **options):
        return simulate(star(200, hosts), Strategy, **options).seconds

    alone = seconds(1)
    assert alone == pytest.approx(201, rel=0.1)
    assert seconds(1, connections=10) == pytest.approx(alone / 10, rel=0.15)
    assert seconds(1, connections=10, per_host=2) == pytest.approx(alone / 2, rel=0.05)
    assert seconds(1, connections=10, delay=15) == pytest.approx(alone + 200 * 15)
    assert seconds(20, connections=10, delay=15) == pytest.approx(10 * 16, rel=0.1)
    assert seconds(1, delay=15, response_time=0) == 200 * 15


def test_measures_of_a_small_crawl():
    rank, order = np.array([0.1, 0.4, 0.3, 0.2, 0]), np.array([0, 1, 2, 3])
    assert metrics.gathered(rank, order) == pytest.approx([0.1, 0.5, 0.8, 1])
    assert metrics.hot_found(rank, order, 0.5).tolist() == [0, 0.5, 1, 1]
    assert metrics.order_tau(rank, np.array([1, 2, 3, 0])) == pytest.approx(1)
    assert metrics.order_tau(rank, order) == pytest.approx(0)
    assert metrics.tau(np.array([1.0, 2.0]), np.array([0.1 + 0.2, 0.3])) is None


def test_the_estimate_is_perfect_only_once_the_crawl_is_complete():
    order = simulate(WEB, Strategy).order
    assert measures.estimate_tau(WEB, order[:40]) < 0.9
    assert measures.estimate_tau(WEB, order) == pytest.approx(1)


def test_crawls_of_different_lengths_have_no_gap_between_them():
    crawls = {name: simulate(WEB, SIMULATED[name], coverage=0.3) for name in ("bfs", "omniscient", "rankmass")}
    assert [row["gap_closed"] for row in measures.compare(WEB, crawls)] == [0, 1, None]
