"""How a check begins anew in its folder, and what it has found at its end."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from crawlproject.model import NO_PARENT, CrawlError, Flag
from crawlproject.results import broken
from crawlproject.storage import archive
from crawlproject.storage.folder import ARCHIVE, Folder
from crawlproject.storage.sqlite import SqliteStore


@dataclass(frozen=True)
class Outcome:
    faults: list[broken.BrokenLink]
    counts: Counter[str]
    """By verdict."""
    has_read: bool
    """Whether any page was read. If none was, to have found no fault means nothing."""


def outcome(store: SqliteStore) -> Outcome:
    rows = broken.broken(store, (*broken.VERDICTS, broken.IGNORED))
    faults = [row for row in rows if row.verdict == broken.BROKEN]
    has_read = any(store.select("SELECT 1 FROM visits WHERE status BETWEEN 200 AND 299 LIMIT 1"))
    return Outcome(faults, Counter(row.verdict for row in rows), has_read)


def refuse_other_kind(folder: Folder, *, is_check: bool) -> None:
    """A spider's name doesn't tell, since any project may have a ``check``. Starting over would delete its crawl."""
    if folder.store.runs() and broken.is_check(folder.store) != is_check:
        held = "a crawl that is no link check" if is_check else "a link check"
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
