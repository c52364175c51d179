"""Lists the pages that a crawl has now, and those that it has lost."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier import scope
from crawlproject.frontier.owners import from_summary
from crawlproject.frontier.sites import Sites
from crawlproject.frontier.table import UrlTable
from crawlproject.model import (
    NO_PARENT,
    NOT_RENDERED,
    PARTLY_RENDERED,
    Change,
    Flag,
    Kind,
    Reason,
)
from crawlproject.results.source import Source
from crawlproject.storage import denials, folder
from crawlproject.storage.visits import ENDS_PAGE, SHOWS_PAGE

_MAY_DIFFER = f"(change BETWEEN 1 AND 2 OR change = {Change.NONE} AND {SHOWS_PAGE})"
FACTS = "run, time, status, title, content_type, size, robots, record, reason, detail"

DENIED = "now matches CRAWL_DENY"


class Latest(NamedTuple):
    """A page as its latest successful visit saw it."""

    id: int
    url: str
    visit: int
    """The visit that first saw this content, so it differs when the content does."""
    run: int
    time: float
    status: int
    title: str
    content_type: str
    size: int
    noindex: bool
    original: int | None
    """The id of the page that it duplicates."""
    record: int | None
    """Its number for ``responses.stored``; ``None`` if it was not archived."""
    absence: str = ""
    """Why it is no page now, if it is none."""
    lack: str = ""
    """Why it may lack what its scripts would add."""


class DeniedPages:
    """Tells which pages ``CRAWL_DENY`` or a site's ``deny`` has ended. After it is lifted, a visit brings one back."""

    def __init__(self, source: Source) -> None:
        self.denials = sorted(denials.read(source.store), key=lambda denial: (denial.run, denial.time))
        self._patterns = {denial[:2]: re.compile(denial.pattern, denial.flags) for denial in self.denials}
        self._sites = source.sites
        self._by_site: dict[str, list[denials.Denial]] = {}
        """Those that are for all sites are under ""."""
        self._of_unlisted: list[tuple[Sites, denials.Denial]] = []
        for denial in self.denials:
            name = denial.site["seeds"][0] if denial.site else ""
            if denial.site and name not in self._sites.names:
                self._of_unlisted.append((Sites([from_summary(denial.site)]), denial))
            else:
                self._by_site.setdefault(name, []).append(denial)
        self._seeds: set[int] = set()
        if self.denials:  # the crawl fetches the user's seeds whatever the patterns say
            flags, parents = columns(source, "flags", "parent")
            self._seeds = set(np.flatnonzero((flags & Flag.SEED != 0) & (parents == NO_PARENT)).tolist())

    def matching(self, url_id: int, url: str) -> list[denials.Denial]:
        """Return the denials that a URL falls under, of all that have ever been in force, oldest first."""
        if not self.denials:
            return []
        site = self._sites.of(url, url_id)
        found = self._by_site.get("", []) + (self._by_site.get(site.name, []) if site else [])
        for former, denial in self._of_unlisted:  # it still ends its pages, unless they are clearly another site's
            if (owner := former.of(url)) and site in (None, self._sites.of(owner.name)):
                found.append(denial)
        found = [denial for denial in found if scope.matches(self._patterns[denial[:2]], url)]
        return sorted(found, key=lambda denial: (denial.run, denial.time))

    def first_after(self, page: Latest) -> denials.Denial | None:
        """Return the denial that ended a page after this visit, if one has."""
        if page.absence or page.id in self._seeds:
            return None
        for denial in self.matching(page.id, page.url):
            is_later = (denial.run, denial.time) >= (page.run, page.time)
            if is_later and (denial.crawl_runs is None or page.run in denial.crawl_runs):
                return denial
        return None


def current(source: Source, among: Sequence[int] | None = None) -> Iterator[Latest]:
    """Yield each URL that is a page now, in order of discovery. A failed visit doesn't remove a page."""
    return (page for page in known(source, among) if not page.absence)


def known(source: Source, among: Sequence[int] | None = None) -> Iterator[Latest]:
    """Like :func:`current`, but also yield the URLs that are gone, redirecting or denied, with their ``absence``."""
    chosen = "" if among is None else "WHERE urls.id IN (SELECT value FROM json_each(:among))"
    with folder.explained(source.path):
        kinds, flags, originals = columns(source, "kind", "flags", "original")
        denied = DeniedPages(source)
        rows = source.store.select(
            f"""SELECT urls.id, urls.url,
                (SELECT coalesce(max(id), last.id) FROM visits WHERE url = urls.id AND {_MAY_DIFFER}),
                {FACTS}
            FROM urls CROSS JOIN visits AS last
                ON last.id = (SELECT max(id) FROM visits WHERE url = urls.id AND ({SHOWS_PAGE} OR {ENDS_PAGE}))
            {chosen} ORDER BY urls.id""",
            among=json.dumps(among),
        )
        for row in rows:
            if kinds.item(row[0]) == Kind.PAGE and not flags.item(row[0]) & Flag.LISTING:
                page = latest(row, originals)
                yield page._replace(absence=DENIED) if denied.first_after(page) else page


def latest(row: Sequence[Any], originals: NDArray[Any]) -> Latest:
    """Build a page from its id, its URL, a visit's id and the ``FACTS`` of that visit, which shows or ends it."""
    *facts, robots, record, reason, detail = row
    original, directives = originals.item(facts[0]), robots.split()
    page = Latest._make((*facts, "noindex" in directives, original - 1 if original else None, record, "", ""))
    if detail.startswith((NOT_RENDERED, PARTLY_RENDERED)):
        page = page._replace(lack=detail)
    if reason in (Reason.REDIRECTED, Reason.ERASED):
        return page._replace(absence=detail)
    if page.status in (404, 410):
        return page._replace(absence=f"gone: HTTP {page.status}")
    return page


def first_seen(source: Source, page: Latest) -> float:
    """Return when a page's content was first seen. Unlike a visit's number, that stays when folders are merged."""
    ((time,),) = source.store.select("SELECT time FROM visits WHERE id = :id", id=page.visit)
    return float(time)


def redirecting(target: str) -> str:
    """Return the ``absence`` of a page that redirects."""
    return f"now redirects to {target}"


def columns(source: Source, *names: str) -> list[NDArray[Any]]:
    """Load some of the URL table's columns, in a fraction of the memory that the whole table takes."""
    saved, empty = source.store.load(), UrlTable()
    found = [np.zeros(saved.meta.get("urls", 0), empty.columns[name].dtype) for name in names]
    for rows in saved.log:
        for name, column in zip(names, found, strict=True):
            if name in (rows.dtype.names or ()):
                column[rows["id"]] = rows[name]
    return found
