"""Runs a strategy on the frontier's table: new URLs, fetched pages, re-rankings and replays."""

import json
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from copy import copy, deepcopy
from dataclasses import dataclass
from math import isfinite
from statistics import median
from typing import Any
from zlib import crc32

import numpy as np

import strategies
from crawlproject.frontier.graph import FrozenNumbers, Snapshot
from crawlproject.frontier.hosts import Host
from crawlproject.frontier.originals import merged_links
from crawlproject.frontier.partitioning import Partitioning
from crawlproject.frontier.store import Store, StoredLinks
from crawlproject.frontier.table import UrlTable
from crawlproject.model import NO_PARENT, CrawlError, Flag, Via, Visit
from strategies import Add, Graph, Page, Raise, Strategy, Url
from strategies.contract import Ids

Earlier = Callable[[int], float | None]
"""From a URL's key to its rank in an earlier crawl."""


class StrategyError(CrawlError):
    pass


class AtOnce(Executor):
    """Runs a function in the caller's thread."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


@dataclass
class _Reranking:
    base: FrozenNumbers
    """The numbers at its start."""
    work: int
    strategy: Strategy
    state_before: dict[str, Any]
    result: Future[Mapping[str, Any]]
    due: int
    """The page count at which its result is applied."""


class Scoring:
    """Runs the strategy and applies its scores.

    Re-rankings start and are applied at fixed page counts, so a crawl's order never depends on timing.
    """

    GROWTH = 0.06
    WORK_PER_PAGE = 5000
    """A re-ranking handles every URL and site. With a million seeds, 6% more pages would come far too often."""
    SITE_WORK = 50
    BACKGROUND_SIZE = 1_000_000
    """From this many URLs and links on, a re-ranking would stall the crawl noticeably."""
    LARGE_SIZE = 1_000_000
    """From this many URLs on, a re-ranking takes seconds, and is given time by the size of the graph."""
    URLS_PER_PAGE, LINKS_PER_PAGE = 1000, 6000
    """The default order re-ranks this many of either in a millisecond, which is one page of a fast crawl."""

    def __init__(
        self,
        strategy: Strategy,
        table: UrlTable,
        store: Store,
        partitioning: Partitioning,
        executor: Executor | None,
        earlier: Earlier | None,
    ) -> None:
        self.strategy = strategy
        self.name = f"{type(strategy).__module__}.{type(strategy).__qualname__}"
        ranks = strategy.context.earlier_ranks
        numbers = {**strategy.numbers, **strategy._local_numbers}
        self._identity = [self.name, numbers, strategy.context.topic, crc32(ranks.astype("<f4").data)]
        """When any of these has changed, the stored scores are another strategy's."""
        self._table = table
        self._store = store
        self._executor = executor
        self._earlier = earlier
        self._scores = deque[float](maxlen=9)
        self._partitioning = partitioning
        self._pages = 0
        self._links = 0
        self._next_rerank = 1
        self._reranking: _Reranking | None = None
        self._is_overdue = False
        """Whether earlier runs were too short for any re-ranking to be applied, so that this one must wait for it."""
        self._reranks = type(strategy).rerank is not Strategy.rerank
        scores_hosts = type(strategy).host_score is not Strategy.host_score
        self.host_score = self._host_score if scores_hosts else None
        table.declare(numbers, local=strategy._local_numbers)

    @property
    def recent_score(self) -> float:
        """The median score of the latest pages, if it means the same on other workers; else 0."""
        return median(self._scores) if self._scores else 0.0

    def _fault(self, error: Exception) -> StrategyError:
        return StrategyError(f"The strategy {self.name} failed: {type(error).__name__}: {error}")

    def discovered(self, url_id: int, text: str) -> None:
        """Give a URL that has joined the crawl its first numbers."""
        table = self._table
        parent = table.cells.parent[url_id]
        if parent == NO_PARENT and self._partitioning.was_found_elsewhere(url_id):
            parent = url_id  # it is no seed: only another worker knows who found it
        if self._reranking and url_id < self._reranking.base.size:  # it was known, but outside the scope
            for name in table.numbers:
                self._reranking.base.remember(name, np.array([url_id], np.int32))
        try:
            url = Url(url_id, text, table.cells.depth[url_id], None if parent == NO_PARENT else parent)
            if self._earlier:
                url.earlier_rank = self._earlier(table.key.item(url_id))
            values = self.strategy.discovered(url)
            if type(values) is float and isfinite(values):
                table.cells.score[url_id] = values
            elif type(values) is dict or isinstance(values, Mapping):
                numbers = table.numbers
                for name, value in values.items():
                    numbers[name][url_id] = value if type(value) is int else _finite(value)
            else:
                table.score[url_id] = _finite(values)
        except Exception as error:
            raise self._fault(error) from error

    def taken_over(self, ids: Ids) -> None:
        """Give URLs whose rows have come from another worker the numbers that workers don't share."""
        table, local = self._table, self.strategy._local_numbers
        if not local:
            return
        for url_id in ids[table.flags[ids] & Flag.INCLUDED != 0].tolist():
            parent = table.parent.item(url_id)
            url = Url(url_id, self._store.url(url_id), table.depth.item(url_id), None if parent < 0 else parent)
            try:
                values = self.strategy.discovered(url)
                if isinstance(values, Mapping):
                    for name in local.keys() & values.keys():
                        table.numbers[name][url_id] = values[name]
            except Exception as error:
                raise self._fault(error) from error

    def fetched(self, url_id: int, url: str, links: StoredLinks, visit: Visit, before: Ids | None = None) -> list[Ids]:
        """Apply the strategy's answer to a page. Return the URLs whose scores have changed.

        ``before`` are the links of a page that the strategy has seen already.
        """
        table = self._table
        if original := table.original.item(url_id):  # to a strategy, a duplicate is a redirect to its original
            links = StoredLinks(Via.REDIRECT, np.array([original - 1], np.int32), ())
        elif np.count_nonzero(table.original.take(links.ids)):
            targets, kept = merged_links(url_id, links.ids, table.original)
            texts = [links.anchors[i] for i in kept.tolist()] if links.anchors else ()
            links = StoredLinks(links.via, targets, texts)
        included = table.flags.take(links.ids) & Flag.INCLUDED

        def anchors() -> list[str]:
            return [links.anchors[i] if links.anchors else "" for i in np.flatnonzero(included).tolist()]

        page = Page(
            url_id,
            url,
            table.depth.item(url_id),
            self._pages,
            links.ids.compress(included),
            links.via == Via.REDIRECT,
            table.numbers,
            table.parent,
            anchors,
            visit.text,
        )
        if before is None:
            page.is_novel, page.items = visit.is_novel, visit.items
        self._pages += 1
        if self.strategy._scores_compare and before is None and not original:
            self._scores.append(page["score"] * table.boost.item(url_id))
        if before is not None:
            before = merged_links(url_id, before, table.original)[0] if not original else links.ids
            before = before[(table.flags[before] & Flag.INCLUDED) != 0]
        self._links += len(page.links) - (0 if before is None else len(before))
        try:
            answer = self.strategy.fetched(page) if before is None else self.strategy.revisited(page, before)
            changes = list(answer or ())  # first, so that all of them read the same numbers
            return [ids for change in changes if (ids := self.apply(change, url_id)) is not None]
        except Exception as error:
            raise self._fault(error) from error

    def merged(self, url_id: int, url: str) -> None:
        """Pass a URL's score to its original, because it is taken for a duplicate without a fetch."""
        self.fetched(url_id, url, StoredLinks(Via.REDIRECT, np.empty(0, np.int32), ()), Visit())

    def apply(self, change: Add | Raise, page_id: int = -1) -> Ids | None:
        """Apply one update. Return the URLs whose scores it changes, other than the page's own."""
        if not isinstance(change, (Add, Raise)):
            raise TypeError(f"fetched() must yield Add or Raise, not {change!r}")
        table = self._table
        column, value = table.numbers[change.number], _finite(change.value)
        if isinstance(change.urls, int) and change.urls == page_id:
            if self._reranking:
                self._reranking.base.remember(change.number, np.array([page_id], np.int32))
            old = column.item(page_id)
            column[page_id] = old + value if isinstance(change, Add) else max(old, value)
            table.touch(page_id)
            return None
        ids, value = self._partitioning.forward_update(change, np.array(change.urls, np.int32, ndmin=1), value)
        rows = ids % table.size  # a negative id counts from the end
        if self._reranking:
            self._reranking.base.remember(change.number, rows)
        (np.add if isinstance(change, Add) else np.maximum).at(column[: table.size], ids, value)
        table.touch_number(change.number, rows)
        return ids if change.number == "score" else None

    def _host_score(self, host: Host) -> float:
        try:
            return float(_finite(self.strategy.host_score(_view(host))))
        except Exception as error:
            raise self._fault(error) from error

    def in_flight(self, host: Host) -> int:
        try:
            return max(1, int(self.strategy.in_flight(_view(host))))
        except Exception as error:
            raise self._fault(error) from error

    @property
    def satisfied(self) -> bool:
        try:
            return bool(self.strategy.satisfied())
        except Exception as error:
            raise self._fault(error) from error

    @property
    def is_reranking(self) -> bool:
        """Whether a re-ranking has been started, and not yet applied."""
        return self._reranking is not None

    @property
    def stalled(self) -> bool:
        """Whether the crawl has to wait for a re-ranking that is due but still running."""
        return self._reranking is not None and self._pages >= self._reranking.due

    def rerank(self) -> bool:
        """Start or apply a re-ranking if one is due. Return whether the scores have changed."""
        if self._reranking is None and self._reranks and self._pages >= self._next_rerank:
            self._reranking = self._start()
        job = self._reranking
        if job is None or self._pages < job.due or not job.result.done():
            return False
        self._reranking = None
        self._next_rerank = self._pages + max(1, int(self._growth()), job.work // self.WORK_PER_PAGE)
        try:
            numbers = job.result.result()
            for name, values in numbers.items():
                job.base.replace(name, _finite(values))
        except Exception as error:
            raise self._fault(error) from error
        learned = job.strategy.state.items()
        self.strategy.state.update({k: v for k, v in learned if job.state_before.get(k) != v})
        for name in numbers:
            self._table.touch_number(name)
        return "score" in numbers

    def heard_of(self, pages: int) -> None:
        """Count other workers' pages that link to ours. They bring the next re-ranking nearer, as our own do."""
        self._next_rerank -= pages

    def rerank_anew(self) -> None:
        """Drop a re-ranking that is under way, because rows have been loaded or given away."""
        self._reranking, self._next_rerank, self._is_overdue = None, self._pages, False

    def _growth(self) -> float:
        return self.GROWTH * min(self._pages, self._table.size)  # revisits count as pages, and never end

    def _background_pages(self, start: int) -> int:
        """Return how many pages the crawl fetches beside a re-ranking that begins at the page count ``start``.

        That is a quarter of the interval. A large graph with many URLs or links for each page gets more, but no more
        than the crawl has fetched so far, or a small budget would be spent before any result came.
        """
        pages = max(1, int(self._growth() / 4))
        if self._table.size < self.LARGE_SIZE:
            return pages
        needed = self._table.size // self.URLS_PER_PAGE + self._links // self.LINKS_PER_PAGE
        return max(pages, min(needed, start))

    def _start(self) -> _Reranking:
        table, clone = self._table, copy(self.strategy)
        before, clone.state = deepcopy(clone.state), deepcopy(clone.state)
        executor = self._executor if table.size + self._links >= self.BACKGROUND_SIZE else None
        due = self._pages
        if executor and not self._is_overdue:
            due += self._background_pages(self._pages)
        self._is_overdue = False
        result: Future[Mapping[str, Any]] = Future()
        if clone._reranks_only_when_dry and self._has_waiting():
            base = FrozenNumbers(table, table.size)
            result.set_result({})
        else:
            snapshot = Snapshot(table, self._store, self._partitioning)
            base = FrozenNumbers(table, snapshot.nodes)
            result = (executor or AtOnce()).submit(clone.rerank, self._graph(snapshot, base))
        work = base.nodes + self.SITE_WORK * int(table.site[: table.size].max(initial=0))
        return _Reranking(base, work, clone, before, result, due)

    def _has_waiting(self) -> bool:
        """Whether a snapshot would surely have a URL of our own that has not been fetched."""
        table = self._table
        is_waiting = table.flags[: table.size] & (Flag.INCLUDED | Flag.VISITED) == Flag.INCLUDED
        is_waiting &= self._partitioning.owns(slice(table.size))
        return not table.original[: table.size].all(where=is_waiting)

    def _graph(self, snapshot: Snapshot, numbers: FrozenNumbers) -> Graph:
        table = self._table
        is_own = snapshot.column(self._partitioning.owns(slice(table.size)))
        return Graph(
            included=snapshot.included,
            fetched=snapshot.column(table.flagged(Flag.VISITED)),
            depth=snapshot.column(table.depth),
            parent=snapshot.column(table.parent, NO_PARENT),
            site=snapshot.column(table.site),
            edges=snapshot.edges,
            _numbers=numbers,
            _own=None if is_own.all() else is_own,
            _copy_number=numbers.copy,
        )

    def save(self) -> dict[str, Any]:
        try:
            state = json.loads(json.dumps(self.strategy.state))
        except (TypeError, ValueError) as error:
            raise self._fault(error) from error
        return {
            "identity": self._identity,
            "state": state,
            "random": self.strategy.context.random.getstate(),
            "counts": [self._pages, self._links, self._next_rerank],
        }

    def restore(self, saved: Mapping[str, Any]) -> bool:
        """Return whether the saved numbers are this strategy's."""
        if saved["identity"] != self._identity:
            return False
        self.strategy.state = saved["state"]
        version, words, gauss = saved["random"]
        self.strategy.context.random.setstate((version, tuple(words), gauss))
        self._pages, self._links, self._next_rerank = saved["counts"]
        self._is_overdue = self._pages > self._next_rerank + self._background_pages(self._next_rerank)
        return True

    def replay(self) -> None:
        """Show the stored graph to the strategy from the start, as if it had run all along."""
        table = self._table
        self.strategy = type(self.strategy)(self.strategy.context)
        self._pages, self._links, self._next_rerank, self._is_overdue = 0, 0, 1, False
        for column in table.numbers.values():
            column[: table.size] = 0
        for url_id in map(int, np.flatnonzero(table.flagged(Flag.INCLUDED))):
            self.discovered(url_id, self._store.url(url_id))
        for page in self._store.pages():
            self.fetched(page.id, page.url, page.links, Visit(text=page.title.__str__))
            table.forget_changes()  # else their list would grow with the whole graph
        table.touch_all()


def _view(host: Host) -> strategies.Host:
    return strategies.Host(host.key, host.queue.pending, host.fetched)


def _finite(values: Any) -> Any:
    if values is None:
        raise TypeError("it returned None where a number was expected")
    is_finite = isfinite(values) if isinstance(values, (float, int)) else np.isfinite(values).all()
    if not is_finite:
        raise ValueError("it returned NaN or infinity")
    return values
