"""``scrapy results seeds``."""

import json

import networkx as nx
import numpy as np
import pytest

from crawlproject.simulation import graphs
from strategies.graph.seeds import METHODS, propose
from tests.support import page


def proposed(graph, method="coverage"):
    links = nx.DiGraph((node, target) for node in range(len(graph)) for target in graph.links(node).tolist())
    links.add_nodes_from(range(len(graph)))
    matrix = nx.to_scipy_sparse_array(links, range(len(graph)), dtype=float)
    return links, propose(matrix, graph.rank_within(np.ones(len(graph), bool)), method, 10)


@pytest.mark.parametrize("method", METHODS)
def test_seeds_come_from_both_communities_of_the_political_blogs(data, method):
    folder = data / "graphs" / "polblogs"
    labels = (folder / "labels.txt").read_text().split()
    _, seeds = proposed(graphs.load(folder), method)
    assert len(seeds) == 10
    assert {labels[seed.node] for seed in seeds} == set(labels)


def test_coverage_reaches_the_published_figure_by_networkx_s_count(data):
    links, seeds = proposed(graphs.load(data / "graphs" / "california"))
    rank = nx.pagerank(links, tol=1e-10)
    near = {node for seed in seeds for node in nx.single_source_shortest_path_length(links, seed.node, cutoff=2)}
    assert sum(seed.gain for seed in seeds) == pytest.approx(sum(rank[node] for node in near), abs=1e-4)
    assert sum(seed.gain for seed in seeds) >= 0.32


def test_seeds_from_a_crawl_start_the_next_one(serve, crawl):
    """Two clubs, each a hub and its members, at the ends of long corridors."""
    routes = {"/": page("/a0", "/b0")}
    for club in "ab":
        members = [f"/{club}/member{n}" for n in range(12)]
        routes |= {f"/{club}{n}": page(f"/{club}{n + 1}") for n in range(5)} | {f"/{club}5": page(*members)}
        routes |= {member: page(*members[:3]) for member in members}
    server = serve(routes)
    folder = crawl(server.url()).folder
    for method in METHODS:
        run = crawl.scrapy("results", "seeds", folder, "-n", "2", "--method", method, "--format", "jsonl")
        rows = [json.loads(line) for line in run.stdout.splitlines()]
        assert {row["url"].removeprefix(server.url())[0] for row in rows} == {"a", "b"}, run
        assert rows[0]["score"] >= rows[1]["score"] > 0

    (crawl.cwd / "seeds.txt").write_text(crawl.scrapy("results", "seeds", folder, "-n", "2").stdout)
    run = crawl("seeds.txt", CRAWL_DIR="second", CRAWL_MAX_PAGES=2)
    assert [item["depth"] for item in run.items] == [0, 0]
    assert "line" not in run.output


def test_a_folder_that_is_no_crawl_is_named(crawl):
    run = crawl.scrapy("results", "seeds", crawl.cwd)
    assert run.status == 1
    assert "neither a crawl's folder nor a graph's" in run.output
    assert "Traceback" not in run.output
