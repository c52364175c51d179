"""Remembers what exports have sent, where the crawl's history cannot tell: which chunks, or which duplicates.

A whole export starts a ledger, which is one SQLite file. Each export that goes on from a mark is added as a child of
the one that gave the mark, with an entry for each page that it looked at. So every mark stays usable, and consumers
that started on their own never disturb each other.
A ledger holds URLs and digests, and needs nothing old from the archive.
"""

import os
import secrets
import sqlite3
import struct
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from crawlproject.model import CrawlError
from crawlproject.results.source import SENT, Source
from crawlproject.storage import versions

FORMAT = 1
"""Of a ledger, and of the marks that name it."""
UNUSED_DAYS = 60
"""A ledger whose first mark has never been used is deleted after this long. Many a whole export has no sequel."""
MAX_WAITING = 200
UNKNOWN = 0
"""The version of a page that the next export must look at again."""

_SCHEMA = """PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS exports (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, parent INTEGER,
    is_whole INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS entries (page INTEGER, export INTEGER, url TEXT NOT NULL, version INTEGER NOT NULL,
    rows BLOB NOT NULL, PRIMARY KEY (page, export)) WITHOUT ROWID;
CREATE TEMP TABLE earlier (id INTEGER PRIMARY KEY);
CREATE TEMP TABLE seen (page INTEGER PRIMARY KEY);"""
_EARLIER = """INSERT INTO earlier WITH RECURSIVE line(id) AS (VALUES (?)
    UNION SELECT parent FROM exports JOIN line USING (id) WHERE parent IS NOT NULL) SELECT id FROM line"""
_ROW = struct.Struct("<QQ")
_SIGN = 1 << 63  # SQLite's integers have one, and pages' keys don't

Rows = Mapping[int, int]
"""A digest of each of a page's rows, by the row's id."""


class Position(NamedTuple):
    """Names one export in one ledger."""

    ledger: str
    export: str

    @classmethod
    def after(cls, earlier: "Position | None") -> Self:
        return cls(earlier.ledger if earlier else secrets.token_hex(6), secrets.token_hex(6))


@dataclass
class Held:
    """What a consumer has of a page: its state at the mark, or any that a later export of its ledger has sent."""

    versions: set[int] = field(default_factory=set)
    states: list[Rows] = field(default_factory=list)
    """That at the mark comes first."""

    def is_at(self, version: int) -> bool:
        """Return whether the consumer is sure to have the page in this version, with nothing of any other."""
        return self.versions == {version} and all(state == self.states[0] for state in self.states)

    def has(self, row: int, digest: int) -> bool:
        """Return whether the consumer is sure to have this very row."""
        return all(state.get(row) == digest for state in self.states)

    @property
    def ids(self) -> list[int]:
        """The rows that the consumer may have."""
        return list(dict.fromkeys(row for state in self.states for row in state))


class Ledger:
    """One ledger, open for one export. It tells what is held as of the export that it goes on from, if any."""

    def __init__(self, source: Source, name: str) -> None:
        file = _file(source, name)
        self._db = sqlite3.connect(file, timeout=60, check_same_thread=False)
        self._parent: int | None = None
        self._export = 0
        self._waiting: list[tuple[int, int, str, int, bytes]] = []
        try:
            versions.stamp_database(file, self._db, FORMAT)
            self._db.executescript(_SCHEMA)
        except BaseException:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def go_on_from(self, name: str) -> bool:
        """Take a finished export as the one that the consumer has. Return whether the ledger knows it."""
        found = self._db.execute("SELECT id FROM exports WHERE name = ? AND is_whole", (name,)).fetchall()
        if found:
            self._parent = found[0][0]
            with self._db:
                self._db.execute(_EARLIER, found[0])
        return bool(found)

    def begin(self, name: str) -> None:
        with self._db:
            added = self._db.execute("INSERT INTO exports VALUES (NULL, ?, ?, 0)", (name, self._parent))
        self._export = added.lastrowid or 0

    def held(self, key: int) -> Held:
        """Return what the consumer has of a page."""
        query = "SELECT version, rows FROM entries WHERE page = :page AND"
        values = {"page": key - _SIGN, "parent": self._parent, "own": self._export}
        at_mark = self._db.execute(f"{query} +export IN earlier ORDER BY export DESC LIMIT 1", values).fetchall()
        later = self._db.execute(f"{query} export > :parent AND export < :own", values).fetchall()
        entries = (at_mark or [(UNKNOWN, b"")]) + later
        return Held({version for version, _ in entries}, [dict(_ROW.iter_unpack(rows)) for _, rows in entries])

    def note_seen(self, key: int) -> None:
        """Note that the crawl still knows a page."""
        with self._db:
            self._db.execute("REPLACE INTO seen VALUES (?)", (key - _SIGN,))

    def unseen(self) -> Iterator[tuple[int, str]]:
        """Yield the key and URL of each page that has been sent, and that the crawl no longer knows."""
        query = (
            "SELECT page, url FROM entries WHERE page > ? AND page NOT IN seen GROUP BY page ORDER BY page LIMIT 500"
        )
        last: float = -float("inf")
        while found := self._db.execute(query, (last,)).fetchall():  # an open cursor would bar writing
            yield from ((page + _SIGN, url) for page, url in found)
            last = found[-1][0]

    def put(self, key: int, url: str, version: int, rows: Rows) -> None:
        """Note what this export makes of a page. Call :meth:`commit` before sending any of it."""
        packed = b"".join(_ROW.pack(*row) for row in rows.items())
        self._waiting.append((key - _SIGN, self._export, url, version, packed))
        if len(self._waiting) >= MAX_WAITING:
            self.commit()

    def commit(self) -> None:
        with self._db:
            self._db.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", self._waiting)
        self._waiting.clear()

    def finish(self) -> None:
        """Make this export's mark valid, also after a power cut."""
        self.commit()
        self._db.execute("PRAGMA synchronous = FULL")
        with self._db:
            self._db.execute("UPDATE exports SET is_whole = 1 WHERE id = ?", (self._export,))


def exists(source: Source, name: str) -> bool:
    return any((place / f"{name}.sqlite").exists() for place in _places(source))


def _places(source: Source) -> Iterator[Path]:
    """Yield the folders that may hold ledgers, best first. The cache serves a crawl that cannot be written to."""
    yield from (path / SENT for path in (source.path, *source.folders))
    yield source.cache / SENT


def _file(source: Source, name: str) -> Path:
    """Return a ledger's file, or else a name for a new one."""
    for place in _places(source):
        if (file := place / f"{name}.sqlite").exists():
            return file
    for place in _places(source):
        with suppress(OSError):
            place.mkdir(exist_ok=True)
            if os.access(place, os.W_OK):
                _delete_unused(place)
                return place / f"{name}.sqlite"
    raise CrawlError(f"Cannot write {source.path / SENT}, which remembers what has been exported.")


def _delete_unused(place: Path) -> None:
    for file in place.glob("*.sqlite"):
        with suppress(OSError, sqlite3.Error):
            if time.time() - file.stat().st_mtime > UNUSED_DAYS * 86_400:
                with closing(sqlite3.connect(file)) as db:
                    if versions.of_database(db) > FORMAT:
                        continue
                    is_used = db.execute("SELECT count(*) FROM exports").fetchone()[0] > 1
                if not is_used:
                    file.unlink()
