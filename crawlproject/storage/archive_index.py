"""The index of a crawl's WARC files: where each record lies, and which record holds each body."""

import json
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple


class Record(NamedTuple):
    """Where a response lies in the archive."""

    archive: str
    start: int
    size: int
    payload: int | None = None
    """For a revisit record: the number of the record that holds its body."""


class Payload(NamedTuple):
    """A response record whose body revisit records may share."""

    number: int
    reference: str
    """The fields by which those refer to it, as JSON."""
    archive: str
    start: int
    size: int
    checksum: int | None
    """Format 1 kept none."""

    @property
    def record(self) -> Record:
        return Record(self.archive, self.start, self.size)


class ArchiveIndex:
    """Reads and writes the index. It shares the store's transaction, and so its commits."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def file_sizes(self) -> dict[str, int]:
        """Return each archive file's size at the last commit."""
        return dict(self._db.execute("SELECT name, size FROM archives"))

    def put_file(self, name: str, size: int) -> None:
        self._db.execute("REPLACE INTO archives VALUES (?, ?)", (name, size))

    def remove_file(self, name: str) -> None:
        self._db.execute("DELETE FROM archives WHERE name = ?", (name,))

    def move_record(self, number: int, archive: str, start: int, size: int | None) -> None:
        """Note a record's new place, and its ``size`` if that is known."""
        query = "UPDATE records SET archive = ?, start = ?, size = coalesce(?, size) WHERE rowid = ?"
        self._db.execute(query, (archive, start, size, number))

    def rekey_record(self, number: int, key: int) -> None:
        self._db.execute("UPDATE records SET key = ? WHERE rowid = ?", (_signed(key), number))

    def disown(self, number: int) -> None:
        """Take a record, and the response behind it, from their URL. They stay, as another URL may share the body."""
        self.rekey_record(number, 0)
        if (response := self.rendered_from(number)) is not None:
            self.rekey_record(response, 0)

    def remove_record(self, number: int, digest: int | None) -> None:
        """Forget a record, and that it held the body with this digest."""
        self._db.execute("DELETE FROM records WHERE rowid = ?", (number,))
        self._db.execute("DELETE FROM renderings WHERE record = ?", (number,))
        self._db.execute("DELETE FROM payloads WHERE digest = ? AND record = ?", (digest, number))

    def record_numbers(self, key: int) -> list[int]:
        """Return the numbers of a URL's records, oldest first."""
        query = "SELECT rowid FROM records WHERE key = ? ORDER BY rowid"
        return [number for (number,) in self._db.execute(query, (_signed(key),))]

    def add_record(self, key: int, record: Record) -> int:
        """Index an archived response under its URL's key, and return the record's number."""
        return self._db.execute("INSERT INTO records VALUES (?,?,?,?,?)", (_signed(key), *record)).lastrowid or 0

    def add_rendering(self, key: int, record: Record, response: int) -> int:
        """Index a rendered page, given the number of its response's record. Return its own number."""
        number = self.add_record(key, record)
        self._db.execute("INSERT INTO renderings VALUES (?, ?)", (number, response))
        return number

    def rendered_from(self, number: int) -> int | None:
        """Return the number of the response behind a rendered page's record, or ``None`` for any other record."""
        row = self._db.execute("SELECT response FROM renderings WHERE record = ?", (number,)).fetchone()
        return int(row[0]) if row else None

    def record(self, number: int) -> Record:
        query = "SELECT archive, start, size, payload FROM records WHERE rowid = ?"
        return Record(*self._db.execute(query, (number,)).fetchone())

    def response_of(self, visit: int | None) -> Record | None:
        """Return a visit's response record. ``None`` if it has none, or a revisit record."""
        query = "SELECT archive, start, records.size FROM visits JOIN records ON records.rowid = record"
        row = self._db.execute(f"{query} WHERE id = ? AND payload IS NULL", (visit,)).fetchone()
        return Record(*row) if row else None

    def put_payload(self, digest: int, record: int, reference: Sequence[str], checksum: int | None = None) -> None:
        """Note which record holds a body. ``checksum`` is the CRC-32 of that record's bytes in its file."""
        self._db.execute("REPLACE INTO payloads VALUES (?, ?, ?, ?)", (digest, record, json.dumps(reference), checksum))

    def put_payload_checksum(self, digest: int, checksum: int) -> None:
        self._db.execute("UPDATE payloads SET checksum = ? WHERE digest = ?", (checksum, digest))

    def payload(self, digest: int) -> Payload | None:
        """Return the record that holds a body."""
        query = """SELECT record, reference, archive, start, size, checksum
            FROM payloads JOIN records ON records.rowid = record WHERE digest = ?"""
        row = self._db.execute(query, (digest,)).fetchone()
        return Payload._make(row) if row else None


def _signed(key: int) -> int:
    return key - (1 << 64) if key >> 63 else key
