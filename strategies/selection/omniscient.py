from strategies.contract import Strategy, Url


class Omniscient(Strategy):
    """Highest true PageRank in the frontier (Boldi, Santini and Vigna 2004).

    Only the simulator knows the true ranks, and hands them in as those of an earlier crawl. This is a
    baseline and not a bound: it never takes a poor page for the sake of the good ones behind it.
    """

    def discovered(self, url: Url) -> float:
        return url.earlier_rank or 0.0
