"""Counts the pages without new content in each family of URLs, and slows or parks its other URLs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from crawlproject.frontier.table import UrlTable
from crawlproject.frontier.transitions import Transitions
from crawlproject.model import NO_PARENT, Flag, Reason, Via
from crawlproject.storage.sqlite import SqliteStore
from strategies.contract import Ids
from strategies.duplicates import traps
from strategies.duplicates.addresses import ABSENT, Address, parse
from strategies.duplicates.signatures import digest
from strategies.duplicates.traps import Family

MAX_CREDITED = 3
MAX_TEMPLATES = 3
_DUE = digest("families to reopen")


class TrapDecision(NamedTuple):
    cause: int | None = None
    """The family that parks the URL, if one does."""
    delay: int = 0
    """Else how many tiers it drops: the more parameters it changes, the later its turn."""


class Traps:
    """Detects crawler traps: groups of URLs whose pages show nothing new.

    A URL's ``ancestors`` counts the pages without new content in a row that led to it, and ``lineage`` names the kind
    of the first one. The flag ``TRAP_EXEMPT`` frees it from both.
    """

    def __init__(
        self,
        table: UrlTable,
        store: SqliteStore,
        transitions: Transitions,
        domain_of: Callable[[int], str],
        requeue: Callable[[int], None],
    ) -> None:
        self._table = table
        self._store = store
        self._transitions = transitions
        self._tables = store.dedup_tables
        self._domain_of = domain_of
        self._requeue = requeue

    def facets(self, url_id: int, address: Address) -> list[str]:
        """The parameters that are not as they were when the crawl first came to this shape."""
        if not address.parameters:
            return []
        defaults = self._tables.get(digest("defaults", self._domain_of(url_id), address.shape)) or {}
        return sorted(
            name for name, value in address.parameters.items() if defaults.get(name, ABSENT) not in (value, None)
        )

    def _lineage(self, url_id: int, kind: str) -> int:
        return digest(self._domain_of(url_id), kind) & 0xFFFF_FFFF | 1

    def _families(self, url_id: int, address: Address) -> list[tuple[int, Family]]:
        domain, query = self._domain_of(url_id), _query(self.facets(url_id, address))
        lineage = self._table.lineage.item(url_id)
        names = {
            _shape_key(domain, address, query): f"URLs like {domain}{address.shape}{query}",
            digest("lineage", domain, lineage): f"URLs below pages with nothing new, from {address.url} on",
        }
        return [(key, self._tables.get(key, Family) or Family(text)) for key, text in names.items()]

    def decide(self, url_id: int, address: Address) -> TrapDecision:
        if self._table.has(url_id, Flag.TRAP_EXEMPT) or not self._table.lineage.item(url_id):
            return TrapDecision()
        (shape_key, shape), (lineage_key, lineage) = self._families(url_id, address)
        ancestors = self._table.ancestors.item(url_id)
        if traps.may_descend(lineage, ancestors) and self._is_first_step_down(url_id, address):
            return TrapDecision()
        facets = len(self.facets(url_id, address))
        if family := traps.exhausted(shape, lineage, ancestors, facets):
            key = shape_key if family is shape else lineage_key
            sampled = family.wants_sample()
            self._tables.put(key, family)
            return TrapDecision(None if sampled else key)
        return TrapDecision(delay=max(facets, 1) if traps.is_suspect(shape, lineage, facets) else 0)

    def _is_first_step_down(self, url_id: int, address: Address) -> bool:
        """Whether a URL is the first that its parent showed below itself. A page's new links have ids in a row."""
        parents = self._table.parent
        if (parent := parents.item(url_id)) == NO_PARENT or not traps.is_below(address, above := self._address(parent)):
            return False
        return parents.item(url_id - 1) != parent or not traps.is_below(self._address(url_id - 1), above)

    def fetched(self, url_id: int, address: Address, links: Ids, texts: Sequence[str], kind: str | None) -> None:
        """Count a fetched page. ``kind`` is ``None`` if it has new content, else the same for pages that look alike."""
        table, parent = self._table, self._table.parent.item(url_id)
        if address.parameters and (parent == NO_PARENT or self._address(parent).path != address.path):
            self._entered(digest("defaults", self._domain_of(url_id), address.shape), address.parameters)
        if kind is None:
            self._reward(url_id, address, links, texts)
            self._credit(url_id, address)
            return
        self._transitions.mark_no_new_content(url_id)
        new = table.parent[links] == url_id
        is_free = table.has(url_id, Flag.TRAP_EXEMPT) or not table.lineage.item(url_id)
        shape, lineage = self._families(url_id, address)
        charged = [] if is_free and new.any() else [shape]
        # A lineage is a trap only while it grows. A copy of a manual is finite, and may hold one new page.
        if not is_free and (new.any() or len(self.facets(url_id, address)) > 1):
            charged.append(lineage)
        for key, family in charged:
            family.record(novel=False)
            self._tables.put(key, family)
        if is_free:
            self._transitions.set_lineage(links[new], self._lineage(url_id, kind), 1)
        else:
            ancestors = min(table.ancestors.item(url_id) + 1, traps.MAX_ANCESTORS)
            self._transitions.set_lineage(links[new], table.lineage.item(url_id), ancestors)

    def _entered(self, key: int, parameters: dict[str, str]) -> None:
        """Note the parameters of a link from outside.

        One that varies names the page, and is no filter: it gets ``None``.
        """
        old = self._tables.get(key)
        new = {
            name: value if parameters.get(name, value) == value else None for name, value in (old or parameters).items()
        }
        if new != old:
            self._tables.put(key, new)

    def redirected(self, source: int, target: int) -> None:
        table = self._table
        if table.has(source, Flag.TRAP_EXEMPT) or not table.lineage.item(source):
            self.exempt(np.array([target], np.int32))
        elif table.parent.item(target) == source:
            self._transitions.set_lineage(
                np.array([target], np.int32), table.lineage.item(source), table.ancestors.item(source)
            )

    def exempt(self, ids: Ids) -> None:
        table = self._table
        ids = ids.compress(table.lineage.take(ids))
        if len(ids):
            ids = ids[(table.flags[ids] & (Flag.TRAP_EXEMPT | Flag.VISITED)) == 0]
            self._transitions.exempt_from_traps(ids)
            for url_id in ids[(table.reason[ids] == Reason.PARKED) | (table.tier[ids] < 0)].tolist():
                self._requeue(url_id)

    def _address(self, url_id: int) -> Address:
        return parse(self._store.url(url_id))

    def _reward(self, url_id: int, address: Address, links: Ids, texts: Sequence[str]) -> None:
        table = self._table
        own = self.facets(url_id, address)
        if table.lineage.item(url_id):
            families = self._families(url_id, address)
        else:  # Only its shape counts, and only if that has ever lacked new content.
            key = _shape_key(self._domain_of(url_id), address, _query(own))
            shape = self._tables.get(key, Family)
            families = [(key, shape)] if shape and shape.barren else []
        for key, family in families:
            if family.refused and key not in (due := self._tables.get(_DUE) or []):
                self._tables.put(_DUE, [*due, key])
            family.record(novel=True)
            self._tables.put(key, family)
        # A list exempts its next page, but not every way to combine its filters.
        start = f"{address.base}?"
        views = [i for i, text in enumerate(texts) if text.startswith(start)]
        views = [i for i in views if len(facets := self.facets(url_id, parse(texts[i]))) > 1 and facets != own]
        if views:
            new = links[views][table.parent[links[views]] == url_id]
            self._transitions.set_lineage(new, self._lineage(url_id, address.shape), 0)
            links = np.delete(links, views)
        self.exempt(links)

    def _credit(self, url_id: int, address: Address) -> None:
        """Count the index pages that led to a page with new content as having new content too."""
        table = self._table
        if not table.lineage.item(url_id):
            return
        (_, shape), (_, lineage) = self._families(url_id, address)
        if ("#" in address.shape or address.parameters) and shape.novel < 2 and lineage.novel <= MAX_TEMPLATES:
            return  # the first page of a numbered kind is new if only for its template
        for _ in range(MAX_CREDITED):
            url_id = table.parent.item(url_id)
            while url_id != NO_PARENT and table.reason.item(url_id) == Reason.REDIRECTED:
                url_id = table.parent.item(url_id)
            if url_id == NO_PARENT or not table.has(url_id, Flag.NO_NEW_CONTENT):
                return
            child, address = address, self._address(url_id)
            if (child.shape, child.parameters.keys()) == (address.shape, address.parameters.keys()):
                return
            self._transitions.mark_new_content(url_id)
            for via, ids, _ in self._store.links(url_id):
                if via == Via.LINK:
                    self._reward(url_id, address, ids, [self._store.url(link) for link in ids.tolist()])

    def reopen(self) -> bool:
        """Queue the URLs of the families that have been novel since they parked them. Return whether there were any."""
        due, found = self._tables.get(_DUE), False
        if due:
            self._tables.put(_DUE, [])
        for key in due or ():
            for url_id in self._tables.withheld(key):
                if self._table.ancestors.item(url_id) < traps.MAX_ANCESTORS:
                    self._requeue(url_id)
                    found = True
        return found


def _shape_key(domain: str, address: Address, query: str) -> int:
    return digest("family", domain, address.shape, query)


def _query(facets: list[str]) -> str:
    return "?" + "&".join(f"{name}=" for name in facets) if facets else ""
