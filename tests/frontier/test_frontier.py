"""Seeded property tests: the frontier against plain models of what it promises."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import networkx as nx
import numpy as np
import pytest

from crawlproject.frontier.hosts import PolitenessSettings
from crawlproject.frontier.index import UNKNOWN, KeyIndex
from crawlproject.frontier.queue import entry
from crawlproject.frontier.scope import ScopeSettings
from crawlproject.frontier.scoring import Scoring, StrategyError
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Flag, State
from strategies import Add, Strategy
from strategies.selection import STRATEGIES
from tests.frontier.revisiting import World
from tests.frontier.support import Walk, random_web

on_each_store = pytest.mark.parametrize(
    ("backend", "buffers"),
    [("embedded", "real buffers"), ("embedded", "tiny buffers"), ("redis", "tiny buffers")],
    indirect=True,
)


class Erratic(Strategy):
    """Moves scores both ways, with many ties."""

    def discovered(self, url):
        return self.context.random.randrange(3)

    def fetched(self, page):
        yield Add(page.links, [self.context.random.randrange(-2, 4) for _ in page.links])

    def rerank(self, graph):
        return {"score": graph["score"][::-1]} if len(graph) % 3 == 0 else {}


@pytest.mark.parametrize(("seed", "pages", "hosts", "links"), [(1, 200, 1, 4), (2, 300, 9, 4), (3, 1500, 1, 30)])
@on_each_store
def test_each_lease_is_the_best_url_of_the_ready_hosts(backend, buffers, seed, pages, hosts, links):
    rng, delay = Random(seed), 1.0
    walk = Walk(
        random_web(seed, pages, hosts, links),
        Erratic,
        redis=backend,
        politeness=PolitenessSettings(delay=delay, concurrency=2),
    )
    frontier, out, sent_at = walk.frontier, [], {}
    table, queues = frontier.table, frontier.queues
    while len(walk.order) < min(pages, 300):
        walk.clock.now += rng.choice([0, 0.3, 2])
        frontier.intake.raise_priority(rng.randrange(table.size), rng.choice([0] * 20 + [1, 2]))
        lease = walk.lease()
        queued = np.flatnonzero(table.state[: table.size] == State.QUEUED).tolist()
        idle = {host for host in frontier.hosts.hosts if not host.busy and host.ready_at <= walk.clock()}
        rivals = [entry(table, i) for i in queued if queues.host_of(i) in idle | {lease and lease.host}]
        assert queues.pending == len(queued)
        if lease:
            assert all(entry(table, lease.id) < rival for rival in rivals)
            assert walk.clock() - sent_at.get(lease.host, 0) >= delay - 1e-6
            assert sum(other.host is lease.host for other, _ in out) < 2
            sent_at[lease.host] = walk.clock()
            out.append((lease, frontier.hosts.sending(lease.host)))
            frontier.sent(lease)
        else:
            assert not rivals
        if out and rng.random() < 0.6:
            lease, ticket = out.pop(rng.randrange(len(out)))
            frontier.hosts.answered(lease.host, ticket, 0.0)
            walk.finish(lease)
    assert len(set(walk.order)) == len(walk.order)


@pytest.mark.parametrize("strategy", STRATEGIES)
@on_each_store
def test_restarts_do_not_change_the_order(backend, buffers, strategy, tmp_path):
    web = random_web(4)
    walk = Walk(web, strategy, tmp_path / "state", redis=backend)
    for pages in (1, 7, 30, 31, 90):
        walk.run(pages)
        walk.restart()
    assert sorted(walk.run()) == sorted(web)
    if not backend or STRATEGIES[strategy].rerank is Strategy.rerank:  # a worker ranks anew when it loads a partition
        assert walk.order == Walk(web, strategy, redis=backend).run()


@pytest.mark.parametrize("seed", range(6))
@on_each_store
def test_crashes_lose_nothing_and_count_no_link_twice(backend, buffers, seed, tmp_path):
    rng, web = Random(seed), random_web(seed)
    walk, out = (
        Walk(web, "backlinks", tmp_path / "state", redis=backend, politeness=PolitenessSettings(concurrency=3)),
        [],
    )
    while (lease := walk.lease()) or out:
        out += [lease] if lease else []
        if rng.random() < 0.7:
            walk.finish(out.pop(rng.randrange(len(out))))
        if rng.random() < 0.2:
            walk.commit()
        if rng.random() < 0.05:
            walk.crash()
            del walk.order[walk.committed :], out[:]
    assert sorted(walk.order) == sorted(web)
    backlinks = Counter(link for links in web.values() for link in links)
    assert {url: walk.frontier.table.score[walk.id(url)] for url in web} == {url: backlinks[url] for url in web}


def test_the_log_stays_proportional_to_the_table(tmp_path):
    walk = Walk(random_web(5, pages=400, links=20), "opic", tmp_path / "state")
    for pages in range(1, 400):
        walk.run(pages)
        walk.frontier.commit()
    log = list(walk.store.load().log)
    assert sum(rows.nbytes for rows in log) < 5 * 400 * max(rows.itemsize for rows in log)


@pytest.mark.parametrize("strategy", ["opic", "auto"])
def test_the_log_restores_every_column(tmp_path, buffers, strategy):
    walk = Walk(random_web(5, pages=120, links=8), strategy, tmp_path / "state")
    for pages in range(1, 100, 3):
        walk.run(pages)
        walk.frontier.commit(closing=pages % 4 == 0)
        if pages % 4 == 0:
            table, loaded = walk.frontier.table, walk.store.load().table()
            for name, column in table.columns.items():
                assert (loaded.columns[name][: table.size] == column[: table.size]).all(), name


@pytest.mark.parametrize("seed", range(4))
def test_budgets_are_exact_over_retries_and_restarts(backend, seed, tmp_path):
    rng = Random(seed)
    policy = {
        "redis": backend,
        "max_pages": 30,
        "max_pages_per_host": 9,
        "politeness": PolitenessSettings(concurrency=4),
    }
    walk, out = Walk(random_web(seed, pages=300, links=10), "opic", tmp_path / "state", **policy), []
    for run in (1, 2):
        while (lease := walk.lease()) or out:
            out += [lease] if lease else []
            if (chance := rng.random()) < 0.4:
                walk.finish(out.pop(rng.randrange(len(out))))
            elif chance < 0.6:
                walk.frontier.retry(out.pop(), keep_place=rng.random() < 0.5)
            elif chance < 0.63:
                walk.restart()
                out.clear()
        assert len(set(walk.order)) == len(walk.order) == 30 * run
        assert max(Counter(url.split("/")[2] for url in walk.order[-30:]).values()) <= 9
        walk.frontier.run.ended = True
        walk.restart()


@pytest.mark.parametrize("strategy", ["dfs", "random"])
@pytest.mark.parametrize("limit", [0, 4])
def test_depth_is_the_shortest_path_in_any_order(backend, strategy, limit):
    web = random_web(6, pages=400, links=2)
    walk = Walk(web, strategy, redis=backend, scope=ScopeSettings(max_depth=limit))
    shortest = nx.single_source_shortest_path_length(nx.DiGraph(web), next(iter(web)), cutoff=limit or None)
    assert {url: walk.frontier.table.depth[walk.id(url)] for url in walk.run()} == shortest


def test_a_new_strategy_replays_the_stored_graph(tmp_path):
    web = random_web(7)
    walk = Walk(web, "bfs", tmp_path / "state")
    seen = Counter(link for url in walk.run(40) for link in web[url])
    walk.strategy = "backlinks"
    walk.restart()
    assert {url: walk.frontier.table.score[walk.id(url)] for url in seen} == seen
    best = max(count for url, count in seen.items() if url not in walk.order)
    assert seen[walk.run(41)[-1]] == best


@pytest.mark.parametrize("strategy", ["opic", "pagerank"])
def test_reranking_in_the_background_is_reproducible(strategy, monkeypatch):
    monkeypatch.setattr(Scoring, "BACKGROUND_SIZE", 0)
    web = random_web(8, pages=300)
    with ThreadPoolExecutor(1) as executor:
        first, second = (Walk(web, strategy, executor=executor).run() for _ in range(2))
    assert first == second
    assert sorted(first) == sorted(web)


@pytest.mark.parametrize("background", [False, True])
def test_opic_conserves_cash(backend, background, monkeypatch, tmp_path):
    monkeypatch.setattr(Scoring, "BACKGROUND_SIZE", 0 if background else 10**9)
    with ThreadPoolExecutor(1) as executor:
        walk = Walk(random_web(9, pages=200), "opic", tmp_path / "state", executor, backend)
        for pages in range(1, 201):
            walk.run(pages)
            if pages % 37 == 0:
                walk.commit()
                executor.submit(int).result()
                walk.crash()
            walk.catch_up()
            table = walk.frontier.table
            cash = table.score[: table.size][table.flagged(Flag.INCLUDED)]
            assert cash.sum() + walk.frontier.scoring.strategy.virtual_cash == pytest.approx(1, abs=1e-12)
            assert cash.min() > -1e-15


@pytest.mark.parametrize(
    "methods",
    [
        {"discovered": lambda self, url: float("nan") if url.depth else 0},
        {"discovered": lambda self, url: {"undeclared": 1} if url.depth else 0},
        {"fetched": lambda self, page: [Add(page.links, np.full(len(page.links), np.inf))]},
        {"fetched": lambda self, page: [(page.links, 1)]},
        {"fetched": lambda self, page: 1 / 0},
        {"rerank": lambda self, graph: {"score": graph["score"] * np.nan}},
        {"rerank": lambda self, graph: {"score": np.zeros(len(graph) + 1)}},
        {"host_score": lambda self, host: None},
    ],
)
def test_a_faulty_strategy_is_named(methods):
    with pytest.raises(StrategyError, match="Faulty"):
        Walk(random_web(1), type("Faulty", (Strategy,), methods)).run()


def test_the_index_agrees_with_a_dict(buffers):
    rng = Random(0)
    keys = [0, 2**64 - 1, 2**63, 2**63 + 1, *(rng.getrandbits(64) for _ in range(200))]
    table = UrlTable(3)
    table.key[:3] = keys[:3]
    index, model = KeyIndex(table), {key: n for n, key in enumerate(keys[:3])}
    for key in keys[3:]:
        sample = rng.sample(keys, 20)
        expected = [model.get(key, UNKNOWN) for key in sample]
        assert index.find(sample).tolist() == [index.get(key) for key in sample] == expected
        model[key] = url_id = table.append()
        table.key[url_id] = key
        index.add(key, url_id)
    assert KeyIndex(table).find(keys).tolist() == list(range(len(keys)))


def test_a_retry_that_holds_the_last_place_is_waited_for_while_its_site_is_paused(backend):
    web = {"http://h.test/": ["http://h.test/a", "http://h.test/b"], "http://h.test/a": [], "http://h.test/b": []}
    walk = Walk(web, "bfs", redis=backend, max_pages=2)
    walk.run(1)
    frontier = walk.frontier
    frontier.intake.raise_priority(walk.id("http://h.test/b"), 1)
    lease = walk.lease()
    frontier.retry(lease, keep_place=True)
    lease.site.paused_until = walk.clock() + 5
    assert frontier.lease() is None
    assert [wait.until for wait in frontier.queues.waits()] == [lease.site.paused_until]
    walk.clock.now += 5
    assert walk.run() == ["http://h.test/", "http://h.test/b"]


def test_a_redirect_is_free_and_its_target_goes_next(backend, tmp_path):
    home, old, new = "http://a.test/", "http://a.test/old", "http://b.test/new"
    web = {home: [old, f"{home}1", f"{home}2"], new: []}
    assert World(tmp_path, web, redirects={old: new}, redis=backend, max_pages=3).visited == [
        home,
        old,
        new,
        f"{home}1",
    ]
