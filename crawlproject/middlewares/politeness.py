"""Keeps the gap between requests to a host, and eases off when the host asks or fails."""

from typing import NamedTuple

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.asyncio import call_later
from scrapy.utils.misc import load_object

from crawlproject._compat import connections
from crawlproject.download.addresses import resolve
from crawlproject.download.faults import HostPaused
from crawlproject.download.names import Names
from crawlproject.formats import retry_after, urls
from crawlproject.frontier.hosts import Host, Site
from crawlproject.frontier.leases import SitePreparation
from crawlproject.middlewares.base import CrawlMiddleware
from crawlproject.middlewares.probes import Probes
from crawlproject.middlewares.site_health import SiteHealth, requeue_without_retry
from crawlproject.middlewares.waiting import HostWaitQueue
from crawlproject.runtime.attempt import Attempt, header
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.side_requests import OURS
from crawlproject.runtime.slots import fill_slot, site_of
from crawlproject.runtime.turns import TURN
from strategies.politeness import backoff

_WAITS = "_crawl_waits"
_BOUNCES = "_crawl_bounces"
_OWN_SLOT = "_crawl_own_slot"
_BROWSER_SLOT = "(browser)"


class _Transfer(NamedTuple):
    site: Site
    host: Host
    ticket: int
    start: float


class PolitenessMiddleware(CrawlMiddleware):
    """Enforces ``DOWNLOAD_DELAY``, ``CRAWL_DELAY_FACTOR``, Crawl-delay, Retry-After and back-off.

    It must be the last downloader middleware. A request from our scheduler arrives when its host
    is ready and passes straight through; any other waits here.
    """

    MAX_WAITS = 5
    MAX_BOUNCES = 10
    RESULT_SECONDS = 1.0
    MAX_GUESSED_PAUSE = 16.0
    LOOKUP_SECONDS = 300.0
    LOOKUP_RETRY_SECONDS = 30.0

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._transfers: dict[Request, _Transfer] = {}
        self._retry_exceptions = tuple(
            load_object(item) if isinstance(item, str) else item
            for item in crawler.settings.getlist("RETRY_EXCEPTIONS")
        )

    def _open(self, crawl: Crawl) -> None:
        hosts, options = self._hosts, crawl.options
        self._wait_queue = HostWaitQueue(crawl.engine, self._crawler, hosts, options.frontier.max_wait, self._waiting)
        probes = Probes(crawl.side_requests, hosts, crawl.store, crawl.robots, crawl.failures, options.retry_codes)
        self._health = SiteHealth(hosts, crawl.failures, probes, options.retries)
        crawl.components.keeps_gaps = True
        crawl.engine.neutralise_slots()
        if any(site.delay is not None and site.delay < hosts.politeness.delay for site in options.sites):
            crawl.engine.drop_slot_delays()
        # Without retries, a connection that the server closed just then would cost a page.
        self._repeats_to_forbid = bool(options.retries)
        crawl.components.recorders.append(self._attempt_ended)
        self._crawler.signals.connect(self._left_downloader, signals.request_left_downloader)
        if self._hosts.politeness.key == "ip":
            crawl.components.preparers.insert(0, self._prepare)  # robots.txt is asked for under its host's delay

    async def _prepare(self, preparation: SitePreparation, request: Request | None) -> float:
        site = preparation.site
        await self._locate(site)
        if self._hosts.of(site) is not preparation.host:
            return 0.0  # it goes on when its new host is ready
        return self._hosts.clock() + (self.LOOKUP_SECONDS if site.address else self.LOOKUP_RETRY_SECONDS)

    async def _locate(self, site: Site) -> None:
        """Move a site to the host of its address, unless the one that it has is still among its name's."""
        if site.slot is None and site.origin.startswith("http"):
            found = await resolve(self._crawler, urls.hostname(site.origin))
            if found and site.address not in found:
                # Names that share several addresses get them in any order, and must agree on one.
                self._crawl.frontier.queues.move(site, min(found, key=lambda address: (":" in address, address)))

    async def process_request(self, request: Request) -> Request | None:
        self._join()
        site = site_of(self._hosts, request)
        attempt = self._crawl.attempts.get(request)
        if not site.origin:  # data: and file:
            return None
        if self._hosts.politeness.key == "ip" and site.address is None:
            await self._locate(site)
        fill_slot(request, urls.hostname(site.origin))
        host = self._hosts.of(site)
        if attempt and attempt.lease.host is not host:
            self._change_slot(attempt, site)
        if attempt and (host.paused_until > self._hosts.clock() or site.is_down(self._hosts.clock())):
            return self._send_back(attempt, site)
        try:
            ticket = await self._wait_queue.take(host, request)
        except HostPaused:
            if attempt:
                return self._send_back(attempt, site)
            raise
        request.meta.pop(_BOUNCES, None)
        if self._repeats_to_forbid and (host.least_delay or host.crawl_delays):  # from the first promised gap on
            self._repeats_to_forbid = False
            connections.forbid_instant_repeats(self._crawler)
        self._transfers[request] = _Transfer(site, host, ticket, self._hosts.clock())
        if self._is_fenced(request, attempt):
            self._end_transfer(request, answered=False)
            if attempt is None:
                raise HostPaused(f"{host.key} may be another worker's by now")
            return requeue_without_retry(attempt)
        if attempt:
            self._crawl.frontier.sent(attempt.lease)
        if TURN in request.meta:
            self._bypass_slot(request)
        if host.connections > 1:
            self._crawl.engine.wake()  # its next request has a time now
        return None

    def _bypass_slot(self, request: Request) -> None:
        """Send a browser's request through a download slot without limits. Its host's would put the delay back."""
        self._crawl.engine.add_free_slot(_BROWSER_SLOT)
        request.meta[_OWN_SLOT] = request.meta["download_slot"]
        request.meta.update(download_slot=_BROWSER_SLOT, autothrottle_dont_adjust_delay=True)

    def _is_fenced(self, request: Request, attempt: Attempt | None) -> bool:
        """Return whether a worker has lost the right to send a request, as when it was frozen after leasing it."""
        if attempt is not None:
            return not self._crawl.coordinator.may_send(attempt.lease)
        return OURS in request.meta and not self._crawl.coordinator.may_send()

    def _change_slot(self, attempt: Attempt, site: Site) -> None:
        """Free the leased host, since the slot that a middleware has chosen (as for a proxy) now sets the pace."""
        lease = attempt.lease
        if delay := (lease.host.crawl_delays or {}).get(site.origin):
            self._hosts.set_crawl_delay(site, delay)
        self._crawl.frontier.free_host(lease)
        self._crawl.engine.wake()

    def _send_back(self, attempt: Attempt, site: Site) -> Request:
        """Requeue a request whose host is paused, so that it takes no place in ``CONCURRENT_REQUESTS``.

        A middleware that chose the paused slot gets a few chances to choose another.
        """
        again = requeue_without_retry(attempt)
        again.meta[_BOUNCES] = again.meta.get(_BOUNCES, 0) + 1
        if again.meta[_BOUNCES] >= self.MAX_BOUNCES:
            self._crawl.frontier.queues.reassign(attempt.lease.id, site)
        return again

    def _attempt_ended(self, attempt: Attempt) -> None:
        """End a transfer that is still open, as when a later middleware answered in the downloader's place."""
        self._end_transfer(attempt.request, answered=False)

    def _left_downloader(self, request: Request) -> None:
        """End the transfer after a while: a cancelled download's result never comes back through the middlewares."""
        if request not in self._crawl.attempts and (transfer := self._transfers.get(request)):
            call_later(self.RESULT_SECONDS, self._abandon, request, transfer)

    def _abandon(self, request: Request, transfer: _Transfer) -> None:
        if self._transfers.get(request) is transfer:
            self._end_transfer(request, answered=False)
            self._crawl.engine.wake()

    def _end_transfer(self, request: Request, *, answered: bool) -> _Transfer | None:
        transfer = self._transfers.pop(request, None)
        if transfer:
            host = transfer.host
            if _OWN_SLOT in request.meta:
                request.meta["download_slot"] = request.meta.pop(_OWN_SLOT)
            else:
                host.throttle = self._crawl.engine.slot_delay(request)
            took = self._hosts.clock() - transfer.start
            self._hosts.answered(host, transfer.ticket, took if answered else host.response_time)
            if not answered:
                self._wait_queue.advance(host)
        return transfer

    def _may_retry(self, request: Request) -> bool:
        retries = request.meta.get("max_retry_times", self._crawl.options.retries)
        return bool(retries) and not request.meta.get("dont_retry")

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        transfer = self._end_transfer(request, answered=True)
        if transfer is None:  # from the cache
            return response
        site, host = transfer.site, transfer.host
        said_how_long = self._obey(response, host)
        self._wait_queue.advance(host)

        attempt = self._crawl.attempts.get(request)
        if response.status not in self._crawl.options.retry_codes:
            if attempt:
                self._health.succeeded(attempt, site, response, transfer.start)
            return response
        if not self._may_retry(request):
            return response
        if attempt is None:
            waits = request.meta.get(_WAITS, 0)
            if said_how_long and waits < self.MAX_WAITS:
                return request.replace(dont_filter=True, meta={**request.meta, _WAITS: waits + 1})
            return response
        # In another project a bare 429 often means a ban, which its own code is waiting to see.
        if said_how_long or (response.status == 429 and self._crawl.failures.protects_unproven_sites):
            return self._health.refused(attempt, site) or response
        return await self._health.failed(attempt, site, response, transfer.start) or response

    def _obey(self, response: Response, host: Host) -> bool:
        """Pause the whole host if it says that it is overloaded. Return whether it said for how long."""
        now = self._hosts.clock()
        if response.status not in (429, 503):
            host.refusals = 0
            if host.paused_until <= now:
                host.trouble = ""
            return False
        asked = retry_after.seconds(header(response, b"Retry-After"), now, header(response, b"Date"))
        if asked is not None:
            trouble = f"it answered HTTP {response.status} with Retry-After: {asked:.0f} s"
            self._hosts.pause(host, max(asked, backoff(1)), trouble)
            self._crawl.committer.commit()  # a kill must not cut the pause short
        elif response.status == 429 and host.paused_until <= now:  # requests refused together count once
            host.refusals += 1
            self._hosts.pause(host, min(backoff(host.refusals), self.MAX_GUESSED_PAUSE), "it answered HTTP 429")
        return asked is not None

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:
        transfer = self._end_transfer(request, answered=False)
        attempt = self._crawl.attempts.get(request) if transfer else None
        if transfer and isinstance(exception, self._retry_exceptions):
            Names.of(self._crawler).try_another(urls.hostname(request.url))
        if transfer and attempt and isinstance(exception, self._retry_exceptions) and self._may_retry(request):
            return await self._health.failed(attempt, transfer.site, exception, transfer.start)
        return None
