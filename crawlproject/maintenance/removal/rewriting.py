"""Replaces an archive file by an edited copy: write the copy, commit its index, then delete the original.

The copy has a new name, so a reader of an earlier commit never finds another record at an offset that it knows.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from isal.isal_zlib import crc32

from crawlproject.formats import warc
from crawlproject.storage import archive, disk, folder, scanning
from crawlproject.storage.sqlite import SqliteStore

Edit = Callable[[int | None, warc.Parsed, bytes], bytes]
"""Is given a record's number if it has one, the record, and its bytes. Returns the bytes to write, or b""."""


class Writable(NamedTuple):
    """A folder whose lock is held."""

    path: Path
    store: SqliteStore
    commit: Callable[[], None]
    """Commits the store so that it survives a power cut, or raises."""


class IndexedFile(NamedTuple):
    name: str
    first: int = 0
    last: int = 0
    """Its records' numbers lie from ``first`` to here."""


def indexed_files(store: SqliteStore) -> dict[str, IndexedFile]:
    rows = store.select("SELECT archive, min(rowid), max(rowid) FROM records GROUP BY archive")
    all_files = {name: IndexedFile(name) for name in store.archive_index.file_sizes()}
    return all_files | {row[0]: IndexedFile(*row) for row in rows}


def numbers_by_start(store: SqliteStore, file: IndexedFile) -> dict[int, int]:
    query = "SELECT start, rowid FROM records WHERE rowid BETWEEN :first AND :last AND archive = :name"
    return dict(store.select(query, **file._asdict()))


@dataclass(slots=True)
class _Moved:
    start: int
    size: int
    digest: int | None = None
    """Finds its body, if it has one."""
    edited: tuple[warc.Reference, int] | None = None
    """Its new reference and checksum, if it is a response whose bytes have changed."""


class Rewrite:
    """The replacement of one file. Exhaust :meth:`write`, and then call :meth:`commit` or :meth:`abandon`."""

    def __init__(self, target: Writable, file: IndexedFile, edit: Edit) -> None:
        self._target = target
        self._file = file
        self._edit = edit
        self._old = target.path / folder.ARCHIVE / file.name
        self._new = self._old.with_name(archive.next_name(file.name))
        self._draft = self._new.with_name(self._new.name + archive.DRAFT)
        self._moved: dict[int, _Moved] = {}

    def write(self) -> Iterator[None]:
        """Write the copy, and yield after each record. Damaged parts become zeros, since they may hold anything."""
        numbers = numbers_by_start(self._target.store, self._file)
        starts = sorted(numbers, reverse=True)
        size = max(self._old.stat().st_size, self._target.store.archive_index.file_sizes().get(self._file.name, 0))
        try:
            with (
                self._old.open("rb") as old,
                self._draft.open("wb") as new,
                closing(scanning.spans(self._old, size)) as spans,
            ):
                for span in spans:
                    position = new.tell()
                    self._copy(span, numbers.get(span.start), old, new)
                    while starts and starts[-1] < span.start + span.size:
                        start = starts.pop()
                        self._moved.setdefault(numbers[start], _Moved(position + start - span.start, -1))
                    yield
                new.truncate()
                new.flush()
                os.fsync(new.fileno())
        except BaseException:
            self.abandon()
            raise

    def _copy(self, span: scanning.Span, number: int | None, old: BinaryIO, new: BinaryIO) -> None:
        if (record := span.record) is None:
            new.seek(span.size, os.SEEK_CUR)
            return
        old.seek(span.start)
        before = old.read(span.size)
        if record.kind == "warcinfo":
            new.write(warc.with_fields(before, {"WARC-Filename": self._new.name}))
            return
        after = self._edit(number, record, before)
        if number is not None:
            moved = self._moved[number] = _Moved(new.tell(), len(after))
            if record.is_rendering:
                moved.digest = archive.payload_key(record.reference.record_id)
            elif record.kind == "response":
                moved.digest = archive.payload_key(record.reference.digest)
                if after and after != before:
                    moved.edited = warc.unpack(after).reference, crc32(after)
        new.write(after)

    def abandon(self) -> None:
        self._draft.unlink(missing_ok=True)

    def commit(self) -> None:
        store, name = self._target.store, self._new.name
        self._draft.replace(self._new)
        disk.sync(self._new.parent)
        for number, moved in self._moved.items():
            if moved.size:
                store.archive_index.move_record(number, name, moved.start, None if moved.size < 0 else moved.size)
            else:
                store.archive_index.remove_record(number, moved.digest)
            if moved.edited and moved.digest is not None:
                body = store.archive_index.payload(moved.digest)
                if body and body.number == number:
                    store.archive_index.put_payload(moved.digest, number, *moved.edited)
        store.archive_index.remove_file(self._file.name)
        store.archive_index.put_file(name, self._new.stat().st_size)
        self._target.commit()
        self._old.unlink()
        disk.sync(self._old.parent)
