"""Shows each fetched page to the deduplicator, which looks for its original."""

from crawlproject.dedup.pages import LINKS
from crawlproject.dedup.reading import Reader
from crawlproject.formats.document import Document
from crawlproject.frontier.store import Store
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Change, Flag, Kind
from crawlproject.steps import Fetch, ResponseStep


class _DedupStep(ResponseStep):
    def __init__(self, reader: Reader, table: UrlTable, store: Store) -> None:
        self._reader = reader
        self._table = table
        self._store = store

    def _is_content(self, fetch: Fetch, document: Document) -> bool:
        """Return whether a response says anything of its URL. An error page has no original, and tests no rule."""
        lease, visit = fetch.lease, fetch.visit
        if lease.kind != Kind.PAGE or self._table.has(lease.id, Flag.EXEMPT):
            return False
        return document.status == 200 and not visit.reason and visit.is_page and visit.change != Change.UNCHANGED


class CompareByLinks(_DedupStep):
    """For our spiders: compares pages by their content and links, in time for their items to name the original."""

    def inspect(self, fetch: Fetch, document: Document) -> None:
        if not fetch.is_read or not self._is_content(fetch, document):
            return
        links = [*document.page.links, *document.page.nofollow] if document.is_html else []
        reading = self._reader.skim(fetch.lease, document, links) if _may_be_skimmed(fetch, document) else None
        reading = reading or self._reader.read(fetch.lease, document.content(), links)
        if not reading.is_novel:
            fetch.visit.is_novel = False
        elif fetch.visit.is_novel and fetch.is_text and not document.is_html:
            # Whether a text file is new stays unknown, since a page that shows it may yet come.
            fetch.visit.is_novel = False if reading.novelty.is_raw_copy(document.body) else None
        if reading.original is not None:
            fetch.duplicate_of = self._store.url(reading.original)
        if reading.similar is not None:
            fetch.similar_to = self._store.url(reading.similar)


class CompareByRequests(_DedupStep):
    """For other spiders, whose links are the requests that their callbacks have yielded."""

    def finish(self, fetch: Fetch) -> None:
        if fetch.document and self._is_content(fetch, fetch.document):
            ids = [url_id for links in fetch.visit.links if links.via in LINKS for url_id in links.ids or ()]
            self._reader.read(fetch.lease, fetch.document.content(), list(map(self._store.url, ids)))


def _may_be_skimmed(fetch: Fetch, document: Document) -> bool:
    """Return whether a response is an indexable page that the archive will hold as it is."""
    is_archived = fetch.keeps_body and fetch.visit.page_state is not None and not document.is_rendered
    return is_archived and document.is_html and "noindex" not in fetch.visit.robots
