"""Fits the weights of ``auto``: ``python -m benchmarks.fit_auto [ROUNDS]``.

It starts from the present weights, and prints new ones to paste into ``strategies/selection/auto.py``.
Each round crawls the fitting graphs twice, with the weights moved at random one way and the other, and
steps towards the better. The validation sites are only reported on. The test sites are never opened.
"""

import sys
from collections.abc import Iterator, Mapping
from heapq import heapify, heappop, heappush

import numpy as np

from benchmarks import corpus
from crawlproject.simulation import graphs
from crawlproject.simulation.order import simulate
from crawlproject.simulation.web import WebGraph
from strategies import Context, Graph, Strategy
from strategies.contract import Edges, Floats
from strategies.selection.auto import Auto
from strategies.selection.auto_features import URL_NUMBERS, describe
from strategies.selection.omniscient import Omniscient

# The first guards against traps, which these graphs don't have. The second earns most on cnr-2000,
# which is too large to crawl in every round, and was set by trying a few values there.
FIXED = {"descents", "voters_new"}
NOISE = 0.2
RATE = 0.025
SHRINK = 0.01  # takes a weight that earns nothing to zero
# The search inflates all weights together, which drowns the fixed ones and the scores that new URLs inherit.
# So the result is scaled until these have a set sum.
VOTES, VOTES_SUM = ("votes", "inflow", "proxy_votes"), 1.54


class Trial:
    """The first pages of a graph, crawled by the product's re-ranking without the frontier, which is much quicker."""

    def __init__(self, web: WebGraph, share: float) -> None:
        self.web = web
        self.pages = round(share * web.reachable.sum())
        self.bfs, self.best = (self._gathered(simulate(web, s, limit=self.pages).order) for s in (Strategy, Omniscient))
        texts = [web.url(node) for node in range(len(web))]
        rows = {text: describe(text) for text in set(texts)}
        self._numbers = {name: np.array([rows[t][name] for t in texts], kind) for name, kind in URL_NUMBERS.items()}
        self._site = np.unique([text.partition("://")[2].partition("/")[0] for text in texts], return_inverse=True)[1]

    def _gathered(self, order: np.ndarray) -> float:
        return float(self.web.rank[order].cumsum().mean())

    def gain(self, weights: Mapping[str, float]) -> float:
        """How much more rank than bfs it holds, on average over the crawl."""
        auto = Auto(Context())
        auto.weights = weights
        return self._gathered(np.fromiter(self._crawl(auto), int, self.pages)) - self.bfs

    def _crawl(self, auto: Auto) -> Iterator[int]:
        web, size = self.web, len(self.web)
        ids, parent = np.full((2, size), -1, np.int32)
        nodes, depth, sources, degrees = np.zeros((4, size), np.int32)
        targets, inflow, fetched = np.empty(len(web.targets), np.int32), np.zeros(size), np.zeros(size, bool)
        nodes[0], ids[web.seeds[0]] = web.seeds[0], 0
        known, pages, links, heap = 1, 0, 0, [(0.0, 0)]
        while True:
            for _ in range(max(1, int(0.06 * pages))):
                score, page = heappop(heap)
                yield (node := nodes.item(page))
                found = web.links(node)
                if len(new := found[ids[found] < 0]):
                    rows = np.arange(known, known := known + len(new))
                    ids[new], nodes[rows], parent[rows], depth[rows] = rows, new, page, depth[page] + 1
                    for row in rows[: pages // 16].tolist():  # no more can be fetched before the next re-ranking
                        heappush(heap, (score * auto.PUSH / (auto.PUSH + len(found)), row))
                targets[links : links + len(found)] = found = ids[found]
                depth[found] = np.minimum(depth[found], depth[page] + 1)
                fetched[page], sources[pages], degrees[pages] = True, page, len(found)
                pages, links = pages + 1, links + len(found)
                if not heap:
                    break
            graph = Graph(
                included=np.ones(known, bool),
                fetched=fetched[:known],
                depth=depth[:known],
                parent=parent[:known],
                site=self._site[nodes[:known]],
                edges=[Edges(sources[:pages], degrees[:pages], targets[:links])].copy,
                _numbers={name: column[nodes[:known]] for name, column in self._numbers.items()}
                | {"inflow": inflow[:known], "earlier": np.zeros(known), "outcome": np.zeros(known, "u1")},
            )
            numbers = auto.rerank(graph)
            inflow[:known] = numbers["inflow"]
            waiting = np.flatnonzero(~graph.fetched)
            best = waiting[np.argsort(-numbers["score"][waiting], kind="stable")[: 1 + pages // 16]]
            heap = list(zip((-numbers["score"][best]).tolist(), best.tolist(), strict=True))
            heapify(heap)


def closed(trials: list[Trial], weights: Mapping[str, float]) -> float:
    return sum(trial.gain(weights) for trial in trials) / sum(trial.best - trial.bfs for trial in trials)


def fit(trials: list[Trial], start: Mapping[str, float], rounds: int) -> Iterator[dict[str, float]]:
    """Yield the weights after each round. The steps get smaller, since one crawl is a noisy judge."""
    random = np.random.default_rng(0)
    free = np.array([name not in FIXED for name in start])
    weights = np.array(list(start.values()))

    def named(values: Floats) -> dict[str, float]:
        return dict(zip(start, values.tolist(), strict=True))

    for done in range(rounds):
        slopes = []
        for trial in trials:
            move = NOISE * free * random.normal(size=len(weights))
            better = trial.gain(named(weights + move)) - trial.gain(named(weights - move))
            # Neither a tiny gap nor one lucky page may outvote the other graphs.
            slopes.append(move / NOISE * np.clip(better / (trial.best - trial.bfs + 0.05) / 0.05, -2, 2))
        step = np.sum(slopes, axis=0) / len(trials) ** 0.5 - SHRINK * free * np.sign(weights)
        weights = weights + RATE * (1 - done / rounds) * step
        yield named(weights)


def main() -> None:
    rounds = int(sys.argv[1]) if sys.argv[1:] else 40
    sites, unseen = ([Trial(graphs.load(f), 0.2) for f in corpus.sites(part)] for part in ("fit", "validation"))
    public = [Trial(web, 0.9) for web in map(graphs.load, corpus.public_graphs())]

    def report(done: int, weights: Mapping[str, float]) -> None:
        parts = {"public": public, "fit": sites, "validation": unseen}
        figures = (f"{name} {closed(trials, weights):.1%}" for name, trials in parts.items() if trials)
        print(f"round {done}:", *figures, {name: round(value, 2) for name, value in weights.items()}, flush=True)

    report(0, Auto.weights)
    for done, weights in enumerate(fit(sites + 3 * public, Auto.weights, rounds), 1):
        if done % 10 == 0 or done == rounds:
            scale = VOTES_SUM / sum(weights[name] for name in VOTES)
            report(done, {name: value if name in FIXED else scale * value for name, value in weights.items()})


if __name__ == "__main__":
    main()
