"""How much of the gap between breadth-first and an omniscient order each strategy closes, in PageRank gathered."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import corpus, figures, rig
from crawlproject.formats import urls
from crawlproject.simulation import graphs
from crawlproject.simulation.measures import average_cumulative_pagerank, pages_at
from crawlproject.simulation.order import simulate
from crawlproject.simulation.web import WebGraph
from strategies.selection import STRATEGIES
from strategies.selection.omniscient import Omniscient
from tests.support.server import Reply, Request

COMPARED = ("opic", "pagerank", "auto")
RESPONSE_TIME = 0.02  # without one, a crawl with eight connections would seldom have eight pages in flight


def whole_crawls(folders: list[Path]) -> list[str]:
    """Return each strategy's mean gap closed, in the PageRank gathered so far, averaged over a whole crawl."""
    gaps = []
    for graph in map(graphs.load, folders):
        strategies = (Omniscient, *(STRATEGIES[name] for name in ("bfs", *COMPARED)))
        best, bfs, *others = (average_cumulative_pagerank(graph, simulate(graph, one).order) for one in strategies)
        gaps.append([(value - bfs) / (best - bfs) for value in others])
    return [f"{gap:.0%}" for gap in np.mean(gaps, axis=0)]


def simulated(folder: Path, graph: WebGraph, name: str, connections: int) -> float:
    """Return the PageRank in the first tenth of a simulated crawl."""
    crawl = simulate(graph, STRATEGIES[name], connections=connections, limit=pages_at(graph, 10))
    return graph.rank[crawl.order].sum()


def live(folder: Path, graph: WebGraph, name: str, connections: int) -> float:
    """Return the PageRank in the first tenth of a real crawl, by the server's record."""
    delay, tenth = RESPONSE_TIME if connections > 1 else 0.0, pages_at(graph, 10)

    def route(request: Request) -> Reply:
        if file := corpus.file_at(folder / "site", request.path):
            return Reply(200, {"Content-Type": corpus.content_type(file)}, file.read_bytes(), delay)
        return Reply(404, delay=delay)

    settings = {"CRAWL_STRATEGY": name, "CRAWL_MAX_PAGES": tenth, "CONCURRENT_REQUESTS_PER_DOMAIN": connections}
    with rig.serving(route) as server, rig.crawls() as crawls:
        rig.cpu_seconds(crawls.start(server.url(f"{corpus.PREFIX}index.html"), CRAWL_SCOPE="prefix", **settings))
    rank = dict(zip(graph.keys.tolist(), graph.rank.tolist(), strict=True))
    keys = {urls.key(urls.origin(graph.url(0)) + path) for path in server.pages}
    if len(keys) != tenth or not keys <= rank.keys():
        raise SystemExit(f"{folder.name}: {name} did not fetch {tenth} pages of the recorded graph.")
    return sum(rank[key] for key in keys)


def first_tenths(folders: list[Path], connections: int, gathered: Callable[..., float]) -> list[str]:
    """Return each strategy's gap closed after a tenth of the pages, with gains and gaps summed over the sites."""
    gains, gap = np.zeros(len(COMPARED)), 0.0
    for folder in folders:
        graph = graphs.load(folder)
        bfs = simulated(folder, graph, "bfs", 1)
        gap += graph.rank[simulate(graph, Omniscient, limit=pages_at(graph, 10)).order].sum() - bfs
        gains += [gathered(folder, graph, name, connections) - bfs for name in COMPARED]
    return [f"{gain / gap:.0%}" for gain in gains]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.order", description=__doc__)
    parser.add_argument("--live", action="store_true", help="crawl the manuals from a server, which is slower")
    gathered = live if parser.parse_args().live else simulated
    public, unseen = corpus.public_graphs(), corpus.sites("test")
    rows = [
        [f"{len(unseen)} manuals, one connection", *first_tenths(unseen, 1, gathered)],
        ["The same, eight", *first_tenths(unseen, 8, gathered)],
        [f"{len(public)} public graphs", *whole_crawls(public)],
    ]
    figures.show(["Gap closed", *(f"`{name}`" for name in COMPARED)], rows)


if __name__ == "__main__":
    main()
