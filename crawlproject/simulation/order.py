"""A crawl of a known web by the product's own frontier, on a virtual clock."""

from collections.abc import Callable
from dataclasses import dataclass
from heapq import heappop, heappush
from math import inf
from random import Random

import numpy as np

from crawlproject.frontier.core import Frontier
from crawlproject.frontier.hosts import PolitenessSettings
from crawlproject.frontier.leases import Lease
from crawlproject.frontier.parts import FrontierSettings, LoadedState, Parts
from crawlproject.frontier.scoring import AtOnce, StrategyError
from crawlproject.model import Links, Via, Visit
from crawlproject.results.ranks import Ranks
from crawlproject.simulation.store import MemoryStore
from crawlproject.simulation.web import WebGraph
from strategies import Context, Strategy
from strategies.contract import Ids
from strategies.selection import STRATEGIES
from strategies.selection.omniscient import Omniscient

SIMULATED: dict[str, type[Strategy]] = {**STRATEGIES, "omniscient": Omniscient}
PROGRESS_PAGES = 1024


@dataclass(frozen=True)
class Crawled:
    order: Ids
    """The graph's nodes, in the order in which they arrived."""
    seconds: float
    """When the last one arrived, by the virtual clock."""
    strategy: Strategy


def simulate(
    graph: WebGraph,
    strategy_class: type[Strategy],
    *,
    connections: int = 1,
    per_host: int | None = None,
    delay: float = 0.0,
    response_time: float = 1.0,
    earlier: Ranks | None = None,
    limit: int | None = None,
    topic: str = "",
    coverage: float = 0.0,
    seed: int = 0,
    progress: Callable[[int], None] | None = None,
) -> Crawled:
    """Crawl until nothing is left, ``limit`` pages are fetched, or the strategy is satisfied.

    Politeness is that of Baeza-Yates et al. 2005: with a ``delay``, a host gets one connection and rests
    that long after each page. Without one it may get all ``connections``. ``per_host`` overrides both.
    """
    if issubclass(strategy_class, Omniscient):
        earlier = graph.ranks()
    known = np.zeros(0) if earlier is None else earlier.values
    try:
        strategy = strategy_class(Context(random=Random(seed), topic=topic, coverage=coverage, earlier_ranks=known))
    except Exception as error:
        name = f"{strategy_class.__module__}.{strategy_class.__qualname__}"
        raise StrategyError(f"The strategy {name} failed: {type(error).__name__}: {error}") from error
    politeness = PolitenessSettings(delay=delay, concurrency=per_host or (1 if delay else connections))
    crawl = _Crawl(graph, strategy, FrontierSettings(politeness=politeness, max_pages=limit or 0), earlier, seed)
    order = crawl.run(connections, response_time, progress)
    return Crawled(np.array(order, np.int32), crawl.now, strategy)


class _Crawl:
    """Translates between the graph's nodes and the frontier's ids, which follow discovery and so tell nothing."""

    def __init__(
        self, graph: WebGraph, strategy: Strategy, settings: FrontierSettings, earlier: Ranks | None, seed: int
    ) -> None:
        self.now = 0.0
        self._graph = graph
        self._random = np.random.default_rng(seed)
        self._nodes: list[int] = graph.seeds.tolist()
        self._ids = np.full(len(graph), -1, np.int32)
        store = MemoryStore(len(graph), len(graph.targets))
        state = LoadedState(store, settings, lambda: self.now)
        # With an executor, a large graph's re-ranking is applied as many pages late as in a live crawl.
        self._frontier = Frontier(Parts(state, strategy, executor=AtOnce(), earlier=earlier))
        for node in self._nodes:
            self._ids[node] = self._frontier.intake.add_seed(graph.url(node), graph.keys.item(node))

    def run(self, connections: int, response_time: float, progress: Callable[[int], None] | None) -> list[int]:
        frontier, hosts = self._frontier, self._frontier.hosts
        # Each page takes its own time, the same under every strategy.
        durations = response_time * self._random.uniform(0.5, 1.5, len(self._graph))
        flying: list[tuple[float, int, int, Lease]] = []
        order: list[int] = []
        while True:
            while len(flying) < connections and (lease := frontier.lease()):
                assert isinstance(lease, Lease)
                ticket = hosts.sending(lease.host)
                frontier.sent(lease)
                node = self._nodes[lease.id]
                heappush(flying, (self.now + durations.item(node), node, ticket, lease))
            more = len(flying) < connections and not frontier.budget.exhausted and not frontier.scoring.satisfied
            wake = frontier.queues.next_time() if more else inf
            if flying and flying[0][0] <= wake:
                self.now, node, ticket, lease = heappop(flying)
                hosts.answered(lease.host, ticket, durations.item(node))
                frontier.finish(lease, self._visit(lease.id, node))
                order.append(node)
                if len(order) % PROGRESS_PAGES == 0:
                    frontier.table.forget_changes()  # no commit will ask for them
                    if progress:
                        progress(len(order))
            elif wake < inf:
                self.now = wake
            else:
                return order

    def _visit(self, url_id: int, node: int) -> Visit:
        graph = self._graph
        targets = graph.links(node)
        ids = self._ids[targets]
        new = targets[ids < 0]
        if len(new):
            nodes = new.tolist()
            found = Links(Via.LINK, [graph.url(target) for target in nodes], keys=graph.keys[new].tolist())
            self._ids[new] = self._frontier.intake.add_links(url_id, found).ids
            self._nodes += nodes
            ids = self._ids[targets]
        links = Links(Via.LINK, ids=ids)  # type: ignore[arg-type]
        if not graph.page_order:  # the file's order would give away its ids, which often follow rank or URL
            self._random.shuffle(ids)
        elif graph.anchors:
            links.anchors = graph.anchors[graph.offsets.item(node) : graph.offsets.item(node + 1)]
        return Visit(links=[links], text=graph.titles[node].__str__ if graph.titles else str)
