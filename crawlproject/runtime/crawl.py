"""One running crawl, as the scheduler, the middlewares, the pipelines and our spiders share it."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from scrapy import Request
from scrapy.crawler import Crawler

from crawlproject._compat.hooks import Engine, Result
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.failures import FailurePolicy
from crawlproject.options import Options
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.commits import Committer
from crawlproject.runtime.components import Components
from crawlproject.runtime.coordinator import Coordinator
from crawlproject.runtime.credentials import SeedCredentials
from crawlproject.runtime.delivery.undelivered import Undelivered
from crawlproject.runtime.guard import Guard
from crawlproject.runtime.probing import RenderProbe
from crawlproject.runtime.robots import RobotsCache
from crawlproject.runtime.secrets import Secrets
from crawlproject.runtime.sessions import Sessions
from crawlproject.runtime.side_requests import SideRequests
from crawlproject.runtime.totals import Totals, read_totals
from crawlproject.steps import HoldingStep, ResponseStep
from crawlproject.steps.reading import PageReader
from crawlproject.storage.archive import Archive
from crawlproject.storage.erasures import Erasures
from crawlproject.storage.folder import Folder
from crawlproject.storage.sqlite import SqliteStore


@dataclass(kw_only=True, eq=False)
class Crawl:
    """The parts of one crawl. ``runtime/assembly.py`` builds them."""

    crawler: Crawler
    options: Options
    engine: Engine
    guard: Guard
    folder: Folder | None
    store: SqliteStore
    archive: Archive | None
    frontier: Frontier
    robots: RobotsCache
    reader: PageReader
    steps: Sequence[ResponseStep]
    holder: HoldingStep
    failures: FailurePolicy
    sessions: Sessions
    erased: Erasures
    secrets: Secrets
    credentials: SeedCredentials
    side_requests: SideRequests
    committer: Committer
    coordinator: Coordinator
    resources: ExitStack
    earlier_seeds: Sequence[str]
    """Those of the link check that this one replaces."""

    components: Components = field(default_factory=Components)
    attempts: dict[Request, Attempt] = field(default_factory=dict)
    """Those under way, by their scheduled requests."""
    render_probe: RenderProbe | None = None
    cut_short: bool = False
    """Whether a download was dropped in order to stop, so that pages still in the spider may lack something."""
    totals: Totals = field(default_factory=Totals)
    undelivered: Undelivered = field(default_factory=Undelivered)

    def attempt_behind(self, result: Result | None) -> Attempt | None:
        """Return the attempt of a response in the spider's hands. A middleware may have replaced its ``request``."""
        request = self.engine.request_behind(result)
        return self.attempts.get(request) if request else None

    def attempt_at(self, url: object) -> Attempt | None:
        """Return the attempt whose page at this URL is in the spider's hands, if there is one."""
        return next((one for one in self.attempts.values() if one.lease.url == url and one.response is not None), None)

    def close(self, ended_for: str = "", tidy: Callable[[], None] = lambda: None) -> None:
        """Make the last commit. If the run has ended, the other workers are told the reason that it ``ended_for``.

        ``tidy`` is called once the totals have been read, while the folder is still open.
        """
        self.committer.commit(closing=True)
        if self.folder and self.guard.error is None and not self.guard.is_closed:
            with self.guard:
                self.coordinator.leave(ended_for)
                run, is_check = self.frontier.run.number, self.options.profile.checks_links
                self.totals = read_totals(self.folder, run, is_check=is_check)
                tidy()
        self.guard.is_closed = True
        with suppress(OSError, sqlite3.Error):  # all that matters is committed, or has been reported
            self.resources.close()
