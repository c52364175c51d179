"""What a crawl's visits say about its pages over time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from crawlproject.model import Change, Reason
from crawlproject.storage.sqlite import SqliteStore
from crawlproject.wording import moment


@dataclass(frozen=True)
class RunStatus:
    """One run of a crawl."""

    number: int
    mode: str
    started_at: datetime
    ended_at: datetime | None
    """``None`` while it goes on, or waits to be resumed."""
    reason: str
    """Why it last stopped."""


@dataclass(frozen=True)
class PageChange:
    """What became of a page in a period. The fields after ``change`` are those of its latest change."""

    url: str
    change: str
    """``gone`` if it ends the period so; else ``new`` if it was not there before; else ``changed``."""
    fetched_at: datetime
    status: int | None
    title: str
    detail: str
    """A remark, such as that it now redirects."""
    run: int
    times: int
    """How often it was found new, changed or gone in the period."""


@dataclass(frozen=True)
class PageVersion:
    """A state in which a page was found."""

    url: str
    number: int
    """Counted from 1."""
    change: str
    """``new``, ``changed`` or ``gone``."""
    fetched_at: datetime
    confirmed_at: datetime
    """When it was last found unchanged, or else ``fetched_at``."""
    status: int | None
    title: str
    detail: str
    run: int
    has_content: bool
    """False if it was gone, or a redirect."""
    record: int | None = field(repr=False)
    """Its number in the archive; ``None`` if it was not archived."""


def runs(store: SqliteStore) -> list[RunStatus]:
    return [
        RunStatus(run.id, run.mode, moment(run.started), None if run.ended is None else moment(run.ended), run.reason)
        for run in store.runs()
    ]


def changes(store: SqliteStore, since: float | None, run: int | None) -> Iterator[PageChange]:
    """Yield the pages that changed in a period, in the order of their visits' numbers, since a clock may jump."""
    # The range of changes is spelled as in the partial index, or SQLite would not use that.
    rows = store.select(
        f"""SELECT address, first.change, last.change, last.time, last.status, last.title, last.detail,
            last.run, times
        FROM (SELECT urls.url AS address, min(visits.id) AS first_id, max(visits.id) AS last_id, count(*) AS times
            FROM visits JOIN urls ON urls.id = visits.url
            WHERE change BETWEEN 1 AND 3
                AND (:since IS NULL OR time >= :since) {"" if run is None else "AND run = :run"}
            GROUP BY urls.url)
        JOIN visits AS first ON first.id = first_id JOIN visits AS last ON last.id = last_id ORDER BY last_id""",
        since=since,
        run=run,
    )
    for url, first, last, time, status, title, detail, *facts in rows:
        change = "new" if first == Change.NEW else "changed"
        yield PageChange(url, "gone" if last == Change.GONE else change, moment(time), status, title, detail, *facts)


def versions(store: SqliteStore, url_id: int) -> list[PageVersion]:
    url = store.url(url_id)
    found: list[PageVersion] = []
    query = "SELECT change, time, reason, record, status, title, detail, run FROM visits"
    rows = store.select(f"{query} WHERE url = :id AND change ORDER BY id", id=url_id)
    for change, time, reason, record, status, title, detail, run in rows:
        at = moment(time)
        if change != Change.UNCHANGED:
            name, has_content = Change(change).name.lower(), change != Change.GONE and reason != Reason.REDIRECTED
            found.append(
                PageVersion(url, len(found) + 1, name, at, at, status, title, detail, run, has_content, record)
            )
        elif found:
            found[-1] = replace(found[-1], confirmed_at=at)
    return found
