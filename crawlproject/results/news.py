"""Counts what a run has changed for an index that is kept by exports."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from crawlproject.model import Change, Reason
from crawlproject.results import pages
from crawlproject.results.pages import DeniedPages
from crawlproject.results.source import Source
from crawlproject.storage import denials
from crawlproject.storage.sqlite import SqliteStore
from crawlproject.storage.visits import ENDS_PAGE, SHOWS_PAGE

MISSING, REDIRECTS, NOINDEX, DENIED = "missing", "redirecting", "noindex", "denied"

_IS_PRESENT = f"({SHOWS_PAGE} AND instr(' ' || robots || ' ', ' noindex ') = 0)"
_REDIRECTS = f"(reason = {Reason.REDIRECTED})"
# Each URL with a change that may have ended it, and its visits that show whether it belongs in an index.
_HISTORIES = f"""SELECT url, run, change, {_IS_PRESENT}, {SHOWS_PAGE}, {_REDIRECTS}, detail FROM visits
    WHERE url IN (SELECT url FROM visits WHERE run = :run AND change BETWEEN 1 AND 3 AND change != {Change.NEW}
        AND NOT {_IS_PRESENT})
    AND run <= :run AND ({SHOWS_PAGE} OR {ENDS_PAGE}) ORDER BY url, id"""


@dataclass(frozen=True)
class News:
    new: int = 0
    changed: int = 0
    """The other changes, of pages that stay in the index or were not in it."""
    gone: Counter[str] = field(default_factory=Counter)
    """The pages that an export of the run's changes removes, by cause."""


def count_news(path: Path, store: SqliteStore, run: int) -> News:
    """Count the news of a run in one folder, whose ``store`` has just been committed."""
    changes, gone = Counter(store.count_changes(run)), Counter[str]()
    for _, rows in groupby(store.select(_HISTORIES, run=run), lambda row: row[0]):
        was_in = None
        for _, its_run, change, is_in, shows_page, redirects, detail in rows:
            if its_run < run:
                was_in = is_in
            elif was_in is None:  # its earlier visits, if any, are in another worker's folder
                has_just_left = detail == "now says noindex" if shows_page else change != Change.UNCHANGED
                was_in = is_in or has_just_left
            else:
                was_in |= is_in
            cause = "" if is_in else _cause(shows_page, redirects)
        if was_in and cause:
            gone[cause] += 1
    changed = changes[Change.CHANGED] + changes[Change.GONE] - gone.total()
    return News(changes[Change.NEW], changed, gone + Counter({DENIED: _count_denied(path, store, run)}))


def _count_denied(path: Path, store: SqliteStore, run: int) -> int:
    """Return how many pages have left the index because a pattern that denies them came into force in this run."""
    first_visit = next(store.select("SELECT run, time FROM visits ORDER BY id LIMIT 1"), None)
    if not (first_visit and any(one.run == run and (run, one.time) >= first_visit for one in denials.read(store))):
        return 0
    with closing(Source([path], merges=False)) as source:
        denied = DeniedPages(source)
        ids = [url_id for url_id, url in enumerate(source.store.urls()) if denied.matching(url_id, url)]
        ended = (page for page in pages.known(source, ids) if page.absence == pages.DENIED and not page.noindex)
        causes = (denied.first_after(page._replace(absence="")) for page in ended)
        return sum(denial is not None and denial.run == run for denial in causes)


def _cause(shows_page: bool, redirects: bool) -> str:
    if shows_page:
        return NOINDEX
    return REDIRECTS if redirects else MISSING
