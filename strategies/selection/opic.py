from collections.abc import Iterator, Mapping
from typing import ClassVar

from strategies.contract import Add, Floats, Graph, Ids, Page, Raise, ScoreUpdate, Strategy, Url


class Opic(Strategy):
    """On-line page importance computation (Abiteboul, Preda and Cobena 2003).

    A URL's score is its cash. A fetch moves the cash into the page's history and splits it over
    its links and a virtual page, which links to every page. So dead ends lose nothing: the cash of
    all pages and the virtual page always sums to the number of seeds. History estimates importance.

    A revisit does the same with the page's present links. History then covers only the latest rounds of visits,
    by the paper's interpolation, so that a page which has lost its links loses its importance.
    """

    numbers: ClassVar[Mapping[str, str]] = {"history": "f8", "visited": "u4"}
    _scores_compare = True
    WINDOW = 8
    """In rounds, of as many visits as there are pages."""

    @property
    def virtual_cash(self) -> float:
        # Two totals that only grow, so that a re-ranking and the fetches beside it never write the same one.
        return float(self.state.get("paid_in", 0.0) - self.state.get("paid_out", 0.0))

    @property
    def _reranks_only_when_dry(self) -> bool:
        return type(self).rerank is Opic.rerank and not self.state.get("revisiting")

    def discovered(self, url: Url) -> float:
        return 1.0 if url.parent is None else 0.0

    def fetched(self, page: Page) -> Iterator[ScoreUpdate]:
        self.state["pages"] = self.state.get("pages", 0) + 1
        return self._visit(page, page["history"] + page["score"])

    def revisited(self, page: Page, before: Ids) -> Iterator[ScoreUpdate]:
        self.state["revisiting"] = True
        cash = page["score"]
        share = (page.number - page["visited"]) / (self.WINDOW * self.state.get("pages", 1))
        return self._visit(page, page["history"] * (1 - share) + cash if share < 1 else cash / share)

    def _visit(self, page: Page, history: float) -> Iterator[ScoreUpdate]:
        cash = page["score"]
        yield Add(page.id, -cash)
        yield Raise(page.id, page.number % 2**32, "visited")
        if page.is_redirect and len(page.links):  # the same page under another name
            yield Add(page.links, cash)
            return
        share = cash / (len(page.links) + 1)
        self.state["paid_in"] = self.state.get("paid_in", 0.0) + share
        yield Add(page.id, history - page["history"], "history")
        yield Add(page.links, share)

    def rerank(self, graph: Graph) -> dict[str, Floats]:
        """Visit the virtual page, once every real one has had its turn or pages are being revisited.

        Any fair order converges. Earlier visits would pay URLs for having waited, and blur the order into
        breadth-first.
        """
        if not self.state.get("revisiting") and (graph.own & ~graph.fetched).any():
            return {}
        if not graph.own.any():
            return {}
        share = self.virtual_cash / graph.own.sum()
        self.state["paid_out"] = self.state.get("paid_in", 0.0)
        return {"score": graph["score"] + share * graph.own}
