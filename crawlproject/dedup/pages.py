"""The fetched pages, found by their content or their address, and compared."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np

from crawlproject.dedup.skimming import Soundness, StoredPages
from crawlproject.formats import urls
from crawlproject.formats.document import Document
from crawlproject.frontier.table import UrlTable
from crawlproject.model import NO_PARENT, Via
from crawlproject.storage.sqlite import SqliteStore
from strategies.duplicates.addresses import Address, parse
from strategies.duplicates.novelty import Novelty, Sightings
from strategies.duplicates.parking import sketch
from strategies.duplicates.signatures import Likeness, Signature, compare, digest, same_links, sign

MAX_VARIANTS = 64
MAX_ORIGINALS = 4
LINKS = (Via.LINK, Via.NOFOLLOW)


@dataclass(slots=True, eq=False)
class Fetched:
    id: int
    address: Address
    signature: Signature
    links: list[str] | None = None
    """Read from the store on demand."""
    document: Document | None = None
    """A skimmed page keeps its response until that is in the archive."""
    novelty: Novelty | None = None
    """It also keeps what records its blocks, since those must not be stored before its visit is."""


class Pages:
    """Knows what the fetched pages have shown. A skimmed page is read whole as soon as it is asked for."""

    def __init__(
        self, table: UrlTable, store: SqliteStore, stored_pages: StoredPages | None, domain_of: Callable[[int], str]
    ) -> None:
        self._table = table
        self._store = store
        self._tables = store.dedup_tables
        self._stored_pages = stored_pages
        self._domain_of = domain_of
        self.unfinished: dict[int, Fetched] = {}
        """Pages that have been read but are not in the store yet. Their duplicates may arrive meanwhile."""
        self.soundness = Soundness()
        self.sightings = Sightings()
        if stored := self._tables.sightings(8 * self.sightings.slots):
            self.sightings.restore(np.frombuffer(stored, "<u8"))

    def address(self, url_id: int) -> Address:
        return parse(self._store.url(url_id))

    def original(self, url_id: int) -> int:
        """Return the id of the page that a URL duplicates, or else its own."""
        return int(self._table.original.item(url_id) or url_id + 1) - 1

    def may_skim(self, url: str) -> bool:
        return self._stored_pages is not None and self.soundness.is_sound(url)

    def get(self, url_id: int) -> Fetched | None:
        """Return a page that can be compared, or ``None`` if nothing is known of what a URL shows."""
        if url_id == NO_PARENT:
            return None
        if (page := self.unfinished.get(url_id)) is None:
            if (signature := self._tables.signature(url_id)) is None:
                return None
            page = Fetched(url_id, self.address(url_id), signature)
        if page.signature.is_skimmed:
            self._read_whole(page)
        return page if page.signature.is_current else None

    def read_if_skimmed(self, url_id: int) -> None:
        page = self.unfinished.get(url_id)
        signature = page.signature if page else self._tables.signature(url_id)
        if signature and signature.is_skimmed:
            self.get(url_id)

    def _read_whole(self, page: Fetched) -> None:
        """Record all that skimming a page has left out. If its copy is lost, it stays unknown."""
        document = page.document or (self._stored_pages and self._stored_pages(page.id))
        if document is None:
            return
        content = document.content()
        page.signature, page.document = sign(content), None
        novelty = page.novelty or Novelty(self.sightings, self._domain_of(page.id), page.id, page.address)
        novelty.in_content(content, ())
        self._tables.add_sketch(urls.key(page.address.url), sketch(content))
        if page.id not in self.unfinished:
            self._tables.add_sightings(bytes(novelty.added))
            self.add(page, None, is_original=not self._is_borrowed(page))
        self.soundness.penalise(page.address.url)

    def first_with_title(self, page: Fetched, domain: str) -> int | None:
        """Return the id of the domain's first page with this one's title. No later one can have been skimmed."""
        title = page.signature.title
        if filed := self._tables.filed(digest("title", domain, title), 1):
            return filed[0]
        namesakes = (other.id for other in self.unfinished.values() if other.signature.title == title)
        return next((url_id for url_id in namesakes if self._domain_of(url_id) == domain), None)

    def add(self, page: Fetched, similar: int | None, *, is_original: bool) -> None:
        dedup_tables, address, domain = self._tables, page.address, self._domain_of(page.id)
        dedup_tables.add_signature(page.id, page.signature, similar)
        title = digest("title", domain, page.signature.title)
        if page.signature.is_skimmed or not dedup_tables.filed(title, 1):
            dedup_tables.file(title, page.id)
        if is_original and not page.signature.is_skimmed:
            dedup_tables.file(digest(domain, page.signature.key), page.id)
        # Under keys that no rule affects, so that learning or withdrawing one moves nothing.
        if address.parameters or self._table.key.item(page.id) != urls.key(address.url):
            dedup_tables.file(digest(address.base), page.id)
            for item in list(address.parameters.items())[:MAX_VARIANTS]:
                dedup_tables.file(digest(address.base, *item), page.id)

    def variants(self, address: Address, ignored: Collection[str], plain: int) -> Iterator[Fetched]:
        """Fetched pages whose addresses differ from this one at most in the ``ignored`` parameters.

        ``plain`` is the id of the address without its query, if that is known.
        """
        kept = address.without(ignored)
        keys = [digest(address.base, *item) for item in kept.items()] or [digest(address.base)]
        found = min((self._tables.filed(key, MAX_VARIANTS) for key in keys), key=len)
        for url_id in [plain, *found] if plain >= 0 and not kept else found:
            other = self.address(url_id)
            if other.without(ignored) == kept and (page := self.get(url_id)):
                yield page

    def lookalikes(self, page: Fetched, domain: str) -> Iterator[Fetched]:
        """Yield the domain's originals with the same text and pictures.

        Another domain must not take a page's importance.
        """
        key = digest(domain, page.signature.key)
        yield from filter(None, map(self.get, self._tables.filed(key, MAX_ORIGINALS)))
        yield from (other for other in self.unfinished.values() if other.signature.pieces == page.signature.pieces)

    def likeness(self, one: Fetched, other: Fetched) -> Likeness:
        likeness = compare(one.signature, other.signature)
        if likeness and not self._links(other) and self._is_borrowed(other):
            return likeness  # its links are not here, and their absence must not refute a rule
        resized = likeness == Likeness.RESIZED
        if likeness and same_links(one.address, self._links(one), other.address, self._links(other), resized=resized):
            return likeness
        return Likeness.DIFFERENT

    def _is_borrowed(self, page: Fetched) -> bool:
        """Return whether another worker has fetched a page. It can be no original, since its links are not here."""
        return page.id not in self.unfinished and not self._store.has_visit(page.id)

    def _links(self, page: Fetched) -> list[str]:
        if page.links is None:
            groups = [ids.tolist() for via, ids, _ in self._store.links(page.id) if via in LINKS]
            page.links = [self._store.url(url_id) for ids in groups for url_id in ids]
        return page.links
