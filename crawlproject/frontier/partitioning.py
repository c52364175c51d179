"""The seam through which the frontier shares its URLs with other workers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from crawlproject.frontier.redirects import Chain
from crawlproject.frontier.store import Batch, StoredLinks
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Visit
from strategies import Add, Raise
from strategies.contract import Edges, Ids, Mask


class Partitioning:
    """Says which URLs are this process's, and forwards what concerns the others.

    This class is for a crawl in one process, which owns every URL and forwards nothing. A worker has a subclass.
    """

    is_shared = False
    """Whether other workers may have fetched our pages before."""

    def __init__(self, table: UrlTable) -> None:
        self._table = table

    def owns(self, ids: Ids | slice) -> Mask:
        """Return which of these URLs are this process's to score and to fetch."""
        return np.ones(len(self._table.site[ids]), bool)

    def is_elsewhere(self, url_id: int) -> bool:
        """Return whether a URL belongs in another worker's queue."""
        return False

    def was_found_elsewhere(self, url_id: int) -> bool:
        """Return whether a URL has no parent here only because another worker found it."""
        return False

    def incoming_edges(self, rest: int) -> Callable[[], Iterator[Edges]] | None:
        """Return a snapshot of other workers' links to our URLs. Their other links lead to the id ``rest``."""
        return None

    def forward_update(self, update: Add | Raise, ids: Ids, values: Any) -> tuple[Ids, Any]:
        """Send other workers their part of a strategy's update, and return ours."""
        return ids, values

    def forward_visit(self, url_id: int, visit: Visit, links: Sequence[StoredLinks], edges: Ids, before: Ids) -> None:
        """Tell other workers of a visit's links. Its ``edges`` in the graph replace those ``before``."""

    def forward_retraction(self, url_id: int) -> None:
        """Keep a URL's next owner from going by a visit that has been taken back."""

    def forward_redirect(self, target: int, chain: Chain) -> None:
        """Tell its owner that a redirect leads to a URL which is elsewhere."""

    def forward_depth(self, url_id: int) -> None:
        """Tell its owner that a URL's depth has fallen."""

    def forward_link_depths(self, url_id: int, links: Sequence[StoredLinks]) -> bool:
        """Tell their owners that a page's links are less deep. Return whether it must be fetched to find them all."""
        return False

    def committing(self, batch: Batch) -> None:
        """See what the store is about to commit."""
