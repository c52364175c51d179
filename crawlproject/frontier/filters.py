"""The seam through which a feature keeps URLs from being fetched."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from crawlproject.frontier.leases import Lease
from crawlproject.frontier.store import StoredLinks
from crawlproject.model import Reason, Visit


class Withhold(NamedTuple):
    """Skip the URL. With a reason of ``PASSING_REASONS``, such as ``IGNORED``, each new run asks again."""

    reason: Reason
    original: int | None = None
    """The id of the page that it would repeat, which then gets its score."""


class Demote(NamedTuple):
    """Leave the URL queued, but in a lower tier."""

    tier: int


class UrlFilter:
    """Judges each URL when its turn comes, and may learn from each visit. Override what you need."""

    def check(self, url_id: int, url: str) -> Withhold | Demote | None:
        """Return what to do instead of fetching a URL now, or ``None`` to fetch it."""
        return None

    def learn(self, lease: Lease, visit: Visit, links: Sequence[StoredLinks]) -> None:
        """See a visit, whose links have just joined the frontier."""

    def forget(self, lease: Lease) -> None:
        """Drop what is held for a lease that has ended without a visit."""

    def reconsider(self) -> bool:
        """Queue withheld URLs again, as the frontier has nothing ready. Return whether there were any."""
        return False

    def save(self) -> dict[str, Any]:
        """Return JSON values to commit. Their names must be the filter's own."""
        return {}

    def resume(self, saved: Mapping[str, Any]) -> None:
        """Go on from the last commit's values, now that the queues are loaded."""
