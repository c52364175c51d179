"""Where a request waits if its host is not ready, as one that has bypassed the frontier must."""

from collections import deque

from scrapy.exceptions import IgnoreRequest
from scrapy.utils.asyncio import CallLaterResult, call_later
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import Deferred

from crawlproject.frontier.hosts import Host
from crawlproject.runtime.crawl import Crawl


class HostPaused(IgnoreRequest):
    """A host will not be ready within ``CRAWL_MAX_WAIT``, or before the crawl stops."""


class Turns:
    """First come, first served for each host; the frontier leases nothing there meanwhile."""

    CHECK_SECONDS = 1.0
    WAIT_WHEN_STOPPING = 2.0

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._hosts = crawl.frontier.hosts
        self._lines: dict[Host, deque[Deferred[int]]] = {}
        self._timers: dict[Host, CallLaterResult] = {}

    async def take(self, host: Host, *, leased: bool) -> int:
        """Wait for the host, and return the ticket of :meth:`Hosts.sending`."""
        if host not in self._lines and host.transfers < host.connections and host.ready_at <= self._hosts.clock():
            return self._hosts.sending(host)
        turn: Deferred[int] = Deferred()
        self._lines.setdefault(host, deque()).append(turn)
        host.waiting += 1
        # Leased requests keep their place in CONCURRENT_REQUESTS, or the whole frontier could drain into here.
        extra = 0 if leased else 1
        self._crawl.engine.widen(extra)
        self._crawl.engine.wake()
        try:
            self.advance(host)
            return await maybe_deferred_to_future(turn)
        finally:
            self._crawl.engine.widen(-extra)

    def advance(self, host: Host) -> None:
        if timer := self._timers.pop(host, None):
            timer.cancel()
        while line := self._lines.get(host):
            wait = host.ready_at - self._hosts.clock()
            stopping = self._crawl.engine.closing
            limit = self.WAIT_WHEN_STOPPING if stopping else self._crawl.options.max_wait
            hopeless = wait > limit and bool(stopping or host.complaint)
            if not hopeless and (wait > 0 or host.transfers >= host.connections):
                if wait > 0 and host not in self._timers:
                    self._timers[host] = call_later(min(wait, self.CHECK_SECONDS), self.advance, host)
                return
            turn = line.popleft()
            if not line:
                del self._lines[host]
            host.waiting -= 1
            if hopeless:
                self._crawl.cut_short |= stopping
                self._hosts.on_change(host)
                turn.errback(HostPaused(f"{host.key} is paused for {wait:.0f} s: {host.complaint}"))
            else:
                turn.callback(self._hosts.sending(host))
