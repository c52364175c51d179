"""Decides whether a run with nothing in flight goes on waiting, and if not, why it ends."""

import logging
import time
from collections.abc import Callable

from crawlproject.formats.printing import printable
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.failures import FailurePolicy
from crawlproject.frontier.queues import Wait
from crawlproject.model import Mode
from crawlproject.wording import counted

logger = logging.getLogger(__name__)

FINISHED = "finished"
BUDGET_REACHED = "budget_reached"
INCOMPLETE = "incomplete"


class Ending:
    """Waits for hosts that are not ready, within a limit.

    Our own delays and retries are always waited for. A pause that a site has caused is waited for only until
    ``CRAWL_MAX_WAIT`` seconds have passed since the last page.
    """

    MIN_LOGGED_WAIT = 1.5
    SECONDS_BETWEEN_LINES = 20.0

    def __init__(self, frontier: Frontier, failures: FailurePolicy, wake: Callable[[], None]) -> None:
        self._frontier = frontier
        self._failures = failures
        self._wake = wake
        self._logged_at = 0.0

    def reason(self) -> str | None:
        """Return the finish reason, or ``None`` to go on waiting."""
        frontier = self._frontier
        now, deadline = frontier.clock(), frontier.wait_limit.deadline()
        given_up = False
        for wait in frontier.queues.waits():
            if wait.trouble and self._failures.gives_up(wait, now, deadline):
                self._wake()
                return None
            if wait.trouble and wait.until > deadline:
                if wait.site is None or deadline - now < 0.5:
                    given_up = True
                    continue
                # This back-off is our own guess, so the site gets a last try before the time is up.
                frontier.queues.shorten_pause(wait.site, deadline)
                wait = wait._replace(until=deadline)
            quiet = now - self._logged_at < self.SECONDS_BETWEEN_LINES
            if wait.trouble and wait.until - now >= self.MIN_LOGGED_WAIT and not quiet:
                self._logged_at = now
                logger.info("Waiting for %s", describe(wait, now))
            return None
        if frontier.wait_limit.is_endless:
            return None
        if frontier.revisits.top_up():
            self._wake()
            return None
        if not frontier.pending and frontier.run.mode != Mode.WATCH:
            return FINISHED
        budget = frontier.budget
        has_limit = budget.pages or budget.pages_per_host or budget.has_single_limits or budget.sites.exhausted
        return BUDGET_REACHED if (has_limit or frontier.scoring.satisfied) and not given_up else INCOMPLETE


def describe(wait: Wait, now: float) -> str:
    until = time.strftime("%H:%M:%S", time.localtime(wait.until))
    queued = counted(wait.pending, "URL")
    return printable(f"{wait.who} until {until} (in {max(wait.until - now, 0):.0f} s, {queued}): {wait.trouble}")
