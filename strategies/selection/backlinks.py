from collections.abc import Iterator

import numpy as np

from strategies.contract import Add, Change, Ids, Page, Strategy


class Backlinks(Strategy):
    """Most links seen so far (Cho, Garcia-Molina and Page 1998)."""

    def fetched(self, page: Page) -> Iterator[Change]:
        yield Add(page.links, 1.0)

    def revisited(self, page: Page, before: Ids) -> Iterator[Change]:
        yield Add(np.setdiff1d(page.links, before), 1.0)
        yield Add(np.setdiff1d(before, page.links), -1.0)
