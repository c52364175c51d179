"""What a worker has done since its last commit, as writes to Redis."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject.distributed import wire
from crawlproject.distributed.partitions import OwnedPartitions, grouped
from crawlproject.distributed.wire import Hop, Links, Message, Name, Offer, Update
from crawlproject.frontier.hosts import Hosts
from crawlproject.frontier.redirects import Chain
from crawlproject.frontier.table import LogEntry, UrlTable
from crawlproject.model import NO_PARENT, Flag, State
from crawlproject.storage.sqlite import SqliteStore
from strategies.contract import Ids
from strategies.parallel import partition as partition_of

_NO_IDS: Ids = np.empty(0, np.int32)


@dataclass
class Writes:
    """Commands for ``sync.lua``."""

    commands: list[tuple[str, str, int]] = field(default_factory=list)
    arguments: list[bytes | int] = field(default_factory=list)

    MAX_ARGUMENTS = 4000  # Lua's stack holds 8,000

    def add(self, command: str, key: str, arguments: Sequence[bytes | int]) -> None:
        for start in range(0, len(arguments), self.MAX_ARGUMENTS):
            chunk = arguments[start : start + self.MAX_ARGUMENTS]
            self.commands.append((command, key, len(chunk)))
            self.arguments += chunk


@dataclass
class RowLog:
    """How long a partition's log of rows is. The table's sweep bounds it, as it does the folder's."""

    entries: int
    obsolete: int | None = None
    """How many entries there were when the present sweep began."""


class Outbox:
    ENTRY_ROWS = 50_000

    def __init__(self, table: UrlTable, hosts: Hosts, store: SqliteStore, ownership: OwnedPartitions) -> None:
        self._table = table
        self._store = store
        self._ownership = ownership
        self._sites = hosts.sites
        self.logs: dict[int, RowLog] = {}
        self.clear()

    def clear(self) -> None:
        self._rows: list[Ids] = []
        self._offers: list[Ids] = []
        self._sweep_ended = False
        self._rewritten: set[int] = set()
        self._messages: defaultdict[int, Message] = defaultdict(lambda: Message([], [], [], [], []))
        self._updates: defaultdict[tuple[str, bool], list[tuple[Ids, NDArray[Any]]]] = defaultdict(list)
        self._facts: defaultdict[int, dict[bytes, bytes]] = defaultdict(dict)

    @property
    def has_messages(self) -> bool:
        return bool(self._messages or self._updates or self._offers)

    def watch(self, log: Iterable[LogEntry]) -> Iterator[LogEntry]:
        """Note which rows the folder logs."""
        for entry in log:
            ids = entry.rows["id"].copy()
            self._rows.append(ids)
            self._sweep_ended |= entry.ends_sweep
            if not entry.is_sweep:  # it is new, or a link has brought it nearer or raised its priority
                self.offer(ids[self._table.state[ids] == State.ELSEWHERE])
            yield entry

    def rewrite(self, partitions: Iterable[int], members: Ids) -> None:
        """Log all their rows, in place of their logs. No sweep would end for a partition that moves often."""
        self._rows.append(members)
        self._rewritten.update(partitions)

    def redirect(self, target: int, chain: Chain) -> None:
        self._messages[self._ownership.of_url(target)].hops.append(Hop(self._table.key.item(target), chain))

    def lost(self, partition: int, keys: list[int]) -> None:
        """Ask a partition's owner to fetch URLs again, even if that is this worker."""
        self._messages[partition].lost.extend(keys)

    def offer(self, ids: Ids) -> None:
        if len(ids):
            self._offers.append(ids)

    def update(self, ids: Ids, values: NDArray[Any], number: str, *, adds: bool) -> None:
        self._updates[number, adds].append((ids, values))

    def links(self, source: int, text: str, targets: Ids, before: Ids) -> None:
        table, ownership = self._table, self._ownership
        targets = targets[table.flags[targets] & Flag.INCLUDED != 0]
        # A page has few links, so lists are quicker than sorting arrays.
        groups: dict[int, list[int]] = {number: [] for number in ownership.of(before).tolist()}
        for number, target in zip(ownership.of(targets).tolist(), table.key[targets].tolist(), strict=True):
            groups.setdefault(number, []).append(target)
        home, key, depth = ownership.of_url(source), table.key.item(source), table.depth.item(source)
        for number, keys in groups.items():
            links = Links(key, "" if number == home else text, depth, len(targets), keys)
            if ownership.owned[number]:
                self.keep_links(number, links)
            else:
                self._messages[number].links.append(links)

    def keep_links(self, partition: int, links: Links) -> None:
        self._facts[partition][b"l%d" % links.source] = wire.pack_links(links)

    def fact(self, partition: int, name: str, value: Any) -> None:
        """Store something that the partition's next owner must know. It replaces an earlier fact of that name."""
        if self._ownership.owned[partition]:
            data = value if isinstance(value, bytes) else json.dumps(value, default=wire.plain).encode()
            self._facts[partition][name.encode(errors="replace")] = data

    def hosts(self, sites: dict[int, dict[str, Any]], hosts: dict[str, dict[str, Any]]) -> None:
        for site_id, state in sites.items():
            site = self._sites[site_id]
            if site.host is not None:  # else it has never been visited
                number = self._ownership.of_site.item(site_id)
                self.fact(number, f"s{site.origin} {site.slot}", [state[name] for name in wire.SITE_FACTS])
        for key, state in hosts.items():
            self.fact(partition_of(key), f"h{key}", state)

    def take(self) -> Writes:
        writes = Writes()
        self._write_rows(writes)
        self._write_messages(writes)
        for number, facts in self._facts.items():
            writes.add("HSET", f"facts:{number}", [part for fact in facts.items() for part in fact])
        self.clear()
        return writes

    def _write_rows(self, writes: Writes) -> None:
        ownership, ids = self._ownership, np.unique(np.concatenate([_NO_IDS, *self._rows]))
        ids = ids[ownership.owns(ids) & (ownership.told[ids] | ownership.in_scope(ids))]
        rows, is_new = self._rows_of(ids), ~ownership.told[ids]
        ownership.told[ids] = True
        for number in self._rewritten:
            writes.add("LTRIM", f"rows:{number}", [1, 0])
            self.logs[number] = RowLog(0)
        before = {number: log.entries for number, log in self.logs.items()} if self._sweep_ended else {}
        for number, members in grouped(ownership.of(ids)):
            for start in range(0, len(members), self.ENTRY_ROWS):
                places = members[start : start + self.ENTRY_ROWS]
                if new := ids[places[is_new[places]]].tolist():
                    writes.add("RPUSH", f"urls:{number}", [wire.pack([self._name(i, number) for i in new])])
                writes.add("RPUSH", f"rows:{number}", [wire.pack_rows(rows[places])])
                self.logs[number].entries += 1
        for number, entries in before.items():
            log = self.logs[number]
            if dropped := log.obsolete or 0:
                writes.add("LTRIM", f"rows:{number}", [dropped, -1])
            log.entries, log.obsolete = log.entries - dropped, entries - dropped

    def _rows_of(self, ids: Ids) -> NDArray[np.void]:
        table = self._table
        rows = np.empty(len(ids), wire.row_type(table))
        for name in (rows.dtype.names or ())[:-1]:
            rows[name] = table.columns[name][ids]
        original = table.original[ids]
        rows["original"] = np.where(original > 0, table.key[original - 1], 0)
        return rows

    def _name(self, url_id: int, home: int | None = None) -> Name:
        table, store, parent = self._table, self._store, self._table.parent.item(url_id)
        key, slot = table.key.item(url_id), self._sites[table.site.item(url_id)].slot
        request = store.request(url_id) if table.has(url_id, Flag.STORED_REQUEST) else None
        if parent == NO_PARENT:
            return Name(key, store.url(url_id), slot, request, None, None)
        is_near = home is not None and parent < url_id and self._ownership.of_url(parent) == home
        return Name(
            key, store.url(url_id), slot, request, table.key.item(parent), None if is_near else store.url(parent)
        )

    def seal_offers(self) -> None:
        """Put the pending offers into their messages, before a partition's rows are loaded over them."""
        table, ownership, messages = self._table, self._ownership, self._messages
        changed = table.changed()
        ids = np.unique(np.concatenate([changed[table.state[changed] == State.ELSEWHERE], *self._offers]))
        self._offers = []
        ids = ids[~ownership.owns(ids) & ownership.in_scope(ids) & (table.flags[ids] & Flag.MEMORY_REQUEST == 0)]
        ownership.told[ids] = True
        columns = table.depth, table.kind, table.tier, table.priority, table.flags
        for url_id, number in zip(ids.tolist(), ownership.of(ids).tolist(), strict=True):
            messages[number].offers.append(Offer(self._name(url_id), *(column.item(url_id) for column in columns)))

    def _write_messages(self, writes: Writes) -> None:
        table, ownership, messages = self._table, self._ownership, self._messages
        self.seal_offers()
        for (name, adds), changes in self._updates.items():
            ids, values = map(np.concatenate, zip(*changes, strict=True))
            ids, inverse = np.unique(ids, return_inverse=True)
            merged = np.full(len(ids), 0.0 if adds else -np.inf)
            (np.add if adds else np.maximum).at(merged, inverse, values)
            for number, places in grouped(ownership.of(ids)):
                messages[number].updates.append(Update(name, adds, table.key[ids[places]], merged[places]))
        for number, message in messages.items():
            writes.add("RPUSH", f"mail:{number}", [wire.pack(message)])
        writes.add("SADD", "mailed", list(messages))
