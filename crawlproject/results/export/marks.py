"""Where an export has got to, and which visits the next one has to look at.

A time cannot say that: a visit is committed some time after it was made, each worker commits on its own, and clocks
jump. So a mark holds the number of each folder's last visit. A folder that is put back to an earlier state uses those
numbers again, so a mark also holds a digest of that visit, and the same for the last visit that found a new page.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh32_hexdigest

from crawlproject.model import Change, CrawlError
from crawlproject.results import folders, pages
from crawlproject.results.source import Source
from crawlproject.storage import folder
from crawlproject.storage.sqlite import SqliteStore

logger = logging.getLogger(__name__)

Since = int | str | datetime | timedelta
"""A run's number, a mark, a time, or a length of time before now."""

_VISIT = r"\.[0-9]{1,18}\.[0-9a-f]{8}"
MARK = re.compile(rf"mark(?:-[0-9a-f]{{8}}(?:{_VISIT}{_VISIT}|\.[0-9]{{1,18}}))*")  # the short form is of format 1

_START_OVER = "Empty your index, and export everything again: without --since, or after deleting the mark file."


class Later(NamedTuple):
    """The visits that an export has to look at."""

    condition: str
    """In SQL, for a row of ``visits``."""
    value: float
    """Of the condition's ``:since``."""
    is_rewritten: bool = False
    """Whether visits that were exported have been lost, so that the user's copy of any page may differ."""


def take(paths: Sequence[Path]) -> str:
    """Return a mark for the folders as they are. Take it before reading, so that later commits are never missed."""
    # The range of changes is spelled as in the partial index, or SQLite would not use that.
    newest = f"""SELECT id FROM visits WHERE change BETWEEN 1 AND 3 AND +change = {Change.NEW}
        ORDER BY run DESC, id DESC LIMIT 1"""
    mark = "mark"
    for name, last, store, path in _visited(folders.find(paths)):
        (added,) = next(store.select(newest), (0,))
        mark += f"-{name}.{last}.{_digest(store, last)}.{added}.{_digest(store, added)}"
        folder.sync_journal(path)  # no power cut may take back what has been exported
    return mark


def later(source: Source, since: Since) -> Later:
    """Return which visits come after ``since``."""
    if isinstance(since, timedelta):
        since = datetime.now(UTC) - since
    if isinstance(since, datetime):
        return Later("time >= :since", since.timestamp())
    if isinstance(since, int):
        latest = max((run.id for run in source.store.runs()), default=0)
        if not 0 <= since <= latest:
            raise CrawlError(f"There is no run {since}: the latest is {latest}.")
        return Later("run > :since", since)
    if not MARK.fullmatch(since):
        raise CrawlError(f"{since[:80]!r} is not a mark that an export has given.")
    return _after_mark(source, since)


def _after_mark(source: Source, mark: str) -> Later:
    marked = {name: fields for name, *fields in (part.split(".") for part in mark.split("-")[1:])}
    seen, earliest, is_rewritten = 0, float("inf"), False
    for name, last, store, path in _visited(source.folders):
        number, *checks = marked.pop(name, ["0"])
        seen = int(number)
        if seen > last or (checks and checks[0] != _digest(store, seen)):
            _refuse_unless_pages_are_known(store, path, checks[1:])
            is_rewritten = True
        ((time,),) = store.select("SELECT min(time) FROM visits WHERE id > :seen", seen=seen)
        earliest = earliest if time is None else min(earliest, time)
    if marked:
        raise CrawlError(
            f"That mark is from other folders than {source.path}, or from before a rebuild. "
            f"Name the same folders as then, or else start over. {_START_OVER}"
        )
    if is_rewritten:
        logger.warning("%s has been put back to before that mark, so every page is exported again.", source.path)
        return Later("id > :since", 0, is_rewritten=True)
    if source.is_merged:  # a merged copy numbers its visits anew each time
        return Later("time >= :since", earliest)
    return Later("id > :since", seen)


def _refuse_unless_pages_are_known(store: SqliteStore, path: Path, added: Sequence[str]) -> None:
    """Raise if a folder's lost visits may have found a page. No export could remove that from an index."""
    # A request that is never repeated, such as a POST, has no page state, and its page is not called new.
    uncompared = f"SELECT 1 FROM visits WHERE {pages.SHOWS_PAGE} AND url NOT IN (SELECT url FROM copies) LIMIT 1"
    if not added or added[1] != _digest(store, int(added[0])) or any(store.select(uncompared)):
        raise CrawlError(
            f"That mark is from a later state of {path}, which has been lost, as when a backup is restored. "
            f"Pages may have been exported that the folder no longer knows. {_START_OVER}"
        )


def _digest(store: SqliteStore, visit: int) -> str:
    """Return a digest that tells a visit from any other with its number."""
    (time,) = next(store.select("SELECT time FROM visits WHERE id = :id", id=visit), (None,))
    return xxh32_hexdigest(repr(time).encode())


def _visited(paths: Sequence[Path]) -> Iterator[tuple[str, int, SqliteStore, Path]]:
    """Yield each folder's name, last visit, store and path. The name is of its first visit, so folders may move."""
    for path in paths:
        with folder.reading(path) as store:
            first, last = next(store.select("SELECT (SELECT min(id) FROM visits), (SELECT max(id) FROM visits)"))
            if first is not None:
                yield _digest(store, first), last, store, path
