"""Makes a request wait until its host is ready, as one that has bypassed the frontier must."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.utils.asyncio import CallLaterResult, call_later
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import Deferred

from crawlproject.frontier.hosts import Host
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.probing import OURS


class HostPaused(IgnoreRequest):
    """A host will not be ready within ``CRAWL_MAX_WAIT``, or before the crawl stops."""


@contextmanager
def waiting(crawl: Crawl, request: Request) -> Iterator[None]:
    """Let other hosts use this request's place in ``CONCURRENT_REQUESTS`` meanwhile.

    A leased request keeps its place, or the whole frontier could drain into the middlewares.
    """
    extra = int(request not in crawl.attempts)
    crawl.engine.widen(extra)
    crawl.engine.wake()
    try:
        yield
    except HostPaused:
        if extra and crawl.engine.closing and OURS not in request.meta:
            crawl.cut_short = True
        raise
    finally:
        crawl.engine.widen(-extra)


class HostWaitQueue:
    """Queues the requests for each host in order of arrival. The frontier leases nothing there meanwhile."""

    CHECK_SECONDS = 0.5
    WAIT_WHEN_STOPPING = 2.0

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._hosts = crawl.frontier.hosts
        self._queues: dict[Host, deque[Deferred[int]]] = {}
        self._timers: dict[Host, CallLaterResult] = {}
        self._stop_by = inf

    async def take(self, host: Host, request: Request) -> int:
        """Wait for the host, and return the ticket of :meth:`Hosts.sending`."""
        if host not in self._queues and host.transfers < host.connections and host.ready_at <= self._hosts.clock():
            return self._hosts.sending(host)
        waiter: Deferred[int] = Deferred()
        self._queues.setdefault(host, deque()).append(waiter)
        host.waiting += 1
        with waiting(self._crawl, request):
            self.advance(host)
            return await maybe_deferred_to_future(waiter)

    def advance(self, host: Host) -> None:
        if timer := self._timers.pop(host, None):
            timer.cancel()
        while queue := self._queues.get(host):
            wait = host.ready_at - self._hosts.clock()
            hopeless = host.ready_at > self._latest(host)
            if not hopeless and (wait > 0 or host.transfers >= host.connections):
                if wait > 0 and host not in self._timers:
                    self._timers[host] = call_later(min(wait, self.CHECK_SECONDS), self.advance, host)
                return
            waiter = queue.popleft()
            if not queue:
                del self._queues[host]
            host.waiting -= 1
            self._hosts.to_reschedule.add(host)
            if waiter.called:  # cancelled while it waited
                continue
            if hopeless:
                why = host.complaint or "the crawl is stopping"
                waiter.errback(HostPaused(f"{host.key} is not ready for {max(wait, 0):.0f} s: {why}"))
            else:
                waiter.callback(self._hosts.sending(host))

    def _latest(self, host: Host) -> float:
        """Return the latest time worth waiting for. Our own delays are waited for, unless the user interrupts."""
        crawl, now = self._crawl, self._hosts.clock()
        closing = crawl.engine.closing
        if closing and not crawl.crawler.engine.running:
            self._stop_by = min(self._stop_by, now + self.WAIT_WHEN_STOPPING)
        max_wait = self.WAIT_WHEN_STOPPING if closing else crawl.options.frontier.max_wait
        return min(self._stop_by, now + max_wait if host.complaint else inf)
