"""A worker's share of the budget and of the hosts."""

from collections import Counter
from collections.abc import Iterator
from math import inf

import numpy as np

from crawlproject.distributed.partitions import OwnedPartitions
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.hosts import Host
from crawlproject.model import State, Tier
from strategies import parallel


class Allowance:
    """A worker's part of the page budget. Places are granted a few at a time, and given back when unused.

    A worker whose best page is worth far less than what another is fetching asks for none. Else workers with only
    dull hosts would spend the budget as fast as those with good ones.
    """

    UNUSED_SECONDS = 1.0
    LEAST_WORTH = 0.8
    """As a share of the other's."""
    WORTH_SECONDS = 0.5
    """For this long a page sets the bar. So a good but slow host doesn't hold up all workers."""

    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier
        self._budget = frontier.budget
        self.reset()

    def reset(self) -> None:
        budget = self._budget
        self._reported = self._used = budget.spent
        self._used_at, self._batch = -inf, 4
        self._bar = 0.0
        budget.allowance = budget.spent if budget.pages else inf

    @property
    def needs_more(self) -> bool:
        """Whether only a grant is missing for the next lease."""
        return not self._budget.has_place and self._frontier.queues.best() is not None

    def request(self) -> dict[str, float]:
        budget, now = self._budget, self._frontier.clock()
        spent, self._reported = budget.spent - self._reported, budget.spent
        if not budget.pages:
            return {"spent": spent, "keeps": 0, "want": 0, "worth": 0}
        needs_more, recent = self.needs_more, budget.used - self._used
        self._used, self._used_at = budget.used, now if recent > 0 else self._used_at
        self._batch = max(4, (4 if needs_more else 2) * recent, self._batch // 2)
        is_active = (needs_more or now - self._used_at < self.UNUSED_SECONDS) and not self._is_outbid()
        target = budget.used + (min(self._batch, self._frontier.queues.pending) if is_active else 0)
        budget.allowance = allowance = int(max(min(budget.allowance, target), budget.used))
        worth = self._frontier.scoring.recent_score if now - self._used_at < self.WORTH_SECONDS else 0.0
        return {"spent": spent, "keeps": allowance - budget.spent, "want": target - allowance, "worth": worth}

    def _is_outbid(self) -> bool:
        table, best = self._frontier.table, self._frontier.queues.best()
        if best is None or table.tier.item(best) != Tier.PAGE or table.priority.item(best) > 0:
            return False
        return bool(table.score.item(best) * table.boost.item(best) < self.LEAST_WORTH * self._bar > 0)

    def granted(self, places: int, spent_by_all: int, bar: float) -> None:
        budget, self._bar = self._budget, bar
        was_exhausted, budget.elsewhere = budget.exhausted, spent_by_all - self._reported
        if budget.pages:
            budget.allowance = self._reported + places
        if was_exhausted and not budget.exhausted:
            self._frontier.queues.refunded()


class Balance:
    """Gives partitions away while this worker has more than its share. A partition goes once its pages are in."""

    PATIENCE = 0.4
    """Loads come and go, and one that has just been taken over is not known yet."""
    SECONDS_PER_HOST = 50e-6
    WORTH_LOADING = 1000
    """A partition moves only if one in this many of its URLs is queued."""
    WORTH_REFETCHING = 1000
    """In a refresh its new owner has to download every page whole. It moves only with this many queued."""

    def __init__(self, frontier: Frontier, ownership: OwnedPartitions) -> None:
        self._frontier = frontier
        self._ownership = ownership
        self._of_host: list[int] = []
        """By host."""
        self.reset()

    def reset(self) -> None:
        self._loads: dict[int, int] = {}
        self._reported: dict[int, int] = {}
        self._homes: list[int] = []
        self._leaving: set[int] = set()
        self._counted_at, self._uneven_since = -inf, inf
        for host in self._frontier.hosts.hosts:
            host.is_leaving = False

    @property
    def is_releasing(self) -> bool:
        return bool(self._leaving)

    def _hosts(self) -> Iterator[tuple[Host, int]]:
        hosts = self._frontier.hosts.hosts
        self._of_host += [parallel.partition(host.key) for host in hosts[len(self._of_host) :]]
        return zip(hosts, self._of_host, strict=True)

    def acquired(self, partition: int) -> None:
        self._homes.append(partition)
        self._counted_at = -inf

    def released(self, partitions: list[int]) -> None:
        self._stay(partitions)
        for number in partitions:
            self._loads.pop(number, None)
            self._reported.pop(number, None)

    def report(self) -> tuple[dict[int, int], list[int]]:
        """The loads that have changed, and the partitions that have come here."""
        changed = {number: load for number, load in self._loads.items() if self._reported.get(number) != load}
        self._reported |= changed
        homes, self._homes = self._homes, []
        return changed, homes

    def consider(self, others: list[int]) -> None:
        frontier, now = self._frontier, self._frontier.clock()
        if now - self._counted_at < max(self.PATIENCE / 2, self.SECONDS_PER_HOST * len(frontier.hosts.hosts)):
            return
        loads, queued = Counter[int](), Counter[int]()
        for host, number in self._hosts():
            if (host.queue.pending or host.leases) and not frontier.budget.host_exhausted(host):
                loads[number] += 1
                queued[number] += host.queue.pending
        self._loads, self._counted_at = {number: loads[number] for number in self._ownership.partitions}, now
        movable = [number for number, _ in queued.most_common() if number in self._loads and queued[number]]
        if self._leaving or frontier.budget.exhausted or not parallel.surplus(self._loads, others, movable):
            self._uneven_since = inf
        elif now - self._uneven_since < self.PATIENCE:
            self._uneven_since = min(self._uneven_since, now)
        else:
            sizes = np.bincount(self._ownership.of(slice(frontier.table.size)), minlength=parallel.PARTITIONS)
            least = self.WORTH_REFETCHING if frontier.run.revisits and frontier.run.resumed else 0
            movable = [number for number in movable if queued[number] >= max(least, sizes[number] / self.WORTH_LOADING)]
            self._leaving, self._uneven_since = set(parallel.surplus(self._loads, others, movable)), inf
            self._mark()

    def _mark(self) -> None:
        for host, number in self._hosts():
            if host.is_leaving != (number in self._leaving):
                host.is_leaving = not host.is_leaving
                self._frontier.queues.reschedule_host(host)

    def _stay(self, partitions: list[int]) -> None:
        if not self._leaving.isdisjoint(partitions):
            self._leaving.difference_update(partitions)
            self._mark()

    def ready_to_release(self) -> list[int]:
        if not self._leaving:
            return []
        table, ownership = self._frontier.table, self._ownership
        # Such a page waits for requests that exist only in this process.
        self._stay(ownership.of(np.flatnonzero(table.state[: table.size] == State.AWAITING).astype(np.int32)).tolist())
        in_use = {ownership.of_url(lease.id) for lease in self._frontier.leases}
        in_use |= {number for host, number in self._hosts() if host.is_preparing or host.transfers or host.waiting}
        return sorted(self._leaving - in_use)
