"""What Redis gives a worker: messages to its partitions, and whole partitions."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from crawlproject import hints
from crawlproject.distributed import losses, wire
from crawlproject.distributed.sender import Sender
from crawlproject.distributed.server import Stored
from crawlproject.distributed.wire import Garbage, Hop, Links, Message, Name, Offer, Update
from crawlproject.frontier import handover
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.handover import UNKNOWN_DEPTH
from crawlproject.frontier.hosts import MAX_PAUSE, Host
from crawlproject.frontier.index import UNKNOWN
from crawlproject.model import NO_PARENT, WITHHELD_REASONS, CrawlError, Flag, Kind, State, Tier
from crawlproject.storage.sqlite import SqliteStore, StoredRobots
from strategies import Add, Raise
from strategies.contract import Ids
from strategies.duplicates.signatures import Signature

T = TypeVar("T")


class Receivers(NamedTuple):
    """Where the things from Redis go that are not the frontier's."""

    seed: Callable[[bytes], bool]
    """Takes a seed that a user has pushed, and returns whether it could be read."""
    robots: Callable[[str, StoredRobots], None]
    signature: Callable[[int, Signature], None]
    """Takes the signature of a page that another worker has fetched."""


class Inbox:
    """Applies messages and newly acquired partitions to the frontier."""

    def __init__(
        self,
        frontier: Frontier,
        store: SqliteStore,
        sender: Sender,
        receivers: Receivers,
        set_aside: Callable[[bytes], None],
    ) -> None:
        self._frontier = frontier
        self._table = frontier.table
        self._intake = frontier.intake
        self._index = frontier.intake.index
        self._store = store
        self._ownership = sender.ownership
        self._outbox = sender.outbox
        self._inlinks = sender.inlinks
        self._set_aside = set_aside
        self._receivers = receivers

    def _readable(self, entries: Iterable[bytes], read: Callable[[bytes], T]) -> Iterator[T]:
        for entry in entries:
            try:
                yield read(entry)
            except Garbage:
                self._set_aside(entry)

    # Messages.

    def read(self, mail: Mapping[int, list[bytes]]) -> None:
        """Apply the messages to our partitions."""
        sources = set[int]()  # a page that links into several partitions is in several messages
        for partition, entries in mail.items():
            for message in self._readable(entries, wire.message):
                self._apply(partition, message)
                sources.update(links.source for links in message.links)
        self._frontier.scoring.heard_of(len(sources))

    def _apply(self, partition: int, message: Message) -> None:
        for offer in message.offers:
            self._take(offer)
        for links in message.links:
            self._outbox.keep_links(partition, links)
            self._link(partition, links)
        for update in message.updates:
            self._update(update)
        for hop in message.hops:
            self._arrive(hop)
        for key in message.lost:
            self._fetch_again(partition, key)

    def _update(self, update: Update) -> None:
        ids = self._index.find(update.keys.tolist())
        if update.number in self._table.numbers and (known := ids != UNKNOWN).any():
            change = (Add if update.adds else Raise)(ids[known], update.values[known], update.number)
            if (changed := self._frontier.scoring.apply(change)) is not None:
                self._frontier.queues.reorder(changed)

    def _arrive(self, hop: Hop) -> None:
        frontier, table = self._frontier, self._table
        if (target := self._index.get(hop.target)) == UNKNOWN:
            return
        frontier.arrive(target, hop.chain)
        if table.state.item(target) == State.QUEUED:
            frontier.queues.set_tier(target, max(table.tier.item(target), Tier.CONTINUED))
        else:
            frontier.redirects.forget(target)

    def _fetch_again(self, partition: int, key: int) -> None:
        url_id = self._index.get(key)
        if url_id == UNKNOWN or (lost := self._store.page_states.get(url_id)) is None:
            return
        self._store.page_states.put(url_id, state := losses.without_last_visit(lost))
        self._outbox.fact(partition, f"c{key}", wire.pack_page_state(state))
        handover.fetch_again(self._frontier, url_id, is_counted=lost.run == self._frontier.run.number)

    def _take(self, offer: Offer) -> None:
        table, intake, name = self._table, self._intake, offer.name
        url_id = self._index.get(name.key)
        is_root = name.parent is None and offer.flags & Flag.SEED
        if url_id == UNKNOWN:
            url_id = self._create(name, offer.depth, offer.kind)
            flags = offer.flags if name.request else offer.flags & ~Flag.STORED_REQUEST
            handover.admit_offered(self._frontier, url_id, name.text, flags, offer.priority)
        else:
            intake.found_again(url_id, name.text, offer.kind, offer.depth, seed=bool(offer.flags & Flag.SEED))
            intake.raise_priority(url_id, offer.priority)
        if offer.tier == Tier.CONTINUED:  # a redirect leads to it
            self._frontier.transitions.take_up(url_id)
        if is_root and name.request is None:
            intake.add_seed(name.text, name.key)
        elif offer.tier == Tier.CONTINUED and table.state.item(url_id) == State.QUEUED:
            self._frontier.queues.set_tier(url_id, Tier.CONTINUED)

    def _create(self, name: Name, depth: int, kind: int) -> int:
        parent = NO_PARENT if name.parent is None else self._page(name.parent, name.parent_text)
        url_id = self._intake.create(name.key, name.text, parent, depth, kind, name.slot)
        self._store.add_urls(url_id, [name.text])
        if name.request is not None:
            self._store.put_request(url_id, name.request)
        return url_id

    def _page(self, key: int, text: str | None, depth: int = UNKNOWN_DEPTH) -> int:
        """The row of a page that another worker has fetched."""
        url_id = self._index.get(key)
        if url_id == UNKNOWN and text:
            url_id = self._create(Name(key, text, None, None, None, None), depth, Kind.PAGE)
            if self._ownership.owned[self._ownership.of_url(url_id)]:  # it was fetched in a session that was lost
                self._intake.judge(url_id, text)
            else:
                handover.mark_done_elsewhere(self._frontier, url_id, text)
        return NO_PARENT if url_id == UNKNOWN else url_id

    def _link(self, partition: int, links: Links) -> None:
        source = self._page(links.source, links.text, links.depth)
        if source == NO_PARENT or self._store.has_links(source):
            return
        if not self._ownership.owned[self._ownership.of_url(source)]:
            handover.mark_visited_elsewhere(self._table, source, links.depth)
        targets = [url_id for url_id in map(self._index.get, links.targets) if url_id != UNKNOWN]
        self._inlinks.put(source, partition, links.degree, targets)

    # Partitions.

    def load(self, partitions: Mapping[int, Stored]) -> None:
        """Replace what the folder knows of some partitions with what Redis holds. Each call reads the whole table."""
        frontier, table, ownership, hosts = self._frontier, self._table, self._ownership, self._frontier.hosts
        self._outbox.seal_offers()
        for stored in partitions.values():
            for names in self._readable(stored.urls, wire.names):
                for name in names:
                    self._know(name)
        members = ownership.members(partitions)
        running = members[table.flags[members] & Flag.MEMORY_REQUEST != 0]
        running = running[np.isin(table.state[running], (State.QUEUED, State.LEASED, State.DEFERRED, State.AWAITING))]
        entries = [entry for stored in partitions.values() for entry in stored.rows]
        ids = self._load_rows(entries, np.setdiff1d(members, running))
        ownership.told[members], ownership.told[ids] = False, True
        ownership.owned[list(partitions)] = True
        self._outbox.rewrite(partitions, members)

        # What this folder found in vain, or has offered but Redis has yet to log, starts afresh.
        unknown = np.setdiff1d(members[ownership.in_scope(members)], np.concatenate([ids, running]))
        sites = map(hosts.sites.__getitem__, np.unique(table.site[np.concatenate([ids, unknown])]).tolist())
        taken = {hosts.of(site): ownership.of_site.item(site.id) for site in sites}
        for host in taken:
            # Unless Redis says otherwise, it was spent in a session that was lost.
            host.spent, host.spent_by_site = 0, None
        with_state = [i for number, stored in partitions.items() for i in self._load_facts(number, stored.facts)]
        self._store.page_states.remove(np.setdiff1d(members, with_state).tolist())
        new_run = np.zeros(len(ownership.owned), bool)
        for number, stored in partitions.items():
            new_run[number] = stored.facts.get(b"run") != b"%d" % frontier.run.number
            self._outbox.fact(number, "run", frontier.run.number)
        for host, number in taken.items():
            self._take_over(host, new_run=new_run[number])
        for is_new in (False, True):
            handover.take_over(frontier, ids[new_run[ownership.of(ids)] == is_new], new_run=is_new)
        for url_id in unknown.tolist():
            self._intake.admit_afresh(url_id)

    def _know(self, name: Name) -> None:
        table, url_id = self._table, self._index.get(name.key)
        if url_id == UNKNOWN:
            self._create(name, UNKNOWN_DEPTH, Kind.PAGE)
            return
        if name.request is not None:
            self._store.put_request(url_id, name.request)
        if name.parent is not None and table.parent.item(url_id) == NO_PARENT:
            handover.adopt_parent(table, url_id, self._page(name.parent, name.parent_text))

    def _load_rows(self, entries: list[bytes], wanted: Ids) -> Ids:
        table, dtype = self._table, wire.row_type(self._table)
        rows = np.concatenate([np.empty(0, dtype), *self._readable(entries, lambda data: wire.rows(data, dtype))])[::-1]
        rows = rows[np.unique(rows["key"], return_index=True)[1]]  # the latest of each
        ids: Ids = self._index.find(rows["key"].tolist())
        if nameless := np.count_nonzero((ids == UNKNOWN) & (rows["state"] != State.DONE)):
            raise CrawlError(
                f"The crawl in Redis is damaged: the addresses of {nameless:,} unfetched URLs are gone from its keys "
                f"urls:*. Restore them, or remove the crawl with: {hints.command('workers')} remove"
            )
        usable = np.isin(ids, wanted)
        rows, ids = rows[usable], ids[usable]
        handover.load_rows(table, ids, rows, self._index.find(rows["original"].tolist()))
        return ids

    def _take_over(self, host: Host, *, new_run: bool) -> None:
        """Make a new host wait, since its last owner may have asked it a moment ago."""
        hosts = self._frontier.hosts
        host.contact, host.is_leaving = hosts.clock(), False
        host.paused_until = min(host.paused_until, hosts.clock() + MAX_PAUSE)
        if new_run:
            hosts.forget_spent(host)

    def _load_facts(self, partition: int, facts: dict[bytes, bytes]) -> list[int]:
        """Return the URLs that have a page state."""
        with_state = []
        for name, data in facts.items():
            kind, subject = name[:1], name[1:]
            try:
                with wire.checked():
                    if kind == b"l":
                        self._link(partition, wire.links(subject, data))
                    elif kind == b"c":
                        with_state += self._load_page_state(self._index.get(int(subject)), data)
                    elif kind == b"g":
                        self._receivers.signature(self._index.get(int(subject)), wire.signature(data))
                    elif kind == b"x":
                        self._store.dedup_tables.replace(int(subject), wire.unpack(data))
                    elif name != b"run":
                        self._load_fact(kind, subject.decode(), json.loads(data))
            except Garbage:
                self._set_aside(name + b"=" + data)
        return with_state

    def _load_page_state(self, url_id: int, data: bytes) -> list[int]:
        if url_id == UNKNOWN:
            return []
        page_state, own = wire.page_state(data), self._store.page_states.get(url_id)
        if own and (own.digest, own.standing, own.noindex) == (
            page_state.digest,
            page_state.standing,
            page_state.noindex,
        ):
            page_state = replace(page_state, visit=own.visit, payload=own.payload)
        self._store.page_states.put(url_id, page_state)
        return [url_id]

    def _load_fact(self, kind: bytes, subject: str, value: Any) -> None:
        hosts, dedup_tables = self._frontier.hosts, self._store.dedup_tables
        if kind == b"h":
            host = hosts.named(subject)
            delays = {str(origin): float(delay) for origin, delay in dict(value["crawl_delays"] or {}).items()}
            state = {
                name: wire.like(getattr(host, name), value[name]) for name in Host.STORED if name != "crawl_delays"
            }
            for name, known in (state | {"crawl_delays": delays or None}).items():
                setattr(host, name, known)
            host.spent_by_site = {name: wire.like(0, n) for name, n in dict(value.get("spent_by_site", {})).items()}
        elif kind == b"s":
            state = wire.site(value)
            site = hosts.site(str(state["origin"]), state["slot"] and str(state["slot"]))
            site.listings, site.lifetimes = (
                state[n] and [*map(float, state[n][:3])] for n in ("listings", "lifetimes")
            )
            if (site.doubt, site.not_found) != (state["doubt"], state["not_found"]):
                site.doubt, site.not_found = state["doubt"], state["not_found"]
                hosts.changed_sites.add(site)  # for the folder's readers
            hosts.resume_pause(site, float(state["paused_until"]), str(state["trouble"]), int(state["failures"]))
        elif kind == b"t":
            file = StoredRobots(*map(wire.like, (0, 0.0, 0, b""), value))
            zlib.decompress(file.body)
            self._receivers.robots(subject, file)
        elif kind == b"w" and (url_id := self._index.get(int(subject))) != UNKNOWN:
            dedup_tables.release(url_id)
            if self._table.reason.item(url_id) in WITHHELD_REASONS:
                dedup_tables.withhold(url_id, [wire.like(0, cause) for cause in value])
        elif kind != b"w":
            raise ValueError("it is of no known kind")
