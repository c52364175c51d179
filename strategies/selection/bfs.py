from strategies.contract import Strategy, Url


class BreadthFirst(Strategy):
    """Order of discovery (Najork and Wiener 2001)."""

    def discovered(self, url: Url) -> float:
        return -url.id  # equal scores would give the same order, but leave CRAWL_BOOST nothing to scale
