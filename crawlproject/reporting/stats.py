"""Keeps a crawl's figures in Scrapy's stats, where monitors and metrics exporters read them."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from scrapy.utils.asyncio import create_looping_call

from crawlproject.model import Change, Reason
from crawlproject.reporting.assets import FailedAssets
from crawlproject.reporting.unrendered import Unrendered
from crawlproject.runtime.crawl import Crawl

T = TypeVar("T")


class Sweep(Generic[T]):
    """Measures a growing sequence one slice at a time, so that a step costs the same however long that is."""

    def __init__(self, length: Callable[[], int], measure: Callable[[int, int], T], step: int) -> None:
        self._length = length
        self._measure = measure
        self._step = step
        self._next = 0
        self.results: dict[int, T] = {}
        """The latest result for each slice, by its start."""

    def advance(self) -> None:
        if self._next >= self._length():
            self._next = 0
        self._update(self._next)
        self._next += self._step

    def complete(self) -> None:
        for start in range(0, self._length(), self._step):
            self._update(start)

    def _update(self, start: int) -> None:
        self.results[start] = self._measure(start, min(start + self._step, self._length()))


class CrawlStats:
    """Updates the ``crawl/`` keys each second, and a last time before ``spider_closed`` is sent."""

    SECONDS = 1.0
    URLS_AT_ONCE = 1_000_000
    SITES_AT_ONCE = 20_000

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._frontier = frontier = crawl.frontier
        self._reasons = Sweep(lambda: frontier.table.size, self._count_reasons, self.URLS_AT_ONCE)
        self._paused = Sweep(lambda: len(frontier.hosts.sites), self._find_paused, self.SITES_AT_ONCE)
        self._changes = Counter(crawl.store.count_changes(frontier.run.number))
        (self._last_visit,) = next(crawl.store.select("SELECT coalesce(max(id), 0) FROM visits"))
        self._unrendered = Unrendered(crawl)
        self._assets = FailedAssets(crawl)
        self._failed_assets = Sweep(lambda: frontier.table.size, self._assets.between, self.URLS_AT_ONCE)
        self._published: dict[str, int] = {}
        self._count_all(frontier.queues.pending)
        self._ticker = create_looping_call(self._tick)
        self._ticker.start(self.SECONDS, now=False)
        # Scrapy's own scheduler doesn't tell its queue of the end.
        crawl.engine.around_closing(self._closing)

    def _tick(self) -> None:
        with self._crawl.guard:
            self._reasons.advance()
            self._paused.advance()
            self._failed_assets.advance()
            self._count_new_changes()
            self._publish(self._frontier.queues.pending)

    async def _closing(self, close_pipelines: Callable[[], Awaitable[None]]) -> None:
        if self._ticker.running:
            self._ticker.stop()
        with self._crawl.guard:
            self._count_new_changes()
            self._count_all(self._frontier.pending - self._frontier.pending_guesses())
        await close_pipelines()

    def finish(self) -> None:
        """Publish the figures of the summary, now that the crawl has closed."""
        if self._crawl.folder and self._crawl.guard.error is None:
            news = self._crawl.totals.news
            self._changes = Counter(
                {Change.NEW: news.new, Change.CHANGED: news.changed, Change.GONE: news.gone.total()}
            )
            self._count_all(self._frontier.pending - self._frontier.pending_guesses())

    def _count_all(self, queued: int) -> None:
        self._reasons.complete()
        self._paused.complete()
        self._failed_assets.complete()
        self._publish(queued)

    def _count_reasons(self, start: int, end: int) -> NDArray[np.intp]:
        return np.bincount(self._frontier.table.reason[start:end], minlength=256)

    def _find_paused(self, start: int, end: int) -> set[str]:
        """Return the hosts of those of these sites that are down, or whose host has asked us to wait."""
        hosts, now = self._frontier.hosts, self._frontier.clock()
        return {
            hosts.of(site).key
            for site in hosts.sites[start:end]
            if site.is_down(now) or (site.host and site.host.paused_until > now)
        }

    def _count_new_changes(self) -> None:
        query = "SELECT change, count(*), max(id) FROM visits WHERE id > :last GROUP BY change"
        for change, count, last in list(self._crawl.store.select(query, last=self._last_visit)):
            self._changes[change] += count
            self._last_visit = max(self._last_visit, last)

    def _publish(self, queued: int) -> None:
        stats, figures = self._crawl.crawler.stats, self._figures(queued)
        for key, value in figures.items() - self._published.items():  # a collector may send each one away
            stats.set_value(key, value)
        for key in self._published.keys() - figures.keys():
            stats.get_stats().pop(key, None)
        self._published = figures

    def _figures(self, queued: int) -> dict[str, int]:
        budget = self._frontier.budget
        counts = sum(self._reasons.results.values(), np.zeros(256, np.intp)).tolist()
        counts[Reason.NO_SITEMAP] = 0  # nothing was left out
        figures = {
            "crawl/urls": self._frontier.table.size,
            "crawl/queued": queued,
            "crawl/pages": budget.spent,
            "crawl/paused_hosts": len(set().union(*self._paused.results.values())),
            "crawl/skipped": sum(counts[Reason.OUT_OF_SCOPE : Reason.DOWNLOAD_ERROR]),
            "crawl/parked": counts[Reason.PARKED],
            "crawl/failed": sum(counts[Reason.DOWNLOAD_ERROR :]),
        }
        if self._unrendered or "crawl/needs_scripts" in self._published:
            figures["crawl/needs_scripts"] = len(self._unrendered)
        if self._assets.is_on:
            figures["crawl/failed_assets"] = sum(map(len, self._failed_assets.results.values()))
        if budget.pages:
            figures["crawl/budget_left"] = max(budget.pages - budget.elsewhere - budget.spent, 0)
        for change in (Change.NEW, Change.CHANGED, Change.GONE):
            figures[f"crawl/changes/{change.name.lower()}"] = self._changes[change]
        for reason in Reason:
            group = "failed" if reason >= Reason.DOWNLOAD_ERROR else "skipped"
            key = f"crawl/{group}/{reason.name.lower()}"
            if reason >= Reason.OUT_OF_SCOPE and (counts[reason] or key in self._published):
                figures[key] = counts[reason]
        return figures
