"""The frontier's one door to all this: a URL passes it before its fetch, and a page after."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from crawlproject.dedup.pages import LINKS, Fetched, Pages
from crawlproject.dedup.rules import UrlRules
from crawlproject.dedup.shares import Shares
from crawlproject.dedup.traps import Traps
from crawlproject.formats import urls
from crawlproject.formats.html import MAX_TITLE
from crawlproject.frontier.hosts import Hosts
from crawlproject.frontier.index import UNKNOWN, KeyIndex
from crawlproject.frontier.queues import Queues
from crawlproject.frontier.scoring import Scoring
from crawlproject.frontier.store import Store, StoredLinks
from crawlproject.frontier.table import UrlTable
from crawlproject.model import WITHHELD_REASONS, Change, Flag, Kind, Lease, Links, Reason, State, Tier, Via, Visit
from crawlproject.storage.page_states import Standing
from strategies.contract import Ids
from strategies.duplicates.addresses import parse
from strategies.duplicates.novelty import Novelty, Sightings, has_facets, step
from strategies.duplicates.signatures import Content, Likeness, Signature, digest, sign

_NO_IDS: Ids = np.empty(0, np.int32)
_NEVER_WITHHELD = Flag.SEED | Flag.EXEMPT | Flag.MEMORY_REQUEST | Flag.LOGIN | Flag.VISITED | Flag.REVISIT


@dataclass(frozen=True, kw_only=True)
class DedupSettings:
    """The user's settings."""

    enabled: bool = False
    exempt: Sequence[re.Pattern[str]] = ()

    def fingerprint(self) -> list[object]:
        return [self.enabled, *(pattern.pattern for pattern in self.exempt)]


@dataclass(slots=True)
class Reading:
    """What is known of a page between its reading and the end of its lease."""

    page: Fetched
    canonical: str | None
    novelty: Novelty
    relatives: list[Fetched]
    is_novel: bool = False
    kind: str = ""
    """If it is barren: what it has in common with the other pages of its trap."""
    original: int | None = None
    similar: int | None = None


class Deduplicator:
    """Verdicts come at dequeue and change no key, so taking one back only queues the URL again."""

    REVIEW_PAGES = 1000
    COMMON = 8
    """A link, or a step between two numbers, that this many pages have is a habit of the site."""
    MAX_CROSS_LINKS = 50

    def __init__(
        self,
        rules: DedupSettings,
        table: UrlTable,
        store: Store,
        hosts: Hosts,
        queues: Queues,
        scoring: Scoring,
        index: KeyIndex,
    ) -> None:
        self.settings = rules
        self._table = table
        self._store = store
        self._tables = store.dedup_tables
        self._hosts = hosts
        self._queues = queues
        self._scoring = scoring
        self._index = index
        self._pages = Pages(table, store)
        self._rules = UrlRules(self._tables, self._pages, index, self._release)
        self._traps = Traps(table, store, self._domain_of, self._requeue)
        self._shares = Shares(self._tables)
        self._readings: dict[int, Reading] = {}
        self._sightings = Sightings() if rules.enabled else Sightings(2)
        if rules.enabled and (stored := self._tables.sightings(8 * self._sightings.slots)):
            self._sightings.restore(np.frombuffer(stored, "<u8"))

    def _domain_of(self, url_id: int) -> str:
        return _domain(self._hosts.sites[self._table.site.item(url_id)].origin)

    def borrow(self, url_id: int, signature: Signature) -> None:
        """A rule withholds a URL only as the twin of a fetched page, which may be in another worker's folder."""
        if url_id != UNKNOWN and self._tables.signature(url_id) is None:
            page = Fetched(url_id, self._pages.address(url_id), signature)
            self._pages.add(page, self._domain_of(url_id), None, is_original=False)

    # Before a fetch.

    def admits(self, url_id: int, url: str) -> bool:
        """Whether the URL at the front is to be fetched now. If not, it has left the front."""
        table, tier = self._table, self._table.tier.item(url_id)
        if not self.settings.enabled or tier > Tier.PAGE or table.kind.item(url_id) != Kind.PAGE:
            return True
        if table.has(url_id, _NEVER_WITHHELD) or any(pattern.search(url) for pattern in self.settings.exempt):
            return True
        self._tables.trim()
        self._tables.subject = url_id
        address, domain = parse(url), self._domain_of(url_id)
        match = self._rules.match(url_id, address, domain)
        if match and match.wants_sample:
            self._rules.samples[url_id] = match.claims
            return True
        if match and match.holds:
            self._withhold(url_id, Reason.URL_RULE, [claim.key for claim in match.claims])
            table.original[url_id] = table.original.item(match.twin.id) or match.twin.id + 1
            self._scoring.merged(url_id, url)  # the original has been fetched, so no queue changes
            return False
        cause, delay = self._traps.standing(url_id, address)
        if cause is not None:
            self._withhold(url_id, Reason.PARKED, [cause])
            return False
        if match or self._shares.is_spent(domain):  # a suspected copy waits, while other pages test the rule
            delay = max(delay, 1)
        later = max(Tier.SLOWED + 1 - delay, Tier.LAST) if delay and tier == Tier.PAGE else tier
        if match and tier <= Tier.SLOWED:  # those other pages may have been slowed too
            later = Tier.LAST
        if later != tier:
            self._queues.set_tier(url_id, later)
            self._queues.reschedule_host(self._queues.host_of(url_id))
            return False
        return True

    def _withhold(self, url_id: int, reason: Reason, causes: list[int]) -> None:
        self._queues.take(url_id)
        self._table.set_state(url_id, State.SKIPPED, reason)
        self._tables.release(url_id)
        self._tables.withhold(url_id, causes)

    def _requeue(self, url_id: int) -> None:
        table = self._table
        if table.reason.item(url_id) in WITHHELD_REASONS:
            self._forget(url_id)
            table.tier[url_id] = Tier.PAGE
            self._queues.add(url_id)
        elif table.state.item(url_id) == State.QUEUED and table.tier.item(url_id) <= Tier.SLOWED:
            self._queues.set_tier(url_id, Tier.PAGE)

    def _forget(self, url_id: int) -> None:
        self._tables.release(url_id)
        self._table.original[url_id] = 0

    def _release(self, cause: int) -> None:
        for url_id in self._tables.withheld(cause):
            self._requeue(url_id)

    def release_all(self) -> None:
        """The settings have changed, so every verdict is given again."""
        table = self._table
        held = np.isin(table.reason[: table.size], WITHHELD_REASONS) | (table.tier[: table.size] <= Tier.SLOWED)
        for url_id in np.flatnonzero(held).tolist():
            self._requeue(url_id)

    def catch_up(self) -> bool:
        """Return whether any parked URL has been queued again."""
        self._tables.subject = None
        return self.settings.enabled and self._traps.reopen()

    # After a fetch.

    def read(self, lease: Lease, content: Content, links: Sequence[Links]) -> Reading:
        """Look at a page that was served properly. Its visit may follow later."""
        address, domain = parse(lease.url), self._domain_of(lease.id)
        texts = [url for group in links if group.via in LINKS for url in self._texts(group)]
        page = Fetched(lease.id, address, sign(content), texts)
        lookalikes = list(self._pages.lookalikes(page, domain))
        named = [self._table.parent.item(lease.id)] if address.parameters else []
        if content.canonical and content.canonical != lease.url:
            named.append(self._index.get(urls.key(content.canonical)))
        others = [*lookalikes, *filter(None, map(self._pages.get, named))]
        relatives = [other for other in others if other.id != lease.id and self._domain_of(other.id) == domain]
        relatives = [other for other in relatives if self._is_still_there(other.id)]
        novelty = Novelty(self._sightings, domain, lease.id, address)
        reading = self._readings[lease.id] = Reading(page, content.canonical, novelty, relatives)
        self._pages.unfinished[lease.id] = page

        for other in relatives:
            likeness = self._pages.likeness(page, other)
            if likeness > Likeness.RESIZED and (original := self._original(other.id)) != lease.id:
                reading.original, reading.similar = original, None
                break
            if likeness:
                reading.similar = other.id
        if self._table.has(lease.id, Flag.LINKS_SCORED):
            return reading
        if reading.original is None:
            reading.is_novel = novelty.in_content(content, texts)
            if reading.similar is None and (owner := novelty.near(content)) not in (None, lease.id):
                near = self._pages.get(owner or 0)
                reading.similar = near.id if near and near.signature.title == page.signature.title else None
        if not reading.is_novel:
            title = "" if lookalikes else novelty.masked(content.title[:MAX_TITLE].decode(errors="replace"))
            reading.kind = (
                address.shape if has_facets(address, texts) else f"{address.section.partition('/*')[0]} {title}"
            )
        return reading

    def _is_still_there(self, url_id: int) -> bool:
        """A page that has moved must not become a copy of its old address."""
        copy = None if url_id in self._pages.unfinished else self._store.copies.get(url_id)
        return copy is None or copy.standing in (Standing.PRESENT, Standing.DETOURED)

    def _original(self, url_id: int) -> int:
        if (reading := self._readings.get(url_id)) and reading.original is not None:
            return reading.original
        return int(self._table.original.item(url_id) or url_id + 1) - 1

    def _texts(self, links: Links) -> Sequence[str]:
        return links.urls if links.ids is None else [self._store.url(url_id) for url_id in links.ids]

    def dropped(self, url_id: int) -> Reading | None:
        """A lease has ended."""
        self._rules.samples.pop(url_id, None)
        self._pages.unfinished.pop(url_id, None)
        return self._readings.pop(url_id, None)

    def finish(self, lease: Lease, visit: Visit, stored: Sequence[StoredLinks]) -> None:
        """Learn from a visit, whose links have joined the frontier."""
        reading = self.dropped(lease.id)
        if not self.settings.enabled:
            return
        if self._table.has(lease.id, Flag.LINKS_SCORED):
            self._revisited(lease.id, visit, reading)
            return
        self._forget(lease.id)  # a withheld URL may have become a seed or an asset
        self._tables.trim()
        self._tables.subject = lease.id
        links, anchors, texts = _NO_IDS, list[str](), list[str]()
        for given, (via, ids, kept_anchors) in zip(visit.links, stored, strict=True):
            if via == Via.REDIRECT:
                self._traps.redirected(lease.id, ids.item(0))
            elif via == Via.LISTED:
                self._traps.vouch(ids)
            elif via == Via.LINK and not texts:
                links, anchors = ids, list(kept_anchors)
                texts = list(given.urls) if len(given.urls) == len(ids) else list(map(self._store.url, ids.tolist()))
        if reading is None or visit.state not in (State.DONE, State.AWAITING):
            return
        table, page, domain = self._table, reading.page, self._domain_of(lease.id)
        twin = self._rules.learn(page, domain, reading.relatives, reading.canonical)
        if twin and reading.original is None and reading.similar is None:
            reading.similar = twin.id
        self._pages.add(page, domain, reading.similar, is_original=reading.original is None)
        if reading.original is not None:
            table.original[lease.id] = reading.original + 1

        is_seed = table.has(lease.id, Flag.SEED)
        novel = reading.is_novel or is_seed or any(pattern.search(lease.url) for pattern in self.settings.exempt)
        if not novel and reading.original is None:
            new = np.flatnonzero(table.parent[links] == lease.id).tolist()
            listed = ((texts[i], anchors[i] if anchors else "") for i in new)
            novel = reading.novelty.in_links(listed, domain) or self._cross_links(page, links, texts)
        if reading.novelty.added:
            self._tables.add_sightings(bytes(reading.novelty.added))
        self._traps.fetched(lease.id, page.address, links, texts, None if novel else reading.kind)

        self._tables.subject = None
        sites = set(table.site[links[(table.flags[links] & Flag.INCLUDED) != 0]].tolist())
        self._shares.fetched(domain, {_domain(self._hosts.sites[site].origin) for site in sites}, is_seed=is_seed)
        if self._shares.total.pages % self.REVIEW_PAGES == 0:  # a crawl of many hosts is never idle
            self._traps.reopen()

    def _revisited(self, url_id: int, visit: Visit, reading: Reading | None) -> None:
        """It teaches no rule or trap: it would be compared with other pages as they were, and with itself."""
        if visit.change in (Change.NEW, Change.CHANGED, Change.GONE):
            original = reading.original if reading else None
            self._table.original[url_id] = 0 if original is None else original + 1
            old = self._tables.signature(url_id)
            if old and (reading is None or original is not None or reading.page.signature.key != old.key):
                self._disown_copies(url_id, original)
            if reading:
                self._pages.add(reading.page, self._domain_of(url_id), reading.similar, is_original=original is None)

    def _disown_copies(self, url_id: int, original: int | None) -> None:
        """Fetched copies show what the page used to. Those that a rule withholds are only its other names."""
        table = self._table
        copies = np.flatnonzero(table.original[: table.size] == url_id + 1).astype(np.int32)
        is_name = table.reason[copies] == Reason.URL_RULE
        table.original[copies] = np.where(is_name, (url_id if original is None else original) + 1, 0)
        table.touch(copies)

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
    """With its port, since two servers on one machine are two sites."""
    port = origin.rpartition(":")[2]
    return urls.registered_domain(urls.hostname(origin)) + (f":{port}" if port.isdecimal() else "")
