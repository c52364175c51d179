from collections.abc import Iterator, Mapping
from typing import ClassVar

from strategies.contract import Add, Change, Floats, Graph, Page, Strategy, Url


class Opic(Strategy):
    """On-line page importance computation (Abiteboul, Preda and Cobena 2003).

    A URL's score is its cash. A fetch moves the cash into the page's history and splits it over
    its links and a virtual page, which links to every page. So dead ends lose nothing: the cash of
    all pages and the virtual page always sums to the number of seeds. History estimates importance.
    """

    numbers: ClassVar[Mapping[str, str]] = {"history": "f8"}

    @property
    def virtual_cash(self) -> float:
        # Two totals that only grow, so that a re-ranking and the fetches beside it never write the same one.
        return float(self.state.get("paid_in", 0.0) - self.state.get("paid_out", 0.0))

    def discovered(self, url: Url) -> float:
        return 1.0 if url.parent is None else 0.0

    def fetched(self, page: Page) -> Iterator[Change]:
        cash = page["score"]
        yield Add(page.id, -cash)
        if page.is_redirect and len(page.links):  # the same page under another name
            yield Add(page.links, cash)
            return
        share = cash / (len(page.links) + 1)
        self.state["paid_in"] = self.state.get("paid_in", 0.0) + share
        yield Add(page.id, cash, "history")
        yield Add(page.links, share)

    def rerank(self, graph: Graph) -> dict[str, Floats]:
        """Visit the virtual page, once every real one has had its turn.

        Any fair order converges. Earlier visits would pay URLs for having waited, and blur the order into
        breadth-first.
        """
        if (graph.included & ~graph.fetched).any():
            return {}
        share = self.virtual_cash / graph.included.sum()
        self.state["paid_out"] = self.state.get("paid_in", 0.0)
        return {"score": graph["score"] + share * graph.included}
