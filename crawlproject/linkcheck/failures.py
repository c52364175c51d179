"""Decides when a check gives a site up. That another site fails is an answer, and no reason to wait."""

from collections import Counter
from math import inf

from crawlproject.frontier.failures import FailurePolicy
from crawlproject.frontier.hosts import Hosts, Site
from crawlproject.frontier.queues import Wait
from crawlproject.frontier.transitions import Transitions
from crawlproject.linkcheck.scope import CheckScope
from crawlproject.model import Fault, FaultKind, Reason


class CheckPolicy(FailurePolicy):
    MAX_REFUSALS = 3
    MAX_UNRESPONSIVE = 3
    OFF_SITE_PAUSE = 15.0
    """The longest pause of another site that is waited for, in seconds."""

    def __init__(self, scope: CheckScope, hosts: Hosts, transitions: Transitions) -> None:
        self.scope = scope
        self.unresponsive = Counter[Site]()
        """For how many URLs in a row each site has hung, or told us to wait."""
        self._hosts = hosts
        self._transitions = transitions

    def waits_for(self, site: Site) -> bool:
        return site.good_page is not None or site.origin in self.scope.seed_origins

    def is_page_failure(self, site: Site, fault: Fault, *, has_own_proxy: bool) -> bool:
        return not self.waits_for(site)

    def accepts_refusal(self, site: Site, times: int) -> bool:
        is_unproven_seed = site.good_page is None and self.waits_for(site)
        return times >= self.MAX_REFUSALS and not is_unproven_seed  # the page is then reported as unverified

    def fails_without_robots(self, site: Site, fault: Fault, *, is_known: bool) -> float:
        is_final = site.failures or fault.kind == FaultKind.TIMEOUT
        return inf if is_final and not self.waits_for(site) else 0.0

    def gives_up(self, wait: Wait, now: float, deadline: float) -> bool:
        if wait.until <= min(deadline, now + self.OFF_SITE_PAUSE):
            return False
        sites = [site for site in self._hosts.sites if site.host and wait.who in (site.origin, site.host.key)]
        return sum(map(self._give_up, sites)) > 0

    def note(self, site: Site, *, is_unresponsive: bool) -> None:
        """Give up a site that hangs on URL after URL, which would hold the check for as long as it has links."""
        self.unresponsive[site] = self.unresponsive[site] + 1 if is_unresponsive else 0
        if self.unresponsive[site] >= self.MAX_UNRESPONSIVE:
            self._give_up(site)

    def _give_up(self, site: Site) -> bool:
        """Ask another site for nothing more. Return whether any of its URLs was waiting."""
        if not site.origin or not self.scope.is_off_site(site.origin):
            return False
        self.scope.given_up.add(site.origin)
        return self._transitions.skip_site(site, Reason.HOST_GIVEN_UP)
