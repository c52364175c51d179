"""One worker's part in a crawl: its session, its partitions and its share of the budget."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crawlproject.distributed import wire
from crawlproject.distributed.inbox import Inbox, Receivers
from crawlproject.distributed.losses import Loss
from crawlproject.distributed.outbox import Writes
from crawlproject.distributed.sender import Sender
from crawlproject.distributed.server import SCOPE, SEEDS, Stored
from crawlproject.distributed.sharing import Allowance, Balance
from crawlproject.frontier import handover
from crawlproject.frontier.core import Frontier
from crawlproject.model import NO_PARENT, Flag
from crawlproject.storage.sqlite import SqliteStore

MAX_GARBAGE = 1000


@dataclass
class Commit:
    """One commit to Redis. It may be sent again and again until it is answered."""

    fields: dict[str, Any]
    arguments: list[bytes | int]


@dataclass
class Reply:
    fields: dict[str, Any]
    loaded: dict[int, Stored] = field(default_factory=dict)


class WorkerState:
    """Makes a worker's commits to Redis and applies the replies. It never touches the network.

    One commit is under way at a time. It holds all that has happened since the one before: the rows and facts of
    our partitions, messages to the others, and the count of messages read. So each link and each share of a score
    arrives exactly once, and what a lost session had done is as if it had never been.
    """

    def __init__(
        self,
        frontier: Frontier,
        store: SqliteStore,
        sender: Sender,
        worker: str,
        receivers: Receivers,
        state: dict[str, Any],
        loss: Loss,
    ) -> None:
        self._frontier = frontier
        self._table = frontier.table
        self._store = store
        self._worker = worker.encode()
        self._scope = sender.scope
        self._outbox = sender.outbox
        self._counter = sender.counter
        self._loss = loss
        """What the folder has lost, until Redis is known to have heard of it."""
        self._take_seed = receivers.seed
        self._inbox = Inbox(frontier, store, sender, receivers, self.set_aside)
        self._balance = Balance(frontier, sender.ownership)
        self._garbage: list[bytes] = []
        self.ownership = sender.ownership
        self.allowance = Allowance(frontier)
        self.garbage = 0
        self.is_current = False
        """Whether the frontier knows all that it must to lease: the whole scope."""
        self.begin_term(state)

    def begin_term(self, state: dict[str, Any]) -> None:
        """Forget all that Redis may not have heard. ``state`` is the strategy's, as last committed."""
        frontier, table = self._frontier, self._table
        handover.void_leases(frontier)
        self._give_up(self.ownership.partitions)
        frontier.scoring.strategy.state = state
        self._saved_state = json.dumps(state)
        self._outbox.clear()
        # The folder's lower count goes in the same commit, so the loss is either mended or found again.
        for partition, keys in self._loss.keys.items():
            self._outbox.lost(partition, keys)
        self._reported_visits: int | None = None
        self._store.dedup_tables.take_changes()
        self.ownership.told[:] = False
        self.allowance.reset()
        self._balance.reset()
        self._turn, self._cursor, self.is_current = 0, 0, False
        self._answers = 0
        self._read: dict[int, int] = {}
        self._events = [json.dumps(event) for event in self._scope.events]
        self._events_seen = len(self._scope.events)
        roots = table.flagged(Flag.SEED) & (table.parent[: table.size] == NO_PARENT)
        self._outbox.offer(np.flatnonzero(roots | table.flagged(Flag.LATE)).astype(np.int32))

    def set_aside(self, entry: bytes) -> None:
        self.garbage += 1
        self._garbage.append(entry[:65_536])

    # Commits.

    @property
    def has_messages(self) -> bool:
        """Whether another worker is waiting for the next commit."""
        return self._outbox.has_messages or self._balance.is_releasing

    def commit(self, finish_reason: str, *, leaving: bool = False) -> Commit:
        """Build the next commit to Redis.

        Call it right after the folder's, and sync that before sending it: Redis must never call a page done that no
        disk holds.
        ``finish_reason`` is why the run would end if this worker were alone, and empty while it has work.
        """
        held, scope = self.ownership.partitions, self._scope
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
            "verdict": finish_reason,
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
        if self._counter.committed != self._reported_visits:
            self._reported_visits = self._counter.committed
            writes.add("HSET", "folders", [self._counter.folder.encode(), self._reported_visits])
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
        self._answers, self._loss = fields["answers"], Loss()
        self._read_scope(mail[SCOPE])
        self.is_current |= self._cursor >= fields["events"]
        self.allowance.granted(fields["grant"], fields["spent"], fields["bar"])
        if self._cursor < fields["events"]:  # a URL would be judged by a part of the scope
            return
        if reply.loaded:
            self._inbox.load(reply.loaded)
        for number in reply.loaded:
            self._balance.acquired(number)
        own = {number: mail[number] for number in self.ownership.partitions if mail.get(number)}
        self._read |= {number: len(entries) for number, entries in own.items()}
        seeds = own.pop(SEEDS, [])
        self._inbox.read(own)
        for entry in seeds:
            if not self._take_seed(entry):
                self.set_aside(entry)
        self._balance.consider(list(fields["others"]))

    def _read_scope(self, entries: list[bytes]) -> None:
        scope = self._scope
        self._events += map(json.dumps, scope.events[self._events_seen :])
        for entry in entries:
            try:
                with wire.checked():
                    scope.replay(*(wire.like("", word) for word in json.loads(entry)))
            except wire.Garbage:
                self.set_aside(entry)
        self._cursor += len(entries)
        self._events_seen = len(scope.events)
