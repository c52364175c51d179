"""Applies ``CRAWL_KEEP``: prunes at the end of a run, and in short slices while a watch goes on."""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator, Mapping
from math import inf

from scrapy import Request

from crawlproject.frontier.run import CurrentRun
from crawlproject.frontier.table import UrlTable
from crawlproject.maintenance.removal.pruning import Prune
from crawlproject.maintenance.removal.rewriting import Writable
from crawlproject.maintenance.removal.versions import Keep
from crawlproject.model import CrawlError, Mode
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.commits import Committer
from crawlproject.runtime.guard import Guard
from crawlproject.storage import compacting
from crawlproject.storage.archive import Archive
from crawlproject.storage.folder import Folder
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

    def __init__(
        self,
        keep: Keep,
        folder: Folder,
        archive: Archive,
        table: UrlTable,
        run: CurrentRun,
        clock: Callable[[], float],
        attempts: Mapping[Request, Attempt],
        committer: Committer,
        guard: Guard,
    ) -> None:
        self._keep = keep
        self._folder = folder
        self._archive = archive
        self._table = table
        self._run = run
        self._clock = clock
        self._attempts = attempts
        self._committer = committer
        self._guard = guard
        self._pass: Generator[None, None, None] | None = None
        self._due_visit = 0
        self._due_time = 0.0

    def tick(self) -> None:
        if self._run.mode != Mode.WATCH:
            return
        if self._pass is None:
            if self._folder.store.last_visit() < self._due_visit and self._clock() < self._due_time:
                return
            self._pass = self._prune(is_last=False)
        end = time.monotonic() + self.SLICE_SECONDS
        for _ in self._pass:
            if time.monotonic() > end:
                return
        self._pass = None
        [(visits,)] = self._folder.store.select("SELECT count(*) FROM visits")
        growth = max(int(self.GROWTH * visits), self.MIN_VISITS)
        self._due_visit = self._folder.store.last_visit() + growth
        self._due_time = self._clock() + self.MAX_PAUSE

    def close(self) -> None:
        if self._pass:
            self._pass.close()
        if self._run.ended:  # whoever interrupts a run wants it to stop
            deque(self._prune(is_last=True), 0)

    def _prune(self, *, is_last: bool) -> Generator[None, None, None]:
        folder, archive, store, table = self._folder, self._archive, self._folder.store, self._table

        def commit() -> None:
            self._committer.commit(closing=is_last)
            if self._guard.error:
                raise CrawlError(self._guard.error)
            folder.sync_commits()

        if compacting.has_long_log(store, table):  # short runs never finish a sweep of their own
            table.ask_for_sweep()
        commit()
        archive.close()  # the next response starts a new file, so no file that is rewritten is still growing
        busy = min((attempt.visit.record or inf for attempt in self._attempts.values()), default=inf)
        target = Writable(folder.path, store, commit)
        job = Prune(folder.path, store, self._keep, time.time(), target, min_share=self.MIN_SHARE, first_busy=busy)
        yield from job.steps()
        if is_last and (job.result.visits or job.result.records):
            visits, freed = counted(job.result.visits, "old visit"), size(job.result.size)
            logger.info("Pruned %s, and %s of the archive.", visits, freed)
