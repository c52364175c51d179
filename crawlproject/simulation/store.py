"""The simulator's store."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from crawlproject.frontier.store import Batch, Saved, StoredLinks, StoredPage
from crawlproject.model import NOTHING_INHERITED, Inherited, Via, Visit
from strategies.contract import Edges


class MemoryStore:
    """Keeps only what the frontier reads back: URLs and links. Each page is visited once, and nothing is resumed."""

    def __init__(self, pages: int, links: int) -> None:
        self.scratch_folder: Path | None = None
        self._urls: list[str] = []
        self._visits = 0
        self._visit_of = np.full(pages, -1, np.int32)
        self._sources = np.empty(pages, np.int32)
        self._offsets = np.zeros(pages + 1, np.int64)
        self._targets = np.empty(links, np.int32)

    def load(self) -> Saved:
        return Saved()

    def commit(self, batch: Batch) -> None:
        pass

    def add_urls(self, first_id: int, texts: Sequence[str]) -> None:
        self._urls.extend(texts)

    def url(self, url_id: int) -> str:
        return self._urls[url_id]

    def add_visit(self, url_id: int, run: int, time: float, visit: Visit, links: Sequence[StoredLinks]) -> int:
        number = self._visits
        end = self._offsets.item(number)
        for group in links:
            start, end = end, end + len(group.ids)
            self._targets[start:end] = group.ids
        self._visit_of[url_id], self._sources[number], self._offsets[number + 1] = number, url_id, end
        self._visits += 1
        return number

    def links(self, url_id: int) -> list[StoredLinks]:
        number = self._visit_of.item(url_id)
        if number < 0:
            return []
        return [StoredLinks(Via.LINK, self._targets[self._offsets.item(number) : self._offsets.item(number + 1)], ())]

    def inherited(self, url_id: int) -> Inherited:
        return NOTHING_INHERITED

    def graph_version(self) -> int:
        return self._visits

    def edges(self, version: int) -> Iterator[Edges]:
        offsets = self._offsets[: version + 1]
        yield Edges(self._sources[:version], np.diff(offsets).astype(np.int32), self._targets[: offsets[-1]])

    def pages(self) -> Iterator[StoredPage]:
        for url_id in self._sources[: self._visits].tolist():
            yield StoredPage(url_id, self._urls[url_id], "", self.links(url_id)[0])
