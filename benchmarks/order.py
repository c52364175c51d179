"""How much of the gap from bfs to omniscient each ordering closes, and what auto costs.

``python -m benchmarks.order [six] [live] [cpu] [scale]`` runs some of the parts.
"""

import statistics
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np

from benchmarks import corpus, rig
from crawlproject.formats import urls
from crawlproject.simulation import graphs
from crawlproject.simulation.measures import average_cumulative_pagerank, pages_at
from crawlproject.simulation.order import simulate
from strategies import Context, Graph
from strategies.contract import Edges
from strategies.selection import STRATEGIES
from strategies.selection.auto import Auto
from strategies.selection.omniscient import Omniscient
from tests.support.server import Reply, Request, static

ORDERINGS = {name: STRATEGIES[name] for name in ("bfs", "opic", "pagerank", "auto")}
RESPONSE_TIME = 0.02  # without one, a crawl with eight connections would seldom have eight pages in flight
CPU_ROUNDS = 5


def row(name: str, cells: list[str]) -> None:
    print(f"{name:22}", *(f"{cell:>13}" for cell in cells), flush=True)


def six() -> None:
    print("Simulated, whole crawl: the gap closed in average cumulative PageRank")
    if not corpus.six_graphs():
        print("This needs the public graphs in CRAWL_TEST_DATA.")
        return
    row("", ["opic", "pagerank", "auto", "auto, earlier"])
    table = []
    for folder in corpus.six_graphs():
        graph = graphs.load(folder)
        crawls = [simulate(graph, strategy) for strategy in (Omniscient, *ORDERINGS.values())]
        crawls.append(simulate(graph, Auto, earlier=graph.earlier(lacking=0.2)))
        best, bfs, *others = (average_cumulative_pagerank(graph, crawl.order) for crawl in crawls)
        table.append([(value - bfs) / (best - bfs) for value in others])
        row(folder.name, [f"{value:.0%}" for value in table[-1]])
    row("mean", [f"{value:.1%}" for value in np.mean(table, axis=0)])


def crawl(seed: str, ordering: str, connections: int, pages: int = 0) -> float:
    """Return the CPU seconds that it took."""
    settings = {
        "CRAWL_STRATEGY": ordering,
        "CRAWL_SCOPE": "prefix",
        "CRAWL_MAX_PAGES": pages,
        "CONCURRENT_REQUESTS_PER_DOMAIN": connections,
        "DOWNLOAD_DELAY": 0,
        "CRAWL_DELAY_FACTOR": 0,
    }
    with rig.crawls() as crawls:
        return rig.cpu_seconds(crawls.start(seed, **settings))


def live_gains(folder: Path, runs: list[tuple[str, int]]) -> list[float]:
    """The rank that each run has at a tenth of the pages, less that of simulated bfs. Omniscient's is last."""
    graph, delay = graphs.load(folder), 0.0
    tenth, rank = pages_at(graph, 10), dict(zip(graph.keys.tolist(), graph.rank.tolist(), strict=True))

    def route(request: Request) -> Reply:
        if file := corpus.file_at(folder / "site", request.path):
            return Reply(200, {"Content-Type": corpus.content_type(file)}, file.read_bytes(), delay)
        return Reply(404, delay=delay)

    gathered = []
    for ordering, connections in runs:
        delay = RESPONSE_TIME if connections > 1 else 0.0
        with rig.serving(route) as server:
            crawl(server.url(f"{corpus.PREFIX}index.html"), ordering, connections, tenth)
        keys = {urls.key(urls.origin(graph.url(0)) + path) for path in server.pages}
        if len(keys) != tenth or not keys <= rank.keys():
            raise SystemExit(f"{folder.name}: {ordering} did not fetch {tenth} pages of the recorded graph.")
        gathered.append(sum(rank[key] for key in keys))
    bfs, best = (graph.rank[simulate(graph, s, limit=tenth).order].sum() for s in (ORDERINGS["bfs"], Omniscient))
    return [value - bfs for value in (*gathered, best)]


def live() -> None:
    print("Live, on sites that auto was not tuned on, with 1 and 8 connections: points of PageRank over bfs at a tenth")
    runs = [(ordering, connections) for connections in (1, 8) for ordering in ORDERINGS]
    row("", [*(f"{ordering} {connections}" for ordering, connections in runs), "omniscient"])
    table = []
    for folder in corpus.sites("test"):
        table.append(live_gains(folder, runs))
        row(folder.name, [f"{100 * gain:.1f}" for gain in table[-1]])
    sums = np.sum(table, axis=0)
    row("gap closed, pooled", [f"{value:.1%}" for value in sums / sums[-1]])


def cpu() -> None:
    print(f"CPU seconds of a whole live crawl, with start-up (median of {CPU_ROUNDS})")
    row("", ["bfs", "auto", "added"])
    for kind, folder in rig.MANUALS.items():
        if not Path(folder).is_dir():
            raise SystemExit("This needs: apt-get install postgresql-doc-15 python3.11-doc")
        with rig.serving(static(folder)) as server:
            rounds = [
                [crawl(server.url("/index.html"), name, 8) for name in ("bfs", "auto")] for _ in range(CPU_ROUNDS)
            ]
        bfs, auto = map(statistics.median, zip(*rounds, strict=True))
        row(f"{kind} pages", [f"{bfs:.2f}", f"{auto:.2f}", f"{auto / bfs - 1:.1%}"])


def scale(size: int = 10_000_000, hosts: int = 100_000, links: int = 20) -> None:
    random, pages = np.random.default_rng(0), size // 5

    def draw(limit: int, kind: str = "i4") -> np.ndarray:
        return random.integers(limit, size=size).astype(kind)

    targets = random.integers(size, size=(pages, links), dtype=np.int32)
    chunks = [
        Edges(ids, np.full(len(ids), links, np.int32), targets[ids].ravel())
        for ids in np.array_split(np.arange(pages, dtype=np.int32), pages // 10_000)
    ]
    numbers = {name: draw(size // 10, kind) for name, kind in (Auto.numbers | Auto._local_numbers).items()}
    numbers |= {"earlier": np.zeros(size, "f4"), "parameters": draw(3, "u1")}
    graph = Graph(
        included=np.ones(size, bool),
        fetched=np.arange(size) < pages,
        depth=draw(10),
        parent=draw(pages),
        site=draw(hosts),
        edges=chunks.copy,
        _numbers=numbers,
    )
    tracemalloc.start()
    start = time.process_time()
    Auto(Context()).rerank(graph)
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"One re-ranking of {size:,} random URLs on {hosts:,} hosts, with {targets.size:,} links in memory")
    print(f"{seconds:.1f} CPU seconds, and {peak / size:.0f} bytes a URL while it runs")


PARTS = {"six": six, "live": live, "cpu": cpu, "scale": scale}


def main() -> None:
    for part in PARTS.values():
        part()
        print()


if __name__ == "__main__":
    if not sys.argv[1:]:
        main()
    for name in sys.argv[1:]:
        PARTS[name]()
