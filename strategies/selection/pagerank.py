from collections.abc import Iterator

import numpy as np

from strategies.contract import Add, Floats, Graph, Ids, Page, ScoreUpdate, Strategy, Url
from strategies.graph.pagerank import DAMPING, pagerank


class PartialPageRank(Strategy):
    """PageRank of the graph seen so far (Cho, Garcia-Molina and Page 1998).

    It is recomputed at growing intervals. In between, a fetched page pushes its rank one step.
    """

    def discovered(self, url: Url) -> float:
        return 1.0

    def fetched(self, page: Page) -> Iterator[ScoreUpdate]:
        yield Add(page.links, DAMPING * page["score"] / max(len(page.links), 1))

    def revisited(self, page: Page, before: Ids) -> Iterator[ScoreUpdate]:
        yield Add(np.setdiff1d(page.links, before), DAMPING * page["score"] / max(len(page.links), 1))

    def rerank(self, graph: Graph) -> dict[str, Floats]:
        teleport = graph.included.astype(np.float64)
        return {"score": pagerank(graph.edges, teleport, graph["score"], tolerance=1e-4, sweeps=30)}
