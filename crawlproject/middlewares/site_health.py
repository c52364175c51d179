"""Decides whether a failure is the page's, which uses up a retry, or the site's, which does not."""

from collections import Counter
from dataclasses import dataclass, field

from scrapy import Request
from scrapy.http import Response

from crawlproject._compat.hooks import has_own_proxy
from crawlproject.download import faults
from crawlproject.download.faults import HostPaused
from crawlproject.frontier.failures import FailurePolicy
from crawlproject.frontier.hosts import Hosts, Site
from crawlproject.middlewares.probes import Probes
from crawlproject.model import Fault, FaultKind, Kind
from crawlproject.runtime.attempt import Attempt
from strategies import politeness


@dataclass(slots=True)
class _PageFailures:
    """A page's failures so far."""

    began: float
    failed_at: float
    refusals: int = 0


@dataclass(slots=True)
class _SiteFailures:
    """What has gone wrong at one site."""

    pages: dict[int, _PageFailures] = field(default_factory=dict)
    last_refused: int | None = None


class SiteHealth:
    """Gives a page up only if its site has worked between two of its failures.

    Other pages usually show that. Where they don't, a probe asks: when several pages have failed in a row,
    and before a page's last try. Each method returns a request to queue again at no cost, or ``None``
    to leave the failure to ``RetryMiddleware``.
    """

    SUSPICIOUS = 3
    SUSPICIOUS_WITHOUT_PROBE = 16
    MIN_REFUSALS = 5
    MAX_PROBE_SIZE = 1024 * 1024

    def __init__(self, hosts: Hosts, policy: FailurePolicy, probes: Probes, retries: int) -> None:
        self._hosts = hosts
        self._policy = policy
        self._probes = probes
        self._retries = retries
        self._records: dict[Site, _SiteFailures] = {}
        self._times_refused = Counter[int]()

    def succeeded(self, attempt: Attempt, site: Site, response: Response, start: float) -> None:
        self._hosts.site_up(site, start)
        if record := self._records.get(site):
            record.last_refused = None
        self._forget(attempt, site)
        lease, request = attempt.lease, attempt.request
        repeatable = lease.kind == Kind.PAGE and request.method == "GET" and request.url == lease.url
        light = len(response.body) <= self.MAX_PROBE_SIZE and "download_stopped" not in response.flags
        if response.status == 200 and repeatable and light:
            site.good_page = lease.id
            self._hosts.changed_sites.add(site)

    def refused(self, attempt: Attempt, site: Site) -> Request | None:
        """Handle a host's request to wait. It uses up no retry, unless it keeps coming for this page alone."""
        record, now = self._records.setdefault(site, _SiteFailures()), self._hosts.clock()
        previous, record.last_refused = record.last_refused, attempt.lease.id
        ready_at, times = self._hosts.of(site).ready_at, self._times_refused[attempt.lease.id]
        self._times_refused[attempt.lease.id] += 1
        if self._policy.accepts_refusal(site, times):
            self._give_up(attempt, site)
            return None
        if previous != attempt.lease.id:  # a rate limit hits any page, but not the first after a pause
            return self._step_aside(attempt, site, ready_at, times) if times else requeue_without_retry(attempt)
        page = record.pages.setdefault(attempt.lease.id, _PageFailures(now, now))
        page.refusals += 1
        overdue = page.refusals >= self.MIN_REFUSALS and ready_at - page.began > politeness.GIVE_UP_SECONDS
        if overdue and site.worked_at >= page.failed_at:
            self._give_up(attempt, site)
            return None
        return self._step_aside(attempt, site, ready_at, page.refusals)

    async def failed(self, attempt: Attempt, site: Site, outcome: Response | Exception, start: float) -> Request | None:
        now = self._hosts.clock()
        if isinstance(outcome, Response):
            fault = Fault(FaultKind.OTHER, f"it answers HTTP {outcome.status}")
        else:
            fault = faults.fault_of(outcome)
        if self._policy.is_page_failure(site, fault, has_own_proxy=has_own_proxy(attempt.request)):
            return None
        trouble = faults.trouble(fault)
        if fault.is_unreachable:
            self._hosts.site_down(site, trouble, lasting=fault.kind == FaultKind.BAD_CERTIFICATE)
        if site.is_down(now):
            return self._outage(attempt, site)

        pages = self._records.setdefault(site, _SiteFailures()).pages
        page = pages.setdefault(attempt.lease.id, _PageFailures(start, now))
        left = self._policy.tries_left(
            self._retries_left(attempt.request), _failures(attempt.request) + 1, now - page.began, now - start
        )
        if site.worked_at < page.failed_at:
            try:
                if await self._site_fails(site, attempt.request, left):
                    self._hosts.site_down(site, trouble)
                    return self._outage(attempt, site, step_aside=True)
            except HostPaused:
                return requeue_without_retry(attempt)
            if site.worked_at >= page.failed_at:  # it may have recovered only just now, so try once more
                left = max(left, 1)
                if not self._retries_left(attempt.request):
                    return requeue_without_retry(attempt)
        if left:
            self._retry_first(attempt.request, site, now - start)
        else:
            self._give_up(attempt, site)
        return None

    def _retries_left(self, request: Request) -> int:
        allowed: int = request.meta.get("max_retry_times", self._retries)
        return max(allowed - _failures(request), 0)

    async def _site_fails(self, site: Site, request: Request, tries_left: int) -> bool:
        in_a_row = sum(page.failed_at > site.worked_at for page in self._records[site].pages.values())
        if url := self._probes.target(site):
            in_doubt = bool(site.trouble) or in_a_row >= self.SUSPICIOUS or tries_left <= 1
            return in_doubt and not await self._probes.works(site, url, request)
        # A site that has served no page yet cannot be shown to work, so our spiders keep its URLs.
        in_doubt = bool(site.trouble) or in_a_row >= self.SUSPICIOUS_WITHOUT_PROBE or not tries_left
        return in_doubt and self._policy.protects_unproven_sites

    def _outage(self, attempt: Attempt, site: Site, *, step_aside: bool = False) -> Request:
        """Requeue a page with its retries restored, since its failures so far were the site's."""
        self._records.pop(site, None)
        if step_aside:
            again = self._step_aside(attempt, site, site.paused_until, site.failures)
        else:
            again = requeue_without_retry(attempt)
        again.meta.pop("retry_times", None)
        return again

    def _step_aside(self, attempt: Attempt, site: Site, pause_end: float, times: int) -> Request:
        """Let other pages go first after the pause, in case the fault is this page's after all."""
        others = self._hosts.of(site).queue.pending or site.held
        return requeue_without_retry(attempt, pause_end + politeness.retry_delay(times) if others else 0.0)

    def _retry_first(self, request: Request, site: Site, took: float) -> None:
        """Pause the site until a slow failure's retry, as another page might hang as long and delay the decision."""
        delay = politeness.retry_delay(_failures(request) + 1)
        if took > 4 * delay:
            site.paused_until = max(site.paused_until, self._hosts.clock() + delay + 0.25)

    def _give_up(self, attempt: Attempt, site: Site) -> None:
        if self._retries_left(attempt.request):
            attempt.request.meta["max_retry_times"] = _failures(attempt.request)
        self._forget(attempt, site)

    def _forget(self, attempt: Attempt, site: Site) -> None:
        self._times_refused.pop(attempt.lease.id, None)
        if record := self._records.get(site):
            record.pages.pop(attempt.lease.id, None)
            if not record.pages:
                del self._records[site]


def _failures(request: Request) -> int:
    return int(request.meta.get("retry_times", 0))


def requeue_without_retry(attempt: Attempt, not_before: float = 0.0) -> Request:
    """Return the request that sends an attempt back to the frontier without using up a retry."""
    attempt.requeue_at = not_before
    return attempt.request.copy()
