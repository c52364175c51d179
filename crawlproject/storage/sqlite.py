"""The embedded store: one SQLite file, written almost only by appending."""

import json
import sqlite3
import zlib
from binascii import unhexlify
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from crawlproject.frontier.store import Batch, Run, Saved, StoredLinks, StoredPage
from crawlproject.model import (
    NEEDS_SCRIPTS,
    NOT_RENDERED,
    NOTHING_INHERITED,
    Inherited,
    Reason,
    State,
    Via,
    Visit,
)
from crawlproject.storage import dedup_tables, delivery_tables, fragments, migrations, page_states
from crawlproject.storage.archive_index import ArchiveIndex
from crawlproject.storage.inherited import InheritedTable
from crawlproject.storage.schema import create_tables
from strategies.contract import Edges, Ids


class StoredRobots(NamedTuple):
    run: int
    time: float
    used: bool
    body: bytes


class SqliteStore:
    """A crawl's database. Writes join one transaction, which :meth:`commit` ends. Readers see only whole commits."""

    EDGE_ROWS = 4096
    EDGE_BYTES = 2 << 20
    """A chunk of the graph has at most so many pages, and so many bytes of links unless one page has more."""
    CACHED_URLS = 1024
    """Parent pages' URLs are looked up again and again."""
    TRIM_BYTES = 64 << 20
    JOURNAL_BYTES = 16 << 20
    """A journal that a slow reader has made longer is cut back to this."""

    def __init__(self, connection: sqlite3.Connection, scratch_folder: Path | None = None) -> None:
        self._db = connection
        self.scratch_folder = scratch_folder
        self.dedup_tables = dedup_tables.DedupTables(connection)
        self.delivery_tables = delivery_tables.DeliveryTables(connection)
        self.page_states = page_states.PageStateTable(connection)
        self.fragments = fragments.FragmentTable(connection)
        self.archive_index = ArchiveIndex(connection)
        self._inherited = InheritedTable(connection)
        self._urls: dict[int, str] = {}
        self._run: Run | None = None
        self._meta: dict[str, str] = {}
        self._obsolete = 0
        """The log's entries up to this one can go."""

    @classmethod
    def connect(
        cls, path: Path, *, create: bool = False, read_only: bool = False, immutable: bool = False
    ) -> "SqliteStore":
        """Open a database file. A reader sees it in the latest format; a writer must call :meth:`migrate`.

        ``immutable`` reads a file that nobody changes, and needs neither locks nor a journal.
        """
        mode = "rwc" if create else "rw"
        if read_only:
            mode = f"ro&immutable={immutable:d}"
        db = sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True, check_same_thread=False)
        try:
            if create:
                create_tables(db, journal="WAL")
            if read_only:
                db.execute("BEGIN")  # one snapshot, however long the crawl goes on
                migrations.overlay(db)
            else:
                # In WAL mode a power cut can then lose the last commits, but cannot damage the file.
                db.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16384")
                db.execute(f"PRAGMA journal_size_limit = {cls.JOURNAL_BYTES}").fetchall()
            db.execute("SELECT count(*) FROM meta").fetchone()
        except BaseException:
            db.close()
            raise
        return cls(db, None if read_only else path.resolve().parent)

    @classmethod
    def temporary(cls) -> "SqliteStore":
        """Return a store for a crawl that keeps nothing. SQLite spills it to a nameless file as it grows."""
        db = sqlite3.connect("", check_same_thread=False)
        create_tables(db, journal="OFF")
        return cls(db)

    def migrate(self) -> None:
        migrations.migrate(self._db)

    def close(self) -> None:
        """Close the database, and drop whatever has not been committed."""
        self._db.close()

    def clear(self) -> None:
        """Forget the whole crawl, as of the next commit."""
        self._obsolete, self._urls = 0, {}
        for (table,) in self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            self._db.execute(f"DELETE FROM {table}")

    @property
    def has_changes(self) -> bool:
        return self._db.in_transaction

    def select(self, query: str, **values: object) -> Iterator[Any]:
        """Run a query with named parameters, and return its rows."""
        return self._db.execute(query, values)

    def change(self, statement: str, **values: object) -> None:
        """Run a statement with named parameters, as part of the next commit."""
        self._db.execute(statement, values)

    def commit_changes(self) -> None:
        """Commit, in a store that no frontier is using."""
        self._db.commit()

    def meta(self) -> dict[str, Any]:
        return {name: json.loads(value) for name, value in self._db.execute("SELECT name, value FROM meta")}

    def notes(self) -> dict[str, Any]:
        """Return what the latest command recorded for readers, such as its settings."""
        return dict(self.meta().get("notes", {}))

    def load(self) -> Saved:
        return Saved(
            self.meta(),
            self._log(),
            (json.loads(state) for (state,) in self._db.execute("SELECT state FROM sites ORDER BY id")),
            ((key, json.loads(state)) for key, state in self._db.execute("SELECT key, state FROM hosts")),
        )

    def _log(self) -> Iterator[NDArray[np.void]]:
        for checksum, fields, rows in self._db.execute("SELECT checksum, fields, rows FROM log ORDER BY id"):
            if crc32(rows) != checksum:
                raise sqlite3.DatabaseError("a checksum in its log does not match")
            yield np.frombuffer(rows, _dtype(fields))

    def commit(self, batch: Batch) -> None:
        db = self._db
        self.dedup_tables.flush()
        for rows, ends_sweep, _ in batch.log:
            if ends_sweep:
                self._obsolete = db.execute("SELECT coalesce(max(id), 0) FROM log WHERE ends_sweep").fetchone()[0]
            data = rows.tobytes()
            db.execute(
                "INSERT INTO log VALUES (NULL, ?, ?, ?, ?)", (ends_sweep, crc32(data), _fields(rows.dtype), data)
            )
        if self._obsolete:
            self._trim_log()
        db.executemany("REPLACE INTO sites VALUES (?, ?)", [(k, json.dumps(v)) for k, v in batch.sites.items()])
        db.executemany("REPLACE INTO hosts VALUES (?, ?)", [(k, json.dumps(v)) for k, v in batch.hosts.items()])
        meta = {name: json.dumps(value) for name, value in batch.meta.items()}
        db.executemany("REPLACE INTO meta VALUES (?, ?)", meta.items() - self._meta.items())
        if batch.run != self._run:
            db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", batch.run)
        db.commit()
        self._meta, self._run = meta, batch.run

    def checkpoint(self) -> None:
        """Move the commits so far from the journal into the database file, as far as its readers allow."""
        self._db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def _trim_log(self) -> None:
        """Delete the oldest obsolete log entries, a bounded amount at a time: SQLite reads all that it deletes."""
        last, size = self._obsolete, 0
        for entry, length in self._db.execute("SELECT id, length(rows) FROM log WHERE id <= ? ORDER BY id", (last,)):
            if (size := size + length) >= self.TRIM_BYTES:
                last = entry
                break
        self._db.execute("DELETE FROM log WHERE id <= ?", (last,))
        if last == self._obsolete:
            self._obsolete = 0

    def runs(self) -> list[Run]:
        return [Run(*row) for row in self._db.execute("SELECT * FROM runs ORDER BY id")]

    def add_urls(self, first_id: int, texts: Sequence[str]) -> None:
        self._db.executemany("INSERT INTO urls VALUES (?, ?)", enumerate(texts, first_id))

    def url(self, url_id: int) -> str:
        if (text := self._urls.get(url_id)) is None:
            if len(self._urls) >= self.CACHED_URLS:
                self._urls.clear()
            text = self._urls[url_id] = self._db.execute("SELECT url FROM urls WHERE id = ?", (url_id,)).fetchone()[0]
        return text

    def urls(self) -> Iterator[str]:
        """Yield every URL, in the order of the ids."""
        return (url for (url,) in self._db.execute("SELECT url FROM urls ORDER BY id"))

    def put_request(self, url_id: int, request: str) -> None:
        self._db.execute("REPLACE INTO requests VALUES (?, ?)", (url_id, request))

    def request(self, url_id: int) -> str:
        row = self._db.execute("SELECT request FROM requests WHERE url = ?", (url_id,)).fetchone()
        return str(row[0]) if row else "{}"

    def put_robots(self, origin: str, robots: StoredRobots) -> None:
        self._db.execute("REPLACE INTO robots VALUES (?, ?, ?, ?, ?)", (origin, *robots))

    def robots(self, origin: str) -> StoredRobots | None:
        row = self._db.execute("SELECT run, time, used, body FROM robots WHERE origin = ?", (origin,)).fetchone()
        return StoredRobots(*row) if row else None

    def add_visit(self, url_id: int, run: int, time: float, visit: Visit, links: Sequence[StoredLinks]) -> int:
        db = self._db
        outcome = visit.state, int(visit.reason), _storable(visit.change_detail or visit.detail), visit.status
        content = visit.title, visit.content_type, visit.size, " ".join(visit.robots)
        change = int(visit.change) if visit.reports_change else 0
        values = url_id, run, time, *outcome, *content, change, visit.record, visit.fault
        visit_id = db.execute("INSERT INTO visits VALUES (NULL,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", values).lastrowid or 0
        if visit.fragments:
            self.fragments.put(url_id, visit.fragments)
        if visit.inherited is not None:
            self._inherited.put(url_id, visit.inherited)
        if visit.keeps_links:
            return visit_id
        db.execute("UPDATE links SET current = 0 WHERE source = ?", (url_id,))
        for via, ids, anchors in links:
            packed = _pack(anchors) if any(anchors) else b""
            row = visit_id, int(via), url_id, ids.astype("<i4", copy=False).tobytes(), packed
            db.execute("INSERT INTO links VALUES (?, ?, ?, 1, ?, ?)", row)
        return visit_id

    def retract(self, url_id: int) -> bool:
        """Void a URL's first visit, whose answer has proved false. Return whether that was archived."""
        db = self._db
        query = "SELECT record FROM visits WHERE url = ? AND record IS NOT NULL"
        records = [number for (number,) in db.execute(query, (url_id,))]
        for number in records:
            self.archive_index.disown(number)
        db.execute(
            "UPDATE visits SET state = ?, reason = ?, status = NULL, title = '', change = 0, record = NULL "
            "WHERE url = ?",
            (State.SKIPPED, int(Reason.DOUBTED), url_id),
        )
        db.execute("UPDATE links SET current = 0 WHERE source = ?", (url_id,))
        db.execute("DELETE FROM signatures WHERE url = ?", (url_id,))
        self.page_states.remove([url_id])
        self._inherited.put(url_id, NOTHING_INHERITED)
        return bool(records)

    def recall(self, number: int, visit: Visit) -> None:
        """Fill in what an earlier visit read, for a page that has not been sent again."""
        query = "SELECT status, title, content_type, size, robots, detail FROM visits WHERE id = ?"
        *content, robots, detail = self._db.execute(query, (number,)).fetchone()
        (visit.status, visit.title, visit.content_type, visit.size), visit.robots = content, robots.split()
        if detail.startswith((NEEDS_SCRIPTS, NOT_RENDERED)):  # it still lacks what its scripts would add
            visit.detail = detail

    def last_visit(self) -> int:
        """Return the number of the latest visit, or 0."""
        return int(self._db.execute("SELECT coalesce(max(id), 0) FROM visits").fetchone()[0])

    def count_changes(self, run: int) -> dict[int, int]:
        query = "SELECT change, count(*) FROM visits WHERE run = ? AND change BETWEEN 1 AND 3 GROUP BY change"
        return dict(self._db.execute(query, (run,)))

    def latest_visits(self, url_id: int | None = None) -> Iterator[sqlite3.Row]:
        """Yield each URL's latest visit, or one URL's."""
        cursor = self._db.cursor()
        cursor.row_factory = sqlite3.Row
        latest = "SELECT max(id) FROM visits " + ("GROUP BY url" if url_id is None else "WHERE url = :url")
        return cursor.execute(f"SELECT * FROM visits WHERE id IN ({latest}) ORDER BY id", {"url": url_id})

    def ever_with_detail(self, start: str) -> list[int]:
        """Return the URLs that have a visit whose detail starts with these words."""
        query = "SELECT DISTINCT url FROM visits WHERE instr(detail, ?) = 1"
        return [url_id for (url_id,) in self._db.execute(query, (start,))]

    def links(self, url_id: int) -> list[StoredLinks]:
        rows = self._db.execute("SELECT via, targets, anchors FROM links WHERE source = ? AND current", (url_id,))
        return [unpack_links(*row) for row in rows.fetchall()]

    def inherited(self, url_id: int) -> Inherited:
        return self._inherited.get(url_id)

    def has_visit(self, url_id: int) -> bool:
        return bool(self._db.execute("SELECT 1 FROM visits WHERE url = ?", (url_id,)).fetchone())

    def has_links(self, url_id: int) -> bool:
        return bool(self._db.execute("SELECT 1 FROM links WHERE source = ? AND current", (url_id,)).fetchone())

    def graph_version(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(rowid), 0) FROM links").fetchone()[0])

    def edges(self, version: int) -> Iterator[Edges]:
        for start in range(0, version, self.EDGE_ROWS):
            yield from self._edges(start, min(start + self.EDGE_ROWS, version))

    def _edges(self, start: int, end: int) -> Iterator[Edges]:
        rows = f"FROM links WHERE rowid > ? AND rowid <= ? AND current AND via <= {Via.REDIRECT:d}"
        count, size = self._db.execute(f"SELECT count(*), total(length(targets)) {rows}", (start, end)).fetchone()
        if count > 1 and size > self.EDGE_BYTES:
            middle = (start + end) // 2
            yield from self._edges(start, middle)
            yield from self._edges(middle, end)
            return
        # One row for the chunk, since this thread has to win the GIL back from the crawl for every row that it reads.
        # It is in hexadecimal because older versions of SQLite end a group_concat() at its first zero byte.
        columns = "group_concat(source), group_concat(length(targets) / 4), group_concat(hex(targets), '')"
        sources, degrees, targets = self._db.execute(f"SELECT {columns} {rows}", (start, end)).fetchone()
        if sources is not None:
            yield Edges(_integers(sources), _integers(degrees), _ids(unhexlify(targets or "")))

    def pages(self) -> Iterator[StoredPage]:
        rows = self._db.execute(
            """SELECT urls.id, urls.url, title, coalesce(via, 0), coalesce(targets, x''), anchors
            FROM (SELECT min(id) AS first, max(id) AS last FROM visits WHERE state IN (?, ?) GROUP BY url)
            JOIN visits ON visits.id = last JOIN urls ON urls.id = visits.url
            LEFT JOIN links ON source = visits.url AND current AND via <= ? ORDER BY first""",
            (State.DONE, State.AWAITING, Via.REDIRECT),
        )
        return (StoredPage(url_id, url, title, unpack_links(*links)) for url_id, url, title, *links in rows)


@lru_cache
def _fields(dtype: np.dtype[np.void]) -> str:
    return json.dumps(dtype.descr)


@lru_cache
def _dtype(fields: str) -> np.dtype[np.void]:
    return np.dtype([tuple(field) for field in json.loads(fields)])


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _pack(anchors: Sequence[str]) -> bytes:
    return isal_zlib.compress(json.dumps(list(anchors)).encode(), 1)


def _integers(text: str) -> Ids:
    return np.fromstring(text, np.int32, sep=",")


def _ids(blob: bytes) -> Ids:
    return np.frombuffer(blob, "<i4")


def unpack_links(via: int, targets: bytes, anchors: bytes | None) -> StoredLinks:
    return StoredLinks(Via(via), _ids(targets), json.loads(zlib.decompress(anchors)) if anchors else ())
