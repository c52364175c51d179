"""Where an export has got to, and which visits the next one has to look at.

A time cannot say that: a visit is committed some time after it was made, each worker commits on its own, and clocks
jump. So a mark holds the number of each folder's last visit.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from xxhash import xxh32_hexdigest

from crawlproject.model import CrawlError
from crawlproject.results import folders
from crawlproject.results.source import Source
from crawlproject.storage import folder
from crawlproject.storage.sqlite import SqliteStore

Since = int | str | datetime | timedelta
"""A run's number, a mark, a time, or a length of time before now."""

MARK = re.compile(r"mark(?:-[0-9a-f]{8}\.[0-9]{1,18})*")


def take(paths: Sequence[Path]) -> str:
    """Return a mark for the folders as they are. Take it before reading, so that later commits are never missed."""
    return "mark" + "".join(f"-{name}.{last}" for name, last, _ in _visited(folders.find(paths)))


def later(source: Source, since: Since) -> tuple[str, float]:
    """Return an SQL condition for the visits that come after ``since``, and the value of its ``:since``."""
    if isinstance(since, timedelta):
        since = datetime.now(UTC) - since
    if isinstance(since, datetime):
        return "time >= :since", since.timestamp()
    if isinstance(since, int):
        latest = max((run.id for run in source.store.runs()), default=0)
        if not 0 <= since <= latest:
            raise CrawlError(f"There is no run {since}: the latest is {latest}.")
        return "run > :since", since
    if not MARK.fullmatch(since):
        raise CrawlError(f"{since[:80]!r} is not a mark that an export has given.")
    marked = {name: int(last) for name, last in (part.split(".") for part in since.split("-")[1:])}
    seen, earliest = 0, float("inf")
    for name, last, store in _visited(source.folders):
        if marked.get(name, 0) <= last:
            seen = marked.pop(name, 0)
            ((time,),) = store.select("SELECT min(time) FROM visits WHERE id > :seen", seen=seen)
            earliest = earliest if time is None else min(earliest, time)
    if marked:
        raise CrawlError(
            f"That mark is from other folders than {source.path}, or from a later state of it. "
            "Name the same folders as then, or export everything again."
        )
    # A merged copy numbers its visits anew each time.
    return ("time >= :since", earliest) if source.is_merged else ("id > :since", seen)


def _visited(paths: Sequence[Path]) -> Iterator[tuple[str, int, SqliteStore]]:
    """Yield each folder's name, last visit and store. The name comes from its first visit, so folders may move."""
    query = "SELECT time, (SELECT max(id) FROM visits) FROM visits ORDER BY id LIMIT 1"
    for path in paths:
        with folder.reading(path) as store:
            for time, last in list(store.select(query)):
                yield xxh32_hexdigest(repr(time).encode()), last, store
