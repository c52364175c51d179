"""Where an export has got to, and which visits the next one has to look at.

A time cannot say that: a visit is committed some time after it was made, each worker commits on its own, and clocks
jump. So a mark holds the number of each folder's last visit. A folder that is put back to an earlier state uses those
numbers again, so a mark also holds a digest of that visit, and the same for the last visit that found a new page.
It counts the folder's denials in the same way, and ends with its export's place in a ledger if it has one.
"""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh32_hexdigest

from crawlproject.model import Change, CrawlError
from crawlproject.results import folders
from crawlproject.results.export.ledger import Position
from crawlproject.results.source import Source
from crawlproject.storage import denials, folder
from crawlproject.storage.sqlite import SqliteStore
from crawlproject.storage.visits import SHOWS_PAGE

logger = logging.getLogger(__name__)

Since = int | str | datetime | timedelta
"""A run's number, a mark, a time, or a length of time before now."""

_VISIT = r"\.[0-9]{1,18}\.[0-9a-f]{8}"
_FOLDER = rf"-[0-9a-f]{{8}}(?:(?:{_VISIT}){{2,3}}|\.[0-9]{{1,18}})"  # the short form is of format 1
MARK = re.compile(rf"(mark(?:{_FOLDER})*)(?:-sent\.([0-9]{{1,18}})\.([0-9a-f]{{12}})\.([0-9a-f]{{12}}))?")

START_OVER = "Empty your index, and export everything again: without --since, or after deleting the mark file."
NEEDS_MARK = "With --chunks, --unique or --visited-since, only a mark tells what an index holds."


class Later(NamedTuple):
    """The visits that an export has to look at."""

    condition: str
    """In SQL, for a row of ``visits``."""
    value: float
    """Of the condition's ``:since``."""
    denials: Collection[tuple[str, float]]
    """The pattern and time of each denial in that period."""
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
        if denied := denials.read(store):
            mark += f".{len(denied)}.{_denials_digest(denied)}"
        folder.sync_journal(path)  # no power cut may take back what has been exported
    return mark


def join(mark: str, chunk_size: int, position: Position) -> str:
    """Return the mark of an export with a ledger, from that of its folders. ``chunk_size`` is 0 for pages."""
    return f"{mark}-sent.{chunk_size}.{position.ledger}.{position.export}"


def split(since: Since | None, chunk_size: int) -> tuple[Since | None, Position | None]:
    """Undo :func:`join`. Raise if the mark is of an export with other rows."""
    if not isinstance(since, str):
        return since, None
    if not (match := MARK.fullmatch(since)):
        raise CrawlError(f"{since[:80]!r} is not a mark that an export has given.")
    if (marked_size := int(match[2] or 0)) != chunk_size:
        made = f"with --chunks {marked_size}" if marked_size else "without --chunks"
        raise CrawlError(f"That mark was made {made}. Export in the same way, or else start over. {START_OVER}")
    return match[1], Position(match[3], match[4]) if match[3] else None


def everything(source: Source) -> Later:
    """Return the period for a user whose copy of any page may differ."""
    denied = {(denial.pattern, denial.time) for denial in denials.read(source.store)}
    return Later("id > :since", 0, denied, is_rewritten=True)


def later(source: Source, since: Since) -> Later:
    """Return which visits come after ``since``. A mark must have been through :func:`split`."""
    denied = denials.read(source.store)
    if isinstance(since, timedelta):
        since = datetime.now(UTC) - since
    if isinstance(since, datetime):
        start = since.timestamp()
        return Later("time >= :since", start, {(each.pattern, each.time) for each in denied if each.time >= start})
    if isinstance(since, int):
        latest = max((run.id for run in source.store.runs()), default=0)
        if not 0 <= since <= latest:
            raise CrawlError(f"There is no run {since}: the latest is {latest}.")
        return Later("run > :since", since, {(each.pattern, each.time) for each in denied if each.run > since})
    return _after_mark(source, since)


def check_folders(source: Source, mark: str) -> None:
    """Raise if a mark covers a folder that is not being read."""
    if _by_folder(mark).keys() - {name for name, *_ in _visited(source.folders)}:
        raise CrawlError(
            f"That mark is from other folders than {source.path}, or from before a rebuild. "
            f"Name the same folders as then, or else start over. {START_OVER}"
        )


def _by_folder(mark: str) -> dict[str, list[str]]:
    return {name: fields for name, *fields in (part.split(".") for part in mark.split("-")[1:])}


def _after_mark(source: Source, mark: str) -> Later:
    check_folders(source, mark)
    marked = _by_folder(mark)
    seen, earliest, is_rewritten = 0, float("inf"), False
    unseen = {(denial.pattern, denial.time) for denial in denials.read(source.store)}
    for name, last, store, path in _visited(source.folders):
        number, *checks = marked.get(name, ["0"])
        seen = int(number)
        if seen > last or (checks and not _has_visit(store, seen, checks)):
            _refuse_unless_pages_are_known(store, path, checks[1:3])
            is_rewritten = True
        if checks[3:]:
            denied = denials.read(store)[: int(checks[3])]
            is_rewritten |= _denials_digest(denied) != checks[4]
            unseen -= {(denial.pattern, denial.time) for denial in denied}
        ((time,),) = store.select("SELECT min(time) FROM visits WHERE id > :seen", seen=seen)
        earliest = earliest if time is None else min(earliest, time)
    if is_rewritten:
        logger.warning("%s has been put back to before that mark, so every page is exported again.", source.path)
        return everything(source)
    if source.is_merged:  # a merged copy numbers its visits anew each time
        return Later("time >= :since", earliest, unseen)
    return Later("id > :since", seen, unseen)


def _has_visit(store: SqliteStore, visit: int, checks: Sequence[str]) -> bool:
    """Return whether a mark's last visit is the folder's. If it has been pruned, that of its last new page tells."""
    if any(store.select("SELECT 1 FROM visits WHERE id = :id", id=visit)):
        return checks[0] == _digest(store, visit)
    return checks[2] == _digest(store, int(checks[1]))


def _denials_digest(denied: Sequence[denials.Denial]) -> str:
    return xxh32_hexdigest(ascii([denial.pattern for denial in denied]).encode())


def _refuse_unless_pages_are_known(store: SqliteStore, path: Path, added: Sequence[str]) -> None:
    """Raise if a folder's lost visits may have found a page. No export could remove that from an index."""
    # A request that is never repeated, such as a POST, has no page state, and its page is not called new.
    uncompared = f"SELECT 1 FROM visits WHERE {SHOWS_PAGE} AND url NOT IN (SELECT url FROM copies) LIMIT 1"
    if not added or added[1] != _digest(store, int(added[0])) or any(store.select(uncompared)):
        raise CrawlError(
            f"That mark is from a later state of {path}, which has been lost, as when a backup is restored. "
            f"Pages may have been exported that the folder no longer knows. {START_OVER}"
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
