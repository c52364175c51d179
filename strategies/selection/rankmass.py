from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from strategies.contract import Add, Floats, Graph, Ids, Page, ScoreUpdate, Strategy, Url
from strategies.graph.pagerank import DAMPING, spread


class RankMass(Strategy):
    """PageRank personalised to the seeds, with a guarantee of coverage (Cho and Schonfeld 2007).

    A page's rank is the sum over all paths from a seed to it. A URL's score is the mass of the paths that have
    reached it and wait there. A fetch collects that mass, and passes 85% of it on along the links.
    If a revisit finds other links, all that the page has passed on is taken back, and goes along those.
    """

    numbers: ClassVar[Mapping[str, str]] = {"redirect": "u1", "handled": "f8"}
    SWEEPS = 20

    @property
    def coverage(self) -> float:
        """A lower bound on the fetched pages' share of all rank, whatever the unfetched ones link to."""
        # Fetches and re-rankings keep separate totals, since they may run side by side.
        collected = self.state.get("collected", 0.0) + self.state.get("collected_later", 0.0)
        waiting = self.state.get("waiting", 0.0) + self.state.get("waiting_later", 0.0)
        # At worst, all that waits goes to unfetched pages, and stays among them: 1 + 0.85 + 0.85² + ... times.
        return float(collected / (collected + max(waiting, 0.0) / (1 - DAMPING))) if collected else 0.0

    def satisfied(self) -> bool:
        return 0 < self.context.coverage < 1 and self.coverage >= self.context.coverage

    def discovered(self, url: Url) -> float:
        if url.parent is not None:
            return 0.0
        self._count(waiting=1.0)
        return 1.0

    def fetched(self, page: Page) -> Iterator[ScoreUpdate]:
        yield from self._pass_on(page, page["score"], page.links, is_redirect=page.is_redirect)
        if page.is_redirect != page["redirect"]:
            yield Add(page.id, 1 if page.is_redirect else -1, "redirect")

    def revisited(self, page: Page, before: Ids) -> Iterator[ScoreUpdate]:
        if page.is_redirect != page["redirect"] or not np.array_equal(page.links, before):
            yield from self._pass_on(page, -page["handled"], before, is_redirect=bool(page["redirect"]))
            yield from self._pass_on(page, page["handled"], page.links, is_redirect=page.is_redirect)
        yield from self.fetched(page)

    def _pass_on(self, page: Page, mass: float, links: Ids, *, is_redirect: bool) -> Iterator[ScoreUpdate]:
        passed = mass * (1 if is_redirect else DAMPING) if len(links) else 0.0
        # A seed without links may be a sitemap, and would be "all the rank" before any of its pages is fetched.
        is_page = not is_redirect and (len(links) > 0 or page.depth > 0)
        self._count(collected=mass * is_page, waiting=passed - mass)
        yield Add(page.id, -mass)
        yield Add(page.id, mass, "handled")
        yield Add(links, passed / max(len(links), 1))

    def rerank(self, graph: Graph) -> dict[str, Floats]:
        """Collect and pass on what has reached pages since they were fetched: the paper's windowed variant."""
        score, handled, is_page = graph["score"], graph["handled"], graph["redirect"] == 0
        for _ in range(self.SWEEPS):
            mass = score * (graph.fetched & graph.own)
            if np.abs(mass).sum() <= 0.01 * np.abs(score).sum():  # what was taken back is negative
                break
            self._count(collected_later=mass[is_page].sum())
            handled = handled + mass
            score = score - mass + spread(graph.edges(), mass * np.where(is_page, DAMPING, 1))
        self._count(waiting_later=score.sum() - graph["score"].sum())
        return {"score": score, "handled": handled}

    def _count(self, **amounts: float) -> None:
        for name, amount in amounts.items():
            self.state[name] = self.state.get(name, 0.0) + float(amount)
