from collections.abc import Iterator

from strategies.contract import Add, Change, Page, Strategy


class Backlinks(Strategy):
    """Most links seen so far (Cho, Garcia-Molina and Page 1998)."""

    def fetched(self, page: Page) -> Iterator[Change]:
        yield Add(page.links, 1.0)
