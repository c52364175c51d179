"""The frontier: leases go out, visits come back, and a commit makes them durable together."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np

from crawlproject.dedup.deduplicator import Deduplicator, DedupSettings
from crawlproject.frontier import opening, recording
from crawlproject.frontier.budget import Budget
from crawlproject.frontier.hosts import Hosts, PolitenessSettings
from crawlproject.frontier.intake import Intake
from crawlproject.frontier.partitioning import Partitioning
from crawlproject.frontier.queues import Queues
from crawlproject.frontier.redirects import Chain, Redirects
from crawlproject.frontier.scope import Scope, ScopeSettings
from crawlproject.frontier.scoring import Earlier, Scoring
from crawlproject.frontier.store import Batch, Run, Store, StoredLinks
from crawlproject.model import (
    TIERS,
    Change,
    Flag,
    Kind,
    Lease,
    Links,
    Mode,
    Reason,
    SitePreparation,
    State,
    Tier,
    Via,
    Visit,
)
from crawlproject.revisit.candidates import RevisitCandidates
from crawlproject.revisit.history import ChangeHistory
from crawlproject.revisit.plans import Refresh, Revisits, Watch
from crawlproject.revisit.settings import RevisitSettings
from strategies import Strategy

_NO_LINKS = StoredLinks(Via.LINK, np.empty(0, np.int32), ())


@dataclass(frozen=True, kw_only=True)
class FrontierSettings:
    politeness: PolitenessSettings = field(default_factory=PolitenessSettings)
    scope: ScopeSettings = field(default_factory=ScopeSettings)
    duplicates: DedupSettings = field(default_factory=DedupSettings)
    revisits: RevisitSettings = field(default_factory=RevisitSettings)
    max_pages: int = 0
    max_pages_per_host: int = 0
    may_stop_early: bool = True
    """If not, every page is fetched anyway, and a strategy must not trade speed for a better order."""


class Sharing(NamedTuple):
    """For a worker: the run that all are in, and how to make its link to the others."""

    run: int
    peers: Callable[["Frontier"], Partitioning]


class Frontier:
    """Opening a store continues its last run, or starts the next if that one has ended or had another mode.

    Between two calls the state is consistent, so it may be committed at any time. What was leased
    at a commit is queued again when it is loaded: a crash repeats a little work and loses none.
    """

    DEPTH_WORK = 4

    def __init__(
        self,
        store: Store,
        strategy: Strategy,
        policy: FrontierSettings,
        clock: Callable[[], float],
        executor: Executor | None = None,
        earlier: Earlier | None = None,
        sharing: Sharing | None = None,
    ) -> None:
        saved = store.load()
        meta = saved.meta
        self.store = store
        self.clock = clock
        self.notes: dict[str, Any] = meta.get("notes", {})
        """Small JSON data that the frontier's users want committed with it."""
        self.resumed = bool(meta.get("urls"))
        self.crashed: bool = meta.get("open", False)
        self.mode = policy.revisits.mode
        is_over = meta.get("ended", True) or meta["mode"] != self.mode
        self.run: int = sharing.run if sharing else meta.get("run", 0) + is_over
        self.new_run: bool = self.run != meta.get("run")
        self._started: float = clock() if self.new_run else meta["started"]
        self.ended = False
        self.stop_reason = ""
        self.prepares_sites = False
        self.progress_at = clock()

        self.table = saved.table()
        self.hosts = Hosts(policy.politeness, clock)
        self.hosts.restore(saved.sites, saved.hosts, crashed=self.crashed)
        self.budget = Budget(policy.max_pages, policy.max_pages_per_host)
        self.scope = Scope(policy.scope, is_shared=sharing is not None)
        self.scoring = Scoring(strategy, self.table, store, executor, earlier)
        self.queues = Queues(self.table, self.hosts, self.budget, self.scoring.host_score)
        self.intake = Intake(self.table, store, self.hosts, self.scope, self.queues, self.scoring)
        self.redirects = Redirects(self.table, store, lambda i: bool(self.revisits and self.revisits.is_stale(i)))
        self.memory = ChangeHistory(policy.revisits.policy, store.copies, self.hosts, meta.get("revisits"))
        self.sieve = Deduplicator(
            policy.duplicates, self.table, store, self.hosts, self.queues, self.scoring, self.intake.index
        )
        self._policy = policy
        self._executor = executor
        self._last_run_pages = meta.get("spent", 0) * self.new_run
        self._plans_anew = False
        self.leases: set[Lease] = set()
        """Those that are out. One that has been taken from here is void, and whatever comes of it is dropped."""
        self.revisits: Revisits | None = None
        self.peers = self.scoring.peers = self.intake.peers = sharing.peers(self) if sharing else None
        if self.peers:
            self.queues.is_elsewhere = self.peers.is_elsewhere
        if self.resumed:
            opening.resume(self, meta)
        if self.mode != Mode.CONTINUE:
            self._plan_revisits()

    def _plan_revisits(self) -> None:
        if self.revisits:
            self.revisits.withdraw()
        rules, self._plans_anew = self._policy.revisits, False
        candidates = RevisitCandidates(rules, self.table, self.store, self.hosts, self.memory, self.run, self.peers)
        parts = candidates, self.table, self.hosts, self.queues, self.budget
        is_watch = self.mode == Mode.WATCH
        self.revisits = Watch(*parts, rules, self._executor) if is_watch else Refresh(*parts, self._last_run_pages)

    def territory_changed(self) -> None:
        self.scoring.rerank_anew()
        self._plans_anew = self.mode != Mode.CONTINUE

    def lease(self, min_tier: int = Tier.LAST) -> Lease | SitePreparation | None:
        """The best thing to do now. ``None`` if everything is waiting, or nothing is left."""
        if self.scoring.rerank():
            self.queues.reorder_all()
        if self.scoring.stalled:
            return None
        while (url_id := self._best(min_tier)) is not None:
            site = self.hosts.sites[self.table.site.item(url_id)]
            host = self.hosts.of(site)
            url = self.store.url(url_id)
            if (self.resumed or self.peers) and (reason := self.intake.still_wanted(url_id, url)):
                self.queues.take(url_id)
                self.budget.release(url_id, spend=False)
                self._settle(url_id, State.SKIPPED, reason)
                continue
            if not self.sieve.admits(url_id, url):
                continue
            if self.prepares_sites and site.prepared_until <= self.clock():
                host.is_preparing = True
                self.queues.reschedule_host(host)
                return SitePreparation(site, host, url_id)
            self.queues.take(url_id)
            if not self.queues.is_free(url_id):
                self.budget.take(url_id, host)
            if host.concurrency > 1 and self._policy.may_stop_early:
                # Only a page is the strategy's choice: seeds and assets are fetched anyway.
                is_chosen = self.table.kind.item(url_id) == Kind.PAGE and not self.table.has(url_id, Flag.SEED)
                host.lease_limit = self.scoring.in_flight(host) if is_chosen else host.concurrency
            if self.revisits:
                self.revisits.leased(url_id)
            host.leases += 1
            host.unsent += 1
            self.leases.add(lease := Lease(url_id, url, self.table.kind.item(url_id), site, host))
            return lease
        return None

    def _best(self, min_tier: int) -> int | None:
        if self._plans_anew:
            self._plan_revisits()
        if not self.budget.has_place:
            min_tier = max(min_tier, Tier.DUE)
        # A satisfied strategy starts no more pages, but those that have started get their assets and retries.
        if self.revisits is None:
            return self.queues.best(max(min_tier, Tier.ASSET) if self.scoring.satisfied else min_tier)
        min_tier = max(min_tier, self.revisits.min_tier())
        best = self.queues.best(min_tier)
        return self.queues.best(min_tier) if self.revisits.prepare(best) else best

    def next_time(self) -> float:
        """When something may next become ready."""
        return min(self.queues.next_time(), self.revisits.next_time() if self.revisits else inf)

    @property
    def pending(self) -> int:
        """How many URLs this run has yet to visit."""
        return self.queues.pending + (self.revisits.unplanned if self.revisits else 0)

    def has_ready(self, min_tier: int = Tier.LAST) -> bool:
        return self._best(min_tier) is not None

    def end_preparation(self, preparation: SitePreparation, prepared_until: float = inf) -> None:
        preparation.site.prepared_until = prepared_until
        preparation.host.is_preparing = False
        self.queues.reschedule_host(preparation.host)

    def sent(self, lease: Lease) -> None:
        """The lease's request has left, or never will."""
        if lease.unsent:
            lease.unsent = False
            lease.host.unsent -= 1
            self.queues.reschedule_host(lease.host)

    def free_host(self, lease: Lease) -> None:
        """Let the host's next task go without waiting for this one's links."""
        self.sent(lease)
        if lease.holds_host:
            lease.holds_host = False
            lease.host.leases -= 1
            self.queues.reschedule_host(lease.host)

    def retry(self, lease: Lease, not_before: float = 0.0, *, keep_place: bool) -> None:
        """Queue a task again. With ``keep_place`` it goes first when due, and keeps its place in the budget."""
        self.free_host(lease)
        if not self._returned(lease):
            return
        self.sieve.dropped(lease.id)
        tier = self.table.tier.item(lease.id)
        if keep_place:
            self.table.tier[lease.id] = max(tier, Tier.CONTINUED)
        else:
            self.table.tier[lease.id] = Tier.PAGE if tier == Tier.CONTINUED else tier
            self._release(lease, spend=False)
        self.queues.add(lease.id, not_before)

    def _returned(self, lease: Lease) -> bool:
        """Return whether it was still valid."""
        is_valid = lease in self.leases
        self.leases.discard(lease)
        return is_valid

    def _release(self, lease: Lease, *, spend: bool) -> None:
        if self.budget.release(lease.id, spend=spend):
            if spend:
                self.table.mark(lease.id, Flag.COUNTED)
                self.hosts.changed_hosts.add(lease.host)
            else:
                self.queues.refunded()

    def finish(self, lease: Lease, visit: Visit) -> None:
        """Take a visit's links, let the strategy score them, and only then free the host."""
        if not self._returned(lease):
            self.free_host(lease)
            return
        table, url_id = self.table, lease.id
        if lease.kind == Kind.CHECK_ONLY and table.kind.item(url_id) != Kind.CHECK_ONLY:  # it is to be read after all
            self.queues.add(url_id)
            self.free_host(lease)
            return
        redirected = visit.reason == Reason.REDIRECTED
        self._release(lease, spend=visit.is_page and not redirected and visit.state != State.SKIPPED)
        is_known = table.has(url_id, Flag.LINKS_SCORED) or (
            table.has(url_id, Flag.REVISIT) and table.has(url_id, Flag.VISITED)
        )
        before = self.store.links(url_id) if is_known and (self.revisits or visit.change) else None
        self._settle(url_id, visit.state, visit.reason)
        if table.has(url_id, Flag.SEED):
            self.intake.adopt_seed(url_id)
        stored = [self.intake.add_links(url_id, links) for links in visit.links]
        if visit.moved_to:
            self.intake.add_links(url_id, Links(Via.REDIRECT, [visit.moved_to]))
        self.sieve.finish(lease, visit, stored)
        followed = _followed(before or []) if visit.keeps_links else _followed(stored)
        visit.keeps_links |= visit.change == Change.UNCHANGED and _same(before or [], stored)
        recording.record(self, lease, visit, stored)
        if self.peers:
            self.peers.visited(url_id, visit, stored, followed.ids, _followed(before or []).ids)
            if before == [] and visit.change == Change.UNCHANGED:  # they are in another worker's folder
                before = stored

        if visit.state in (State.DONE, State.AWAITING):
            if table.has(url_id, Flag.INCLUDED) and (before is not None or not is_known):
                lease.host.fetched += before is None
                old = None if before is None else _followed(before).ids
                for ids in self.scoring.fetched(url_id, lease.url, followed, visit.text, old):
                    self.queues.reorder(ids)
            table.mark(url_id, Flag.VISITED if redirected else Flag.VISITED | Flag.LINKS_SCORED)
        if redirected and followed.via == Via.REDIRECT:
            self._continue(url_id, followed.ids.item(0), visit)
        else:
            self.redirects.forget(url_id)
        if visit.reason == Reason.NOT_AN_ASSET and table.kind.item(url_id) != lease.kind:
            self.queues.add(url_id)  # a link to it was found while it was in flight
        self.intake.settle_depths(self.DEPTH_WORK)
        self.free_host(lease)
        self.progress_at = self.clock()

    def _settle(self, url_id: int, state: int, reason: Reason) -> None:
        table = self.table
        table.set_state(url_id, state, reason)
        if table.has(url_id, Flag.REVISIT):
            table.unmark(url_id, Flag.REVISIT)
            table.tier[url_id] = TIERS[table.kind.item(url_id)]

    def _continue(self, source: int, target: int, visit: Visit) -> None:
        """A redirect's target goes next, and so takes the place in the budget that its source gave back."""
        table = self.table
        is_plain_url = not table.has(target, Flag.STORED_REQUEST | Flag.MEMORY_REQUEST)  # else Scrapy counts the hops
        if is_plain_url:
            self.arrive(target, self.redirects.leave(source, target, sets_cookie=visit.sets_cookie))
        if table.state.item(target) in (State.QUEUED, State.ELSEWHERE):
            self.intake.raise_priority(target, table.priority.item(source))
            self.queues.set_tier(target, max(table.tier.item(target), Tier.CONTINUED))
        if table.state.item(target) != State.QUEUED:
            self.redirects.forget(target)

    def arrive(self, target: int, chain: Chain) -> None:
        """A chain of redirects has reached a URL, which may have to be fetched again."""
        if self.peers and self.peers.is_elsewhere(target):
            self.peers.redirected(target, chain)
        elif self.redirects.arrive(target, chain):
            self.queues.add(target)
        elif self.revisits and self.table.reason.item(target) == Reason.REDIRECTED:
            self.revisits.ask_for(target)  # where it led may no longer hold

    def catch_up(self) -> bool:
        """Do the bookkeeping that may still queue URLs. Return whether there was any."""
        if not self.intake.depths_settled:
            self.intake.settle_depths(5000)
            return True
        if self.sieve.catch_up():
            return True
        return not self.intake.is_judged and self.intake.judge_skipped() > 0

    def commit(self, *, closing: bool = False) -> None:
        meta = {
            "urls": self.table.size,
            "run": self.run,
            "mode": self.mode,
            "started": self._started,
            "ended": self.ended,
            "open": not closing,
            **opening.saved_settings(self),
            "revisits": self.memory.save(),
            "notes": self.notes,
        }
        run = Run(self.run, self.mode, self._started, self.clock() if self.ended else None, self.stop_reason)
        batch = Batch(meta, self.table.changes(complete=closing), *self.hosts.changes(), run)
        if self.peers:
            self.peers.committing(batch)
        self.store.commit(batch)


def _same(old: list[StoredLinks], new: list[StoredLinks]) -> bool:
    return [(via, ids.tobytes()) for via, ids, _ in old] == [(via, ids.tobytes()) for via, ids, _ in new]


def _followed(stored: list[StoredLinks]) -> StoredLinks:
    return next((links for links in stored if links.via <= Via.REDIRECT), _NO_LINKS)
