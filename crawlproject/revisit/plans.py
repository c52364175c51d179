"""Puts known pages back into the queues, and shares the budget between them and new ones."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from typing import Any

import numpy as np

from crawlproject.formats import urls
from crawlproject.frontier.leases import Lease
from crawlproject.frontier.parts import Parts
from crawlproject.frontier.revisits import RevisitPlan
from crawlproject.frontier.store import StoredLinks
from crawlproject.model import Flag, Kind, Presence, Reason, State, Tier, Via, Visit
from crawlproject.revisit.candidates import RevisitCandidates
from crawlproject.revisit.history import ChangeHistory
from crawlproject.revisit.settings import RevisitSettings
from crawlproject.storage.sqlite import SqliteStore
from strategies.contract import Ids, Mask

_NO_IDS: Ids = np.empty(0, np.int32)


class NoRevisits(RevisitPlan):
    """For a run that only continues a crawl. It keeps each page's history, which a later refresh goes by."""

    def __init__(self, settings: RevisitSettings, parts: Parts, store: SqliteStore) -> None:
        state = parts.state
        self._run = state.run.number
        self._index = parts.intake.index
        self._history = ChangeHistory(settings.policy, store.page_states, state.hosts, state.meta.get("revisits"))

    def save(self) -> dict[str, Any]:
        return {"revisits": self._history.save()}

    def visited(self, lease: Lease, visit: Visit, number: int, links: Sequence[StoredLinks]) -> None:
        self._record(lease, visit, number)

    def _record(self, lease: Lease, visit: Visit, number: int) -> list[int]:
        """Add a visit to its page's history. Return the URLs that it gives dates for, as a sitemap does."""
        if state := visit.page_state:
            if visit.change and state.standing == Presence.PRESENT:
                state.visit = number
            self._history.visited(lease.id, lease.site, self._run, visit, state)
        dated: list[int] = []
        for links in visit.links:
            if links.dates:
                dated += self._history.listed(self._index.find(list(map(urls.key, links.urls))), links.dates)
        return dated


class Revisits(NoRevisits):
    """What a refresh and a watch share: known pages go back into the queues, and take turns with new ones.

    A planned revisit waits in a tier below the new pages. Each new page that is leased promotes one above them,
    with a place in the budget, so each kind gets at least half of the visits that it has use for.
    While new pages yield nothing, each promotes more.
    A plan is never stored: what is left of a run follows from the page states.
    """

    STALE_SECONDS = 60.0
    MAX_TURNS = 16
    """The most known pages that follow one new page."""
    MAX_GAINED = 100
    """Of the links that a changed page has gained, this many go first. So many may be ahead of their turns."""

    def __init__(self, settings: RevisitSettings, parts: Parts, store: SqliteStore) -> None:
        super().__init__(settings, parts, store)
        self._states = store.page_states
        self._pages = RevisitCandidates(settings, parts, store, self._history)
        self._table = parts.state.table
        self._hosts = parts.state.hosts
        self._queues = parts.queues
        self._budget = parts.budget
        self._wait_limit = parts.wait_limit
        self._planned = _NO_IDS
        self._order: Iterator[int] = iter(())
        self._site_order: dict[int, Iterator[int]] = {}
        self._asked: list[tuple[float, int]] = []
        """A heap of the revisits that a spider has asked for within a budget, with the longest wait first."""
        self._promoted: set[int] = set()
        """Revisits that hold a place in the budget before their lease."""
        self._turns = 1
        """How many known pages follow the next new one."""
        self._ahead = 0
        """How many known pages have gone before their turns. The next new pages make up for them."""
        self._sitemap_turns = 0.0
        self._leases = 0
        """Since the latest plan."""
        self._has_new_hints = False
        """Whether hints have come that the plan doesn't know."""

    def restart(self) -> None:
        self._withdraw()
        self._planned = _NO_IDS
        self._promoted.clear()
        self._pages.clear()
        self._pages.update()
        self._pages.rank(None)

    def covers(self, ids: Ids) -> Mask:
        return np.isin(ids, self._states.summaries(ids.tolist())["id"])

    def min_tier(self, *, is_satisfied: bool) -> int:
        return Tier.LAST

    # Plans.

    def _waiting(self) -> Ids:
        table, ids = self._table, self._planned
        is_queued = np.isin(table.state[ids], (State.QUEUED, State.DEFERRED))
        return ids.compress(is_queued & (table.flags[ids] & Flag.REVISIT != 0))

    def _candidates(self) -> Ids:
        """Return the due URLs of the sites that have finished their last share, so no slow one fills every plan."""
        table, waiting, due = self._table, self._waiting(), self._pages.due()
        is_queued = table.state[waiting] == State.QUEUED
        busy = np.zeros(len(self._hosts.sites), bool)
        for site_id in np.unique(table.site[waiting[~is_queued]]).tolist():
            busy[site_id] = self._hosts.sites[site_id].held is not None  # else only one page waits for its retry
        busy[table.site[waiting[is_queued]]] = True
        return due[~busy[table.site[due]]] if busy.any() else due

    def _plan(self, chosen: Ids) -> bool:
        table, waiting = self._table, self._waiting()
        self._queues.add_revisits(chosen, Tier.REVISIT)
        ids = self._planned = np.concatenate([waiting, chosen])
        by_site = ids[np.argsort(table.site[ids], kind="stable")]
        sites, starts = np.unique(table.site[by_site], return_index=True)
        self._site_order = dict(zip(sites.tolist(), map(_each, np.split(by_site, starts)[1:]), strict=True))
        self._order, self._leases, self._has_new_hints = _each(ids), 0, False
        return len(chosen) > 0

    def _withdraw(self) -> None:
        table, ids = self._table, self._planned
        self._queues.withdraw(ids[(table.state[ids] == State.QUEUED) & (table.tier[ids] == Tier.REVISIT)])

    def _hurry_unread_sitemaps(self) -> None:
        table, size = self._table, self._table.size
        unread = (table.tier[:size] == Tier.SITEMAP) & (table.state[:size] == State.QUEUED)
        self._hurry_sitemaps(np.flatnonzero(unread).astype(np.int32))

    def _hurry_sitemaps(self, ids: Ids) -> None:
        """Put sitemaps first, for their dates; but only so many, since they are free of the budget."""
        for url_id in _each(ids):
            if self._sitemap_turns < 1:
                break
            if self._table.state.item(url_id) == State.QUEUED and self._table.tier.item(url_id) == Tier.SITEMAP:
                self._queues.set_tier(url_id, Tier.DUE)
                self._sitemap_turns -= 1

    def visited(self, lease: Lease, visit: Visit, number: int, links: Sequence[StoredLinks]) -> None:
        dated = self._record(lease, visit, number)
        self._pages.update([lease.id])
        if visit.is_novel is not None and self._is_first_visit(lease.id):
            has_yielded = visit.is_novel or visit.items
            self._turns = 1 if has_yielded else min(2 * self._turns, self.MAX_TURNS)
        if dated:
            self._pages.update(dated)
        self._has_new_hints |= bool(dated) or self._history.trust_changed
        self._history.trust_changed = False
        for via, ids, _ in links:
            if via in (Via.SITEMAP, Via.GUESSED):
                self._hurry_sitemaps(ids)

    def _is_first_visit(self, url_id: int) -> bool:
        """Return whether a page has just been fetched for the first time. A redirect's target will tell for it."""
        table = self._table
        is_page = table.kind.item(url_id) == Kind.PAGE and table.reason.item(url_id) != Reason.REDIRECTED
        return is_page and not table.has(url_id, Flag.VISITED)

    def links_gained(self, ids: Ids) -> None:
        """Put first the known pages that a list has newly named, as one of recent changes does."""
        for url_id in _each(ids[: self.MAX_GAINED]):
            if not self._may_go_ahead():
                return
            if len(due := self._pages.due(among=np.array([url_id], np.int32))):
                self._queues.add_revisits(due, Tier.REVISIT)
                self._planned = np.concatenate([self._planned, due])
            self._ahead += self._promote(iter([url_id]))

    def _may_go_ahead(self) -> bool:
        """Return whether new pages can still catch up. "Related" links that rotate would else take every visit."""
        has_room = not self._budget.pages or self._ahead + 1 < self._budget.left
        return self._has_place() and has_room and self._ahead < self.MAX_GAINED

    def is_stale(self, url_id: int) -> bool:
        return self._pages.is_stale(url_id, self.STALE_SECONDS)

    def ask_for(self, url_id: int) -> bool:
        """Queue a stale URL that a redirect or a spider wants. Return whether it was queued."""
        if self._table.state.item(url_id) != State.DONE or not self.is_stale(url_id):
            return False
        ids = np.array([url_id], np.int32)
        if self._budget.pages and self._table.has(url_id, Flag.MEMORY_REQUEST):
            # No plan can choose among these, and in order of score each run would visit the same few.
            waited = self._pages.days_waited(url_id)
            self._queues.add_revisits(ids, Tier.REVISIT, waited)
            heappush(self._asked, (-waited, url_id))
        else:
            self._queues.add_revisits(ids, Tier.PAGE)
        return True

    def _take_asked(self) -> Iterator[int]:
        while self._asked:
            yield heappop(self._asked)[1]

    # The two kinds take turns.

    def leased(self, url_id: int) -> None:
        table = self._table
        self._leases += 1
        self._promoted.discard(url_id)
        if table.tier.item(url_id) == Tier.REVISIT:  # no new page is waiting
            self._ahead = 0
        is_new_page = table.kind.item(url_id) == Kind.PAGE and not table.has(url_id, Flag.REVISIT)
        if not is_new_page or table.tier.item(url_id) > Tier.SEED:
            return
        own = self._site_order.get(table.site.item(url_id), iter(()))
        for _ in range(self._turns):
            if self._ahead:
                self._ahead -= 1
            elif self._has_place() and not any(map(self._promote, (self._take_asked(), own, self._order))):
                self._none_to_promote()

    def _has_place(self) -> bool:
        return self._budget.has_place and not self._budget.exhausted

    def _none_to_promote(self) -> None:
        pass

    def _promote(self, ids: Iterator[int]) -> bool:
        table = self._table
        for url_id in ids:
            if table.state.item(url_id) != State.QUEUED or table.tier.item(url_id) != Tier.REVISIT:
                continue
            host = self._queues.host_of(url_id)
            has_room = not self._budget.host_exhausted(host) and not self._budget.spent_site(url_id, host)
            if has_room and not self._is_stuck(url_id):
                self._queues.set_tier(url_id, Tier.DUE)
                if not self._budget.is_free(url_id):
                    self._budget.take(url_id, host)
                    self._promoted.add(url_id)
                if table.kind.item(url_id) != Kind.ASSET:
                    return True
        return False

    def _is_stuck(self, url_id: int) -> bool:
        """Return whether a URL's site is down or paused, so that its place in the budget might never be used."""
        site, host = self._hosts.sites[self._table.site.item(url_id)], self._queues.host_of(url_id)
        return bool(site.trouble or host.trouble) or host.ready_at > self._wait_limit.deadline()

    def _free_stuck_places(self) -> bool:
        """Give back the places of promoted pages whose sites have gone down. Return whether there were any."""
        freed = False
        for url_id in list(filter(self._is_stuck, self._promoted)):
            self._promoted.remove(url_id)
            if self._budget.release(url_id, spend=False):
                self._queues.set_tier(url_id, Tier.REVISIT)
                self._queues.refunded()
                freed = True
        return freed


def _each(ids: Ids) -> Iterator[int]:
    return map(int, ids)
