from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from strategies.contract import Add, Floats, Graph, Host, Page, Raise, ScoreUpdate, Strategy, Url
from strategies.selection import yields
from strategies.selection.auto_features import URL_NUMBERS, Features, describe
from strategies.selection.blocks import Subset, Subsets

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
"""Fitted by ``benchmarks/fit_auto.py``. Those of ``voters_new`` and ``descents`` were chosen by trying a few values."""


class Auto(Strategy):
    """Fetches the kinds of URL that yield content or items first, and among them the pages of the highest rank.

    It estimates a rank from the links seen so far and from the fetched pages that resemble the page: its logarithm is
    a weighted sum of :class:`Features`.
    """

    numbers: ClassVar[Mapping[str, str]] = {"inflow": "f4", "earlier": "f4", **URL_NUMBERS}
    _local_numbers: ClassVar[Mapping[str, str]] = yields.NUMBERS

    weights: Mapping[str, float] = WEIGHTS
    PUSH = 4
    TRUST_IN_EARLIER = 0.75
    SLOW_START = 10

    def discovered(self, url: Url) -> dict[str, float]:
        numbers = describe(url.text) | yields.describe(url.text)
        if url.earlier_rank is not None:
            numbers["score"] = numbers["earlier"] = url.earlier_rank
        return numbers

    def fetched(self, page: Page) -> Iterator[ScoreUpdate]:
        """Give new URLs a score until the next re-ranking: less than the page's, so that a chain of them fades."""
        if outcome := yields.outcome(page):
            yield Raise(page.id, outcome, "outcome")
        new = page.links[page.new]
        if len(new):
            share = 1 if page.is_redirect else self.PUSH / (self.PUSH + len(page.links))
            yield Add(new, share * page["score"] * yields.factors(page, new, self.state.get("bonuses")))

    def in_flight(self, host: Host) -> int:
        """Fetch few pages at once while a site is new, as its first pages improve the estimates the most."""
        return 1 + host.fetched // self.SLOW_START

    def rerank(self, graph: Graph) -> dict[str, Floats]:
        urls = Subsets(graph)
        if not urls.fetched:
            return {}
        features = Features(graph, urls, self.weights)
        inflow, log_ranks = features.inflow, features.weighted_sum
        del features  # its other arrays make room for the bonuses
        self._blend(log_ranks, graph._read_once("earlier"))
        if bonuses := yields.bonuses(graph, urls):
            log_ranks += bonuses.by_url
            self.state["bonuses"] = bonuses.by_template
        return {"inflow": inflow, "score": np.exp(log_ranks, dtype=np.float64)}

    def _blend(self, log_ranks: Floats, earlier: Floats) -> None:
        """Blend ``log_ranks``, in place, with an earlier crawl's, by a line fitted to the URLs in both."""
        old = Subset(len(earlier), lambda block: earlier[block] != 0)
        if not old:
            return

        def then(ids: NDArray[np.intp]) -> Floats:
            return np.log(earlier[ids])

        log_ranks -= old.mean(log_ranks.take)
        # A least-squares line, whose slope starts from a half and stays positive: a few URLs must not undo the order.
        products = old.sum(lambda ids: log_ranks[ids] * then(ids))
        squares = old.sum(lambda ids: log_ranks[ids] ** 2)
        log_ranks *= np.clip((products + 0.5) / (squares + 1), 0.1, 1)
        log_ranks += old.mean(then)
        for ids in old:
            log_ranks[ids] += self.TRUST_IN_EARLIER * (then(ids) - log_ranks[ids])
