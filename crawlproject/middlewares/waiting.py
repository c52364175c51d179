"""Makes a request wait until its host is ready, as one that has bypassed the frontier must."""

from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from math import inf
from typing import NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.asyncio import CallLaterResult, call_later
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import Deferred

from crawlproject._compat.hooks import Engine
from crawlproject.download.faults import HostPaused
from crawlproject.frontier.hosts import Host, Hosts
from crawlproject.runtime.turns import Turn, turn_of

_TURN_IS_OVER = "the page's time for requests is over"


class _Waiter(NamedTuple):
    ticket: Deferred[int]
    turn: Turn | None


class HostWaitQueue:
    """Queues the requests for each host in order of arrival. The frontier leases nothing there meanwhile."""

    CHECK_SECONDS = 0.5
    WAIT_WHEN_STOPPING = 2.0

    def __init__(
        self,
        engine: Engine,
        crawler: Crawler,
        hosts: Hosts,
        max_wait: float,
        waiting: Callable[[Request], AbstractContextManager[None]],
    ) -> None:
        """A request spends its wait within the context that ``waiting`` returns."""
        self._engine = engine
        self._crawler = crawler
        self._hosts = hosts
        self._max_wait = max_wait
        self._waiting = waiting
        self._queues: dict[Host, deque[_Waiter]] = {}
        self._timers: dict[Host, CallLaterResult] = {}
        self._stop_by = inf
        self._turns = 0
        """How many of the waiting requests are a browser's."""

    async def take(self, host: Host, request: Request) -> int:
        """Wait for the host, and return the ticket of :meth:`Hosts.sending`."""
        turn = turn_of(request)
        is_free = (
            host not in self._queues and host.transfers < host.connections and host.ready_at <= self._hosts.clock()
        )
        if turn and self._is_over(turn):
            raise HostPaused(_TURN_IS_OVER)
        if is_free or self._goes_on(turn, host):
            return self._send(host, turn)
        waiter = _Waiter(Deferred(), turn)
        self._queues.setdefault(host, deque()).append(waiter)
        host.waiting += 1
        self._turns += turn is not None
        with self._waiting(request):
            self.advance(host)
            return await maybe_deferred_to_future(waiter.ticket)

    def advance(self, host: Host) -> None:
        if timer := self._timers.pop(host, None):
            timer.cancel()
        while queue := self._queues.get(host):
            # The requests of a turn that has begun or ended need not wait for those before them.
            waiter = next((one for one in queue if self._is_decided(one.turn, host)), None) if self._turns else None
            waiter = waiter or queue[0]
            wait = host.ready_at - self._hosts.clock()
            refusal = self._refusal(host, waiter.turn, wait)
            is_ready = (wait <= 0 and host.transfers < host.connections) or self._goes_on(waiter.turn, host)
            if not refusal and not is_ready:
                if wait > 0 and host not in self._timers:
                    self._timers[host] = call_later(min(wait, self.CHECK_SECONDS), self.advance, host)
                return
            queue.remove(waiter)
            if not queue:
                del self._queues[host]
            host.waiting -= 1
            self._turns -= waiter.turn is not None
            self._hosts.to_reschedule.add(host)
            if waiter.ticket.called:  # cancelled while it waited
                continue
            if refusal:
                waiter.ticket.errback(HostPaused(refusal))
            else:
                waiter.ticket.callback(self._send(host, waiter.turn))

    def _send(self, host: Host, turn: Turn | None) -> int:
        if turn:
            turn.hosts.add(host)
        return self._hosts.sending(host)

    def _goes_on(self, turn: Turn | None, host: Host) -> bool:
        """Return whether a request continues its page's turn at a host, and so waits for no gap or connection."""
        return turn is not None and turn.skips_gap(host) and host.paused_until <= self._hosts.clock()

    def _is_over(self, turn: Turn) -> bool:
        return turn.deadline < self._hosts.clock() or self._engine.closing

    def _is_decided(self, turn: Turn | None, host: Host) -> bool:
        return turn is not None and (self._is_over(turn) or self._goes_on(turn, host))

    def _refusal(self, host: Host, turn: Turn | None, wait: float) -> str:
        """Return why a request is not worth keeping in the queue, or "" if it is."""
        if turn and self._is_over(turn):
            return _TURN_IS_OVER
        latest = min(self._latest(host), turn.deadline if turn else inf)
        if host.ready_at <= latest or self._goes_on(turn, host):
            return ""
        why = host.complaint or ("its delay is too long for a page's requests" if turn else "the crawl is stopping")
        return f"{host.key} is not ready for {max(wait, 0):.0f} s: {why}"

    def _latest(self, host: Host) -> float:
        """Return the latest time worth waiting for. Our own delays are waited for, unless the user interrupts."""
        now, closing = self._hosts.clock(), self._engine.closing
        if closing and not self._crawler.engine.running:
            self._stop_by = min(self._stop_by, now + self.WAIT_WHEN_STOPPING)
        max_wait = self.WAIT_WHEN_STOPPING if closing else self._max_wait
        return min(self._stop_by, now + max_wait if host.complaint else inf)
