"""Counts what each kind of URL yields, and parks the kinds that keep yielding nothing."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from crawlproject.dedup.pages import Fetched
from crawlproject.formats import urls
from crawlproject.frontier.index import UNKNOWN, KeyIndex
from crawlproject.frontier.leases import Lease
from crawlproject.frontier.table import UrlTable
from crawlproject.model import NO_PARENT, Flag, Kind, Reason, State, Via, Visit
from crawlproject.storage.sqlite import SqliteStore
from strategies.contract import Ids
from strategies.duplicates import parking
from strategies.duplicates.addresses import parse
from strategies.duplicates.parking import Tally
from strategies.duplicates.signatures import digest
from strategies.templates import url_template

MAX_CREDITED = 3
"""How many of the pages on the way to content share the credit for it."""
_NO_PAGE = {204: "answered with no content", 405: "refused the method GET"}
_REFUSALS = (400, 403, 404, 410)


class Shown(NamedTuple):
    """What a page that was served properly has shown."""

    page: Fetched
    sketch: bytes | None
    is_page: bool
    """False for a file."""
    canonical: str | None
    original: int | None
    """The id of the page that it duplicates."""
    is_novel: bool
    has_new_picture: bool
    """A file that is no HTML counts as a picture."""


class Parking:
    """Parks a kind of URL once its fetches have shown, several times in a row, that they are no pages of their own.

    That takes the site's own word (``noindex``, a true ``rel=canonical``), or one answer for many URLs. Little new text
    is no such sign, since a manual's stubs and a product's variants have little. Neither are errors alone, and
    copies of different pages are left to the URL rules, which test them with more care.
    """

    def __init__(self, table: UrlTable, store: SqliteStore, index: KeyIndex, release: Callable[[int], None]) -> None:
        self._table = table
        self._store = store
        self._tables = store.dedup_tables
        self._index = index
        self._release = release

    def _tally(self, url: str) -> tuple[int, Tally]:
        template = url_template(url)
        key = digest("template", template)
        return key, self._tables.get(key, Tally) or Tally(template)

    # Before a fetch.

    def parked_kind(self, url: str) -> int | None:
        """Return the key of a URL's kind if that is parked, or else None."""
        key, tally = self._tally(url)
        return key if tally.is_parked and tally.applies_to(_name(url)) else None

    def wants_sample(self, key: int) -> bool:
        tally: Tally = self._tables.get(key, Tally)
        self._tables.put(key, tally)
        return tally.wants_sample()

    # After a fetch.

    def answered(self, lease: Lease, visit: Visit) -> None:
        """Count a fetch that gave no page to read."""
        if lease.kind == Kind.SITEMAP:  # A guessed /sitemap.xml says nothing of the pages beside it.
            return
        if visit.reason == Reason.MEDIA_BODY:
            self._found_content(lease, is_indexable=True)
        elif visit.status in _NO_PAGE:
            self._found_nothing(lease.url, _NO_PAGE[visit.status])
        elif visit.status in _REFUSALS and self._tally(lease.url)[1].streak >= parking.SIGNS_BEFORE_ERRORS:
            self._found_nothing(lease.url, f"answered HTTP {visit.status}")

    def redirected(self, lease: Lease, target: int) -> None:
        if not _has_argument(lease.url):
            return
        if target == self._table.parent.item(lease.id):
            self._found_nothing(lease.url, "led back to the page that links to it")
        elif self._is_repeated(lease.url, target):
            self._found_nothing(lease.url, f"led to {self._store.url(target)} like others")

    def fetched(self, lease: Lease, visit: Visit, shown: Shown, links: Ids, texts: Sequence[str]) -> None:
        """Count a page, given the links that are followed from it."""
        self.remember(lease.url, shown.sketch)
        is_noindex = "noindex" in visit.robots
        if is_noindex and self._indexable_pages(lease) >= parking.INDEXABLE_PAGES:
            sign = "said noindex"
        elif shown.original is not None:
            is_one_answer = _has_argument(lease.url) and self._is_repeated(lease.url, shown.original)
            if not is_one_answer or shown.page.signature.is_shell:
                return
            sign = f"repeated {self._store.url(shown.original)} like others"
        elif (repeats := self._repeats_canonical(lease, shown)) is None:
            if shown.is_novel:  # it may be the only way to its canonical page
                self._found_content(lease, is_indexable=False)
            return
        elif repeats:
            sign = "repeated its canonical page"
        else:
            if not is_noindex or shown.is_novel:
                self._found_content(lease, is_indexable=not is_noindex)
            if not is_noindex and shown.is_page:
                self._count_indexable_page(lease)
            return

        if shown.has_new_picture:
            self._found_content(lease, is_indexable=False)
        elif shown.original is None and self._lists_content(lease, links, texts):
            self._credit(*self._tally(lease.url))
        else:
            self._found_nothing(lease.url, sign)

    def remember(self, url: str, sketch: bytes | None) -> None:
        """Keep what a page shows, since other pages may name it as their canonical one."""
        if sketch is not None:
            self._tables.add_sketch(urls.key(url), sketch)

    def _indexable_pages(self, lease: Lease) -> int:
        return int(self._tables.get(digest("indexable", lease.site.origin)) or 0)

    def _count_indexable_page(self, lease: Lease) -> None:
        if (count := self._indexable_pages(lease)) < parking.INDEXABLE_PAGES:
            self._tables.put(digest("indexable", lease.site.origin), count + 1)

    def _is_repeated(self, url: str, answer: int) -> bool:
        """Note the page that a URL has come down to, and return whether another of its kind has too."""
        return not self._tables.file(digest("answer", url_template(url)), answer)

    def _repeats_canonical(self, lease: Lease, shown: Shown) -> bool | None:
        """Return whether a page shows only what its canonical page does, or None if that cannot be told."""
        if not shown.canonical or shown.sketch is None or shown.page.signature.is_shell:
            return False
        target = self._index.get(key := urls.key(shown.canonical))
        if target in (UNKNOWN, lease.id):
            return False
        if (whole := self._tables.sketch(key)) is not None:
            return parking.is_part_of(shown.sketch, whole)
        is_waiting = self._table.state.item(target) in (State.QUEUED, State.LEASED, State.DEFERRED)
        lacks_sketch = self._tables.signature(target) is not None  # another worker or an older release has fetched it
        return None if (is_waiting or lacks_sketch) and not shown.has_new_picture else False

    def _lists_content(self, lease: Lease, links: Ids, texts: Sequence[str]) -> bool:
        """Return whether a page leads to content: it has found some, or it is a list, whose next page may."""
        table, listed = self._table, 0
        parent = table.parent.item(lease.id)
        inherited = [] if parent == NO_PARENT else self._store.links(parent)
        known = {parent, lease.id}.union(*(ids.tolist() for via, ids, _ in inherited if via == Via.LINK))
        for url_id, url in zip(links.tolist(), texts, strict=True):
            if url_id not in known and table.has(url_id, Flag.INCLUDED) and self._tally(url)[1].is_proven:
                listed += 1
                if table.parent.item(url_id) == lease.id or listed >= parking.LISTED_PAGES:
                    return True
        return False

    def _found_nothing(self, url: str, sign: str) -> None:
        key, tally = self._tally(url)
        if not tally.is_proven:
            tally.record_nothing(sign, _name(url))
            self._tables.put(key, tally)

    def _found_content(self, lease: Lease, *, is_indexable: bool) -> None:
        key, tally = self._tally(lease.url)
        if not tally.is_proven:
            self._credit(key, tally)
            tally.pages += is_indexable
        table, url_id, credited = self._table, lease.id, {key}
        for _ in range(MAX_CREDITED):
            child, url_id = url_id, table.parent.item(url_id)
            if url_id == NO_PARENT or table.site.item(url_id) != table.site.item(lease.id):
                return
            key, tally = self._tally(self._store.url(url_id))
            if tally.is_proven:
                return
            if tally.barren and key not in credited:
                if any(via == Via.NOFOLLOW and child in ids for via, ids, _ in self._store.links(url_id)):
                    return  # it only named the URL first, and another page has led to it
                credited.add(key)
                self._credit(key, tally)

    def _credit(self, key: int, tally: Tally) -> None:
        was_parked = tally.is_parked
        tally.record_yield()
        self._tables.put(key, tally)
        if was_parked:
            self._release(key)


def _name(url: str) -> str:
    """Return the last segment of a URL's path, with its numbers masked."""
    return parse(url).shape.rpartition("/")[2]


def _has_argument(url: str) -> bool:
    """Return whether a URL passes a value to a program. Others may be files that have all moved to one place."""
    address = parse(url)
    return bool(address.parameters) or address.shape.rstrip("/").endswith("/#")
