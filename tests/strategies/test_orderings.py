"""Each ordering against its definition."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest

from crawlproject.frontier.hosts import PolitenessSettings
from strategies import Context, Graph, Page
from strategies.contract import Edges
from strategies.graph.pagerank import pagerank
from strategies.selection.opic import Opic
from tests.frontier.support import Walk, random_web

WEBS = [random_web(seed) for seed in range(3)]


@pytest.mark.parametrize("web", WEBS)
def test_bfs_and_dfs_agree_with_networkx(web):
    graph, seed = nx.DiGraph(web), next(iter(web))
    assert Walk(web, "bfs").run() == [seed, *(target for _, target in nx.bfs_edges(graph, seed))]
    assert Walk(web, "dfs").run() == list(nx.dfs_preorder_nodes(graph, seed))


@pytest.mark.parametrize("web", WEBS)
def test_backlinks_takes_the_most_linked_url(web):
    seen, done = Counter(), set()
    for url in Walk(web, "backlinks").run():
        assert seen[url] == max((count for other, count in seen.items() if other not in done), default=0)
        done.add(url)
        seen.update(web[url])
    assert done == set(web)


def test_random_gives_old_and_new_urls_the_same_chance():
    """While 400 leaves wait, each fetch of one reveals a child. Parents and children must then share the draws."""
    leaves = [f"http://h.test/{n}" for n in range(400)]
    web = {"http://h.test/": leaves} | {leaf: [f"{leaf}/child"] for leaf in leaves}
    web |= {f"{leaf}/child": [] for leaf in leaves}
    children, expected, waiting = 0, 0.0, Counter(leaf=400)
    for url in Walk(web, "random", politeness=PolitenessSettings()).run(401)[1:]:
        expected += waiting["child"] / waiting.total()
        children += (is_child := url.endswith("child"))
        waiting.update({"child": -1} if is_child else {"leaf": -1, "child": 1})
    assert children == pytest.approx(expected, rel=0.2)


def test_opic_meets_the_test_vector():
    links = [[1], [3], [0, 1, 3], []]
    numbers = {"score": np.full(4, 0.25), "history": np.zeros(4), "visited": np.zeros(4)}
    opic, everyone, zeros = Opic(Context()), np.ones(4, bool), np.zeros(4, np.int32)
    graph = Graph(
        included=everyone, fetched=everyone, depth=zeros, parent=zeros, site=zeros, edges=list, _numbers=numbers
    )
    for step in range(20_000):
        page = Page(step % 4, "", 0, step, np.array(links[step % 4], np.int32), False, numbers, zeros, list, str)
        for urls, value, name in list(opic.fetched(page)):
            numbers[name][urls] += value
        numbers.update(opic.rerank(graph))
    assert numbers["history"] / numbers["history"].sum() == pytest.approx(np.array([20, 30, 16, 35]) / 101, abs=1e-3)


@pytest.mark.parametrize("web", WEBS)
def test_pagerank_agrees_with_networkx(web):
    ids = {url: number for number, url in enumerate(web)}
    chunks = [
        Edges(*(np.array(values, np.int32) for values in ([ids[url]], [len(links)], [ids[link] for link in links])))
        for url, links in web.items()
    ]
    rank = pagerank(lambda: chunks, np.ones(len(web)))
    expected = nx.pagerank(nx.DiGraph(web), tol=1e-13, max_iter=500)
    assert rank / rank.sum() == pytest.approx([expected[url] for url in web], rel=1e-6)


@pytest.mark.parametrize("web", WEBS)
def test_the_pagerank_strategy_ranks_the_graph_seen_so_far(web):
    walk = Walk(web, "pagerank")
    seen = nx.DiGraph({url: web[url] for url in walk.run(20)})
    walk.frontier.lease()  # this early, every page is followed by a re-ranking
    expected = nx.pagerank(seen, tol=1e-12, max_iter=500)
    scores = np.array([walk.frontier.table.score[walk.id(url)] for url in expected])
    assert scores / scores.sum() == pytest.approx(list(expected.values()), rel=0.01)
