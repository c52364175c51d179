"""Which known pages are worth a visit now."""

from concurrent.futures import Executor, Future
from math import inf

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.graph import Snapshot
from crawlproject.frontier.parts import Parts
from crawlproject.model import SCOPE_REASONS, WITHHELD_REASONS, Flag, Mode, Presence, Reason, State
from crawlproject.revisit.history import ChangeHistory
from crawlproject.revisit.settings import DAY, RevisitSettings
from crawlproject.storage.page_states import SUMMARY
from crawlproject.storage.sqlite import SqliteStore
from strategies import Copies
from strategies.contract import Floats, Ids, Mask
from strategies.revisit import hints, planning

_ROW = np.dtype([*SUMMARY.descr, ("least", "f4"), ("greatest", "f4"), ("rank", "f4")])
_UNWANTED = np.isin(
    np.arange(256), (*SCOPE_REASONS, *WITHHELD_REASONS, Reason.CRASHED, Reason.NOT_AN_ASSET, Reason.DOUBTED)
)
_AT_REST = np.isin(np.arange(256), (State.DONE, State.FAILED, State.SKIPPED))


class RevisitCandidates:
    """A row of numbers for each URL that has been visited, in memory only during a refresh or a watch."""

    NO_PAGE = 0.1
    """The weight of a redirect or a dead link, beside a page that has the same links to it."""
    JUNK = 0.1
    """The weight of a page that says noindex or showed nothing new, beside one without links to it."""
    BACKGROUND_SIZE = 20_000

    def __init__(self, settings: RevisitSettings, parts: Parts, store: SqliteStore, history: ChangeHistory) -> None:
        self._settings = settings
        self._table = parts.state.table
        self._store = store
        self._hosts = parts.state.hosts
        self._history = history
        self._run = parts.state.run.number
        self._is_watch = parts.state.run.mode == Mode.WATCH
        self._partitioning = parts.partitioning
        self.clear()

    def clear(self) -> None:
        self._rows = np.zeros(0, _ROW)
        self._places = np.zeros(0, np.int32)
        """By id: one more than the URL's place among the rows, or 0."""
        self._ranking: Future[Floats] | None = None
        self.size = 0

    def update(self, ids: list[int] | None = None) -> None:
        """Read what the store now says of these URLs, or of all."""
        found = self._store.page_states.summaries(ids)
        found = found[self._partitioning.owns(found["id"])]
        if len(self._places) < self._table.size:
            self._places = np.pad(self._places, (0, self._table.size))
        new = found["id"][self._places[found["id"]] == 0]
        if self.size + len(new) > len(self._rows):
            self._rows = np.concatenate([self._rows, np.zeros(len(new) + self.size // 2, _ROW)])
        if len(new):
            added = self._rows[self.size : self.size + len(new)]
            self._places[new] = np.arange(1, len(new) + 1) + self.size
            self.size += len(new)
            texts = map(self._store.url, new.tolist()) if self._settings.reads_urls else [""]
            added["least"], added["greatest"] = np.array(list(map(self._settings.intervals, texts))).T
            added["rank"] = 1
        self._rows[list(SUMMARY.names or ())][self._places[found["id"]] - 1] = found

    def rank(self, executor: Executor | None) -> None:
        """Weigh the pages by the links that are known now. With an executor, a large graph's ranks come later."""
        if self._settings.by_importance and self.size and self._ranking is None:
            job = Snapshot(self._table, self._store, self._partitioning).ranks
            if executor and self._table.size >= self.BACKGROUND_SIZE:
                self._ranking = executor.submit(job)
            else:
                self._weigh(job())

    def _weigh(self, ranks: Floats) -> None:
        rows = self._rows[: self.size]
        known = rows["id"] < len(ranks)
        rows["rank"][known] = np.maximum(ranks[rows["id"][known]], 1)  # 1 is a page without links to it

    def is_stale(self, url_id: int, seconds: float) -> bool:
        """Return whether a URL was last visited in an earlier run; in a watch, more than ``seconds`` ago."""
        if url_id >= len(self._places) or not self._places.item(url_id):
            return False
        row = self._rows[self._places.item(url_id) - 1]
        if self._is_watch:
            return bool(self._history.now() - row["tried"] > seconds)
        return bool(row["run"] < self._run)

    def days_waited(self, url_id: int) -> float:
        """Return how long ago a visited URL was last asked for."""
        return float(self._waited(self._rows[self._places[[url_id]] - 1])[0])

    def _wanted(self, rows: NDArray[np.void]) -> Mask:
        table, ids = self._table, rows["id"]
        wanted: Mask = _AT_REST[table.state[ids]] & ~_UNWANTED[table.reason[ids]]
        wanted &= table.flags[ids] & (Flag.MEMORY_REQUEST | Flag.LOGIN) == 0  # only their spider can make them
        return wanted if self._is_watch else wanted & (rows["run"] < self._run)

    def due(self, among: Ids | None = None) -> Ids:
        """Return the URLs that may be visited now, and are in no queue."""
        rows = self._rows[: self.size]
        if among is not None:
            places = self._places[among[among < len(self._places)]]
            rows = rows[places[places > 0] - 1]
        ids: Ids = rows["id"][self._wanted(rows) & (self._waited(rows) >= rows["least"])]
        return ids

    def next_due(self) -> float:
        """Return the seconds until a URL that has to wait may be visited."""
        rows = self._rows[: self.size]
        left = (rows["least"] - self._waited(rows))[self._wanted(rows)]
        return float(left[left > 0].min(initial=inf)) * DAY

    def days_since_last_run(self) -> float:
        """Return the days since the first visit of the latest earlier run that made any."""
        rows = self._rows[: self.size]
        earlier = rows["run"][rows["run"] < self._run]
        return float(self._waited(rows[rows["run"] == earlier.max()]).max()) if len(earlier) else inf

    def _waited(self, rows: NDArray[np.void]) -> Floats:
        days: Floats = np.maximum(self._history.now() - rows["tried"], 0) / DAY
        return days

    def choose(self, ids: Ids, count: int, visits_per_day: float) -> Ids:
        """Return the best ``count`` of these, best first."""
        if not len(ids) or not count:
            return ids[:0]
        if self._ranking and self._ranking.done():
            self._weigh(self._ranking.result())
            self._ranking = None
        rows, table = self._rows.take(self._places[ids] - 1), self._table
        waited, greatest = self._waited(rows), rows["greatest"].astype(np.float64)
        weight = self._importance(rows) * table.boost[ids]
        weight[table.flags[ids] & Flag.LISTING != 0] = weight.max()  # one request that tells of many pages
        weight /= weight.mean()
        alarms = self._heed_hints(rows, waited, weight)
        alarms = alarms[np.argsort(-(weight * waited)[alarms], kind="stable")]
        if len(alarms) > count:  # a flood of them leaves the other pages a quarter
            alarms = alarms[: count - count // 4]
        copies = Copies(rate=rows["rate"].astype(np.float64), waited=waited, importance=weight)
        pace = {"visits_per_day": visits_per_day, "interval": self.size / visits_per_day}
        policy, least = self._history.policy, np.zeros(len(ids))
        plan = self._history.guarded(lambda: planning.plan(policy, copies, least, greatest, count=count, **pace))
        if len(alarms):  # they yield only to the pages that the user's greatest interval cannot leave to the next plan
            is_pressing = (greatest - waited)[plan] < count / visits_per_day
            plan = np.concatenate([plan[is_pressing], alarms, plan])
            plan = plan[np.sort(np.unique(plan, return_index=True)[1])[:count]]
        chosen: Ids = ids[plan]
        return chosen

    def _importance(self, rows: NDArray[np.void]) -> Floats:
        """Return the pages' ranks. Junk has none, since an application links to its forms and tools from every page."""
        importance: Floats = np.where(rows["standing"] == Presence.PRESENT, 1, self.NO_PAGE) * rows["rank"]
        is_junk = self._lack_content(rows)
        if is_junk.any():  # but a site that says noindex everywhere is not all junk
            known, sites = self._rows[: self.size], self._table.site
            with_content = known["id"][~self._lack_content(known) & (known["standing"] == Presence.PRESENT)]
            importance[is_junk & np.isin(sites[rows["id"]], sites[with_content])] = self.JUNK
        return importance

    def _lack_content(self, rows: NDArray[np.void]) -> Mask:
        lack: Mask = rows["noindex"] | (self._table.flags[rows["id"]] & Flag.NO_NEW_CONTENT != 0)
        return lack

    def _heed_hints(self, rows: NDArray[np.void], waited: Floats, weight: Floats) -> planning.Positions:
        """Lower the weights of the pages that are said to be unchanged. Return those that are said to have changed."""
        hinted = np.flatnonzero((rows["claim"] != 0) | (rows["fresh_for"] > waited * DAY))
        if not len(hinted):
            return hinted
        site_ids, claim = self._table.site[rows["id"][hinted]], rows["claim"][hinted]
        trust = np.zeros((len(self._hosts.sites), 3))
        for site_id in np.flatnonzero(np.bincount(site_ids)).tolist():
            site = self._hosts.sites[site_id]
            listings = hints.record(site.listings)
            trust[site_id] = listings.is_trusted, listings.discount, hints.record(site.lifetimes).discount
        heeded, listed, cached = trust[site_ids].T
        is_fresh = rows["fresh_for"][hinted] > waited[hinted] * DAY
        weight[hinted] *= 1 - np.maximum(listed * (claim < 0), cached * is_fresh)
        return hinted.compress((claim > 0) & (heeded > 0))
