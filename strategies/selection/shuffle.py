from collections.abc import Iterator

from strategies.contract import Add, Page, ScoreUpdate, Strategy, Url


class Shuffle(Strategy):
    """A seeded shuffle of the frontier: the baseline that knows nothing.

    Each URL waits for an exponential time on a virtual clock. Such waits have no memory, so every
    queued URL is equally likely to be next. With uniform scores, old unlucky ones would fall ever further behind.
    """

    def discovered(self, url: Url) -> float:
        return -float(self.state.get("clock", 0.0) + self.context.random.expovariate(1.0))

    def fetched(self, page: Page) -> Iterator[ScoreUpdate]:
        before = self.state.get("clock", 0.0)
        now = self.state["clock"] = max(before, -page["score"])
        yield Add(page.links[page.new], before - now)  # they were discovered before the clock moved on
