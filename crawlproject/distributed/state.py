"""One worker's part in a crawl: its term, its partitions and its share of the budget."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject.distributed import handover, wire
from crawlproject.distributed.inbox import Inbox
from crawlproject.distributed.inlinks import Inlinks
from crawlproject.distributed.outbox import Outbox, Writes
from crawlproject.distributed.partitions import OwnedPartitions
from crawlproject.distributed.server import SCOPE, SEEDS, Stored
from crawlproject.distributed.sharing import Allowance, Balance
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.redirects import Chain
from crawlproject.frontier.store import Batch, StoredLinks
from crawlproject.model import NO_PARENT, Flag, State, Visit
from crawlproject.storage.sqlite import SqliteStore
from strategies.contract import Edges, Ids, Mask

MAX_GARBAGE = 1000


@dataclass
class Commit:
    """It may be sent again and again until it is answered."""

    fields: dict[str, Any]
    arguments: list[bytes | int]


@dataclass
class Reply:
    fields: dict[str, Any]
    loaded: dict[int, Stored] = field(default_factory=dict)


class WorkerState:
    """The frontier's :class:`~crawlproject.frontier.store.Partitioning`. It never touches the network.

    One commit is under way at a time. It holds all that has happened since the one before: the rows and facts of
    our partitions, letters to the others, and the count of letters read. So each link and each share of a score
    arrives exactly once, and what a lost term had done is as if it had never been.
    """

    def __init__(self, frontier: Frontier, store: SqliteStore, worker: str) -> None:
        """It is made while the frontier opens. Call :meth:`begin_term` after that."""
        self._frontier = frontier
        self._table = frontier.table
        self._store = store
        self._worker = worker.encode()
        self.ownership = OwnedPartitions(frontier.table, frontier.hosts)
        self._inlinks = Inlinks()
        self._outbox = Outbox(frontier, store, self.ownership)
        self.inbox = Inbox(frontier, store, self.ownership, self._outbox, self._inlinks, self.set_aside)
        self._balance = Balance(frontier, self.ownership)
        self.allowance = Allowance(frontier)
        self.on_seed: Callable[[bytes], None] = self.set_aside
        self.garbage = 0
        self.is_current = False
        """Whether the frontier knows all that it must to lease: the whole scope."""
        self._garbage: list[bytes] = []
        store.dedup_tables.keeps_news = True

    def begin_term(self, state: dict[str, Any]) -> None:
        """Forget all that Redis may not have heard. ``state`` is the strategy's, as last committed."""
        frontier, table = self._frontier, self._table
        handover.void_leases(frontier)
        self._give_up(self.ownership.partitions)
        frontier.scoring.strategy.state = state
        self._saved_state = json.dumps(state)
        self._outbox.clear()
        self._store.dedup_tables.take_news()
        self.ownership.told[:] = False
        self.allowance.reset()
        self._balance.reset()
        self._turn, self._cursor, self.is_current = 0, 0, False
        self._answers = 0
        self._read: dict[int, int] = {}
        self._events = [json.dumps(event) for event in frontier.scope.events]
        self._events_seen = len(frontier.scope.events)
        roots = table.flagged(Flag.SEED) & (table.parent[: table.size] == NO_PARENT)
        self._outbox.offer(np.flatnonzero(roots | table.flagged(Flag.LATE)).astype(np.int32))

    # What the frontier tells and asks.

    def owns(self, ids: Ids | slice) -> Mask:
        return self.ownership.owns(ids)

    def is_elsewhere(self, url_id: int) -> bool:
        is_bound = self._table.has(url_id, Flag.MEMORY_REQUEST)  # to this process, so it is fetched from here
        return not is_bound and not self.ownership.owned.item(self.ownership.of_url(url_id))

    def send(self, ids: Ids, values: NDArray[Any], number: str, *, adds: bool) -> None:
        self._outbox.update(ids, values, number, adds=adds)

    def visited(self, url_id: int, visit: Visit, links: Sequence[StoredLinks], followed: Ids, before: Ids) -> None:
        ownership, outbox = self.ownership, self._outbox
        self._offer_untold(links)
        if not visit.keeps_links:
            self._inlinks.discard(url_id)
            if self._table.has(url_id, Flag.INCLUDED):
                outbox.links(url_id, self._store.url(url_id), followed, before)
            if self._frontier.sieve.settings.enabled and (signature := self._store.dedup_tables.signature(url_id)):
                outbox.fact(
                    ownership.of_url(url_id), f"g{self._table.key.item(url_id)}", wire.pack_signature(signature)
                )
        if visit.copy:
            outbox.fact(ownership.of_url(url_id), f"c{self._table.key.item(url_id)}", wire.pack_copy(visit.copy))

    def _offer_untold(self, links: Sequence[StoredLinks]) -> None:
        ownership = self.ownership
        for _, ids, _ in links:
            self._outbox.offer(ids[~ownership.told[ids] & ~ownership.owns(ids) & ownership.in_scope(ids)])

    def redirected(self, target: int, chain: Chain) -> None:
        self._outbox.redirect(target, chain)

    def nearer(self, url_id: int) -> None:
        if self.is_elsewhere(url_id):
            self._outbox.offer(np.array([url_id], np.int32))

    def passed_on(self, url_id: int, links: Sequence[StoredLinks]) -> None:
        self._offer_untold(links)
        # Its links that were too deep are only in the folder of the worker that fetched it.
        is_lacking = self._frontier.scope.rules.max_depth and not self._store.has_visit(url_id)
        if is_lacking and self._table.state.item(url_id) == State.DONE and not self.is_elsewhere(url_id):
            self._frontier.queues.add(url_id)

    def edges(self, rest: int) -> Callable[[], Iterator[Edges]]:
        return self._inlinks.snapshot(rest)

    def committing(self, batch: Batch) -> None:
        batch.log = self._outbox.watch(batch.log)
        self._outbox.hosts(dict(batch.sites), dict(batch.hosts))
        lessons, causes = self._store.dedup_tables.take_news()
        for key, (url_id, lesson) in lessons.items():
            self._outbox.fact(self.ownership.of_url(url_id), f"x{key}", wire.pack(lesson))  # for its checksum
        for url_id, keys in causes.items():
            self._outbox.fact(self.ownership.of_url(url_id), f"w{self._table.key.item(url_id)}", keys)

    def keep_robots(self, origin: str, file: Sequence[Any]) -> None:
        site = self._frontier.hosts.site(origin)
        self._outbox.fact(self.ownership.of_site.item(site.id), f"t{origin}", file)

    def set_aside(self, entry: bytes) -> None:
        self.garbage += 1
        self._garbage.append(entry[:65_536])

    # Commits.

    @property
    def has_mail(self) -> bool:
        """Whether another worker is waiting for the next commit."""
        return self._outbox.has_mail or self._balance.is_releasing

    def commit(self, verdict: str, *, leaving: bool = False) -> Commit:
        """Call it right after the folder's commit: Redis must never call a page done that no disk holds.

        ``verdict`` is why the run would end if this worker were alone, and empty while it has work.
        """
        held, scope = self.ownership.partitions, self._frontier.scope
        releases = [] if leaving else self._balance.ready_to_release()
        if releases:
            self._outbox.rewrite(releases, self.ownership.members(releases))
        writes = self._outbox.take()
        self._write_own(writes)
        events = [*self._events, *map(json.dumps, scope.events[self._events_seen :])]
        self._turn += 1
        fields = {
            "op": "leave" if leaving else "commit",
            "turn": self._turn,
            "answers": self._answers,
            "held": list(map(str, held)),
            "releases": list(map(str, releases)),
            "writes": writes.commands,
            "scope_events": events,
            "cursor": self._cursor,
            "verdict": verdict,
            **self.allowance.request(),
        }
        self._read, self._events, self._events_seen = {}, [], len(scope.events)
        self._give_up(releases)
        return Commit(fields, writes.arguments)

    def _write_own(self, writes: Writes) -> None:
        for number, count in self._read.items():
            writes.add("LTRIM", f"mail:{number}", [count, -1])
        loads, homes = self._balance.report()
        writes.add("HSET", "loads", [part for item in loads.items() for part in item])
        writes.add("HSET", "homes", [part for number in homes for part in (number, self._worker)])
        if (state := json.dumps(self._frontier.scoring.strategy.state)) != self._saved_state:
            writes.add("HSET", "states", [self._worker, state.encode()])
            self._saved_state = state
        if self._garbage:
            writes.add("RPUSH", "garbage", self._garbage)
            writes.add("LTRIM", "garbage", [-MAX_GARBAGE, -1])
            writes.add("HINCRBY", "meta", [b"garbage", len(self._garbage)])
            self._garbage = []

    def _give_up(self, partitions: list[int]) -> None:
        if partitions:
            handover.hand_over(self._frontier, self.ownership.members(partitions))
            self.ownership.owned[partitions] = False
            self._balance.released(partitions)
            for number in partitions:
                self._outbox.logs.pop(number, None)

    def apply(self, reply: Reply) -> None:
        fields, mail = reply.fields, reply.fields["mail"]
        self._answers = fields["answers"]
        self._read_scope(mail[SCOPE])
        self.is_current |= self._cursor >= fields["events"]
        self.allowance.granted(fields["grant"], fields["spent"], fields["bar"])
        if self._cursor < fields["events"]:  # a URL would be judged by a part of the scope
            return
        if reply.loaded:
            self.inbox.load(reply.loaded)
        for number in reply.loaded:
            self._balance.acquired(number)
        for number in self.ownership.partitions:
            if entries := mail.get(number):
                self._read[number] = len(entries)
                if number != SEEDS:
                    self.inbox.read(number, entries)
                    continue
                for entry in entries:
                    self.on_seed(entry)
        self._balance.consider(list(fields["others"]))

    def _read_scope(self, entries: list[bytes]) -> None:
        scope = self._frontier.scope
        self._events += map(json.dumps, scope.events[self._events_seen :])
        for entry in entries:
            try:
                with wire.checked():
                    scope.replay(*(wire.like("", word) for word in json.loads(entry)))
            except wire.Garbage:
                self.set_aside(entry)
        self._cursor += len(entries)
        self._events_seen = len(scope.events)
