"""Finds a page's archived copy, in this crawl's folder or in those of its other workers."""

from functools import partial
from pathlib import Path

from crawlproject.dedup.skimming import StoredPages
from crawlproject.formats import urls
from crawlproject.formats.document import Document
from crawlproject.options import Options
from crawlproject.storage import private_redis, siblings
from crawlproject.storage.archive import Archive
from crawlproject.storage.sqlite import SqliteStore


def stored_pages(options: Options, store: SqliteStore, archive: Archive | None) -> StoredPages | None:
    """Return a reader of skimmed pages, or ``None`` if some are out of reach, as on another worker's machine."""
    if archive is None:
        return None
    own = partial(_own_page, store, archive)
    if options.worker is None:
        return own
    if (parent := parent_of_all_workers(options)) is None:
        return None
    return lambda url_id: own(url_id) or _other_workers_page(parent, store.url(url_id))


def parent_of_all_workers(options: Options) -> Path | None:
    """Return the folder that holds every worker's folder, or ``None`` if this is no worker or there may be others."""
    if options.worker and options.folder and private_redis.exists(options.folder):
        return options.folder
    return None


def _own_page(store: SqliteStore, archive: Archive, url_id: int) -> Document | None:
    state = store.page_states.get(url_id)
    if state is None or state.payload is None or store.archive_index.payload(state.payload) is None:
        return None
    return archive.document(state.payload, store.url(url_id))


def _other_workers_page(parent: Path, url: str) -> Document | None:
    """Return any good copy of a page. It has not changed since it was skimmed, or it would have been read whole."""
    return next((copy for copy in siblings.versions(parent, urls.key(url), url) if copy.status == 200), None)
