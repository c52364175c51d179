"""Sorts scheduled requests into retries, duplicates, deliberate repeats and new requests, and queues them."""

from enum import Enum, auto
from typing import Any

from scrapy import Request
from xxhash import xxh3_64_intdigest

from crawlproject.formats.html import MAX_ANCHOR
from crawlproject.frontier.index import UNKNOWN
from crawlproject.model import NO_PARENT, Flag, Reason, State
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.logins.spiders import Logins
from crawlproject.runtime.requests.keys import RequestKeys
from crawlproject.runtime.requests.store import RequestStore
from crawlproject.runtime.slots import explicit_slot

MAX_REPLACEMENTS = 20
_REPLACED = "_crawl_replaced"


class EnqueueResult(Enum):
    ACCEPTED = auto()
    DUPLICATE = auto()
    OUT_OF_SCOPE = auto()


class Admission:
    """The scheduler's way in. The dispatcher is its way out."""

    def __init__(self, crawl: Crawl, keys: RequestKeys, requests: RequestStore, logins: Logins) -> None:
        self._crawl = crawl
        self._table = crawl.frontier.table
        self._intake = crawl.frontier.intake
        self._requests = requests
        self._logins = logins
        self._secrets = crawl.secrets
        self._keys = keys
        self._first_id = self._table.size
        if crawl.folder:
            settings = crawl.crawler.settings
            crawl.secrets.learn_named({name: settings[name] for name in settings if settings.getpriority(name)})

    def offer(self, request: Request, *, seen: bool | None) -> EnqueueResult:
        """Queue a request, or count a duplicate as a link. ``seen`` is the answer of another duplicate filter."""
        crawl, cause = self._crawl, self._crawl.engine.cause
        try:
            parent = crawl.attempts.get(cause.request) if cause else None
            from_downloader = bool(parent and cause and isinstance(cause.result, Request))
            if parent and from_downloader and self._is_retry(request, parent):
                parent.retry = request
                return EnqueueResult.ACCEPTED
            url_id, result = self._admit(request, parent, hop=from_downloader, seen=seen)
            if parent and url_id not in (UNKNOWN, parent.lease.id) and not parent.children.get(url_id):
                text = request.meta.get("link_text")  # from CrawlSpider
                parent.children[url_id] = " ".join(text.split())[:MAX_ANCHOR] if isinstance(text, str) else ""
            return result
        except Exception:
            with crawl.guard:  # only now, since entering it costs as much as a duplicate does
                raise
        return EnqueueResult.ACCEPTED  # the crawl is stopping, and its page will not count as done

    def _is_retry(self, request: Request, attempt: Attempt) -> bool:
        """Return whether a request from a downloader middleware stands for the attempt's own."""
        if attempt.requeue_at is not None:
            return True
        if _identity(request) != _identity(attempt.request):
            return False
        if request.dont_filter or not attempt.is_read:
            return request.dont_filter
        # A middleware has added a header or the like. Our own requests have no dont_filter for it to pass on.
        request.meta[_REPLACED] = request.meta.get(_REPLACED, 0) + 1
        if request.meta[_REPLACED] > MAX_REPLACEMENTS:
            attempt.failed(Reason.SPIDER_ERROR, "a downloader middleware replaces its request again and again")
        return attempt.visit.state != State.FAILED

    def restore(self, request: Request) -> int:
        """Queue a request that was kept elsewhere, and return its id."""
        return self._admit(request, None, hop=False, seen=False)[0]

    def _admit(
        self, request: Request, parent: Attempt | None, *, hop: bool, seen: bool | None
    ) -> tuple[int, EnqueueResult]:
        intake, table = self._intake, self._table
        start = parent is None and bool(request.meta.get("is_start_request"))
        self._logins.offered(None if parent and self._is_query(parent) else parent, start=start)
        key = self._keys.of(request)
        if headers := self._keys.distinguishing_headers(request):
            key = xxh3_64_intdigest(repr((key, headers)).encode())
        # Another filter may have forgotten the earlier runs, so it is believed only about this one.
        is_repeat = request.dont_filter or (seen is False and intake.index.get(key) >= self._first_id)
        is_seed = start and self._requests.is_read(request)  # the same page as a link to it, even with dont_filter
        if is_repeat and not is_seed:
            key = self._keys.of_repeat(key, parent, start=start)
        priority = parent.request.priority if parent and hop else request.priority

        url_id = intake.index.get(key)
        if url_id == UNKNOWN and seen:
            return url_id, EnqueueResult.DUPLICATE
        if url_id != UNKNOWN and not self._is_wanted_again(url_id) and not self._revisit(url_id):
            intake.raise_priority(url_id, priority)
            self._requests.made_again(url_id, parent)
            return url_id, EnqueueResult.DUPLICATE

        self._learn(request, parent)
        text = self._secrets.scrub(request.url).encode(errors="replace").decode()
        if url_id == UNKNOWN:
            source = parent.lease.id if parent else NO_PARENT
            url_id = intake.add_task(key, text, source, explicit_slot(request), start=start, hop=hop)
        elif table.state.item(url_id) != State.QUEUED:
            intake.judge(url_id, text)
        if request.method != "GET" or headers or (request.dont_filter and not start):
            self._crawl.frontier.transitions.exempt(url_id)
        intake.raise_priority(url_id, priority, first=True)
        self._requests.keep(url_id, request, parent, hop=hop)
        if table.state.item(url_id) == State.SKIPPED:
            return url_id, EnqueueResult.OUT_OF_SCOPE
        self._logins.queued(url_id, request, parent, password=self._secrets.has_password(request), hop=hop)
        return url_id, EnqueueResult.ACCEPTED

    def _is_query(self, attempt: Attempt) -> bool:
        """Return whether a request with a body only asks for data, as the project has said, and is no login."""
        is_stored = bool(attempt.request.body) and self._table.has(attempt.lease.id, Flag.STORED_REQUEST)
        return is_stored and not self._secrets.is_login(attempt.request)

    def _is_wanted_again(self, url_id: int) -> bool:
        if self._table.reason.item(url_id) in (Reason.REQUEST_NOT_STORED, Reason.REQUEST_UNREADABLE, Reason.DOUBTED):
            return True
        if self._table.state.item(url_id) == State.ELSEWHERE:  # it was lost with this worker's last process
            return self._table.has(url_id, Flag.MEMORY_REQUEST)
        under_way = self._table.state.item(url_id) in (State.LEASED, State.DEFERRED)
        return self._logins.must_repeat(url_id) and not under_way

    def _revisit(self, url_id: int) -> bool:
        """Start the revisit of a request that was not stored, now that it is made again. Return whether one starts."""
        revisits = self._crawl.frontier.revisits
        return self._table.has(url_id, Flag.MEMORY_REQUEST) and revisits.ask_for(url_id)

    def _learn(self, request: Request, parent: Attempt | None) -> None:
        if self._crawl.folder:
            from_login = parent is not None and self._logins.is_step(parent.lease.id)
            if from_login or self._table.size == self._first_id:  # the spider's arguments, or a token that it keeps
                self._secrets.learn_named(_attributes(self._crawl.crawler.spider))
            self._secrets.learn_request(request, parent.request if parent else None)


def _attributes(spider: object) -> dict[str, Any]:
    """Return the text attributes of a spider and of its classes, without running any property."""
    spaces = [vars(owner) for owner in (*reversed(type(spider).__mro__), spider)]
    return {name: value for space in spaces for name, value in space.items() if isinstance(value, str)}


def _identity(request: Request) -> tuple[Any, ...]:
    return request.method, request.url, request.meta.get("redirect_times")
