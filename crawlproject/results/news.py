"""Counts what a run has changed for an index that is kept by exports."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby

from crawlproject.model import Change, Reason
from crawlproject.storage.sqlite import SqliteStore
from crawlproject.storage.visits import ENDS_PAGE, SHOWS_PAGE

MISSING, REDIRECTS, NOINDEX = "missing", "redirecting", "noindex"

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


def count_news(store: SqliteStore, run: int) -> News:
    """Count one folder's news of a run."""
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
    return News(changes[Change.NEW], changes[Change.CHANGED] + changes[Change.GONE] - gone.total(), gone)


def _cause(shows_page: bool, redirects: bool) -> str:
    if shows_page:
        return NOINDEX
    return REDIRECTS if redirects else MISSING
