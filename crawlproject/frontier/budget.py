"""Exact page budgets for a run."""

from crawlproject.frontier.hosts import Host


class Budget:
    """A task takes a place when it is leased, and spends or returns it when it ends.

    Counting at the start is what makes a budget exact: pages in flight cannot overshoot it.
    """

    def __init__(self, pages: int = 0, pages_per_host: int = 0) -> None:
        self.pages = pages
        self.pages_per_host = pages_per_host
        self.spent = 0
        self._places: dict[int, Host] = {}

    @property
    def exhausted(self) -> bool:
        return 0 < self.pages <= self.spent + len(self._places)

    @property
    def left(self) -> int:
        return max(self.pages - self.spent - len(self._places), 0)

    def host_exhausted(self, host: Host) -> bool:
        return 0 < self.pages_per_host <= host.spent + host.reserved

    def holds(self, url_id: int) -> bool:
        return url_id in self._places

    def take(self, url_id: int, host: Host) -> None:
        if url_id not in self._places:
            self._places[url_id] = host
            host.reserved += 1

    def release(self, url_id: int, *, spend: bool) -> bool:
        """Return whether the task had a place."""
        host = self._places.pop(url_id, None)
        if host is None:
            return False
        host.reserved -= 1
        host.spent += spend
        self.spent += spend
        return True
