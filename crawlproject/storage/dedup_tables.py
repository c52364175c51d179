"""The tables of duplicate detection. They share the store's transaction, and so its commits.

An *entry* is something that the crawl has learned, such as a URL rule. Entries are JSON rows in the table ``lessons``.
"""

import dataclasses
import json
import sqlite3
from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Any, NamedTuple

from strategies.duplicates.signatures import Signature, digest

SCHEMA = """
CREATE TABLE signatures (url INTEGER PRIMARY KEY, text INTEGER NOT NULL, pieces INTEGER NOT NULL,
    ordered INTEGER NOT NULL, title INTEGER NOT NULL, pictures BLOB NOT NULL, captions INTEGER NOT NULL,
    identity INTEGER NOT NULL, is_shell INTEGER NOT NULL, similar INTEGER);
CREATE TABLE sightings (id INTEGER PRIMARY KEY, hashes BLOB NOT NULL);
CREATE TABLE filed (key INTEGER NOT NULL, url INTEGER NOT NULL, PRIMARY KEY (key, url)) WITHOUT ROWID;
CREATE TABLE lessons (key INTEGER PRIMARY KEY, state TEXT NOT NULL);
CREATE TABLE withheld (url INTEGER NOT NULL, cause INTEGER NOT NULL, PRIMARY KEY (url, cause)) WITHOUT ROWID;
CREATE INDEX withheld_by_cause ON withheld (cause);
"""


class Cause(NamedTuple):
    """The key of a URL rule or a suspected trap, with the number of URLs that it withholds."""

    key: int
    urls: int


class DedupTables:
    """Reads and writes the tables. Memory holds only a bounded cache of entries, and what awaits a commit."""

    CACHED = 20_000

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._cache: dict[int, Any] = {}
        self._changed: set[int] = set()
        self._new_hashes = bytearray()
        self._has_withheld: bool | None = None
        self._tracks_changes = False
        self.subject: int | None = None
        """The id of the URL that is being learned from, if the entries that change belong to its host."""
        self._new_entries: dict[int, tuple[int, Any]] = {}
        self._causes: dict[int, list[int]] = {}

    def track_changes(self) -> None:
        """Collect what changes from now on, for :meth:`take_changes`."""
        self._tracks_changes = True

    def take_changes(self) -> tuple[dict[int, tuple[int, Any]], dict[int, list[int]]]:
        """Return and forget what a host's next worker needs: changed entries, and why URLs are withheld."""
        changes, self._new_entries, self._causes = (self._new_entries, self._causes), {}, {}
        return changes

    def replace(self, key: int, state: Any) -> None:
        """Overwrite an entry with JSON data."""
        self._changed.discard(key)
        self._cache.pop(key, None)
        self._db.execute("REPLACE INTO lessons VALUES (?, ?)", (key, json.dumps(state)))

    def add_signature(self, url_id: int, signature: Signature, similar: int | None) -> None:
        self._db.execute("REPLACE INTO signatures VALUES (?,?,?,?,?,?,?,?,?,?)", (url_id, *signature, similar))

    def signature(self, url_id: int) -> Signature | None:
        row = self._db.execute("SELECT * FROM signatures WHERE url = ?", (url_id,)).fetchone()
        return Signature(*row[1:-1]) if row else None

    def similar(self, url_id: int) -> int | None:
        row = self._db.execute("SELECT similar FROM signatures WHERE url = ?", (url_id,)).fetchone()
        return row[0] if row else None

    def add_sketch(self, url_key: int, sketch: bytes) -> None:
        """Store the hashes of what a page shows. Few are ever read, so they bypass the cache."""
        self.replace(digest("sketch", url_key), b64encode(sketch).decode())

    def remove_sketch(self, url_key: int) -> None:
        self._db.execute("DELETE FROM lessons WHERE key = ?", (digest("sketch", url_key),))

    def sketch(self, url_key: int) -> bytes | None:
        row = self._db.execute("SELECT state FROM lessons WHERE key = ?", (digest("sketch", url_key),)).fetchone()
        return b64decode(json.loads(row[0])) if row else None

    def add_sightings(self, hashes: bytes) -> None:
        self._new_hashes += hashes

    def sightings(self, size: int) -> bytes:
        """Return about ``size`` bytes of the latest hashes that have been flushed."""
        found = []
        for (hashes,) in self._db.execute("SELECT hashes FROM sightings ORDER BY id DESC"):
            found.append(hashes)
            if (size := size - len(hashes)) <= 0:
                break
        return b"".join(reversed(found))

    def file(self, key: int, url_id: int = 0) -> bool:
        """Index a URL under a key, or record the key alone. Return whether the pair is new."""
        return self._db.execute("INSERT OR IGNORE INTO filed VALUES (?, ?)", (key, url_id)).rowcount > 0

    def filed(self, key: int, limit: int) -> list[int]:
        """Return the URLs that are indexed under a key, in order of discovery."""
        rows = self._db.execute("SELECT url FROM filed WHERE key = ? ORDER BY url LIMIT ?", (key, limit))
        return [url_id for (url_id,) in rows]

    def get(self, key: int, kind: Any = None) -> Any:
        """Return an entry, or ``None``. ``kind`` is its dataclass, unless it is plain JSON."""
        if key not in self._cache:
            row = self._db.execute("SELECT state FROM lessons WHERE key = ?", (key,)).fetchone()
            state = json.loads(row[0]) if row else None
            self._cache[key] = kind(**state) if kind and state else state
        return self._cache[key]

    def state(self, key: int) -> dict[str, Any]:
        """Return an entry's fields as a dictionary, whatever its class."""
        if key in self._changed:
            return _fields(self._cache[key])
        return dict(json.loads(self._db.execute("SELECT state FROM lessons WHERE key = ?", (key,)).fetchone()[0]))

    def put(self, key: int, entry: Any) -> None:
        """Store an entry at the next flush. Call it again after changing the entry."""
        self._cache[key] = entry
        self._changed.add(key)
        if self._tracks_changes and self.subject is not None:
            self._new_entries[key] = self.subject, entry

    def flush(self) -> None:
        rows = [(key, json.dumps(self._cache[key], default=_fields)) for key in self._changed]
        if rows:
            self._db.executemany("REPLACE INTO lessons VALUES (?, ?)", rows)
        self._changed.clear()
        if self._new_hashes:
            self._db.execute("INSERT INTO sightings VALUES (NULL, ?)", (self._new_hashes,))
            self._new_hashes.clear()

    def trim(self) -> None:
        """Empty the cache if it is too large. No caller may be holding an entry."""
        if len(self._cache) > self.CACHED:
            self.flush()
            self._cache.clear()

    def withhold(self, url_id: int, causes: list[int]) -> None:
        if self._tracks_changes:
            self._causes[url_id] = causes
        self._has_withheld = True
        self._db.executemany("INSERT OR IGNORE INTO withheld VALUES (?, ?)", [(url_id, cause) for cause in causes])

    def release(self, url_id: int) -> None:
        if self._has_withheld is None:
            self._has_withheld = self._db.execute("SELECT 1 FROM withheld LIMIT 1").fetchone() is not None
        if self._has_withheld:  # every fetched page asks, and many crawls withhold nothing
            self._db.execute("DELETE FROM withheld WHERE url = ?", (url_id,))

    def withheld(self, cause: int) -> list[int]:
        return [url_id for (url_id,) in self._db.execute("SELECT url FROM withheld WHERE cause = ?", (cause,))]

    def causes(self, url_id: int | None = None) -> Iterator[Cause]:
        """Return the causes that withhold any URL, or this one. Those that withhold most come first."""
        which = "" if url_id is None else "WHERE cause IN (SELECT cause FROM withheld WHERE url = :url)"
        query = f"SELECT cause, count(*) FROM withheld {which} GROUP BY cause ORDER BY 2 DESC, 1"
        return map(Cause._make, self._db.execute(query, {"url": url_id}).fetchall())


def _fields(entry: Any) -> dict[str, Any]:
    return {field.name: getattr(entry, field.name) for field in dataclasses.fields(entry)}
