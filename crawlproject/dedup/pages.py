"""The fetched pages, found by their content or their address, and compared."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from crawlproject.formats import urls
from crawlproject.frontier.table import UrlTable
from crawlproject.model import NO_PARENT, Via
from crawlproject.storage.sqlite import SqliteStore
from strategies.duplicates.addresses import Address, parse
from strategies.duplicates.signatures import Likeness, Signature, compare, digest, same_links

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


class Pages:
    def __init__(self, table: UrlTable, store: SqliteStore) -> None:
        self._table = table
        self._store = store
        self._tables = store.dedup_tables
        self.unfinished: dict[int, Fetched] = {}
        """Pages that have been read but are not in the store yet. Their duplicates may arrive meanwhile."""

    def address(self, url_id: int) -> Address:
        return parse(self._store.url(url_id))

    def get(self, url_id: int) -> Fetched | None:
        if url_id in self.unfinished or url_id == NO_PARENT:
            return self.unfinished.get(url_id)
        signature = self._tables.signature(url_id)
        if signature is None or not signature.is_current:
            return None
        return Fetched(url_id, self.address(url_id), signature)

    def add(self, page: Fetched, domain: str, similar: int | None, *, is_original: bool) -> None:
        dedup_tables, address = self._tables, page.address
        dedup_tables.add_signature(page.id, page.signature, similar)
        if is_original:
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
        return page.id not in self.unfinished and not self._store.has_visit(page.id)

    def _links(self, page: Fetched) -> list[str]:
        if page.links is None:
            groups = [ids.tolist() for via, ids, _ in self._store.links(page.id) if via in LINKS]
            page.links = [self._store.url(url_id) for ids in groups for url_id in ids]
        return page.links
