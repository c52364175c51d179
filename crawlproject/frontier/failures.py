"""The seam that says how much patience a crawl has with a site that fails."""

from crawlproject.frontier.hosts import Site
from crawlproject.frontier.queues import Wait
from crawlproject.model import Fault, FaultKind
from strategies import politeness


class FailurePolicy:
    """The policy of our own spiders: a failure is the site's until that is shown to work, and its URLs wait."""

    protects_unproven_sites = True
    """Whether a site keeps its URLs if it has served no page yet, or answers 429 without saying for how long."""

    def is_page_failure(self, site: Site, fault: Fault, *, has_own_proxy: bool) -> bool:
        """Return whether a failure goes straight to the page's retries and errback, with no look at the site."""
        return False

    def tries_left(self, retries: int, failures: int, elapsed: float, took: float) -> int:
        """Return how many of its remaining ``retries`` a page gets, given how long its tries have taken."""
        return politeness.tries_in_time(retries, failures, elapsed, took)

    def accepts_refusal(self, site: Site, times: int) -> bool:
        """Return whether a page that has been told this many times to come back later is given up."""
        return False

    def waits_for(self, site: Site) -> bool:
        """Return whether a site that is down is worth a long pause."""
        return True

    def fails_without_robots(self, site: Site, fault: Fault, *, is_known: bool) -> float:
        """Return for how many seconds a site's requests fail, as its robots.txt cannot be read. With 0 they wait."""
        return 0.0

    def gives_up(self, wait: Wait, now: float, deadline: float) -> bool:
        """Skip the URLs behind a pause instead of waiting for them, if that is the policy. Return whether any were."""
        return False


class OtherSpidersPolicy(FailurePolicy):
    """The policy for other projects' spiders. They have their own time-outs and retries, and expect to see failures."""

    protects_unproven_sites = False
    FINAL_SECONDS = 60.0

    def __init__(self, retries: int) -> None:
        self._retries = retries

    def is_page_failure(self, site: Site, fault: Fault, *, has_own_proxy: bool) -> bool:
        if has_own_proxy:  # it may be the proxy's fault, and the project's middlewares may choose another
            return True
        return fault.is_unreachable and site.good_page is None

    def tries_left(self, retries: int, failures: int, elapsed: float, took: float) -> int:
        return retries

    def fails_without_robots(self, site: Site, fault: Fault, *, is_known: bool) -> float:
        if is_known or not fault.is_unreachable:
            return 0.0
        is_final = site.failures >= self._retries or fault.kind == FaultKind.BAD_CERTIFICATE
        return self.FINAL_SECONDS if is_final else 0.0
