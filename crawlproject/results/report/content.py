"""Counts what a crawl's fetches brought, in all and for each kind of URL."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from crawlproject.model import Flag, Reason, State
from crawlproject.results import pages
from crawlproject.results.survey import Survey
from strategies.contract import Ids, Mask
from strategies.templates import url_template


class Outcome(IntEnum):
    """What came of fetching a URL."""

    CONTENT = 0
    """A page that doesn't say noindex, and showed something new."""
    NOTHING_NEW = 1
    """It is no duplicate, but earlier pages showed all that it shows. A filtered list is the usual case."""
    DUPLICATE = 2
    NOINDEX = 3
    REDIRECT = 4
    ERROR = 5
    OTHER = 6
    """An asset, a sitemap, a feed, or a URL that was only checked."""

    @property
    def label(self) -> str:
        return self.name.capitalize().replace("_", " ")


@dataclass(frozen=True)
class Fetches:
    """The fetched URLs, in the order of their first visits. A retry or a revisit is not counted again."""

    ids: Ids
    outcomes: NDArray[np.uint8]

    def having(self, *outcomes: Outcome) -> Mask:
        """Return which of the fetches had one of these outcomes."""
        return np.isin(self.outcomes, outcomes)


@dataclass(frozen=True)
class TemplateFetches:
    """The fetches of one kind of URL, or of all the kinds that have no row of their own."""

    name: str
    example: str
    counts: list[int]
    """One for each Outcome."""


def classify(survey: Survey) -> Fetches:
    """Return the outcome of each fetched URL, as the crawl knows it now."""
    outcomes = np.full(survey.size, Outcome.OTHER, np.uint8)
    outcomes[survey.reason == Reason.REDIRECTED] = Outcome.REDIRECT
    outcomes[survey.faulty] = Outcome.ERROR
    for page in pages.current(survey.source):
        outcomes[page.id] = _page_outcome(survey, page)
    ids, first_visits = np.unique(survey.visits["url"], return_index=True)
    ids = ids[np.argsort(first_visits)]
    ids = ids[~survey.queued[ids] & (survey.state[ids] != State.SKIPPED)]
    return Fetches(ids, outcomes[ids])


def _page_outcome(survey: Survey, page: pages.Latest) -> Outcome:
    if page.original is not None:
        return Outcome.DUPLICATE
    if page.noindex:
        return Outcome.NOINDEX
    if survey.table.has(page.id, Flag.NO_NEW_CONTENT):
        return Outcome.NOTHING_NEW
    return Outcome.CONTENT


def by_template(survey: Survey, fetches: Fetches, limit: int) -> list[TemplateFetches]:
    """Return at most ``limit`` rows, the most fetched kind first. If there are more kinds, the last row sums them."""
    is_fetched = np.zeros(survey.size, bool)
    is_fetched[fetches.ids] = True
    outcomes = fetches.outcomes[np.argsort(fetches.ids)].tolist()
    found: dict[str, TemplateFetches] = {}
    for url, outcome in zip(compress(survey.store.urls(), is_fetched.tolist()), outcomes, strict=True):
        template = url_template(url)
        if template not in found:
            found[template] = TemplateFetches(template, url, [0] * len(Outcome))
        found[template].counts[outcome] += 1
    rows = sorted(found.values(), key=lambda row: -sum(row.counts))
    if len(rows) <= limit:
        return rows
    rest = rows[limit - 1 :]
    counts = np.sum([row.counts for row in rest], axis=0).tolist()
    return [*rows[: limit - 1], TemplateFetches(f"{len(rest):,} other kinds", "", counts)]
