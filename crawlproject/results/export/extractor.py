"""Extracts the pages of one export from the archive, shows progress, and counts those that lack something."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import TypeVar

from crawlproject.formats.extraction import Extracted, Wanted
from crawlproject.results import contents, pages
from crawlproject.results.contents import Progress
from crawlproject.results.pages import Latest
from crawlproject.results.source import Source

PROGRESS_SECONDS = 0.2

T = TypeVar("T")


class Extractor:
    def __init__(self, source: Source, wanted: Wanted, progress: Progress | None) -> None:
        self._source = source
        self.wanted = wanted
        self._progress = progress
        self.pages_read = 0
        self.without_text = Counter[str]()
        """How many pages have no text, by cause."""
        self.incomplete = Counter[str]()
        """How many others lack a part of their text or facts, by cause."""
        self.examples: dict[str, str] = {}
        """What the first page with each cause said besides."""

    def gaps(self) -> Iterator[tuple[str, str, int]]:
        """Yield words for what pages lack, its cause, and how many pages have that cause."""
        for lack, counts in (("no text for", self.without_text), ("not all of", self.incomplete)):
            for cause, count in counts.items():
                yield lack, cause, count

    def each(self, jobs: Callable[[], Iterable[tuple[Latest, T]]]) -> Iterator[tuple[Latest, T, Extracted]]:
        """Extract from each page. ``jobs`` is called a second time to count them, if progress is to be shown."""
        total = cache(lambda: sum(1 for _ in jobs()))
        due, done = time.monotonic() + PROGRESS_SECONDS, 0
        for done, ((page, value), extracted) in enumerate(self._extract(jobs()), 1):
            if page.absence:
                yield page, value, Extracted()
            elif extracted.redirect:  # the crawl did not note it, as in a folder of format 1
                yield page._replace(absence=pages.redirecting(extracted.redirect)), value, Extracted()
            else:
                if page.lack and not contents.why_unread(extracted):
                    extracted = replace(extracted, detail=page.lack)
                self._count(extracted)
                yield page, value, extracted
            if self._progress and time.monotonic() > due:
                self._progress(done, total())
                due = time.monotonic() + PROGRESS_SECONDS
        if self._progress:
            self._progress(done, done)

    def _extract(self, jobs: Iterable[tuple[Latest, T]]) -> Iterator[tuple[tuple[Latest, T], Extracted]]:
        if self.wanted.is_nothing:
            return ((job, Extracted()) for job in jobs)
        records = (((page, value), None if page.absence else page.record) for page, value in jobs)
        return contents.each(self._source, records, self.wanted)

    def _count(self, extracted: Extracted) -> None:
        self.pages_read += 1
        if extracted.detail:
            cause, _, rest = extracted.detail.partition(": ")
            has_something = bool(extracted.blocks or extracted.metadata or extracted.fields)
            if extracted.is_converted and not extracted.blocks:  # it has metadata even if it could not be opened
                has_something = False
            (self.incomplete if has_something else self.without_text)[cause] += 1
            self.examples.setdefault(cause, rest)
