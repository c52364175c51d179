"""Finds a known URL as people type it, and tells what became of it."""

import json
from dataclasses import dataclass

import numpy as np

from crawlproject.formats import urls
from crawlproject.model import NO_PARENT, Reason, State
from crawlproject.results.source import Source

_STATE_NAMES = {State.SKIPPED: "skipped", State.DONE: "done", State.AWAITING: "done", State.FAILED: "failed"}


@dataclass(frozen=True)
class UrlStatus:
    """What became of a URL."""

    url: str
    state: str
    """``queued``, ``done``, ``failed`` or ``skipped``."""
    reason: str
    """Such as ``out of scope`` or ``redirected``; empty if there is nothing to explain."""
    detail: str
    """Such as the line of robots.txt, the error, or the redirect's target."""
    status: int | None
    depth: int
    found_on: str | None
    score: float
    duplicate_of: str | None = None
    """The page that it repeats: as fetched, or as a rule predicts."""
    similar_to: str | None = None
    """A page that it nearly repeats."""


class KnownUrls:
    def __init__(self, source: Source) -> None:
        self._source, self._store = source, source.store
        self.table = self._store.load().table()

    def find(self, url: str) -> int | None:
        """Return a URL's id, or ``None`` if it is unknown. The scheme may be left out."""
        typed = [url] if "://" in url else [url, f"https://{url}", f"http://{url}"]
        addresses = [*map(urls.link_with_route, typed), *(urls.link(text) or text for text in typed)]
        for address in addresses:
            ids = np.flatnonzero(self.table.key[: self.table.size] == np.uint64(urls.key(address)))
            if len(ids):
                return ids.item(0)
        # Another project's URLs are keyed by their requests.
        query = "SELECT id FROM urls WHERE url IN (SELECT value FROM json_each(:texts)) ORDER BY id LIMIT 1"
        return next((url_id for (url_id,) in self._store.select(query, texts=json.dumps(typed + addresses))), None)

    def status(self, url_id: int, url: str) -> UrlStatus:
        table, state = self.table, state_name(self.table.state.item(url_id))
        reason, parent = Reason(table.reason.item(url_id)), table.parent.item(url_id)
        visit = None if state == "queued" else next(self._store.latest_visits(url_id), None)
        original, similar = table.original.item(url_id), self._store.dedup_tables.similar(url_id) if visit else None
        detail = visit["detail"] if visit else ""
        if not visit and self._source.is_merged and state in ("done", "failed"):
            detail = "fetched by a worker whose folder is not among these"
        return UrlStatus(
            url=url,
            state=state,
            reason=reason.label if reason else "",
            detail=detail,
            status=visit["status"] if visit else None,
            depth=table.depth.item(url_id),
            found_on=None if parent == NO_PARENT else self._store.url(parent),
            score=table.score.item(url_id),
            duplicate_of=self._store.url(original - 1) if original else None,
            similar_to=None if similar is None else self._store.url(similar),
        )


def state_name(state: int) -> str:
    return _STATE_NAMES.get(state, "queued")
