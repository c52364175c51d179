"""The figures in a run's summary. They are plain data, so those of several workers can be added up."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject import hints
from crawlproject.frontier.table import UrlTable
from crawlproject.model import FETCHED_STATES, Flag, Mode, Reason
from crawlproject.reporting.words import duration, queued
from crawlproject.results.news import News
from crawlproject.wording import counted


@dataclass(frozen=True, kw_only=True)
class Tally:
    mode: Mode
    pages: int
    seconds: float
    in_all: str
    """Follows the pages, as in " (120 in all)"."""
    repeats: int
    recovered: int
    not_recovered: int
    postponed: int
    """These three are a retry's."""
    news: News
    statuses: Counter[int]
    queued: int
    failed: Counter[int]
    skipped: Counter[int]
    """Both by reason."""
    copies: int
    guesses: int = 0
    """The usual addresses of sitemaps that have yet to be tried. They do not count as queued."""
    is_partial: bool = False
    """Whether it covers only one of the crawl's workers."""

    def lines(self, folder: Path | None) -> Iterator[str]:
        yield f"Fetched  {counted(self.pages, 'page')} in {duration(self.seconds)}{self.in_all}"
        if self.repeats:  # such as those that a worker's folder has lost
            yield f"Repeated {counted(self.repeats, 'page')} that had been counted already"
        if self.mode == Mode.RETRY:
            tried = counted(self.recovered + self.not_recovered, "URL")
            yield f"Retried  {tried}: {self.recovered:,} recovered, {self.not_recovered:,} did not"
        yield from self._changes(folder)
        if self.statuses:
            yield "Errors   " + ", ".join(f"{n:,} HTTP {status}" for status, n in self.statuses.most_common())
        later = f", and {self.postponed:,} queued for the next run" if self.postponed else ""
        if self.guesses and not self.queued:  # else nothing would say why the run has not finished
            later += f", and {counted(self.guesses, 'sitemap')} to look for"
        yield f"Left     {queued(self.queued, self.mode, is_partial=self.is_partial)}{later}"
        for title, counts in (("Failed ", self.failed), ("Skipped", self.skipped)):
            if counts:
                yield f"{title}  " + ", ".join(f"{n:,} {Reason(why).label}" for why, n in counts.most_common())
        if self.copies:
            yield f"Copies   {self.copies:,} of the fetched pages"

    def _changes(self, folder: Path | None) -> Iterator[str]:
        news = self.news
        if self.mode != Mode.CONTINUE or news.gone:
            where = "seen by this worker" if self.is_partial else "in this run"
            more = f": {hints.question('changes', folder)}" if folder else ""
            yield f"Changes  {news.new:,} new, {news.changed:,} changed, {news.gone.total():,} gone {where}{more}"
        if news.gone:
            yield "Gone     " + ", ".join(f"{n:,} {cause}" for cause, n in sorted(news.gone.items()))


def fetched(table: UrlTable) -> NDArray[np.bool_]:
    """Return which URLs have been fetched in any run, other than those that only redirect."""
    state, why = table.state[: table.size], table.reason[: table.size]
    found = np.isin(state, FETCHED_STATES)
    found &= why != Reason.REDIRECTED
    found |= table.flagged(Flag.REVISIT) & table.flagged(Flag.LINKS_SCORED)  # queued, but not for the first time
    return found


def by_reason(reasons: NDArray[Any]) -> Counter[int]:
    values, counts = np.unique(reasons, return_counts=True)
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
