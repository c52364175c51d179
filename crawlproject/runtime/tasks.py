"""The requests that spiders yield, as tasks of the frontier."""

from __future__ import annotations

import logging
from collections import Counter
from typing import NamedTuple

from scrapy import Request
from xxhash import xxh3_64_intdigest

from crawlproject.formats import urls
from crawlproject.frontier.index import UNKNOWN
from crawlproject.frontier.model import NO_PARENT, Flag, Lease, Reason, State
from crawlproject.runtime import secrets
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.logins import Logins
from crawlproject.runtime.serial import Serialiser
from crawlproject.runtime.slots import explicit_slot

logger = logging.getLogger(__name__)


class Offer(NamedTuple):
    id: int
    accepted: bool


class Tasks:
    """A request is stored as JSON, or else kept in memory.

    In that case the page that made it stays ``AWAITING`` until it has finished, so that after a stop
    the page is fetched again and makes the request again.
    """

    def __init__(self, crawl: Crawl) -> None:
        assert crawl.crawler.spider is not None
        self._crawl = crawl
        self._frontier = crawl.frontier
        self._table = crawl.frontier.table
        self._serialiser = Serialiser(crawl.crawler.spider)
        self._memory: dict[int, Request] = {}
        self._makers: dict[int, int] = {}
        self._awaited = Counter[int]()
        self._starts = Counter[int]()
        self._first_id = self._table.size
        self._warned = False
        self.logins = Logins(crawl.frontier)

    def _key(self, request: Request) -> int:
        if self._crawl.spider and request.method == "GET" and (address := urls.link(request.url)):
            return urls.key(address)  # the same page as a link to it
        return xxh3_64_intdigest(self._crawl.crawler.request_fingerprinter.fingerprint(request))

    def find(self, request: Request) -> int:
        """The id of a request that has been seen before, which moves up if its priority is now higher."""
        url_id = self._frontier.intake.index.get(self._key(request))
        if url_id != UNKNOWN:
            self._frontier.intake.raise_priority(url_id, request.priority)
        return url_id

    def offer(self, request: Request, parent: Attempt | None, *, hop: bool = False, unseen: bool = False) -> Offer:
        """``hop`` marks a redirect; ``unseen`` a request that another duplicate filter has let through."""
        intake, table = self._frontier.intake, self._table
        source = parent.lease.id if parent else NO_PARENT
        start = parent is None and bool(request.meta.get("is_start_request"))
        key = self._key(request)
        if request.dont_filter or (unseen and intake.index.get(key) >= self._first_id):
            key = self._repeat_key(key, parent, start)
        priority = parent.request.priority if parent and hop else request.priority

        url_id = intake.index.get(key)
        if url_id == UNKNOWN:
            url_id = intake.add_task(key, _text(request), source, explicit_slot(request), start=start, hop=hop)
        elif table.reason.item(url_id) == Reason.REQUEST_NOT_STORED:
            intake.judge(url_id, _text(request))
        elif not self.logins.must_repeat(url_id):
            intake.raise_priority(url_id, priority)
            return Offer(url_id, False)
        elif table.state.item(url_id) != State.QUEUED:
            intake.judge(url_id, _text(request))

        intake.raise_priority(url_id, priority, first=True)
        accepted = table.state.item(url_id) != State.SKIPPED
        self._keep(url_id, request, parent, hop=hop, queued=accepted)
        if accepted and self._crawl.folder:
            signs_in = secrets.signs_in(request, parent.response if parent else None)
            self.logins.queued(url_id, source, signs_in=signs_in, hop=hop)
        return Offer(url_id, accepted)

    def _repeat_key(self, key: int, parent: Attempt | None, start: bool) -> int:
        """A deliberate repeat is a task of its own, yet the same one when its maker runs again after a stop."""
        if parent is None and not start:
            return xxh3_64_intdigest(b"%d at %d" % (key, self._table.size))
        counts = parent.repeats if parent else self._starts
        counts[key] += 1
        maker = self._table.key.item(parent.lease.id) if parent else 0
        return xxh3_64_intdigest(b"%d from %d, %d" % (key, maker, counts[key]))

    def _keep(self, url_id: int, request: Request, parent: Attempt | None, *, hop: bool, queued: bool) -> None:
        # A redirect arrives with cookies and proxy credentials filled in.
        text = self._serialise(request, parent) if self._crawl.folder and not hop else None
        self._table.unmark(url_id, Flag.STORED_REQUEST | Flag.MEMORY_REQUEST)
        self._table.mark(url_id, Flag.MEMORY_REQUEST if text is None else Flag.STORED_REQUEST)
        if text is not None:
            self._crawl.store.put_request(url_id, text)
        elif queued:
            self._memory[url_id] = request
            if parent and self._crawl.folder and url_id not in self._makers:
                self._makers[url_id] = parent.lease.id
                self._awaited[parent.lease.id] += 1

    def _serialise(self, request: Request, parent: Attempt | None) -> str | None:
        try:
            text = self._serialiser.dumps(request)
            if not secrets.holds_secret(request, parent.response if parent else None):
                return text
            why = "it seems to hold a secret"
        except ValueError as error:
            why = str(error)
        self._crawl.crawler.stats.inc_value("scheduler/unserializable")
        if parent and not self._warned:
            self._warned = True
            logger.info(
                "The request for %s is kept in memory only: %s. After a stop, the pages that make such "
                "requests are fetched again.",
                _text(request),
                why,
            )
        return None

    def continue_with(self, url_id: int, request: Request) -> None:
        """A retry continues its task. The store keeps the first request, which has no cookies filled in."""
        self._memory[url_id] = request

    def peek(self, url_id: int) -> Request | None:
        """A task's request, unless it is one of our spiders' plain URLs. ``ValueError`` if it cannot be read."""
        if url_id in self._memory or not self._table.has(url_id, Flag.STORED_REQUEST):
            return self._memory.get(url_id)
        return self._serialiser.loads(self._crawl.store.request(url_id))

    def request(self, lease: Lease) -> Request | None:
        request, spider = self.peek(lease.id), self._crawl.spider
        if request is None:
            lost = self._table.has(lease.id, Flag.MEMORY_REQUEST)
            return None if spider is None or lost else spider._request_for(lease)
        if request in self._crawl.attempts:  # a spider yielded one object twice
            request = request.copy()
        request.priority = self._table.priority.item(lease.id)
        return request

    def is_awaiting(self, url_id: int) -> bool:
        return url_id in self._awaited

    def ended(self, url_id: int) -> None:
        """A task's visit is over. That may complete the pages that were waiting for it."""
        self._memory.pop(url_id, None)
        self.logins.ended(url_id)
        table = self._table
        while table.state.item(url_id) != State.AWAITING and url_id in self._makers:
            url_id = self._makers.pop(url_id)
            self._awaited[url_id] -= 1
            if self._awaited[url_id]:
                return
            del self._awaited[url_id]
            if table.state.item(url_id) != State.AWAITING:
                return
            table.set_state(url_id, State.DONE, table.reason.item(url_id))

    def in_memory(self) -> list[tuple[int, Request]]:
        return list(self._memory.items())


def _text(request: Request) -> str:
    return secrets.scrub(request.url).encode(errors="replace").decode()
