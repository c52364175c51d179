"""The sending half of a worker: turns what its frontier does into facts and messages for Redis."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from crawlproject.distributed import wire
from crawlproject.distributed.inlinks import Inlinks
from crawlproject.distributed.losses import VisitCounter
from crawlproject.distributed.outbox import Outbox
from crawlproject.distributed.partitions import OwnedPartitions
from crawlproject.frontier.hosts import Hosts
from crawlproject.frontier.partitioning import Partitioning
from crawlproject.frontier.redirects import Chain
from crawlproject.frontier.scope import Scope, ScopeSettings
from crawlproject.frontier.store import Batch, StoredLinks
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Flag, PageState, State, Visit
from crawlproject.storage.sqlite import SqliteStore
from strategies import Add, Raise
from strategies.contract import Edges, Ids, Mask


class SharedScope(Scope):
    """A scope that lists how it has grown, for other workers to replay."""

    def __init__(self, settings: ScopeSettings) -> None:
        super().__init__(settings)
        self.events: list[tuple[str, str]] = []

    def _grew(self, kind: str, value: str) -> None:
        self.events.append((kind, value))


class Sender(Partitioning):
    """A worker's partitioning. It only fills the outbox, and never touches the network."""

    is_shared = True

    def __init__(self, table: UrlTable, hosts: Hosts, store: SqliteStore, scope: ScopeSettings) -> None:
        super().__init__(table)
        self._hosts = hosts
        self._store = store
        self.scope = SharedScope(scope)
        self._limits_depth = bool(scope.max_depth) or any(site.depth for site in scope.sites)
        self.ownership = OwnedPartitions(table, hosts)
        self.inlinks = Inlinks()
        self.counter = VisitCounter(store.meta())
        self.outbox = Outbox(table, hosts, store, self.ownership)
        store.dedup_tables.track_changes()

    def owns(self, ids: Ids | slice) -> Mask:
        return self.ownership.owns(ids)

    def is_elsewhere(self, url_id: int) -> bool:
        is_bound = self._table.has(url_id, Flag.MEMORY_REQUEST)  # to this process, so it is fetched from here
        return not is_bound and not self.ownership.owned.item(self.ownership.of_url(url_id))

    def was_found_elsewhere(self, url_id: int) -> bool:
        return not self._table.has(url_id, Flag.SEED | Flag.STORED_REQUEST | Flag.MEMORY_REQUEST)

    def incoming_edges(self, rest: int) -> Callable[[], Iterator[Edges]]:
        return self.inlinks.snapshot(rest)

    def forward_update(self, update: Add | Raise, ids: Ids, values: Any) -> tuple[Ids, Any]:
        is_own = self.owns(ids)
        if is_own.all():
            return ids, values
        values = np.full(ids.shape, values, np.float64)
        self.outbox.update(ids[~is_own], values[~is_own], update.number, adds=isinstance(update, Add))
        return ids[is_own], values[is_own].astype(self._table.numbers[update.number].dtype)

    def forward_visit(self, url_id: int, visit: Visit, links: Sequence[StoredLinks], edges: Ids, before: Ids) -> None:
        self._offer_untold(links)
        if not visit.keeps_links:
            self.inlinks.discard(url_id)
            if self._table.has(url_id, Flag.INCLUDED):
                self.outbox.links(url_id, self._store.url(url_id), edges, before)
            if signature := self._store.dedup_tables.signature(url_id):
                self._keep("g", url_id, wire.pack_signature(signature))
        stamp = self.counter.count()
        if visit.page_state:
            self._keep("c", url_id, wire.pack_page_state(visit.page_state, stamp))

    def _keep(self, kind: str, url_id: int, value: Any) -> None:
        """Leave a fact about a URL for the next owner of its partition."""
        self.outbox.fact(self.ownership.of_url(url_id), f"{kind}{self._table.key.item(url_id)}", value)

    def _offer_untold(self, links: Sequence[StoredLinks]) -> None:
        ownership = self.ownership
        for _, ids, _ in links:
            if len(untold := ids[~ownership.told[ids]]):
                self.outbox.offer(untold[~ownership.owns(untold) & ownership.in_scope(untold)])

    def forward_retraction(self, url_id: int) -> None:
        self._keep("c", url_id, wire.pack_page_state(PageState()))

    def forward_redirect(self, target: int, chain: Chain) -> None:
        self.outbox.redirect(target, chain)

    def forward_depth(self, url_id: int) -> None:
        if self.is_elsewhere(url_id):
            self.outbox.offer(np.array([url_id], np.int32))

    def forward_link_depths(self, url_id: int, links: Sequence[StoredLinks]) -> bool:
        self._offer_untold(links)
        # Its links that were too deep are only in the folder of the worker that fetched it.
        if not self._limits_depth or self._store.has_visit(url_id):
            return False
        return self._table.state.item(url_id) == State.DONE and not self.is_elsewhere(url_id)

    def committing(self, batch: Batch) -> None:
        batch.meta = {**batch.meta, **self.counter.commit()}
        batch.log = self.outbox.watch(batch.log)
        self.outbox.hosts(dict(batch.sites), dict(batch.hosts))
        learned, causes = self._store.dedup_tables.take_changes()
        for key, (url_id, value) in learned.items():
            self.outbox.fact(self.ownership.of_url(url_id), f"x{key}", wire.pack(value))  # packed for its checksum
        for url_id, keys in causes.items():
            self._keep("w", url_id, keys)

    def keep_robots(self, origin: str, file: Sequence[Any]) -> None:
        """Leave a site's robots.txt for the next owner of its partition."""
        site = self._hosts.site(origin)
        self.outbox.fact(self.ownership.of_site.item(site.id), f"t{origin}", file)
