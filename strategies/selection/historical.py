from collections.abc import Iterator
from typing import ClassVar, Literal

from strategies.contract import Ids, Page, Raise, ScoreUpdate, Strategy, Url
from strategies.graph.pagerank import DAMPING


class Historical(Strategy):
    """PageRank in an earlier crawl (Baeza-Yates, Castillo, Marin and Rodriguez 2005)."""

    new_pages: ClassVar[Literal["parent", "zero", "random"]] = "parent"
    """What a page gets that the earlier crawl didn't know: its parent's share, nothing, or some old page's rank."""

    def discovered(self, url: Url) -> float:
        if url.earlier_rank is not None:
            return url.earlier_rank
        ranks = self.context.earlier_ranks
        if self.new_pages == "random" and len(ranks):
            return float(ranks[self.context.random.randrange(len(ranks))])
        return 1.0 if url.parent is None else 0.0

    def fetched(self, page: Page) -> Iterator[ScoreUpdate]:
        if self.new_pages == "parent" and len(page.links):
            # An old page's rank already holds this share, unless the link to it is new as well.
            share = page["score"] if page.is_redirect else DAMPING * page["score"] / len(page.links)
            yield Raise(page.links[page.new], share)

    def revisited(self, page: Page, before: Ids) -> Iterator[ScoreUpdate]:
        return self.fetched(page)  # a new link's share depends on the old ones too


class HistoricalZero(Historical):
    new_pages = "zero"


class HistoricalRandom(Historical):
    new_pages = "random"
