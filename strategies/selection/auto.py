from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from strategies.contract import Add, Change, Floats, Graph, Host, Page, Strategy, Url
from strategies.selection.auto_clues import URL_NUMBERS, Clues, describe

WEIGHTS = {
    "votes": 0.7,
    "inflow": 0.15,
    "proxy_votes": 0.45,
    "siblings": 0.2,
    "siblings_fetched": -0.4,
    "siblings_rank": 0.5,
    "siblings_new": 0.1,
    "pattern": 0.1,
    "pattern_fetched": -0.2,
    "pattern_new": 0.3,
    "folder_fetched": -0.35,
    "folder_links": 0.3,
    "word_new": 0.6,
    "site_fetched": -0.6,
    "under": 0.2,
    "length": -0.35,
    "index": 0.5,
    "query": -0.3,
    "file": -1.0,
    "depth": 0.0,
    "nesting": -0.7,
}


class Auto(Strategy):
    """The votes of the fetched pages, times a factor for each clue. docs/auto.md explains it."""

    numbers: ClassVar[Mapping[str, str]] = {"inflow": "f4", **URL_NUMBERS}

    weights: Mapping[str, float] = WEIGHTS
    PUSH = 4

    def discovered(self, url: Url) -> dict[str, float]:
        return describe(url.text)

    def fetched(self, page: Page) -> Iterator[Change]:
        """Give new URLs a score until the next re-ranking: less than the page's, so that a chain of them fades."""
        new = page.links[page.new]
        if len(new):
            yield Add(new, page["score"] * self.PUSH / (self.PUSH + len(page.links)))

    def in_flight(self, host: Host) -> int:
        return 1 + host.fetched // 10

    def rerank(self, graph: Graph) -> dict[str, Floats]:
        clues = Clues(graph)
        if not len(clues.fetched):
            return {}
        promise = np.zeros(len(graph))
        for name, values in clues:
            promise += self.weights[name] * values
        return {"inflow": clues.inflow, "score": np.exp(promise)}
