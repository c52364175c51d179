"""The seam through which a process agrees with other workers on when to fetch and when to end."""

from collections.abc import Callable

from crawlproject.frontier.leases import Lease
from crawlproject.runtime.commits import COMMIT_PAGES


class Coordinator:
    """The coordinator of a crawl in one process, which never waits for others. A worker has a subclass."""

    shared_as = ""
    """Names the crawl that this process shares with others, for the user. Empty if it shares none."""
    worker_id = b""
    commit_pages: float = COMMIT_PAGES
    spent_elsewhere_at_start = 0

    def start(self, local_reason: Callable[[], str]) -> None:
        """Begin. ``local_reason`` returns why the run would end if this process were alone, or "" while it has work."""

    def may_send(self, lease: Lease | None = None) -> bool:
        """Return whether this process may send requests now, and if a lease is given, whether that still holds."""
        return True

    def is_waiting(self) -> bool:
        """Return whether work may be held back only because the others have yet to answer."""
        return False

    def is_lost(self) -> bool:
        """Return whether the shared state is gone, so that starting again would not help."""
        return False

    async def finds_work(self) -> bool:
        """Return whether a process without URLs of its own may get some from others."""
        return False

    def finish_reason(self, local: str) -> str:
        """Return why the run has ended for all, or "" if it has not, now that it has for this process."""
        return local

    def leave(self, reason: str) -> None:
        """Tell the others of the folder's last commit. ``reason`` is empty unless the run has ended."""
