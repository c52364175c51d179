"""Pages by their PageRank in the crawled graph."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crawlproject.results.survey import Survey
from strategies.contract import Mask


@dataclass(frozen=True)
class RankedPage:
    url: str
    score: float
    """Its share of the PageRank of all known pages in scope."""
    inlinks: int
    depth: int
    title: str


def top(survey: Survey, limit: int | None = None, *, queued: bool = False) -> Iterator[RankedPage]:
    """Yield the pages that were fetched without an error, or else the queued ones, best first."""
    which = survey.queued if queued else survey.fetched & ~survey.faulty
    return best_of(survey, which, limit)


def best_of(survey: Survey, which: Mask, limit: int | None) -> Iterator[RankedPage]:
    """Yield those of the chosen pages that have a rank, best first."""
    ids = np.flatnonzero(which & (survey.rank > 0))
    for n in ids[np.argsort(-survey.rank[ids], kind="stable")[:limit]].tolist():
        numbers = survey.rank.item(n), survey.inlinks.item(n), survey.table.depth.item(n)
        yield RankedPage(survey.store.url(n), *numbers, survey.latest(n, "title"))
