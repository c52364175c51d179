"""Lists the pages that belong in the index, each with its title, anchor text and importance."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from crawlproject.formats import blocks
from crawlproject.formats.extraction import Extracted, Wanted
from crawlproject.frontier.graph import Snapshot
from crawlproject.model import Via
from crawlproject.results import pages
from crawlproject.results.digests import digest
from crawlproject.results.source import Source
from crawlproject.storage import folder

MAX_ANCHORS = 12
MAX_TEXT = 1_000_000
MAX_HOPS = 10

WANTED = Wanted(text="main")


class Entry(NamedTuple):
    url: str
    title: str
    anchors: str
    record: int | None
    importance: float
    """Its PageRank, where the average page has 1."""
    version: int
    """A digest that changes when the page's own text does."""
    duplicates: tuple[str, ...] = ()
    """The URLs that show the same, and that it stands for."""

    @property
    def context_version(self) -> int:
        """A digest that changes when what other pages add to this one does."""
        return digest(self.anchors, self.duplicates)


def collect(source: Source) -> list[Entry]:
    """Return all searchable pages, without reading the archive."""
    with folder.explained(source.path):
        store = source.store
        present = {page.id: page for page in pages.current(source) if not page.noindex}
        # A duplicate stands in for an original that has gone.
        duplicates = {
            n: page.original for n, page in present.items() if page.original is not None and page.original in present
        }
        anchors = _anchors(source, duplicates)
        repeated_at = defaultdict[int, list[str]](list)
        for duplicate, original in duplicates.items():
            repeated_at[original].append(present[duplicate].url)
        wanted = [page for page in present.values() if page.id not in duplicates]
        if not wanted:
            return []
        ranks = Snapshot(store.load().table(), store).ranks()[[page.id for page in wanted]]
        weights = (ranks / (ranks.mean() or 1)).tolist()
        return [
            _entry(source, page, anchors.pop(page.id, []), weight, repeated_at.get(page.id, ()))
            for page, weight in zip(wanted, weights, strict=True)
        ]


def recent(source: Source, visit: int) -> tuple[list[str], list[Entry]]:
    """Return the URLs that were visited after this visit, and the searchable pages among them.

    To spare reading all links, a page has no importance, and only the text of the link that first led to it.
    """
    with folder.explained(source.path):
        store, found = source.store, []
        ids = [n for (n,) in store.select("SELECT DISTINCT +url FROM visits WHERE id > :visit", visit=visit)]
        (parents,) = pages.columns(source, "parent")
        for page in pages.current(source, ids):
            if not page.noindex and page.original is None:
                links = store.links(parents.item(page.id))
                said = [texts[to.tolist().index(page.id)] for _, to, texts in links if texts and page.id in to]
                found.append(_entry(source, page, said, 0.0))
        return list(map(store.url, ids)), found


def _entry(
    source: Source, page: pages.Latest, anchors: list[str], importance: float, duplicates: Sequence[str] = ()
) -> Entry:
    version = digest(pages.first_seen(source, page), page.title, page.record is None)
    return Entry(page.url, page.title, "\n".join(anchors), page.record, importance, version, tuple(duplicates))


def text(extracted: Extracted) -> str:
    """Return as much of a page's main text as is searched."""
    return blocks.join(extracted.blocks or ())[:MAX_TEXT]


def _anchors(source: Source, duplicates: dict[int, int]) -> dict[int, list[str]]:
    """Return the first few different texts of the links to each page. Further links seldom change them."""
    store, found = source.store, defaultdict[int, list[str]](list)
    leads_to = dict(duplicates)
    for page in store.pages():
        via, targets, anchors = page.links
        if via == Via.REDIRECT and len(targets):
            leads_to[page.id] = targets.item(0)
        elif anchors:
            for target, anchor in zip(targets.tolist(), anchors, strict=True):
                known = found[target]
                if len(known) < MAX_ANCHORS and anchor and anchor not in known:
                    known.append(anchor)
    for alias, target in leads_to.items():
        end = target
        for _ in range(MAX_HOPS):
            end = leads_to.get(end, end)
        found[end] = list(dict.fromkeys(found[end] + found.pop(alias, [])))[:MAX_ANCHORS]
    return found
