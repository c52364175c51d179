from collections.abc import Iterator

import numpy as np

from strategies.contract import Page, Raise, ScoreUpdate, Strategy


class DepthFirst(Strategy):
    """True depth-first order (Boldi, Santini and Vigna 2004): the latest page's first unfetched link.

    Unlike a stack behind a duplicate filter, it also follows a link to a URL that is already queued.
    """

    def fetched(self, page: Page) -> Iterator[ScoreUpdate]:
        count = len(page.links)
        yield Raise(page.links, page.number + 1 - np.arange(count) / max(count, 1))
