from collections.abc import Iterator

import numpy as np

from strategies.contract import Add, Ids, Page, ScoreUpdate, Strategy


class Backlinks(Strategy):
    """Most links seen so far (Cho, Garcia-Molina and Page 1998)."""

    def fetched(self, page: Page) -> Iterator[ScoreUpdate]:
        yield Add(page.links, 1.0)

    def revisited(self, page: Page, before: Ids) -> Iterator[ScoreUpdate]:
        yield Add(np.setdiff1d(page.links, before), 1.0)
        yield Add(np.setdiff1d(before, page.links), -1.0)
