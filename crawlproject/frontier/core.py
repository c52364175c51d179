"""The frontier: leases go out, visits come back, and a commit makes them durable together."""

from collections.abc import Sequence

import numpy as np

from crawlproject.frontier import resuming
from crawlproject.frontier.filters import Demote, UrlFilter, Withhold
from crawlproject.frontier.hosts import Host, Site
from crawlproject.frontier.leases import Lease, SitePreparation
from crawlproject.frontier.parts import Parts
from crawlproject.frontier.redirects import Chain, Redirects
from crawlproject.frontier.revisits import RevisitPlan
from crawlproject.frontier.store import Batch, Run, StoredLinks
from crawlproject.model import NO_PARENT, TIERS, Change, Flag, Kind, Reason, State, Tier, Via, Visit
from strategies.contract import Ids

_NO_LINKS = StoredLinks(Via.LINK, np.empty(0, np.int32), ())


class Frontier:
    """Knows every URL of a crawl, and hands out the best one whose host is ready.

    Between two calls its state is consistent, so it may be committed at any time. What was leased at a commit is
    queued again when that is loaded: a crash repeats a little work and loses none.
    """

    DEPTH_WORK = 4
    """After each visit, this many pages pass a smaller depth on to their links."""

    def __init__(self, parts: Parts, filters: Sequence[UrlFilter] = (), revisits: RevisitPlan | None = None) -> None:
        state = parts.state
        self.store, self.run, self.table, self.hosts = state.store, state.run, state.table, state.hosts
        self.scope, self.budget, self.wait_limit = parts.scope, parts.budget, parts.wait_limit
        self.scoring, self.queues, self.intake = parts.scoring, parts.queues, parts.intake
        self.transitions, self.owners = parts.transitions, parts.owners
        self.clock = state.hosts.clock
        self.filters = filters
        self.revisits = revisits or RevisitPlan()
        self.redirects = Redirects(self.table, self.store, self.revisits.is_stale)
        self.leases: set[Lease] = set()
        """Those that are out. One that has been taken from here is void, and whatever comes of it is dropped."""
        self._partitioning = parts.partitioning
        self._may_stop_early = state.settings.may_stop_early
        self._is_plan_outdated = False
        if self.run.resumed:
            resuming.resume(parts, filters, self.revisits)
        self.revisits.restart()

    # Work goes out.

    def lease(self, min_tier: int = Tier.LAST, *, prepares_sites: bool = False) -> Lease | SitePreparation | None:
        """Return the best thing to do now, or ``None`` if everything is waiting or nothing is left."""
        if self.scoring.rerank():
            self.queues.reorder_all()
        if self.scoring.stalled:
            return None
        while (url_id := self._best(min_tier)) is not None:
            site = self.hosts.sites[self.table.site.item(url_id)]
            host = self.hosts.of(site)
            url = self.store.url(url_id)
            if objection := self._objection(url_id, url):
                self._hold_back(url_id, url, objection)
                continue
            if self.owners.is_on and self.table.kind.item(url_id) == Kind.PAGE:
                # Its site may have come to this host by a redirect or a link.
                self.hosts.add_owners(host, [self.owners.of(url_id) or self.scope.site_map.rest])
            if (prepares_sites or site.doubt) and site.prepared_until <= self.clock():
                return self.begin_preparation(site, url_id)
            return self._take(url_id, url, site, host)
        return None

    def lease_url(self, url_id: int) -> Lease:
        """Lease a URL that is at rest or queued, out of turn and whatever the scope says, to replay a stored visit."""
        url, site = self.store.url(url_id), self.hosts.sites[self.table.site.item(url_id)]
        if self.table.state.item(url_id) != State.QUEUED:
            if self.table.has(url_id, Flag.VISITED):
                self.queues.add_revisits(np.array([url_id], np.int32), Tier.REVISIT)
            else:
                self.intake.admit(url_id, url)
        return self._take(url_id, url, site, self.hosts.of(site))

    def begin_preparation(self, site: Site, url_id: int) -> SitePreparation:
        """Hold a site's host until :meth:`end_preparation`."""
        host = self.hosts.of(site)
        host.is_preparing = True
        self.queues.reschedule_host(host)
        return SitePreparation(site, host, url_id)

    def _best(self, min_tier: int) -> int | None:
        if self._is_plan_outdated:
            self._is_plan_outdated = False
            self.revisits.restart()
        if not self.budget.has_place:
            min_tier = max(min_tier, Tier.DUE)
        min_tier = max(min_tier, self.revisits.min_tier(is_satisfied=self.scoring.satisfied))
        best = self.queues.best(min_tier)
        return self.queues.best(min_tier) if self.revisits.fill(best) else best

    def _objection(self, url_id: int, url: str) -> Withhold | Demote | None:
        if reason := self.intake.current_skip_reason(url_id, url):  # the scope may have narrowed since it was queued
            return Withhold(reason)
        for url_filter in self.filters:
            if objection := url_filter.check(url_id, url):
                return objection
        return None

    def skip_if_denied(self, url_id: int) -> bool:
        """Skip a queued URL before its turn if a pattern denies it now. Return whether one does."""
        url = self.store.url(url_id)
        is_denied = self.intake.current_skip_reason(url_id, url) == Reason.DENIED
        if is_denied:
            self._hold_back(url_id, url, Withhold(Reason.DENIED))
        return is_denied

    def _hold_back(self, url_id: int, url: str, objection: Withhold | Demote) -> None:
        if isinstance(objection, Demote):
            self.queues.set_tier(url_id, objection.tier)
            self.queues.reschedule_host(self.queues.host_of(url_id))
            return
        self.queues.take(url_id)
        if self.budget.release(url_id, spend=False):
            self.queues.refunded()
        self._settle(url_id, State.SKIPPED, objection.reason)
        if objection.original is not None:
            self.transitions.set_original(url_id, objection.original)
            self.scoring.merged(url_id, url)  # the original has been fetched, so no queue changes

    def _take(self, url_id: int, url: str, site: Site, host: Host) -> Lease:
        kind = self.table.kind.item(url_id)
        self.queues.take(url_id)
        if not self.budget.is_free(url_id):
            self.budget.take(url_id, host)
        if host.concurrency > 1 and self._may_stop_early:
            # Only a page is the strategy's choice: seeds and assets are fetched anyway.
            is_chosen = kind == Kind.PAGE and not self.table.has(url_id, Flag.SEED)
            host.lease_limit = self.scoring.in_flight(host) if is_chosen else host.concurrency
        self.revisits.leased(url_id)
        host.leases += 1
        host.unsent += 1
        lease = Lease(url_id, url, kind, site, host, owner=self.owners.of(url_id), is_guess=self.table.is_guess(url_id))
        self.leases.add(lease)
        return lease

    def next_time(self) -> float:
        """Return when something may next become ready."""
        return min(self.queues.next_time(), self.revisits.next_time())

    @property
    def pending(self) -> int:
        """How many URLs this run has yet to visit."""
        return self.queues.pending + self.revisits.unplanned()

    def pending_guesses(self) -> int:
        """Return how many of the pending URLs are only guesses at a sitemap's address. It reads the whole table."""
        ids = np.flatnonzero(self.table.guesses()).astype(np.int32)
        is_queued = np.isin(self.table.state[ids], (State.QUEUED, State.DEFERRED))
        return int(is_queued.sum()) + self.revisits.unplanned(ids)

    def has_ready(self, min_tier: int = Tier.LAST) -> bool:
        return self._best(min_tier) is not None

    def hosts_moved(self) -> None:
        """Rank and plan anew, because hosts have come from other workers or gone to them."""
        self.scoring.rerank_anew()
        self.budget.sites.recount(self.hosts.hosts)
        self._is_plan_outdated = True

    def catch_up(self) -> bool:
        """Do the bookkeeping that may still queue URLs. Return whether there was any."""
        if not self.intake.depths.are_settled:
            self.intake.depths.settle(5000)
            return True
        if any(url_filter.reconsider() for url_filter in self.filters):
            return True
        return not self.intake.is_judged and self.intake.judge_skipped() > 0

    # Work comes back.

    def end_preparation(self, preparation: SitePreparation, prepared_until: float) -> None:
        preparation.site.prepared_until = prepared_until
        preparation.host.is_preparing = False
        self.queues.reschedule_host(preparation.host)

    def sent(self, lease: Lease) -> None:
        """Note that a lease's request has left, or never will."""
        if lease.unsent:
            lease.unsent = False
            lease.host.unsent -= 1
            self.queues.reschedule_host(lease.host)

    def free_host(self, lease: Lease) -> None:
        """Let the host's next URL go without waiting for this one's links."""
        self.sent(lease)
        if lease.holds_host:
            lease.holds_host = False
            lease.host.leases -= 1
            self.queues.reschedule_host(lease.host)

    def retry(self, lease: Lease, not_before: float = 0.0, *, keep_place: bool) -> None:
        """Queue a leased URL again. With ``keep_place`` it goes first when due, and keeps its place in the budget."""
        self.free_host(lease)
        if not self.cancel(lease):
            return
        tier = self.table.tier.item(lease.id)
        if keep_place:
            self.table.tier[lease.id] = max(tier, Tier.CONTINUED)
        else:
            self.table.tier[lease.id] = Tier.PAGE if tier == Tier.CONTINUED else tier
            self._release(lease, spend=False)
        self.queues.add(lease.id, not_before)

    def cancel(self, lease: Lease) -> bool:
        """Make a lease void, and return whether it was still valid. The caller gives its URL another state."""
        if lease not in self.leases:
            return False
        self.leases.remove(lease)
        for url_filter in self.filters:
            url_filter.forget(lease)
        return True

    def _release(self, lease: Lease, *, spend: bool) -> None:
        if not self.budget.release(lease.id, spend=spend):
            return
        if spend:
            self.table.mark(lease.id, Flag.COUNTED)
            self.hosts.changed_hosts.add(lease.host)
        else:
            self.queues.refunded()

    def finish(self, lease: Lease, visit: Visit) -> None:
        """Store a visit, add and score its links, and only then free the host."""
        is_to_be_read = lease.kind == Kind.CHECK_ONLY and self.table.kind.item(lease.id) != Kind.CHECK_ONLY
        if is_to_be_read and self.cancel(lease):
            self.queues.add(lease.id)
        if lease in self.leases:
            self.leases.remove(lease)
            self._take_visit(lease, visit)
            self.intake.depths.settle(self.DEPTH_WORK)
            self.wait_limit.restart()
        self.free_host(lease)

    def _take_visit(self, lease: Lease, visit: Visit) -> None:
        table, url_id = self.table, lease.id
        redirected = visit.reason == Reason.REDIRECTED
        self._release(lease, spend=visit.is_page and not redirected and visit.state != State.SKIPPED)
        is_known = self._is_known(url_id)
        before = self.store.links(url_id) if is_known and (self.run.revisits or visit.change) else None
        self._settle(url_id, visit.state, visit.reason)

        stored = self._add_links(url_id, visit)
        for url_filter in self.filters:
            url_filter.learn(lease, visit, stored)
        followed = _followed(before or []) if visit.keeps_links else _followed(stored)
        is_unchanged = visit.change == Change.UNCHANGED
        visit.keeps_links |= is_unchanged and _same(before or [], stored)
        number = self.store.add_visit(url_id, self.run.number, self.clock(), visit, stored)
        self.revisits.visited(lease, visit, number, stored)
        if before and visit.change == Change.CHANGED:
            self.revisits.links_gained(_gained(before, stored))
        self._partitioning.forward_visit(url_id, visit, stored, followed.ids, _followed(before or []).ids)

        if before == [] and is_unchanged and self._partitioning.is_shared:  # they may be in another worker's folder
            before = stored
        if visit.state in (State.DONE, State.AWAITING):
            if table.has(url_id, Flag.INCLUDED) and (before is not None or not is_known):
                self._score(lease, visit, followed, before)
            table.mark(url_id, Flag.VISITED if redirected else Flag.VISITED | Flag.LINKS_SCORED)
        if redirected and followed.via == Via.REDIRECT:
            self._follow_redirect(url_id, followed.ids.item(0), visit)
        else:
            self.redirects.forget(url_id)
        if visit.reason in (Reason.NOT_AN_ASSET, Reason.NO_SITEMAP) and table.kind.item(url_id) != lease.kind:
            self.queues.add(url_id)  # a link to it was found while it was in flight

    def _is_known(self, url_id: int) -> bool:
        """Return whether the strategy has seen an earlier visit of this URL."""
        table = self.table
        is_revisit = table.has(url_id, Flag.REVISIT) and table.has(url_id, Flag.VISITED)
        return is_revisit or table.has(url_id, Flag.LINKS_SCORED)

    def _settle(self, url_id: int, state: int, reason: Reason) -> None:
        table = self.table
        table.set_state(url_id, state, reason)
        if table.has(url_id, Flag.REVISIT):
            table.unmark(url_id, Flag.REVISIT)
            table.tier[url_id] = TIERS[table.kind.item(url_id)]

    def _add_links(self, url_id: int, visit: Visit) -> list[StoredLinks]:
        if self.table.has(url_id, Flag.SEED):
            self.intake.seeds.adopt(url_id)
            url = self.store.url(url_id)
            if self.table.parent.item(url_id) != NO_PARENT and not self.scope.takes_in(url):  # such as a login page
                visit.links = [links for links in visit.links if links.via != Via.GUESSED]
        return [self.intake.add_links(url_id, links) for links in visit.links]

    def _score(self, lease: Lease, visit: Visit, followed: StoredLinks, before: list[StoredLinks] | None) -> None:
        old = None if before is None else _followed(before).ids
        lease.host.fetched += old is None
        for ids in self.scoring.fetched(lease.id, lease.url, followed, visit, old):
            self.queues.reorder(ids)

    def _follow_redirect(self, source: int, target: int, visit: Visit) -> None:
        """Let a redirect's target go next, so that it takes the place in the budget that its source gave back."""
        table = self.table
        if not table.has(target, Flag.STORED_REQUEST | Flag.MEMORY_REQUEST):  # else Scrapy counts the hops
            self.arrive(target, self.redirects.leave(source, target, sets_cookie=visit.sets_cookie))
        if table.state.item(target) in (State.QUEUED, State.ELSEWHERE):
            self.intake.raise_priority(target, table.priority.item(source))
            self.queues.set_tier(target, max(table.tier.item(target), Tier.CONTINUED))
        if table.state.item(target) != State.QUEUED:
            self.redirects.forget(target)

    def arrive(self, target: int, chain: Chain) -> None:
        """Note that a chain of redirects has reached a URL, and queue that again if it must be fetched again."""
        if self._partitioning.is_elsewhere(target):
            self._partitioning.forward_redirect(target, chain)
        elif self.redirects.arrive(target, chain):
            self.queues.add(target)
        elif self.table.reason.item(target) == Reason.REDIRECTED:
            self.revisits.ask_for(target)  # where it led may no longer hold

    def commit(self, *, closing: bool = False) -> None:
        """Make all that has happened durable. The next process goes on from here, in :func:`resuming.resume`."""
        meta = {
            "urls": self.table.size,
            "open": not closing,
            "spent": self.budget.spent,
            "scope": self.scope.settings.fingerprint(),
            "judged": self.intake.is_judged,
            "seed_addresses": sorted(self.scope.seed_addresses),
            "strategy": self.scoring.save(),
        }
        if self.owners.is_on or "site_map" in self.run.notes:
            self.run.notes["site_map"] = list(self.scope.site_map.history)
        meta |= self.run.save() | self.revisits.save()
        for url_filter in self.filters:
            meta |= url_filter.save()
        run = self.run
        row = Run(run.number, run.mode, run.started, self.clock() if run.ended else None, run.stop_reason)
        batch = Batch(meta, self.table.dirty_rows(complete=closing), *self.hosts.changes(), row)
        self._partitioning.committing(batch)
        self.store.commit(batch)


def _same(old: list[StoredLinks], new: list[StoredLinks]) -> bool:
    return [(via, ids.tobytes()) for via, ids, _ in old] == [(via, ids.tobytes()) for via, ids, _ in new]


def _gained(old: list[StoredLinks], new: list[StoredLinks]) -> Ids:
    """Return the targets of the links that are new, whether or not they may be followed, in page order."""
    before, now = (
        np.concatenate([_NO_LINKS.ids, *(ids for via, ids, _ in links if via in (Via.LINK, Via.NOFOLLOW))])
        for links in (old, new)
    )
    return now.compress(~np.isin(now, before))


def _followed(stored: list[StoredLinks]) -> StoredLinks:
    return next((links for links in stored if links.via <= Via.REDIRECT), _NO_LINKS)
