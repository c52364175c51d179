from collections.abc import Iterable

from strategies.contract import Change, Page, Strategy, Url


class Shuffle(Strategy):
    """A seeded shuffle of the frontier: the baseline that knows nothing."""

    def discovered(self, url: Url) -> float:
        # Exponential waiting times have no memory, so each queued URL is equally likely to be next.
        # With uniform scores the old, unlucky ones would pile up behind every newcomer.
        now: float = self.state.get("clock", 0.0)
        return -(now + self.context.random.expovariate(1.0))

    def fetched(self, page: Page) -> Iterable[Change]:
        self.state["clock"] = max(self.state.get("clock", 0.0), -page["score"])
        return ()
