"""Explains one URL: how it was found, and which rule, budget or pause has kept it from being fetched."""

import json
import re
import zlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from crawlproject.formats import urls
from crawlproject.frontier.queue import sort_keys
from crawlproject.frontier.scope import matches
from crawlproject.frontier.table import UrlTable
from crawlproject.model import NO_PARENT, Reason, State
from crawlproject.results.hosts import host_key
from crawlproject.results.sites import StoredSites
from crawlproject.storage import denials
from crawlproject.storage.folder import ORDERED_BUDGET
from crawlproject.storage.sqlite import SqliteStore
from crawlproject.wording import moment

_FORMS = {"prefix": "the seeds' folders", "host": "the seeds' hosts", "domain": "the seeds' domains"}
_WAITING = (State.QUEUED, State.LEASED, State.DEFERRED)


@dataclass(frozen=True)
class Explanation:
    found_at: datetime | None
    link_text: str
    visited_at: datetime | None
    cause: str
    """Why it is skipped or still queued, as closely as can be told."""


class UrlExplainer:
    def __init__(self, store: SqliteStore, table: UrlTable) -> None:
        self._store = store
        self._table = table
        self._settings: dict[str, Any] = store.notes().get("settings", {})
        self._ordered = store.notes().get(denials.ORDERED, ())
        self._sites = StoredSites(store, lambda: table)

    def explain(self, url_id: int, detail: str) -> Explanation:
        found_at, text = self._discovery(url_id)
        visited_at = next(self._store.select("SELECT max(time) FROM visits WHERE url = :url_id", url_id=url_id))[0]
        url, is_waiting = self._store.url(url_id), self._table.state.item(url_id) in _WAITING
        cause = self._why_queued(url_id) if is_waiting else self._why_skipped(url_id, url, detail)
        return Explanation(_moment(found_at), text, _moment(visited_at), cause)

    def _discovery(self, url_id: int) -> tuple[float | None, str]:
        """Return when a URL was found, and the text of the link."""
        select, parent = self._store.select, self._table.parent.item(url_id)
        if parent == NO_PARENT:  # a seed is fetched in the run that it was given to, budget permitting
            run = "coalesce((SELECT min(run) FROM visits WHERE url = :url_id), (SELECT max(id) FROM runs))"
            return next(select(f"SELECT started FROM runs WHERE id = {run}", url_id=url_id), (None,))[0], ""
        anchors = (
            texts[ids.tolist().index(url_id)] for _, ids, texts in self._store.links(parent) if texts and url_id in ids
        )
        query = "SELECT time, targets FROM links JOIN visits ON visit = id WHERE source = :parent ORDER BY id"
        for time, targets in select(query, parent=parent):
            if url_id in np.frombuffer(targets, "<i4"):
                return time, next(anchors, "")
        return next(select("SELECT min(time) FROM visits WHERE url = :parent", parent=parent))[0], ""

    def denial(self, url: str, url_id: int | None = None) -> str:
        """Describe the pattern that keeps a URL out, or return "" if none does."""
        allow, deny = ([re.compile(text) for text in self._settings.get(name, ())] for name in ("allow", "deny"))
        for text in self._ordered:
            if matches(re.compile(text), url):
                return f"it matches {text}, which an order denies"
        for pattern in deny:
            if matches(pattern, url):
                return f"it matches {pattern.pattern} in CRAWL_DENY"
        site, setting = self._sites.of(url, url_id), "CRAWL_ALLOW"
        if site and (own := next((pattern for pattern in site.deny if matches(pattern, url)), None)):
            return f"it matches {own.pattern} in the deny of the site {site.name}"
        if site and site.allow is not None:
            allow, setting = list(site.allow), f"the allow of the site {site.name}"
        if allow and not any(matches(pattern, url) for pattern in allow):
            return f"it matches nothing in {setting}: {'  '.join(pattern.pattern for pattern in allow)}"
        return ""

    def _why_skipped(self, url_id: int, url: str, detail: str) -> str:
        settings, site = self._settings, self._sites.of(url, url_id)
        match self._table.reason.item(url_id):
            case Reason.DENIED | Reason.NOT_ALLOWED:
                return self.denial(url, url_id)
            case Reason.OUT_OF_SCOPE if self._sites.names:
                return self._outside_sites(url_id)
            case Reason.TOO_DEEP if site and site.depth:
                depth = self._table.depth.item(url_id)
                return f"its depth of {depth} is beyond depth={site.depth} of the site {site.name}"
            case Reason.OUT_OF_SCOPE if scope := settings.get("scope"):
                return f"CRAWL_SCOPE is {scope}, and it lies outside {_FORMS.get(scope, 'those suffixes')}"
            case Reason.TOO_DEEP if limit := settings.get("max_depth"):
                return f"its depth of {self._table.depth.item(url_id)} is beyond DEPTH_LIMIT={limit}"
            case Reason.URL_TOO_LONG if limit := settings.get("max_url_length"):
                return f"its {len(url):,} characters are beyond URLLENGTH_LIMIT={limit}"
            case Reason.ERASED:
                return "it, or its site, has been erased from this folder"
            case Reason.NOFOLLOW:
                return "every link to it says nofollow, and CRAWL_OBEY_NOFOLLOW is on"
            case Reason.MEDIA_FILE:
                return "its name ends like a video's, a sound's or an archive's, which hold no text and no links"
            case Reason.ACTION_LINK:
                return "its address reads like a command, such as to log out or to add to a cart"
            case Reason.ROBOTS_TXT:
                return self._robots_line(urls.origin(url), detail)
        return ""

    def _outside_sites(self, url_id: int) -> str:
        parent, cause = self._table.parent.item(url_id), "it lies outside every site of CRAWL_SITES"
        if parent != NO_PARENT and (site := self._sites.of(self._store.url(parent), parent)):
            return f"{cause}; it was found on the site {site.name}, whose scope is {site.scope}"
        return cause

    def _spent_site(self, url_id: int) -> str:
        """Describe the budget of a URL's site if that is spent, or return ""."""
        site = self._sites.of(self._store.url(url_id), url_id)
        if site is None or not site.max_pages:
            return ""
        hosts = (json.loads(state) for (state,) in self._store.select("SELECT state FROM hosts"))
        if sum(host.get("spent_by_site", {}).get(site.name, 0) for host in hosts) < site.max_pages:
            return ""
        return f"the site {site.name} has spent its budget of max_pages={site.max_pages}"

    def _robots_line(self, origin: str, line: str) -> str:
        file = self._store.robots(origin)
        text = zlib.decompress(file.body).decode("utf-8-sig", "replace") if file else ""
        lines = map(_squeezed, re.split(r"\r\n?|\n", text))
        numbers = [number for number, written in enumerate(lines, 1) if line and written == _squeezed(line)]
        # The same line in another agent's group cannot be told from ours.
        place = f"line {numbers[0]} of " if len(numbers) == 1 else ""
        return f"{place}{origin}/robots.txt" + (f" says {line}" if line else " forbids it")

    def _why_queued(self, url_id: int) -> str:
        settings, run = self._settings, self._store.runs()[-1]
        site = self._state("SELECT state FROM sites WHERE id = :key", self._table.site.item(url_id))
        key = host_key(site, settings)
        host = self._state("SELECT state FROM hosts WHERE key = :key", key)
        if trouble := site.get("trouble") or host.get("trouble"):
            return f"{key} was waited for: {trouble}"
        if spent := self._spent_site(url_id):
            return spent
        if 0 < settings.get("max_pages_per_host", 0) <= host.get("spent", 0):
            return f"{key} has spent its budget of CRAWL_MAX_PAGES_PER_HOST={settings['max_pages_per_host']}"
        if run.reason == "incomplete" and host.get("crawl_delays"):
            return f"{key} asks for {max(host['crawl_delays'].values()):g} s between requests in its robots.txt"
        if run.reason == "budget_reached" and (ordered := self._store.notes().get(ORDERED_BUDGET)):
            ending = f"run {run.id} spent the budget of {ordered:,} that an order gave it"
        elif run.reason == "budget_reached" and settings.get("max_pages"):
            ending = f"run {run.id} spent its budget of CRAWL_MAX_PAGES={settings['max_pages']}"
        else:
            endings = {"": "is going on, or was killed", "closespider_timeout": "reached CLOSESPIDER_TIMEOUT"}
            ending = f"run {run.id} {endings.get(run.reason, f'stopped ({run.reason})')}"
        return f"{ending}; it is number {self._queue_position(url_id)}"

    def _state(self, query: str, key: object) -> dict[str, Any]:
        return dict(json.loads(next(self._store.select(query, key=key), ("{}",))[0]))

    def _queue_position(self, url_id: int) -> str:
        ids = np.flatnonzero(np.isin(self._table.state[: self._table.size], _WAITING))
        ahead, tied = 0, np.ones(len(ids), bool)
        for column in sort_keys(self._table, ids):
            own = column[ids == url_id]
            ahead += int((tied & (column < own)).sum())
            tied &= column == own
        return f"{ahead + 1:,} of the {len(ids):,} queued"


def names_site(cause: str) -> bool:
    """Return whether the cause of a skip is a setting of one site."""
    return " the site http" in cause


def _squeezed(line: str) -> str:
    return "".join(line.partition("#")[0].lower().split())


def _moment(time: float | None) -> datetime | None:
    return None if time is None else moment(time)
