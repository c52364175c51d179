"""Whether a run with nothing in flight goes on waiting, and if not, why it ends."""

import logging
import time
from math import inf

from crawlproject.formats.printing import printable
from crawlproject.frontier.queues import Wait
from crawlproject.model import Mode
from crawlproject.runtime.crawl import Crawl

logger = logging.getLogger(__name__)

FINISHED = "finished"
BUDGET_REACHED = "budget_reached"
INCOMPLETE = "incomplete"


class Ending:
    """Our own gaps and retries are always waited for. Other people's pauses are waited for only until
    ``CRAWL_MAX_WAIT`` seconds have passed since the last page."""

    STRANGER_SECONDS = 15.0
    """The longest pause of another site that a check waits for."""
    WORTH_A_LINE = 1.5
    SECONDS_BETWEEN_LINES = 20.0

    def __init__(self, crawl: Crawl) -> None:
        self._frontier = crawl.frontier
        self._max_wait = crawl.options.max_wait
        self._wake = crawl.engine.wake
        self._told_at = 0.0
        self._frontier.queues.deadline = self._deadline

    def _deadline(self) -> float:
        return inf if self._is_watching() else self._frontier.progress_at + self._max_wait

    def _is_watching(self) -> bool:
        return self._frontier.mode == Mode.WATCH and not self._frontier.budget.is_spent

    def _gives_up(self, wait: Wait) -> bool:
        frontier = self._frontier
        sites = frontier.hosts.sites if frontier.scope.rules.checks else ()
        waited_for = [site for site in sites if site.host and wait.who in (site.origin, site.host.key)]
        return sum(map(frontier.intake.give_up, waited_for)) > 0

    def reason(self) -> str | None:
        frontier = self._frontier
        now, deadline = frontier.clock(), self._deadline()
        given_up = False
        for wait in frontier.queues.waits():
            if wait.trouble and wait.until > min(deadline, now + self.STRANGER_SECONDS) and self._gives_up(wait):
                self._wake()
                return None
            if wait.trouble and wait.until > deadline:
                if wait.site is None or deadline - now < 0.5:
                    given_up = True
                    continue
                # This back-off is our own guess, so the site gets a last try before the time is up.
                frontier.queues.shorten_pause(wait.site, deadline)
                wait = wait._replace(until=deadline)
            quiet = now - self._told_at < self.SECONDS_BETWEEN_LINES
            if wait.trouble and wait.until - now >= self.WORTH_A_LINE and not quiet:
                self._told_at = now
                logger.info("Waiting for %s", describe(wait, now))
            return None
        if self._is_watching():
            return None
        if frontier.revisits and frontier.revisits.top_up():
            self._wake()
            return None
        if not frontier.pending and frontier.mode != Mode.WATCH:
            return FINISHED
        has_limit = frontier.budget.pages or frontier.budget.pages_per_host or frontier.scoring.satisfied
        return BUDGET_REACHED if has_limit and not given_up else INCOMPLETE


def describe(wait: Wait, now: float) -> str:
    until = time.strftime("%H:%M:%S", time.localtime(wait.until))
    queued = f"{wait.pending:,} URL{'s' * (wait.pending != 1)}"
    return printable(f"{wait.who} until {until} (in {max(wait.until - now, 0):.0f} s, {queued}): {wait.trouble}")
