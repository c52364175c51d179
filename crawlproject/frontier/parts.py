"""Builds the frontier's data structures from a store's last commit."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from math import inf

from crawlproject.frontier.budget import Budget
from crawlproject.frontier.hosts import Hosts, PolitenessSettings
from crawlproject.frontier.intake import Intake
from crawlproject.frontier.owners import Owners
from crawlproject.frontier.partitioning import Partitioning
from crawlproject.frontier.queues import Queues
from crawlproject.frontier.run import CurrentRun, WaitLimit
from crawlproject.frontier.scope import Scope, ScopeSettings
from crawlproject.frontier.scoring import Earlier, Scoring
from crawlproject.frontier.site_budgets import SiteBudgets
from crawlproject.frontier.store import Store
from crawlproject.frontier.transitions import Transitions
from crawlproject.model import Mode
from strategies import Strategy


@dataclass(frozen=True, kw_only=True)
class FrontierSettings:
    politeness: PolitenessSettings = field(default_factory=PolitenessSettings)
    scope: ScopeSettings = field(default_factory=ScopeSettings)
    mode: Mode = Mode.CONTINUE
    max_pages: int = 0
    max_pages_per_host: int = 0
    max_wait: float = inf
    may_stop_early: bool = True
    """If not, every page is fetched anyway, and a strategy must not trade speed for a better order."""


class LoadedState:
    """The URLs, hosts and run of a store's last commit. A worker passes the ``shared_run`` that all workers are in."""

    def __init__(
        self, store: Store, settings: FrontierSettings, clock: Callable[[], float], shared_run: int | None = None
    ) -> None:
        saved = store.load()
        self.store = store
        self.settings = settings
        self.meta = saved.meta
        self.run = CurrentRun(saved.meta, settings.mode, clock(), shared_run)
        self.table = saved.table(logs_whole_rows=shared_run is not None)  # Redis takes only whole rows
        self.hosts = Hosts(settings.politeness, clock)
        self.hosts.restore(saved.sites, saved.hosts, crashed=self.run.crashed)


class Parts:
    """All of the frontier but its features. Those are built on these parts, and then the frontier on both."""

    def __init__(
        self,
        state: LoadedState,
        strategy: Strategy,
        scope: Scope | None = None,
        partitioning: Partitioning | None = None,
        executor: Executor | None = None,
        earlier: Earlier | None = None,
    ) -> None:
        settings, store, table, hosts = state.settings, state.store, state.table, state.hosts
        self.state = state
        self.scope = scope or Scope(settings.scope)
        self.partitioning = partitioning or Partitioning(table)
        self.owners = Owners(self.scope.site_map, lambda n: (store.url(n), table.kind.item(n), table.parent.item(n)))
        if self.owners.is_on:
            hosts.when_joined(lambda site, host: hosts.add_owners(host, self.scope.site_map.at(site.origin)))
        self.budget = Budget(table, settings.max_pages, settings.max_pages_per_host, SiteBudgets(self.owners))
        self.wait_limit = WaitLimit(settings.max_wait, settings.mode, self.budget, hosts.clock)
        self.scoring = Scoring(strategy, table, store, self.partitioning, executor, earlier)
        self.queues = Queues(table, hosts, self.budget, self.wait_limit, self.partitioning, self.scoring.host_score)
        self.intake = Intake(table, store, hosts, self.scope, self.owners, self.queues, self.scoring, self.partitioning)
        self.transitions = Transitions(table, self.queues)
