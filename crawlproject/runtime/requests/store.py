"""Keeps queued requests: in the store as JSON, or else in memory."""

from collections.abc import Container

from scrapy import Request
from scrapy.crawler import Crawler

from crawlproject.formats import urls
from crawlproject.frontier.leases import Lease
from crawlproject.frontier.queues import Queues
from crawlproject.frontier.table import UrlTable
from crawlproject.frontier.transitions import Transitions
from crawlproject.model import Flag, State
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.requests.parents import RequestParents
from crawlproject.runtime.requests.refusals import Refusals
from crawlproject.runtime.requests.remaking import Remaking
from crawlproject.runtime.requests.serialiser import Serialiser
from crawlproject.runtime.secrets import Secrets
from crawlproject.runtime.spider import FrontierSpider
from crawlproject.storage.sqlite import SqliteStore

_IS_LINK = "_crawl_is_link"
_FILLED_IN = (b"Cookie", b"Authorization", b"Proxy-Authorization")


class RequestStore:
    def __init__(
        self,
        crawler: Crawler,
        table: UrlTable,
        queues: Queues,
        transitions: Transitions,
        store: SqliteStore | None,
        attempts: Container[Request],
        secrets: Secrets,
        refusals: Refusals,
        remaking: Remaking,
    ) -> None:
        """Without a ``store``, all requests stay in memory."""
        self._table = table
        self._queues = queues
        self._transitions = transitions
        self._store = store
        self._attempts = attempts
        self._secrets = secrets
        self._refusals = refusals
        assert crawler.spider is not None
        self.remaking = remaking
        self._stats = crawler.stats
        self._serialiser = Serialiser(crawler.spider)
        self._our_spider = crawler.spider if isinstance(crawler.spider, FrontierSpider) else None
        self._parents = RequestParents(table, transitions)
        self._memory: dict[int, Request] = {}

    def keep(self, url_id: int, request: Request, parent: Attempt | None, *, hop: bool) -> None:
        if parent and _is_link(request, parent):  # it takes the link's place, so its page is read whatever its callback
            request.meta[_IS_LINK] = True
        is_elsewhere = self._table.state.item(url_id) == State.ELSEWHERE
        if hop and is_elsewhere:  # its owner's middlewares fill these in again
            request = request.replace(headers={k: v for k, v in request.headers.items() if k not in _FILLED_IN})
        # A redirect arrives with cookies and proxy credentials filled in.
        text = self._serialise(url_id, request, parent) if self._store and (is_elsewhere or not hop) else None
        self._transitions.attach_request(url_id, is_stored=text is not None)
        if self._store and text is not None:
            self._store.put_request(url_id, text)
        if self._table.state.item(url_id) == State.SKIPPED:
            return
        if is_elsewhere:
            if text is not None:
                return
            self._queues.add(url_id)  # it cannot be sent, so it is fetched from here
        if text is None or _may_share_data(request):
            self._memory[url_id] = request
        if text is None and self._store:
            self.remaking.made(url_id, request, parent)
            if parent:
                self._parents.add(url_id, parent.lease.id)

    def _serialise(self, url_id: int, request: Request, parent: Attempt | None) -> str | None:
        if why := self._secrets.found_in(request):
            self._refusals.secret(url_id, request, why, has_parent=parent is not None)
        else:
            try:
                return self._serialiser.dumps(request)
            except ValueError as error:
                self._refusals.unserialisable(url_id, str(error), has_parent=parent is not None)
        self._stats.inc_value("scheduler/unserializable")
        return None

    def made_again(self, url_id: int, parent: Attempt | None) -> None:
        """Note that a request was dropped as a duplicate. If it has failed, its parent page goes on waiting."""
        is_parent = parent is not None and self._table.parent.item(url_id) == parent.lease.id
        if parent and is_parent and self._parents.is_for_next_run(url_id, parent.lease.id):
            self._parents.add(url_id, parent.lease.id)

    def continue_with(self, url_id: int, request: Request) -> None:
        """Keep a retry in memory. The store keeps the first request, which has no cookies filled in."""
        self._memory[url_id] = request

    def peek(self, url_id: int) -> Request | None:
        """Return the request kept for a URL, if there is one. Raise ``ValueError`` if it cannot be read."""
        if url_id in self._memory or not self._store or not self._table.has(url_id, Flag.STORED_REQUEST):
            return self._memory.get(url_id)
        return self._serialiser.loads(self._store.request(url_id))

    def request(self, lease: Lease) -> Request | None:
        """Return the request to send for a lease, or ``None`` if it was lost with an earlier process."""
        request = self.peek(lease.id)
        if request is not None:
            if request in self._attempts:  # a spider yielded one object twice
                request = request.copy()
            request.priority = self._table.priority.item(lease.id)
        elif self._table.has(lease.id, Flag.MEMORY_REQUEST):
            return None
        return self._our_spider._request_for(lease, request) if self._our_spider else request

    def is_read(self, request: Request) -> bool:
        """Return whether we read a request's page and follow its links, as our spiders have us do."""
        if self._our_spider is None:
            return False
        return self._our_spider._is_read(request) or (request.method == "GET" and _IS_LINK in request.meta)

    def ended(self, url_id: int) -> None:
        self._memory.pop(url_id, None)
        self.remaking.ended(url_id)
        self._parents.ended(url_id)

    def end_run(self, *, is_finished: bool) -> None:
        """Complete the pages that wait only for revisits. The next run plans anew, so other pages get their turns."""
        for url_id in self._memory:
            if self._table.has(url_id, Flag.REVISIT) and not self.remaking.carries_news(url_id):
                self._parents.ended(url_id)
        if is_finished:
            self.remaking.warn_of_missed()

    def in_memory(self) -> list[tuple[int, Request]]:
        return list(self._memory.items())


def _is_link(request: Request, parent: Attempt) -> bool:
    """Return whether a callback asks for a URL that we would have followed from its page."""
    document = parent.document
    if not (parent.is_read and document and document.is_html):
        return False
    return urls.link(request.url) in document.page.links


def _may_share_data(request: Request) -> bool:
    """Return whether a request holds a container that other callbacks may fill too, which storing would copy."""
    values = (*request.meta.values(), *request.cb_kwargs.values())
    return any(isinstance(value, dict | list | tuple) for value in values)
