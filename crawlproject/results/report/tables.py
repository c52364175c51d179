"""The rows of the report's tables. Each has a bound, so that the file does not grow with the crawl."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from crawlproject.dedup.causes import Finding, findings
from crawlproject.linkcheck.folders import is_check
from crawlproject.model import NO_PARENT, Mode, Reason, State
from crawlproject.results import history
from crawlproject.results.broken import BrokenLink, broken, none_broken
from crawlproject.results.history import PageChange, RunStatus
from crawlproject.results.hosts import HostStatus, hosts
from crawlproject.results.link_status import UNVERIFIED
from crawlproject.results.report.content import Fetches, Outcome, TemplateFetches, by_template
from crawlproject.results.survey import Survey, tally
from crawlproject.results.top import RankedPage, best_of, top
from strategies.contract import Mask

ROWS = 200
QUEUED_ROWS = 50

Row = TypeVar("Row")


class Listing(NamedTuple, Generic[Row]):
    total: int
    rows: list[Row]


class FailedUrl(NamedTuple):
    url: str
    what: str
    detail: str
    found_on: str


class Skip(NamedTuple):
    reason: str
    urls: int
    example: str


class Duplicate(NamedTuple):
    url: str
    original: str


@dataclass(frozen=True)
class Tables:
    templates: list[TemplateFetches]
    top: Listing[RankedPage]
    waiting: Listing[RankedPage]
    hosts: Listing[HostStatus]
    faults: Listing[FailedUrl]
    skips: list[Skip]
    duplicates: Listing[Duplicate]
    rules: Listing[Finding]
    refresh: RunStatus | None
    """The latest run that looked for changes."""
    changes: Listing[PageChange]
    change_counts: Counter[str]
    broken: Listing[BrokenLink]
    none_broken: str
    """What to say if no link is broken."""


def gather(survey: Survey, fetches: Fetches) -> Tables:
    store, ranked = survey.store, survey.rank > 0
    host_count, some_hosts = hosts(survey, ROWS)
    refresh = next((run for run in reversed(history.runs(store)) if run.mode != Mode.CONTINUE), None)
    changes, counts = _changes(survey, refresh)
    original = survey.table.original[: survey.size]
    duplicates, links = survey.fetched & (original > 0), broken(store)
    rules = sum(1 for _ in store.dedup_tables.causes())
    unverified = broken(store, [UNVERIFIED]) if is_check(store) and not links else []
    return Tables(
        templates=by_template(survey, fetches, ROWS),
        top=_top_pages(survey, fetches),
        waiting=Listing(int((ranked & survey.queued).sum()), list(top(survey, QUEUED_ROWS, queued=True))),
        hosts=Listing(host_count, list(some_hosts)),
        faults=Listing(int(survey.faulty.sum()), [_failed_url(survey, n) for n in _most_linked(survey, survey.faulty)]),
        skips=_skips(survey),
        duplicates=Listing(
            int(duplicates.sum()),
            [
                Duplicate(store.url(n), store.url(original.item(n) - 1))
                for n in np.flatnonzero(duplicates)[:ROWS].tolist()
            ],
        ),
        rules=Listing(rules, list(islice(findings(store.dedup_tables), ROWS))),
        refresh=refresh,
        changes=Listing(counts.total(), changes),
        change_counts=counts,
        broken=Listing(len(links), links[:ROWS]),
        none_broken=none_broken(unverified, "None of the links that the crawl has tried is broken"),
    )


def _top_pages(survey: Survey, fetches: Fetches) -> Listing[RankedPage]:
    """Return the best pages. Those that say noindex are left out, unless all do.

    An application's menus give most rank to its forms and tools, which usually say noindex.
    """
    which = survey.fetched & ~survey.faulty & (survey.rank > 0)
    indexable = which.copy()
    indexable[fetches.ids[fetches.having(Outcome.NOINDEX)]] = False
    if indexable.any():
        which = indexable
    return Listing(int(which.sum()), list(best_of(survey, which, ROWS)))


def _most_linked(survey: Survey, which: Mask) -> list[int]:
    ids = np.flatnonzero(which)
    return list(ids[np.argsort(-survey.inlinks[ids], kind="stable")[:ROWS]].tolist())


def _failed_url(survey: Survey, url_id: int) -> FailedUrl:
    status, parent = survey.status.item(url_id), survey.table.parent.item(url_id)
    what = f"HTTP {status}" if status >= 400 else Reason(survey.reason.item(url_id)).label
    found_on = "" if parent == NO_PARENT else survey.store.url(parent)
    return FailedUrl(survey.store.url(url_id), what, survey.latest(url_id, "detail"), found_on)


def _skips(survey: Survey) -> list[Skip]:
    skipped = (survey.state == State.SKIPPED) & ~survey.table.guesses()
    return [
        Skip(Reason(reason).label, count, survey.store.url(int(np.argmax(skipped & (survey.reason == reason)))))
        for reason, count in tally(survey.reason[skipped]).items()
    ]


def _changes(survey: Survey, run: RunStatus | None) -> tuple[list[PageChange], Counter[str]]:
    """Return a run's changes and their counts. Gone pages come first, so that many new ones cannot push them out."""
    kinds: dict[str, list[PageChange]] = {"gone": [], "changed": [], "new": []}
    counts = Counter[str]()
    if run is None:
        return [], counts
    for change in history.changes(survey.store, None, run.number):
        counts[change.change] += 1
        if counts[change.change] <= ROWS:
            kinds[change.change].append(change)
    return [change for kind in kinds.values() for change in kind][:ROWS], counts
