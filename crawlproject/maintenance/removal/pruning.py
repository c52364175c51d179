"""Removes old versions: first their visits, then the records that nothing refers to any more.

Each commit leaves a sound folder, and the second part finds its work in the state alone. So after a kill the next
prune goes on. The work comes in small steps, between which a crawl may use the folder.
"""

import json
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from math import inf
from pathlib import Path
from typing import NamedTuple

from crawlproject.formats import warc
from crawlproject.frontier.scope import matches
from crawlproject.maintenance.removal.rewriting import IndexedFile, Rewrite, Writable
from crawlproject.maintenance.removal.versions import Keep, StoredVisit, choose
from crawlproject.model import PRUNED, Mode, Reason
from crawlproject.storage import archive, denials, folder, scanning, unposted
from crawlproject.storage.sqlite import SqliteStore
from crawlproject.storage.visits import ENDS_PAGE, SHOWS_PAGE

URLS_A_STEP = 50
RECORDS_A_STEP = 2_000

_VISITS = f"""SELECT url, id, run, time, reason, robots, change, detail, record,
    (SELECT coalesce(payload, rowid) FROM records WHERE rowid = record), {SHOWS_PAGE} IS TRUE, {ENDS_PAGE} IS TRUE
    FROM visits WHERE url >= :start AND url < :end ORDER BY url, id"""
_IN_USE = """SELECT visit FROM copies WHERE url >= :start AND url < :end
    UNION ALL SELECT visit FROM links WHERE source >= :start AND source < :end AND current"""
_CURRENT_BODIES = """SELECT record FROM copies JOIN payloads ON payloads.digest = copies.payload
    WHERE url >= :start AND url < :end"""
_NEEDS = "payload, (SELECT response FROM renderings WHERE record = records.rowid)"
"""The earlier records that a record needs: the one with its body, and the response behind a rendered page."""
_RECORDS = f"""SELECT rowid, archive, start, {_NEEDS}, key != 0 AND NOT EXISTS (
        SELECT 1 FROM records AS later WHERE later.key = records.key AND later.rowid > records.rowid)
    FROM records WHERE rowid > :after ORDER BY rowid LIMIT :count"""
_IDS = "(SELECT value FROM json_each(:ids))"


@dataclass
class Pruned:
    versions: int = 0
    visits: int = 0
    records: int = 0
    size: int = 0
    """The bytes of those records."""
    files: int = 0
    missing: list[str] = field(default_factory=list)
    """The archive files that hold old records, but are not there, or only as symbolic links."""


class _Unused(NamedTuple):
    number: int
    size: int
    """With its request record."""
    needs: list[int | None]


class Prune:
    """One pass over a folder. Without a ``target`` it only counts."""

    def __init__(
        self,
        path: Path,
        store: SqliteStore,
        keep: Keep,
        now: float,
        target: Writable | None,
        *,
        min_share: float = 0.0,
        first_busy: float = inf,
    ) -> None:
        """Rewrite a file only if that frees ``min_share`` of it. Records from ``first_busy`` on await their visits."""
        self.result = Pruned()
        self._path = path
        self._store = store
        self._keep = keep
        self._since = inf if keep.versions else now - keep.seconds
        self._target = target
        self._min_share = min_share
        self._denials = [(re.compile(one.pattern, one.flags), (one.run, one.time)) for one in denials.read(store)]
        self._first_visit = self._value("SELECT min(id) FROM visits")
        self._last_visit = self._value("SELECT max(id) FROM visits")
        self._unposted = set(unposted.visits(store, unposted.read(store.notes())))
        """The changes that the webhook has yet to post, with their diffs."""
        self._first_recent = min(self._value("SELECT max(rowid) FROM records") + 1, first_busy)
        """The records from this one on all stay."""
        self._sizes = store.archive_index.file_sizes()
        self._used: set[int | None] = set()
        self._runs = {run for _, (run, _) in self._denials}
        self._sharers = Counter[int | None]()
        """How many later records need each record."""
        self._last_counted = 0

    def _value(self, query: str) -> int:
        return int(next(self._store.select(query))[0] or 0)

    def steps(self) -> Iterator[None]:
        """Do the work, and yield wherever a crawl may use the folder."""
        for start in range(0, self._value("SELECT max(id) FROM urls") + 1, URLS_A_STEP):
            self._thin(start, start + URLS_A_STEP)
            yield
        if self._target:
            self._remove_runs()
            self._target.commit()
        files: dict[str, IndexedFile] = {name: IndexedFile(name) for name in self._sizes}
        unused = defaultdict[str, list[_Unused]](list)
        yield from self._find_unused(files, unused)
        # Newest first, so that a body never goes before the revisit records that refer to it.
        for age, name in enumerate(sorted(self._sizes, key=archive.order, reverse=True)):
            yield from self._compact(files[name], unused.pop(name, []), is_newest=not age)
            yield

    # Visits.

    def _is_recent(self, visit: StoredVisit) -> bool:
        return visit.time >= self._since or visit.id > self._last_visit or visit.id in self._unposted

    def _thin(self, start: int, end: int) -> None:
        """Remove the old visits of a range of URLs, or only their content if marks still need them."""
        store, removed, emptied = self._store, list[int](), list[int]()
        in_use = {visit for (visit,) in store.select(_IN_USE, start=start, end=end)}
        self._used.update(record for (record,) in store.select(_CURRENT_BODIES, start=start, end=end))
        for url_id, rows in groupby(list(store.select(_VISITS, start=start, end=end)), lambda row: row[0]):
            visits = [StoredVisit(*row[1:]) for row in rows]
            denied = sorted(when for pattern, when in self._denials if matches(pattern, store.url(url_id)))

            def denials_before(visit: StoredVisit, denied: list[tuple[int, float]] = denied) -> int:
                return bisect_left(denied, (visit.run, visit.time))

            choice = choose(visits, self._keep.versions, self._is_recent, denials_before)
            self.result.versions += choice.versions
            for visit in visits:
                if visit.id in choice.whole or visit.id in in_use:
                    self._used.add(visit.record)
                    if visit.record and self._is_recent(visit):
                        self._first_recent = min(self._first_recent, visit.record)
                elif visit.id not in choice.bare and visit.id != self._first_visit:  # marks name a folder by that
                    removed.append(visit.id)
                    continue
                elif visit.detail != PRUNED and visit.reason != Reason.ERASED:
                    emptied.append(visit.id)
                self._runs.add(visit.run)
        self.result.visits += len(removed)
        if self._target and (removed or emptied):
            store.change(f"DELETE FROM visits WHERE id IN {_IDS}", ids=json.dumps(removed))
            query = f"UPDATE visits SET title = '', detail = :detail, record = NULL WHERE id IN {_IDS}"
            store.change(query, detail=PRUNED, ids=json.dumps(emptied))
            query = f"DELETE FROM links WHERE source >= :start AND source < :end AND NOT current AND visit IN {_IDS}"
            store.change(query, start=start, end=end, ids=json.dumps(removed + emptied))

    def _remove_runs(self) -> None:
        """Remove the runs that have no visit left. The latest finished refresh stays, for ``--visited-since``."""
        runs = self._store.runs()
        finished = [run.id for run in runs if (run.mode, run.reason) == (Mode.REFRESH, "finished")]
        kept = self._runs.union(finished[-1:])
        old = [run.id for run in runs[:-1] if run.id not in kept and run.started < self._since]
        self._store.change(f"DELETE FROM runs WHERE id IN {_IDS}", ids=json.dumps(old))

    # Records.

    def _find_unused(self, files: dict[str, IndexedFile], unused: dict[str, list[_Unused]]) -> Iterator[None]:
        """Find each file's records that no visit has. A URL's latest stays all the same, as that of a robots.txt."""
        waiting: tuple[int, str, int, list[int | None]] | None = None

        def settle(end: int | None) -> None:
            if waiting:
                number, name, start, needs = waiting
                unused[name].append(_Unused(number, (end or self._sizes[name]) - start, needs))

        while rows := list(self._store.select(_RECORDS, after=self._last_counted, count=RECORDS_A_STEP)):
            for number, name, start, *needs, is_latest in rows:
                settle(start if waiting and waiting[1] == name else None)
                self._sharers.update(needs)
                is_unused = number < self._first_recent and number not in self._used and not is_latest
                waiting = (number, name, start, needs) if is_unused and name in files else None
                if name in files:
                    files[name] = IndexedFile(name, files[name].first or number, number)
            self._last_counted = rows[-1][0]
            yield
        settle(None)

    def _count_new_sharers(self) -> None:
        """Take in the records that the crawl has added meanwhile. A page may have gone back to an old body."""
        query = f"SELECT rowid, {_NEEDS} FROM records WHERE rowid > :after ORDER BY rowid"
        for number, *needs in self._store.select(query, after=self._last_counted):
            self._sharers.update(needs)
            self._last_counted = number

    def _compact(self, file: IndexedFile, unused: list[_Unused], *, is_newest: bool) -> Iterator[None]:
        """Rewrite a file without the unused records that no other needs, and delete it if none is left."""
        path = self._path / folder.ARCHIVE / file.name
        self._count_new_sharers()
        going, own = list[_Unused](), Counter[int | None]()
        for record in reversed(unused):  # one can go if all that need it go
            if self._sharers[record.number] == own[record.number]:
                going.append(record)
                own.update(record.needs)
        size = sum(record.size for record in going)
        if going and (path.is_symlink() or not path.exists()):
            self.result.missing.append(file.name)
            return
        if going and size >= self._min_share * self._sizes[file.name]:
            if self._target:
                with closing(self._rewrite(self._target, file, going, own)) as rewriting:
                    if not (yield from rewriting):
                        return
                path = path.with_name(archive.next_name(file.name))
            self._sharers.subtract(own)
            self.result.records += len(going)
            self.result.size += size
            self.result.files += 1
        # The newest stays even if it is empty, so that its number is never used again.
        if self._target and not is_newest and self._is_empty(file, path):
            path.unlink(missing_ok=True)
            self._store.archive_index.remove_file(path.name)
            self._target.commit()

    def _is_empty(self, file: IndexedFile, path: Path) -> bool:
        query = "SELECT 1 FROM records WHERE rowid BETWEEN :first AND :last AND archive = :name LIMIT 1"
        if any(self._store.select(query, first=file.first, last=file.last, name=path.name)):
            return False
        return not path.exists() or not _has_notes(path)

    def _rewrite(
        self, target: Writable, file: IndexedFile, going: list[_Unused], own: Counter[int | None]
    ) -> Generator[None, None, bool]:
        """Rewrite a file without these records. Return false if one of them has come into use again."""
        numbers, is_dropping = {record.number for record in going}, False

        def edit(number: int | None, record: warc.Parsed, data: bytes) -> bytes:
            nonlocal is_dropping
            if record.kind in warc.RESPONSES or record.is_rendering:
                # One without a number was never committed, and has been fetched again.
                is_dropping = number is None or number in numbers
            return b"" if is_dropping and not _is_note(record) else data

        rewrite = Rewrite(target, file, edit)
        yield from rewrite.write()
        self._count_new_sharers()
        if any(self._sharers[number] != own[number] for number in numbers):
            rewrite.abandon()
            return False
        rewrite.commit()
        return True


def _has_notes(file: Path) -> bool:
    """Return whether a file retracts a response, which may be in another file."""
    return any(span.record and _is_note(span.record) for span in scanning.spans(file, file.stat().st_size))


def _is_note(record: warc.Parsed) -> bool:
    return record.kind == "metadata" and not record.is_rendering
