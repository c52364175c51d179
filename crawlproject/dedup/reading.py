"""Judges a fetched page: whether it repeats another, and whether it has new content."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from crawlproject.dedup.pages import Fetched, Pages
from crawlproject.dedup.parking import Shown
from crawlproject.dedup.rules import UrlRules
from crawlproject.formats import urls
from crawlproject.formats.document import Document
from crawlproject.formats.html import MAX_TITLE
from crawlproject.frontier.index import KeyIndex
from crawlproject.frontier.leases import Lease
from crawlproject.frontier.table import UrlTable
from crawlproject.model import NO_PARENT, Flag, Presence
from crawlproject.storage.sqlite import SqliteStore
from strategies.duplicates.addresses import parse
from strategies.duplicates.novelty import Novelty, has_facets
from strategies.duplicates.parking import sketch
from strategies.duplicates.signatures import Content, Likeness, sign, sign_title


@dataclass(slots=True)
class Reading:
    """What is known of a page between its reading and the end of its lease."""

    page: Fetched
    novelty: Novelty
    canonical: str | None = None
    relatives: list[Fetched] = field(default_factory=list)
    sketch: bytes | None = None
    """A skimmed page has none."""
    is_file: bool = False
    is_novel: bool = False
    has_new_picture: bool = False
    kind: str = ""
    """If it has no new content: what it has in common with the other pages of its trap."""
    original: int | None = None
    similar: int | None = None

    def shown(self) -> Shown:
        return Shown(
            self.page, self.sketch, not self.is_file, self.canonical, self.original, self.is_novel, self.has_new_picture
        )


class Reader:
    """Compares pages that were served properly with their domains' earlier ones. Their visits may follow later."""

    def __init__(
        self,
        table: UrlTable,
        store: SqliteStore,
        index: KeyIndex,
        pages: Pages,
        rules: UrlRules,
        domain_of: Callable[[int], str],
    ) -> None:
        self._table = table
        self._store = store
        self._index = index
        self._pages = pages
        self._rules = rules
        self._domain_of = domain_of
        self._readings: dict[int, Reading] = {}

    def take(self, url_id: int) -> Reading | None:
        """Return and forget a page's reading, at the end of its lease."""
        self._pages.unfinished.pop(url_id, None)
        return self._readings.pop(url_id, None)

    def skim(self, lease: Lease, document: Document, links: list[str]) -> Reading | None:
        """Judge an indexable HTML page by an excerpt. Return ``None`` unless that proves it new and no duplicate.

        The page must be archived, in case it has to be read whole after all.
        """
        pages, parent = self._pages, self._table.parent.item(lease.id)
        if not pages.may_skim(lease.url) or self._table.has(lease.id, Flag.LINKS_SCORED):
            return None
        excerpt = document.excerpt()
        if excerpt.canonical not in (None, lease.url):
            return None
        address, domain = parse(lease.url), self._domain_of(lease.id)
        page = Fetched(lease.id, address, sign_title(excerpt.title), links, document)
        if pages.first_with_title(page, domain) is not None:
            return None
        if self._rules.is_tested_by(address, domain, None if parent == NO_PARENT else pages.address(parent)):
            return None
        novelty = page.novelty = Novelty(pages.sightings, domain, lease.id, address)
        if not novelty.in_excerpt(excerpt):
            return None
        pages.soundness.reward(lease.url)
        return self._keep(Reading(page, novelty, is_novel=True))

    def read(self, lease: Lease, content: Content, links: list[str]) -> Reading:
        """Judge a page by all that it shows."""
        pages, address, domain = self._pages, parse(lease.url), self._domain_of(lease.id)
        page = Fetched(lease.id, address, sign(content), links)
        novelty = Novelty(pages.sightings, domain, lease.id, address)
        self._read_skimmed_sources(page, domain, novelty.owners(content))
        lookalikes = list(pages.lookalikes(page, domain))
        others = [*lookalikes, *self._named(page, content)]
        relatives = [other for other in others if other.id != lease.id and self._domain_of(other.id) == domain]
        relatives = [other for other in relatives if self._is_still_there(other.id)]
        reading = self._keep(Reading(page, novelty, content.canonical, relatives, sketch(content), content.is_file))
        self._find_original(reading)
        if self._table.has(lease.id, Flag.LINKS_SCORED):
            return reading

        if reading.original is None:
            reading.is_novel = novelty.in_content(content, links)
            reading.has_new_picture = novelty.has_new_picture(content)
            if reading.similar is None and (owner := novelty.near(content)) not in (None, lease.id):
                near = pages.get(owner or 0)
                reading.similar = near.id if near and near.signature.title == page.signature.title else None
        if reading.is_novel:
            pages.soundness.reward(lease.url)
            return reading
        pages.soundness.penalise(lease.url)
        if has_facets(address, links):
            reading.kind = address.shape
        else:
            title = "" if lookalikes else novelty.masked(content.title[:MAX_TITLE].decode(errors="replace"))
            reading.kind = f"{address.section.partition('/*')[0]} {title}"
        return reading

    def _keep(self, reading: Reading) -> Reading:
        self._readings[reading.page.id] = reading
        self._pages.unfinished[reading.page.id] = reading.page
        return reading

    def _read_skimmed_sources(self, page: Fetched, domain: str, owners: set[int]) -> None:
        """Have the skimmed pages read whole that a page may repeat, so that what it takes from them is not new.

        They are the page with its title, those whose excerpts it shows, and the one on which it was found.
        """
        sources = {*owners, self._table.parent.item(page.id)}
        if (namesake := self._pages.first_with_title(page, domain)) is not None:
            sources.add(namesake)
        for url_id in sorted(sources - {NO_PARENT, page.id}):
            self._pages.read_if_skimmed(url_id)

    def _named(self, page: Fetched, content: Content) -> Iterator[Fetched]:
        """Return the pages that a page may be a variant of: its canonical one, and if it has a query, its parent."""
        named = [self._table.parent.item(page.id)] if page.address.parameters else []
        if content.canonical and content.canonical != page.address.url:
            named.append(self._index.get(urls.key(content.canonical)))
        return filter(None, map(self._pages.get, named))

    def _find_original(self, reading: Reading) -> None:
        for other in reading.relatives:
            likeness = self._pages.likeness(reading.page, other)
            if likeness > Likeness.RESIZED and (original := self._original(other.id)) != reading.page.id:
                reading.original, reading.similar = original, None
                return
            if likeness:
                reading.similar = other.id

    def _is_still_there(self, url_id: int) -> bool:
        """Return whether a URL is still a page. One that has moved must not be the original of its new address."""
        state = None if url_id in self._pages.unfinished else self._store.page_states.get(url_id)
        return state is None or state.standing in (Presence.PRESENT, Presence.REDIRECTING)

    def _original(self, url_id: int) -> int:
        if (reading := self._readings.get(url_id)) and reading.original is not None:
            return reading.original
        return self._pages.original(url_id)
