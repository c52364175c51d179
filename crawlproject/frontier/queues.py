"""All hosts' queues: the best ready host, then its best URL."""

from collections.abc import Callable, Iterator
from heapq import heapify, heappop, heappush
from itertools import chain
from math import inf
from typing import Any, NamedTuple

import numpy as np

from crawlproject.frontier.budget import Budget
from crawlproject.frontier.host_index import HostIndex
from crawlproject.frontier.hosts import Host, Hosts, Site
from crawlproject.frontier.partitioning import Partitioning
from crawlproject.frontier.queue import Entry, best_of_each, entries, entry, sort_keys
from crawlproject.frontier.run import WaitLimit
from crawlproject.frontier.table import UrlTable
from crawlproject.model import State, Tier
from strategies.contract import Ids


class Wait(NamedTuple):
    """Work that only time holds back."""

    who: str
    until: float
    trouble: str
    """Empty for an ordinary gap or retry; else why the other side keeps us waiting."""
    pending: int
    site: Site | None = None
    """Set if the wait is our own back-off from this site, which may be shortened."""


class Queues:
    """Chooses the next URL from the queues of all hosts.

    A host with work is listed in one heap, as ready, sleeping or overdue, unless it is busy.
    A listing is valid while it is the host's own ``listing``; the others are dropped as they are met.
    """

    CHUNK = 1 << 20
    """How many URLs a pass over the table takes at a time, to spare memory."""

    def __init__(
        self,
        table: UrlTable,
        hosts: Hosts,
        budget: Budget,
        wait_limit: WaitLimit,
        partitioning: Partitioning,
        host_score: Callable[[Host], float] | None,
    ) -> None:
        self._deadline = wait_limit.deadline
        self._is_elsewhere = partitioning.is_elsewhere
        self._table = table
        self._hosts = hosts
        self._budget = budget
        self._host_score = host_score
        self._clock = hosts.clock
        self._ready: list[tuple[Any, ...]] = []
        self._sleeping: list[tuple[Any, ...]] = []
        self._retries: list[tuple[float, int]] = []
        self._paused: list[tuple[float, int]] = []
        self._overdue: list[tuple[float, int]] = []
        self._overdue_hosts: list[tuple[Any, ...]] = []
        self._over_budget: set[Host] = set()
        self._host_index = HostIndex(table, hosts)
        self._revisits = 1
        self.pending = 0
        """How many URLs are queued or deferred."""

    def reschedule_host(self, host: Host) -> None:
        """Have a host listed anew before the next choice, because something about it has changed."""
        self._hosts.to_reschedule.add(host)

    def add(self, url_id: int, not_before: float = 0.0) -> None:
        if self._is_elsewhere(url_id):
            self._table.set_state(url_id, State.ELSEWHERE)
            return
        self.pending += 1
        if not_before:
            self._table.set_state(url_id, State.DEFERRED)
            heappush(self._retries, (not_before, url_id))
        else:
            self._enqueue(url_id)

    def _enqueue(self, url_id: int) -> None:
        self._table.set_state(url_id, State.QUEUED)
        self._join(self.host_of(url_id), url_id)

    def add_new(self, url_id: int, site: Site) -> None:
        """Queue a URL as :meth:`add` does, when its row has not been logged yet."""
        if self._is_elsewhere(url_id):
            self.add(url_id)
        else:
            self.pending += 1
            self._table.cells.state[url_id] = State.QUEUED
            self._join(self._host_index.of_site(site), url_id)

    def _join(self, host: Host, url_id: int) -> None:
        if host.queue.add(item := entry(self._table, url_id)):
            self._leads(host, item)
        elif self._host_score or host.listing is None:
            self._hosts.to_reschedule.add(host)

    def _leads(self, host: Host, item: Entry) -> None:
        """Note a host's new best URL. If the host was ready it still is; the rest is checked at its turn."""
        old, (tier, priority, score, url_id) = host.listing, item
        listing = tier, priority, 0, score, url_id, host.number
        if old and len(old) > 2 and tier == Tier.PAGE and not self._host_score and listing < old:
            self._push(self._ready, host, listing)
        else:
            self._hosts.to_reschedule.add(host)

    def host_of(self, url_id: int) -> Host:
        return self._host_index.of_site(self._hosts.sites[self._table.cells.site[url_id]])

    def reorder(self, ids: Ids) -> None:
        """Put URLs whose scores, priorities or tiers have changed in their new places."""
        table = self._table
        ids = ids[table.state.take(ids) == State.QUEUED]
        if len(ids) <= 16:  # for so few, numpy's overhead outweighs its speed
            offers = [(self.host_of(url_id), entry(table, url_id)) for url_id in ids.tolist()]
        else:
            keys, numbers = sort_keys(table, ids), self._host_index.numbers(ids)
            near = ((keys[2] <= self._host_index.thresholds.take(numbers)) | ((keys[0] | keys[1]) != 0)).nonzero()[0]
            hosts = map(self._hosts.hosts.__getitem__, numbers[near].tolist())
            offers = list(zip(hosts, entries([key[near] for key in keys]), strict=True))
        for host, item in offers:
            if host.queue.offer(item):
                self._leads(host, item)
            else:  # it may have fallen
                self._host_index.thresholds[host.number] = host.queue.threshold

    def set_tier(self, url_id: int, tier: int) -> None:
        self._table.tier[url_id] = tier
        self._table.touch(url_id)
        self.reorder(np.array([url_id], np.int32))

    def load(self) -> None:
        """Fill the queues from the table."""
        for ids in self._queued():
            self.extend(ids)
        self.reorder_all()

    def extend(self, ids: Ids) -> None:
        """Take URLs whose state is queued already."""
        self.pending += len(ids)
        for host, members in self._host_index.grouped(ids):
            if 64 * len(members) < host.queue.pending:  # too few to pay for sorting a long queue anew
                for item in entries(sort_keys(self._table, members)):
                    host.queue.add(item)
            else:
                host.queue.extend(members)
            self._hosts.to_reschedule.add(host)

    def add_revisits(self, ids: Ids, tier: int, urgency: float | None = None) -> None:
        """Queue URLs that are at rest. They go in this order, after earlier calls', or by a positive ``urgency``."""
        table = self._table
        if len(table.urgency) < table.size:
            table.urgency = np.pad(table.urgency, (0, table.size))
        table.urgency[ids] = -np.arange(self._revisits, self._revisits + len(ids)) if urgency is None else urgency
        self._revisits += len(ids)
        table.begin_revisits(ids, tier)
        self.extend(ids)

    def withdraw(self, ids: Ids) -> None:
        """Take back revisits that are still queued."""
        self.remove(ids)
        self._table.end_revisits(ids)

    def remove(self, ids: Ids) -> None:
        """Take queued or deferred URLs out. The caller gives them another state."""
        is_queued = self._table.state[ids] == State.QUEUED
        self.pending -= len(ids)
        for host, members in self._host_index.grouped(ids[is_queued]):
            host.queue.pending -= len(members)
            self._hosts.to_reschedule.add(host)
        if len(deferred := ids[~is_queued]):
            leaving = set(deferred.tolist())
            self._retries = sorted(item for item in self._retries if item[1] not in leaving)
            self._budget.sites.forget(leaving)
            for site in map(self._hosts.sites.__getitem__, np.unique(self._table.site[deferred]).tolist()):
                rest = np.setdiff1d(np.concatenate(site.held), deferred) if site.held else ()
                site.held = [np.array(rest, np.int32)] if len(rest) else None

    def reorder_all(self) -> None:
        """Find every host's best URL in a few passes over the table, because any score may have changed."""
        table, count, found = self._table, len(self._hosts.hosts), []
        for ids in self._queued():
            found.append(best_of_each(sort_keys(table, ids), self._host_index.numbers(ids), count))
        keys, numbers = found[0]
        if len(found) > 1:
            ids = np.concatenate([keys[3] for keys, _ in found])
            keys, numbers = best_of_each(sort_keys(table, ids), self._host_index.numbers(ids), count)
        self._host_index.thresholds[numbers] = np.where((keys[0] == 0) & (keys[1] == 0), keys[2], inf)
        self._ready = []
        for number, best in zip(numbers.tolist(), entries(keys), strict=True):
            host = self._hosts.hosts[number]
            host.queue.reset(best)
            if (old := host.listing) is None:
                self._hosts.to_reschedule.add(host)
            elif len(old) > 2:  # ready, which a score doesn't change. It is checked again when its turn comes.
                host.listing = (best[0], best[1], old[2], best[2], best[3], number)
                self._ready.append(host.listing)
        heapify(self._ready)

    def _queued(self) -> Iterator[Ids]:
        state = self._table.state[: self._table.size]
        for start in range(0, len(state) or 1, self.CHUNK):
            yield np.flatnonzero(state[start : start + self.CHUNK] == State.QUEUED).astype(np.int32) + start

    def move(self, site: Site, address: str) -> None:
        """Move a site to the host of its address, which is now known. That matters under the ``ip`` key."""
        old = self._hosts.of(site)
        ids = old.queue.extract(self._table, site.id)
        site.address, site.host = address, None
        self._hosts.changed_sites.add(site)
        new = self._host_index.of_site(site)
        new.queue.extend(ids)
        self._hosts.to_reschedule.update((old, new))

    def reassign(self, url_id: int, site: Site) -> None:
        """Give a leased URL another site to be queued at: its own origin, through another download slot."""
        self._table.site[url_id] = site.id
        self._table.touch(url_id)

    def best(self, min_tier: int = Tier.LAST) -> int | None:
        """Return the URL to fetch now, if any. It stays queued until :meth:`take`."""
        now = self._clock()
        self._release(now)
        if self._budget.sites.reopened:
            for url_id in self._budget.sites.take_back():
                self._enqueue(url_id)
            self.refunded()
        while True:
            self._reschedule(now)
            if not self._ready:
                return None
            listing = self._ready[0]
            host = self._hosts.hosts[listing[-1]]
            if host.listing is not listing:
                heappop(self._ready)
                continue
            url_id = listing[-2]
            site = self._hosts.sites[self._table.cells.site[url_id]]
            if self._listing(host) != listing:
                self._hosts.to_reschedule.add(host)
            elif site.paused_until > now:
                self._hold(site, host)
            else:
                return url_id if -listing[0] >= min_tier else None

    def take(self, url_id: int) -> None:
        host = self.host_of(url_id)
        self._table.set_state(url_id, State.LEASED)
        host.queue.pending -= 1
        self.pending -= 1
        self._hosts.to_reschedule.add(host)

    def refunded(self) -> None:
        """Note that a place in the budget has come free."""
        self._hosts.to_reschedule |= self._over_budget
        self._over_budget.clear()

    def _front(self, host: Host) -> Entry | None:
        best = host.queue.best(self._table)
        self._host_index.thresholds[host.number] = host.queue.threshold
        return best

    def has_work(self, host: Host) -> bool:
        """Return whether a host has a queued URL that the budget would pay for."""
        return self._listing(host) is not None

    def _listing(self, host: Host) -> tuple[Any, ...] | None:
        while (best := self._front(host)) is not None:
            tier, priority, score, url_id = best
            if self._budget.sites.exhausted and (owner := self._budget.spent_site(url_id, host)):
                if not self._budget.sites.set_aside(owner, best, host):
                    self._over_budget.add(host)
                    return None
                self._table.set_state(url_id, State.DEFERRED)
                host.queue.pending -= 1
                continue
            if self._budget.has_room_for(url_id, host):
                if -tier <= Tier.SITEMAP and host.leases:  # a page in flight may refill the queue
                    return None
                host_score = -self._host_score(host) if self._host_score else 0
                return tier, priority, host_score, score, url_id, host.number
            if -tier not in (Tier.CONTINUED, Tier.DUE):
                if not self._budget.host_exhausted(host):
                    self._over_budget.add(host)
                return None
            self.set_tier(url_id, Tier.PAGE)  # it has lost its place, and must not block those that have one
        return None

    def _reschedule(self, now: float) -> None:
        while self._hosts.to_reschedule:
            # A new set each time: one that has been large stays slow to search through.
            hosts, self._hosts.to_reschedule = self._hosts.to_reschedule, set()
            for host in hosts:
                self._list(host, now)

    def _list(self, host: Host, now: float) -> None:
        listing: tuple[Any, ...] | None
        if host.busy or not host.queue.pending:
            heap, listing = self._ready, None
        elif (ready_at := host.ready_at) > now:
            heap, listing = self._sleeping, (ready_at, host.number)
        elif host.trouble and ready_at > self._deadline():
            heap, listing = self._overdue_hosts, (ready_at, host.number)
        else:
            heap, listing = self._ready, self._listing(host)
        if listing is None:
            host.listing = None
        elif listing != host.listing:
            self._push(heap, host, listing)

    def _push(self, heap: list[tuple[Any, ...]], host: Host, listing: tuple[Any, ...]) -> None:
        host.listing, hosts = listing, self._hosts.hosts
        heappush(heap, listing)
        if len(heap) > 2 * len(hosts) + 64:
            heap[:] = [item for item in heap if hosts[item[-1]].listing is item]
            heapify(heap)

    def _hold(self, site: Site, host: Host) -> None:
        """Set a paused site's URLs aside, so that they don't block other sites with the same key."""
        ids = host.queue.extract(self._table, site.id)
        self._table.state[ids] = State.DEFERRED
        if site.held is None:
            site.held = []
            heappush(self._paused, (site.paused_until, site.id))
        site.held.append(ids)
        self._hosts.to_reschedule.add(host)

    def shorten_pause(self, site: Site, until: float) -> None:
        site.paused_until = until
        heappush(self._paused, (until, site.id))

    def _release(self, now: float) -> None:
        for heap, until in ((self._sleeping, now), (self._overdue_hosts, self._deadline())):
            while heap and heap[0][0] <= until:
                listing = heappop(heap)
                host = self._hosts.hosts[listing[-1]]
                if host.listing is listing:
                    host.listing = None
                    self._hosts.to_reschedule.add(host)
        while self._retries and self._retries[0][0] <= now:
            self._enqueue(heappop(self._retries)[1])
        while self._paused and self._paused[0][0] <= now:
            item = heappop(self._paused)
            if self._hosts.sites[item[1]].trouble:
                heappush(self._overdue, item)
            else:
                self._restore(self._hosts.sites[item[1]])
        while self._overdue and self._overdue[0][0] <= self._deadline():
            self._restore(self._hosts.sites[heappop(self._overdue)[1]])

    def _restore(self, site: Site) -> None:
        if site.held is not None:
            ids, site.held = np.concatenate(site.held), None
            self._table.state[ids] = State.QUEUED
            self._hosts.of(site).queue.extend(ids)
            self._hosts.to_reschedule.add(self._hosts.of(site))

    def next_time(self) -> float:
        """Return when something may next become ready."""
        return min((heap[0][0] for heap in (self._sleeping, self._retries, self._paused) if heap), default=inf)

    def waits(self) -> Iterator[Wait]:
        """Yield what each URL within the budget waits for, once :meth:`best` has found nothing ready."""
        now, sites = self._clock(), self._hosts.sites
        # A retry that is held up by its site's or its host's trouble is counted with their other URLs.
        retries: dict[Site | Host, list[float]] = {}
        for until, url_id in self._retries:
            site, host = sites[self._table.site.item(url_id)], self.host_of(url_id)
            if not self._budget.allows(url_id, host):
                continue
            if site.trouble:
                retries.setdefault(site, []).append(until)
            elif host.ready_at > now and host.complaint:
                retries.setdefault(host, []).append(host.ready_at)
            else:
                yield Wait(host.key, until, "", 1)
        for listing in chain(self._sleeping, self._overdue_hosts):
            host = self._hosts.hosts[listing[-1]]
            if host.listing is listing and self._listing(host):
                yield Wait(host.key, listing[0], host.complaint, host.queue.pending + len(retries.pop(host, ())))
        seen = set()
        for _, site_id in chain(self._paused, self._overdue):
            site = sites[site_id]
            if site.held and site not in seen and self._budget.allows_any(site.held, self._hosts.of(site)):
                seen.add(site)
                pending = sum(map(len, site.held)) + len(retries.pop(site, ()))
                yield Wait(site.origin, site.paused_until, site.trouble, pending, None if site.lasting else site)
        for who, times in retries.items():
            name, trouble = (who.origin, who.trouble) if isinstance(who, Site) else (who.key, who.complaint)
            yield Wait(name, min(times), trouble, len(times))
