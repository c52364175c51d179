"""Applies ``CRAWL_KEEP``: prunes at the end of a run, and in short slices while a watch goes on."""

import logging
import time
from collections import deque
from collections.abc import Generator
from math import inf

from crawlproject.maintenance.removal.pruning import Prune
from crawlproject.maintenance.removal.rewriting import Writable
from crawlproject.maintenance.removal.versions import Keep
from crawlproject.model import CrawlError, Mode
from crawlproject.runtime.crawl import Crawl
from crawlproject.storage import compacting
from crawlproject.wording import counted, size

logger = logging.getLogger(__name__)


class Retention:
    """Keeps everything. It stands in while ``CRAWL_KEEP`` is not set."""

    def tick(self) -> None:
        """Do a little work, if any is due."""

    def close(self) -> None:
        """Finish, once the run's last visit is stored and its news is counted."""


class Pruner(Retention):
    SLICE_SECONDS = 0.05
    MIN_VISITS = 200
    GROWTH = 0.25
    """A pass reads all visits, so the next one waits until they have grown by this share, or for a day."""
    MAX_PAUSE = 86_400.0
    MIN_SHARE = 0.2
    """A file is rewritten once that frees this share of it. Else one old page would cost a gigabyte of writing."""

    def __init__(self, crawl: Crawl, keep: Keep) -> None:
        self._crawl = crawl
        self._keep = keep
        self._pass: Generator[None, None, None] | None = None
        self._due_visit = 0
        self._due_time = 0.0

    def _value(self, query: str) -> int:
        return int(next(self._crawl.store.select(query))[0] or 0)

    def tick(self) -> None:
        frontier = self._crawl.frontier
        if frontier.run.mode != Mode.WATCH:
            return
        if self._pass is None:
            if self._value("SELECT max(id) FROM visits") < self._due_visit and frontier.clock() < self._due_time:
                return
            self._pass = self._prune(is_last=False)
        end = time.monotonic() + self.SLICE_SECONDS
        for _ in self._pass:
            if time.monotonic() > end:
                return
        self._pass = None
        growth = max(int(self.GROWTH * self._value("SELECT count(*) FROM visits")), self.MIN_VISITS)
        self._due_visit = self._value("SELECT max(id) FROM visits") + growth
        self._due_time = frontier.clock() + self.MAX_PAUSE

    def close(self) -> None:
        if self._pass:
            self._pass.close()
        if self._crawl.frontier.run.ended:  # whoever interrupts a run wants it to stop
            deque(self._prune(is_last=True), 0)

    def _prune(self, *, is_last: bool) -> Generator[None, None, None]:
        crawl = self._crawl
        folder, archive, store, table = crawl.folder, crawl.archive, crawl.store, crawl.frontier.table
        assert folder is not None and archive is not None

        def commit() -> None:
            crawl.committer.commit(closing=is_last)
            if crawl.guard.error:
                raise CrawlError(crawl.guard.error)
            folder.sync_commits()

        if compacting.has_long_log(store, table):  # short runs never finish a sweep of their own
            table.ask_for_sweep()
        commit()
        archive.close()  # the next response starts a new file, so no file that is rewritten is still growing
        busy = min((attempt.visit.record or inf for attempt in crawl.attempts.values()), default=inf)
        target = Writable(folder.path, store, commit)
        job = Prune(folder.path, store, self._keep, time.time(), target, min_share=self.MIN_SHARE, first_busy=busy)
        yield from job.steps()
        if is_last and (job.result.visits or job.result.records):
            visits, freed = counted(job.result.visits, "old visit"), size(job.result.size)
            logger.info("Pruned %s, and %s of the archive.", visits, freed)


def retention_of(crawl: Crawl) -> Retention:
    keep = crawl.options.keep
    return Pruner(crawl, keep) if keep and crawl.folder else Retention()
