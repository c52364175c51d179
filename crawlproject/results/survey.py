"""A crawl's URLs and visits as arrays, for the results that count things."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.graph import Snapshot
from crawlproject.model import FETCHED_STATES, Kind, Reason, State
from crawlproject.results.source import Source
from strategies.contract import Floats, Mask

_VISIT = np.dtype(
    [("id", "i8"), ("url", "i4"), ("run", "i4"), ("time", "f8"), ("state", "u1"), ("reason", "u1"), ("status", "i4")]
)
_VISITS = "SELECT id, url, run, time, state, reason, coalesce(status, 0) FROM visits ORDER BY id"


class Survey:
    """Arrays and masks, indexed by URL id. It never loads the URLs' text."""

    def __init__(self, source: Source) -> None:
        self.source, self.store = source, source.store
        saved = self.store.load()
        self.meta = saved.meta
        self.notes = self.store.notes()
        self.settings: dict[str, Any] = self.notes.get("settings", {})
        """Those of the latest command."""
        table = self.table = saved.table()
        self.size = table.size
        self.state, self.reason = table.state[: self.size], table.reason[: self.size]
        self.is_page: Mask = (table.kind[: self.size] == Kind.PAGE) & (self.reason != Reason.REDIRECTED)
        is_fetched = np.isin(self.state, FETCHED_STATES)
        self.fetched: Mask = is_fetched & self.is_page
        """Pages as a budget counts them, so also those that failed."""
        self.queued: Mask = ~is_fetched & (self.state != State.SKIPPED) & ~table.guesses()

        self.visits = np.fromiter(self.store.select(_VISITS), _VISIT)
        self.status = np.zeros(self.size, np.int32)
        """The HTTP status of the latest visit; 0 without a response."""
        self.status[self.visits["url"]] = self.visits["status"]  # of repeated indices, the last wins
        self.status[~is_fetched] = 0
        self.faulty: Mask = (self.state == State.FAILED) | (self.status >= 400)

    @cached_property
    def page_visits(self) -> NDArray[np.void]:
        """The visits of pages, without redirect hops, assets and sitemaps."""
        visits = self.visits
        counts = np.isin(visits["state"], FETCHED_STATES) & (visits["reason"] != Reason.REDIRECTED)
        return np.compress(counts & (self.table.kind[visits["url"]] == Kind.PAGE), visits)

    @cached_property
    def graph(self) -> Snapshot:
        return Snapshot(self.table, self.store)

    @cached_property
    def rank(self) -> Floats:
        """Each page's share of the PageRank. A redirect or a duplicate has passed its own on."""
        rank: Floats = self.graph.ranks() * self.is_page if self.size else np.zeros(0)
        return rank / (float(rank.sum()) or 1.0)

    @cached_property
    def inlinks(self) -> NDArray[np.int64]:
        """How many pages link to each URL."""
        counts = np.zeros(self.size, np.int64)
        for chunk in self.graph.edges():
            counts += np.bincount(chunk.targets, minlength=self.size)
        return counts

    def latest(self, url_id: int, field: str) -> str:
        """Return the ``title`` or the ``detail`` of a URL's latest visit."""
        return next((str(visit[field]) for visit in self.store.latest_visits(url_id)), "")


def tally(values: NDArray[Any]) -> dict[int, int]:
    """Count each value, and return the most frequent first."""
    found, counts = np.unique(values, return_counts=True)
    return dict(sorted(zip(found.tolist(), counts.tolist(), strict=True), key=lambda pair: -pair[1]))
