"""The URL filter for duplicates and traps: it sees a URL before its fetch, and the page after."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from crawlproject.dedup.pages import Fetched, Pages
from crawlproject.dedup.parking import Parking
from crawlproject.dedup.reading import Reader, Reading
from crawlproject.dedup.rules import UrlRules
from crawlproject.dedup.shares import Shares
from crawlproject.dedup.skimming import StoredPages
from crawlproject.dedup.traps import Traps
from crawlproject.formats import urls
from crawlproject.frontier.filters import Demote, UrlFilter, Withhold
from crawlproject.frontier.hosts import Hosts
from crawlproject.frontier.index import UNKNOWN, KeyIndex
from crawlproject.frontier.leases import Lease
from crawlproject.frontier.queues import Queues
from crawlproject.frontier.store import StoredLinks
from crawlproject.frontier.table import UrlTable
from crawlproject.frontier.transitions import Transitions
from crawlproject.model import (
    NO_PARENT,
    WITHHELD_REASONS,
    Change,
    Flag,
    Kind,
    Reason,
    State,
    Tier,
    Via,
    Visit,
)
from crawlproject.storage.sqlite import SqliteStore
from strategies.contract import Ids
from strategies.duplicates.actions import is_action
from strategies.duplicates.addresses import Address, parse
from strategies.duplicates.novelty import step
from strategies.duplicates.signatures import Signature, digest

_NO_IDS: Ids = np.empty(0, np.int32)
_NEVER_WITHHELD = Flag.SEED | Flag.EXEMPT | Flag.MEMORY_REQUEST | Flag.LOGIN | Flag.VISITED | Flag.REVISIT


@dataclass(frozen=True, kw_only=True)
class DedupSettings:
    """The user's settings."""

    enabled: bool = False
    exempt: Sequence[re.Pattern[str]] = ()


class NoDeduplication(UrlFilter):
    """Stands in while duplicates are off. It only releases the URLs that other settings have withheld."""

    def __init__(
        self, settings: DedupSettings, table: UrlTable, store: SqliteStore, queues: Queues, transitions: Transitions
    ) -> None:
        self._settings = settings
        self._table = table
        self._store = store
        self._tables = store.dedup_tables
        self._queues = queues
        self._transitions = transitions

    def save(self) -> dict[str, Any]:
        return {"duplicates": [self._settings.enabled, *(pattern.pattern for pattern in self._settings.exempt)]}

    def resume(self, saved: Mapping[str, Any]) -> None:
        if saved["duplicates"] == self.save()["duplicates"]:
            return
        table = self._table
        is_held = np.isin(table.reason[: table.size], WITHHELD_REASONS) | (table.tier[: table.size] <= Tier.SLOWED)
        for url_id in np.flatnonzero(is_held).tolist():
            self._requeue(url_id)

    def borrow(self, url_id: int, signature: Signature) -> None:
        """Take the signature of a page that another worker has fetched, since rules need it to withhold URLs."""

    def _requeue(self, url_id: int) -> None:
        table = self._table
        if table.reason.item(url_id) in WITHHELD_REASONS:
            self._tables.release(url_id)
            self._transitions.requeue(url_id)
        elif table.state.item(url_id) == State.QUEUED and table.tier.item(url_id) <= Tier.SLOWED:
            self._queues.set_tier(url_id, Tier.PAGE)


class Deduplicator(NoDeduplication):
    """Withholds URLs that would repeat a page, lead into a trap, yield nothing or act, and learns which those are.

    It decides when a URL's turn comes and changes no key, so taking a decision back only queues the URL again.
    """

    REVIEW_PAGES = 1000
    COMMON = 8
    """A link, or a step between two numbers, that this many pages have is a habit of the site."""
    MAX_CROSS_LINKS = 50

    def __init__(
        self,
        settings: DedupSettings,
        table: UrlTable,
        store: SqliteStore,
        queues: Queues,
        transitions: Transitions,
        hosts: Hosts,
        index: KeyIndex,
        stored_pages: StoredPages | None = None,
    ) -> None:
        """Without ``stored_pages``, every page is read whole."""
        super().__init__(settings, table, store, queues, transitions)
        self._hosts = hosts
        self._pages = Pages(table, store, stored_pages, self._domain_of)
        self._rules = UrlRules(self._tables, self._pages, index, self._release)
        self._traps = Traps(table, store, transitions, self._domain_of, self._requeue)
        self._parking = Parking(table, store, index, self._release)
        self._shares = Shares(self._tables)
        self.reader = Reader(table, store, index, self._pages, self._rules, self._domain_of)
        self._in_flight: dict[str, dict[int, Address]] = {}
        """The URLs that have been let through and have not come back, by their address without its query."""

    def _is_exempt(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self._settings.exempt)

    def _domain_of(self, url_id: int) -> str:
        return _domain(self._hosts.sites[self._table.site.item(url_id)].origin)

    def borrow(self, url_id: int, signature: Signature) -> None:
        if url_id != UNKNOWN and self._tables.signature(url_id) is None:
            page = Fetched(url_id, self._pages.address(url_id), signature)
            self._pages.add(page, None, is_original=False)

    # Before a fetch.

    def check(self, url_id: int, url: str) -> Withhold | Demote | None:
        objection = self._objection(url_id, url)
        if objection is None:
            address = parse(url)
            self._in_flight.setdefault(address.base, {})[url_id] = address
        return objection

    def _objection(self, url_id: int, url: str) -> Withhold | Demote | None:
        table, tier = self._table, self._table.tier.item(url_id)
        if tier > Tier.PAGE or table.kind.item(url_id) != Kind.PAGE:
            return None
        if table.has(url_id, _NEVER_WITHHELD) or self._is_exempt(url):
            return None
        self._tables.trim()
        self._tables.subject = url_id
        address, domain = parse(url), self._domain_of(url_id)
        if is_action(address) and not self._is_listed(url_id):
            self._note_causes(url_id, [])
            return Withhold(Reason.ACTION_LINK)
        if (kind := self._parking.parked_kind(url)) is not None and not self._is_listed(url_id):
            if self._parking.wants_sample(kind):
                return None
            self._note_causes(url_id, [kind])
            return Withhold(Reason.PARKED)
        match = self._rules.match(url_id, address, domain)
        if match and match.wants_sample:
            self._rules.samples[url_id] = match.claims
            return None
        if match and match.holds:
            self._note_causes(url_id, [claim.key for claim in match.claims])
            return Withhold(Reason.URL_RULE, self._pages.original(match.variant.id))
        cause, delay = self._traps.decide(url_id, address)
        if cause is not None:
            self._note_causes(url_id, [cause])
            return Withhold(Reason.PARKED)
        if match or self._shares.is_spent(domain):  # a suspected duplicate waits, while other pages test the rule
            delay = max(delay, 1)
        # No rule can judge it before its variant has arrived. Fetched now, it would lead to the next page's variant,
        # and that to the next: a second chain beside the first.
        if self._rules.may_repeat(address, self._in_flight.get(address.base, {}).values()):
            delay = max(delay, 1)
        if delay and tier == Tier.PAGE:
            return Demote(max(Tier.SLOWED + 1 - delay, Tier.LAST))
        if match and Tier.LAST < tier <= Tier.SLOWED:  # those other pages may have been slowed too
            return Demote(Tier.LAST)
        return None

    def _is_listed(self, url_id: int) -> bool:
        """Return whether a sitemap or a feed lists a URL, which is the site's word that it is a page."""
        parent = self._table.parent.item(url_id)
        if parent != NO_PARENT and self._table.kind.item(parent) == Kind.SITEMAP:
            return True
        return bool(self._tables.filed(digest("listed", self._table.key.item(url_id)), 1))

    def _note_listed(self, lease: Lease, ids: Ids) -> None:
        table = self._table
        if lease.kind == Kind.SITEMAP:  # the parent tells of those that it has found, which may be millions
            ids = ids[table.parent[ids] != lease.id]
        for url_id in ids[(table.flags[ids] & Flag.VISITED) == 0].tolist():
            self._tables.file(digest("listed", table.key.item(url_id)))
            if table.reason.item(url_id) in (Reason.PARKED, Reason.ACTION_LINK):
                self._requeue(url_id)

    def _note_causes(self, url_id: int, causes: list[int]) -> None:
        self._tables.release(url_id)
        self._tables.withhold(url_id, causes)

    def _release(self, cause: int) -> None:
        for url_id in self._tables.withheld(cause):
            self._requeue(url_id)

    def reconsider(self) -> bool:
        self._tables.subject = None
        return self._traps.reopen()

    # After a fetch.

    def forget(self, lease: Lease) -> None:
        base = parse(lease.url).base
        variants = self._in_flight.get(base, {})
        variants.pop(lease.id, None)
        if not variants:
            self._in_flight.pop(base, None)
        self._rules.samples.pop(lease.id, None)
        self.reader.take(lease.id)

    def learn(self, lease: Lease, visit: Visit, stored: Sequence[StoredLinks]) -> None:
        reading = self.reader.take(lease.id)
        self.forget(lease)
        if self._table.has(lease.id, Flag.LINKS_SCORED):
            self._revisited(lease, visit, reading)
            return
        self._tables.release(lease.id)  # a withheld URL may have become a seed or an asset
        self._transitions.set_original(lease.id, None)
        self._tables.trim()
        self._tables.subject = lease.id
        links, anchors, texts = _NO_IDS, list[str](), list[str]()
        for given, (via, ids, kept_anchors) in zip(visit.links, stored, strict=True):
            if via == Via.REDIRECT:
                self._traps.redirected(lease.id, ids.item(0))
                self._parking.redirected(lease, ids.item(0))
            elif via == Via.LISTED:
                self._traps.exempt(ids)
                self._note_listed(lease, ids)
            elif via == Via.LINK and not texts:
                links, anchors = ids, list(kept_anchors)
                texts = list(given.urls) if len(given.urls) == len(ids) else list(map(self._store.url, ids.tolist()))
        if reading is None or visit.state not in (State.DONE, State.AWAITING):
            self._parking.answered(lease, visit)
            return
        table, page, domain = self._table, reading.page, self._domain_of(lease.id)
        variant = self._rules.learn(page, domain, reading.relatives, reading.canonical)
        if variant and reading.original is None and reading.similar is None:
            reading.similar = variant.id
        self._pages.add(page, reading.similar, is_original=reading.original is None)
        self._transitions.set_original(lease.id, reading.original)

        is_seed = table.has(lease.id, Flag.SEED)
        novel = reading.is_novel or is_seed or self._is_exempt(lease.url)
        if not novel and reading.original is None:
            new = np.flatnonzero(table.parent[links] == lease.id).tolist()
            listed = ((texts[i], anchors[i] if anchors else "") for i in new)
            novel = reading.novelty.in_links(listed, domain) or self._cross_links(page, links, texts)
        if reading.novelty.added:
            self._tables.add_sightings(bytes(reading.novelty.added))
        self._traps.fetched(lease.id, page.address, links, texts, None if novel else reading.kind)
        self._parking.fetched(lease, visit, reading.shown(), links, texts)

        self._tables.subject = None
        sites = set(table.site.take(links).compress(table.flags.take(links) & Flag.INCLUDED).tolist())
        self._shares.fetched(domain, {_domain(self._hosts.sites[site].origin) for site in sites}, is_seed=is_seed)
        if self._shares.total.pages % self.REVIEW_PAGES == 0:  # a crawl of many hosts is never idle
            self._traps.reopen()

    def _revisited(self, lease: Lease, visit: Visit, reading: Reading | None) -> None:
        """Update a revisited page's original. Rules and traps learn nothing: the other pages' signatures are older."""
        url_id = lease.id
        if visit.change in (Change.NEW, Change.CHANGED, Change.GONE):
            original = reading.original if reading else None
            self._transitions.set_original(url_id, original)
            old = self._tables.signature(url_id)
            if old and (reading is None or original is not None or reading.page.signature.key != old.key):
                self._transitions.detach_duplicates(url_id, original)
            if reading:
                self._parking.remember(lease.url, reading.sketch)
                self._pages.add(reading.page, reading.similar, is_original=original is None)

    def _cross_links(self, page: Fetched, links: Ids, texts: Sequence[str]) -> bool:
        """Whether a page links to known pages of its kind in a way that is its own, so that its links are content.

        A generator's links follow from the address (the next month, ten pages on) or are the same everywhere.
        """
        table, address, found = self._table, page.address, False
        known = (table.parent[links] != page.id) & (links != table.parent.item(page.id))
        for text, is_known in zip(texts[: self.MAX_CROSS_LINKS], known.tolist(), strict=False):
            if (distance := step(address, parse(text))) is not None:
                is_odd = self._is_rare(digest("step", address.origin, address.shape, distance), page.id)
                found |= is_known and self._is_rare(digest("link", text), page.id) and is_odd
        return found

    def _is_rare(self, key: int, url_id: int) -> bool:
        if is_rare := len(self._tables.filed(key, self.COMMON)) < self.COMMON:
            self._tables.file(key, url_id)
        return is_rare


@lru_cache(urls.HOST_CACHE_SIZE)
def _domain(origin: str) -> str:
    """Return an origin's domain with its port, since two servers on one machine are two sites."""
    port = origin.rpartition(":")[2]
    return urls.registered_domain(urls.hostname(origin)) + (f":{port}" if port.isdecimal() else "")
