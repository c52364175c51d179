"""A re-ranking sees the crawl as it was at its start, in little memory, and the crawl goes on beside it."""

import tracemalloc
from concurrent.futures import Executor, Future
from random import Random

import numpy as np
import pytest

from crawlproject.frontier.edge_cache import EdgeCache
from crawlproject.frontier.originals import EdgeFilter
from crawlproject.frontier.scoring import AtOnce, Scoring
from crawlproject.frontier.store import StoredLinks
from crawlproject.model import Links, Via, Visit
from crawlproject.storage.sqlite import SqliteStore
from strategies import Context, Graph
from strategies.contract import Edges
from strategies.selection import blocks, scatter
from strategies.selection.auto import Auto
from tests.frontier.support import Walk, random_web


@pytest.fixture
def large(monkeypatch):
    """Any crawl is re-ranked as a large one is."""
    monkeypatch.setattr(Scoring, "BACKGROUND_SIZE", 0)
    monkeypatch.setattr(Scoring, "LARGE_SIZE", 0)


def as_lists(chunks):
    """[(source, [target])]"""
    pages = []
    for sources, degrees, targets in chunks:
        pages += zip(sources.tolist(), map(np.ndarray.tolist, np.split(targets, degrees.cumsum()[:-1])), strict=True)
    return pages


def as_chunk(pages):
    columns = [page for page, _ in pages], [len(links) for _, links in pages], [n for _, links in pages for n in links]
    return Edges(*(np.array(column, np.int32) for column in columns))


class AtTheLastMoment(Executor):
    """Runs a job only when its result is due."""

    def submit(self, function, *args):
        class Late(Future):
            def done(self):
                self.set_result(function(*args))
                return True

        return Late()


class Varied(Walk):
    """Its pages have outcomes, and some URLs are known from a nofollow link before they join the crawl."""

    def finish(self, lease):
        self.order.append(lease.url)
        unfollowed = list(self.web)[lease.id * 7 % len(self.web)]
        links = [Links(Via.LINK, self.web[lease.url]), Links(Via.NOFOLLOW, [unfollowed])]
        self.frontier.finish(lease, Visit(links=links, is_novel=lease.id % 3 > 0))


@pytest.mark.parametrize("strategy", ["auto", "rankmass"])
@pytest.mark.usefixtures("large")
def test_a_result_does_not_depend_on_when_it_is_computed(strategy, monkeypatch):
    monkeypatch.setattr(Scoring, "URLS_PER_PAGE", 10)
    early, late = (Varied(random_web(4, pages=200), strategy, executor=e) for e in (AtOnce(), AtTheLastMoment()))
    assert early.run() == late.run()
    for name, column in early.frontier.table.numbers.items():
        assert column.tolist() == late.frontier.table.numbers[name].tolist(), name


@pytest.mark.parametrize(("urls", "pages", "due"), [(600, 1000, 9), (60_000, 1000, 60), (60_000, 20, 20)])
@pytest.mark.usefixtures("large")
def test_a_graph_with_many_urls_for_each_page_gets_more_time(urls, pages, due):
    frontier = Walk({"http://a.test/": []}, "pagerank", executor=AtOnce()).frontier
    scoring = frontier.scoring
    while frontier.table.size < urls:
        frontier.table.append()
    scoring.restore(scoring.save() | {"counts": [pages, 0, pages]})
    fetched = 0
    while not scoring.rerank():
        scoring.merged(0, "http://a.test/")
        fetched += 1
    assert fetched == due


@pytest.mark.usefixtures("large")
def test_runs_that_are_too_short_for_a_result_do_not_put_it_off_for_ever(monkeypatch, tmp_path):
    monkeypatch.setattr(Scoring, "URLS_PER_PAGE", 1)
    walk = Walk(random_web(5, pages=200), "auto", tmp_path / "state", AtOnce())
    walk.run(10)
    table = walk.frontier.table
    known = np.count_nonzero(table.numbers["inflow"])
    for pages in range(13, 60, 3):
        walk.restart()
        walk.run(pages)
    assert np.count_nonzero(walk.frontier.table.numbers["inflow"]) > known


def random_graph(size, pages, groups, links=3):
    random = np.random.default_rng(0)
    numbers = {name: random.integers(groups, size=size).astype(kind) for name, kind in Auto.numbers.items()}
    numbers |= {
        "inflow": random.random(size, np.float32),
        "earlier": random.integers(3, size=size).astype("f4"),
        "template": random.integers(groups, size=size).astype("u4"),
        "parameters": random.integers(2, size=size).astype("u1"),
        "outcome": (random.integers(1, 3, size) * (np.arange(size) < pages)).astype("u1"),
    }
    chunks = [
        Edges(ids, np.full(len(ids), links, np.int32), random.integers(size, size=len(ids) * links, dtype=np.int32))
        for ids in np.array_split(np.arange(pages, dtype=np.int32), 100)
    ]
    return Graph(
        included=random.random(size) < 0.95,
        fetched=np.arange(size) < pages,
        depth=np.zeros(size, np.int32),
        parent=random.integers(-1, pages, size, np.int32),
        site=random.integers(5, size=size, dtype=np.int32),
        edges=chunks.copy,
        _numbers=numbers,
        _copy_number=lambda name: numbers[name].copy(),
    )


@pytest.mark.parametrize(("pages", "groups"), [(2000, 1), (2000, 5000), (90_000, 2**32)])
def test_a_large_graph_gets_the_same_scores_in_few_bytes_a_url(pages, groups, monkeypatch):
    graph, whole, in_blocks = random_graph(100_000, pages, groups), Auto(Context()), Auto(Context())
    expected = whole.rerank(graph)
    monkeypatch.setattr(blocks, "BLOCK", 1500)
    monkeypatch.setattr(blocks, "SINGLE_PRECISION_FROM", 10_000)
    monkeypatch.setattr(scatter, "KERNEL_FROM", 0)
    assert scatter._kernel(), "this scipy lacks the routine, so large crawls are slower"
    tracemalloc.start()
    try:
        found = in_blocks.rerank(graph)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 32 * len(graph)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-3)
    assert in_blocks.state["bonuses"] == pytest.approx(whole.state["bonuses"], abs=0.011)


@pytest.mark.parametrize("seed", range(20))
def test_links_are_merged_and_dropped_as_a_plain_loop_would(seed):
    rng, ids = Random(seed), range(12)
    original = np.array([rng.choice(ids) + 1 if rng.random() < seed / 40 else 0 for _ in ids], np.int32)
    included = np.array([rng.random() < 0.8 for _ in ids]) & (original == 0)
    pages = [(page, rng.sample([n for n in ids if n != page], rng.randrange(8))) for page in ids]
    expected = []
    for page, links in pages:
        merged = dict.fromkeys(original[n] - 1 if original[n] else n for n in links)
        expected.append((page, [n for n in merged if included[n] and n != page and not original[page]]))
    assert as_lists([EdgeFilter(original, included).apply(as_chunk(pages))]) == expected


def test_chunks_are_bounded_by_their_links(monkeypatch):
    monkeypatch.setattr(SqliteStore, "EDGE_BYTES", 4 * 50)
    store, pages = SqliteStore.temporary(), list(enumerate(list(range(n)) for n in [0, 3, 0, 80, 0, 30, 30, 1, 0]))
    for page, links in pages:
        store.add_visit(page, 1, 0, Visit(), [StoredLinks(Via.LINK, np.array(links, np.int32), ())])
    chunks = list(store.edges(store.graph_version()))
    store.close()
    assert as_lists(chunks) == pages
    assert all(len(chunk.targets) <= 50 or len(chunk.sources) == 1 for chunk in chunks)


@pytest.mark.parametrize(("folder", "reads"), [(".", 2), ("missing", 4)])
def test_edges_are_read_again_only_if_they_could_not_be_kept(folder, reads, tmp_path, monkeypatch):
    monkeypatch.setattr(EdgeCache, "MEMORY_BYTES", 30)
    pages, calls = [(0, [1, 2]), (1, []), (2, [0, 1, 3]), (3, [0])], []

    def read():
        calls.append(True)
        return (as_chunk([page]) for page in pages)

    cache = EdgeCache(read, tmp_path / folder)
    next(iter(cache))  # a sweep that is given up keeps nothing
    assert as_lists(cache) == pages
    one, other = zip(*zip(cache, cache, strict=True), strict=True)
    assert as_lists(one) == as_lists(other) == pages
    assert len(calls) == reads
    assert not list(tmp_path.iterdir())
