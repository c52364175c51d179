"""Tells a check's folder from a crawl's, and empties it when the check starts over."""

import numpy as np

from crawlproject.model import NO_PARENT, CrawlError, Flag
from crawlproject.storage import archive
from crawlproject.storage.folder import ARCHIVE, Folder
from crawlproject.storage.sqlite import SqliteStore


def is_check(store: SqliteStore) -> bool:
    """Return whether a crawl is one of the ``check`` spider or of a subclass, by whatever name."""
    return "ignored_links" in store.notes()


def refuse_other_kind(folder: Folder, *, wants_check: bool) -> None:
    """Raise unless a folder is new or holds the wanted kind of crawl. Starting over would delete another kind."""
    if folder.store.runs() and is_check(folder.store) != wants_check:
        held = "a crawl that is no link check" if wants_check else "a link check"
        raise CrawlError(f"{folder.path} holds {held}. Choose another CRAWL_DIR.")


def start_over(folder: Folder) -> list[str]:
    """Drop the state and the archive of a check that has ended, and return its seeds.

    Nothing of it can be trusted: any link may have been mended or broken since, and any page unlinked.
    Other files stay. Those that readers have derived follow the state by themselves.
    """
    store = folder.store
    table = store.load().table()
    is_seed = table.flagged(Flag.SEED) & (table.parent[: table.size] == NO_PARENT)
    seeds = [store.url(url_id) for url_id in np.flatnonzero(is_seed).tolist()]
    archive.remove(folder.path / ARCHIVE, store)
    store.clear()
    return seeds
