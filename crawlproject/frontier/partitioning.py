"""What the frontier needs to know of other workers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from crawlproject.frontier.redirects import Chain
from crawlproject.frontier.store import Batch, StoredLinks
from crawlproject.model import Visit
from strategies.contract import Edges, Ids, Mask


class Partitioning(Protocol):
    """A crawl in one process has none, and owns every URL."""

    def owns(self, ids: Ids | slice) -> Mask:
        """Which of these URLs are this worker's to score and to fetch."""

    def is_elsewhere(self, url_id: int) -> bool:
        """Whether a URL that is to be queued goes to another worker's queue."""

    def send(self, ids: Ids, values: NDArray[Any], number: str, *, adds: bool) -> None:
        """Pass on a strategy's change to other workers' URLs."""

    def visited(self, url_id: int, visit: Visit, links: Sequence[StoredLinks], followed: Ids, before: Ids) -> None:
        """A visit has ended. ``followed`` are its edges in the graph, which replace those ``before``."""

    def redirected(self, target: int, chain: Chain) -> None:
        """A redirect leads to another worker's URL."""

    def nearer(self, url_id: int) -> None:
        """A URL's depth has fallen."""

    def passed_on(self, url_id: int, links: Sequence[StoredLinks]) -> None:
        """A fetched page's smaller depth has been passed on to those of its links that this folder has."""

    def edges(self, rest: int) -> Callable[[], Iterator[Edges]]:
        """A snapshot of the links that others have found to our URLs. Their other links lead to the id ``rest``."""

    def committing(self, batch: Batch) -> None:
        """The store is about to commit this."""
