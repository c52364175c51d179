from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from strategies.contract import Add, Floats, Graph, Host, Page, ScoreUpdate, Strategy, Url
from strategies.selection.auto_clues import URL_NUMBERS, Clues, describe

WEIGHTS = {
    "votes": 0.59,
    "inflow": 0.42,
    "proxy_votes": 0.53,
    "siblings": 0.27,
    "siblings_fetched": -0.32,
    "siblings_rank": 0.34,
    "siblings_new": 0.6,
    "pattern": 0.1,
    "pattern_fetched": -0.1,
    "pattern_new": 0.69,
    "folder_fetched": -0.33,
    "folder_links": 0.37,
    "word_new": 0.34,
    "site_fetched": -0.22,
    "site_new": 0.28,
    "voters_new": 0.5,
    "length": -0.29,
    "index": 0.57,
    "query": -0.3,
    "file": -0.67,
    "descents": -2.0,
}
"""Fitted by ``benchmarks/fit_auto.py``."""


class Auto(Strategy):
    """Estimates a page's rank from the links seen so far and from what its fetched relatives were like.

    The logarithm of its score is a weighted sum of :class:`Clues`. docs/auto.md explains each.
    """

    numbers: ClassVar[Mapping[str, str]] = {"inflow": "f4", "earlier": "f4", **URL_NUMBERS}

    weights: Mapping[str, float] = WEIGHTS
    PUSH = 4
    TRUST_IN_EARLIER = 0.75
    SLOW_START = 10

    def discovered(self, url: Url) -> dict[str, float]:
        numbers = describe(url.text)
        if url.earlier_rank is not None:
            numbers["score"] = numbers["earlier"] = url.earlier_rank
        return numbers

    def fetched(self, page: Page) -> Iterator[ScoreUpdate]:
        """Give new URLs a score until the next re-ranking: less than the page's, so that a chain of them fades."""
        new = page.links[page.new]
        if len(new):
            share = 1 if page.is_redirect else self.PUSH / (self.PUSH + len(page.links))
            yield Add(new, share * page["score"])

    def in_flight(self, host: Host) -> int:
        """A site's first pages teach the most, so few of them are chosen blind."""
        return 1 + host.fetched // self.SLOW_START

    def rerank(self, graph: Graph) -> dict[str, Floats]:
        if not (graph.fetched & graph.included).any():
            return {}
        clues, promise = Clues(graph), np.zeros(len(graph))
        for name, values in clues:
            promise += self.weights[name] * values
        return {"inflow": clues.inflow, "score": np.exp(self._with_earlier(promise, graph["earlier"]))}

    def _with_earlier(self, promise: Floats, earlier: Floats) -> Floats:
        """The URLs that both crawls know show how promise translates into rank, and so where the others belong."""
        old = np.flatnonzero(earlier)
        if not len(old):
            return promise
        then = np.log(earlier[old])
        promise = promise - promise[old].mean()
        now = promise[old]
        # A least-squares line, whose slope starts from a half and stays positive: a few URLs must not undo the order.
        slope = np.clip(((now * then).sum() + 0.5) / ((now * now).sum() + 1), 0.1, 1)
        estimate: Floats = then.mean() + slope * promise
        estimate[old] += self.TRUST_IN_EARLIER * (then - estimate[old])
        return estimate
