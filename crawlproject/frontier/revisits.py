"""The seam through which known URLs come back into the queues."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from crawlproject.frontier.leases import Lease
from crawlproject.frontier.store import StoredLinks
from crawlproject.model import Tier, Visit
from strategies.contract import Ids, Mask


class RevisitPlan:
    """Decides when fetched URLs are fetched again. This class never does so; ``revisit/`` has those that do."""

    is_exclusive = False
    """Whether the run fetches only what the plan chooses. What earlier runs have left is then left as it is."""

    def restart(self) -> None:
        """Plan from the beginning, because the queues have been loaded, or hosts have come or gone."""

    def covers(self, ids: Ids) -> Mask:
        """Return which of these URLs get their turns from the plan, and so need no other retry."""
        return np.zeros(len(ids), bool)

    def min_tier(self, *, is_satisfied: bool) -> int:
        """Return the lowest tier that may be fetched now, given whether the strategy has reached its goal."""
        return Tier.ASSET if is_satisfied else Tier.LAST  # pages that have started get their assets and retries

    def fill(self, front: int | None) -> bool:
        """Queue revisits, given the URL that would go next. Return whether the queues have changed."""
        return False

    def top_up(self) -> bool:
        """Queue more revisits, because the run is about to end. Return whether there were any."""
        return False

    def next_time(self) -> float:
        """Return when :meth:`fill` may next have something."""
        return inf

    def unplanned(self, among: Ids | None = None) -> int:
        """Return how many URLs, or of these, the run has yet to revisit, besides those in the queues."""
        return 0

    def is_stale(self, url_id: int) -> bool:
        """Return whether a URL's last visit is too old to go by."""
        return False

    def ask_for(self, url_id: int) -> bool:
        """Queue a stale URL that a redirect or a spider wants. Return whether it was queued."""
        return False

    def leased(self, url_id: int) -> None:
        """See any URL that is about to be fetched."""

    def visited(self, lease: Lease, visit: Visit, number: int, links: Sequence[StoredLinks]) -> None:
        """See a visit that has just been stored under this number."""

    def links_gained(self, ids: Ids) -> None:
        """See the URLs that a changed page links to now, and did not before."""

    def save(self) -> dict[str, Any]:
        """Return JSON values to commit."""
        return {}
