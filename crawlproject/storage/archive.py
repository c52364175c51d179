"""A crawl's WARC files: appended to, flushed before each commit, and repaired after a crash."""

import json
import os
import re
import zlib
from collections.abc import Callable, Collection
from io import FileIO
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from isal.isal_zlib import crc32
from xxhash import xxh3_64_intdigest

from crawlproject.formats import warc
from crawlproject.formats.document import Document
from crawlproject.storage import disk
from crawlproject.storage.archive_index import Payload, Record
from crawlproject.storage.sqlite import SqliteStore

SUFFIX = ".warc.gz"
DRAFT = ".new"
"""Follows the name of a rewritten file until that is whole."""


class Loss(NamedTuple):
    """Why a record cannot be read."""

    file: str
    is_missing: bool
    """Whether the whole file is gone. Otherwise it is damaged."""


class Archive:
    """Appends records to WARC files. Each process writes files of its own, so a finished file never changes.

    A prune or an erase replaces ``00001.warc.gz`` by ``00001-2.warc.gz``, and that by ``00001-3.warc.gz``.
    """

    MAX_FILE_SIZE = 1_000_000_000  # as the WARC standard recommends
    MAX_READERS = 16

    def __init__(self, path: Path, store: SqliteStore, header: Callable[[str], bytes]) -> None:
        self._path = path
        self._readers: dict[str, FileIO] = {}
        """Files that were opened to check a record. Each commit closes them, so that a deletion is noticed."""
        self._sound: dict[int, Payload] = {}
        """The bodies that have passed a check since the last commit. Their pages' records need no second look-up."""
        self._index = store.archive_index
        self._header = header
        self._file: FileIO | None = None
        self._name = ""
        self._size = 0
        self._flushed = 0

    def write(self, key: int, response: bytes, request: bytes, payload: int | None = None) -> int:
        """Append a response and its request, and return the record's number. A revisit gives its body's ``payload``."""
        if self._file is None or self._size >= self.MAX_FILE_SIZE:
            self._start_file()
        number = self._index.add_record(key, Record(self._name, self._size, len(response), payload))
        self._append(response + request)
        return number

    def write_body(
        self, key: int, exchange: warc.Exchange, *, once: bool, reference: warc.Reference | None = None
    ) -> tuple[int, int]:
        """Archive an exchange, and return the record's number and the digest of its body.

        With ``once``, a body that is in the archive already gets a revisit record.
        """
        reference = reference or warc.reference(exchange)
        digest = payload_key(reference.digest)
        if once and (found := self._index.payload(digest)):
            first = _reference(found)
            if first.digest == reference.digest and self.holds(digest):
                return self.write(key, *warc.records(exchange, reference, first), found.number), digest
        response, request = warc.records(exchange, reference)
        number = self.write(key, response, request)
        self._index.put_payload(digest, number, reference, crc32(response))
        self._sound.pop(digest, None)
        return number, digest

    def write_unchanged(self, key: int, exchange: warc.Exchange, digest: int) -> int:
        payload = self._payload(digest)
        return self.write(key, *warc.unchanged(exchange, _reference(payload)), payload.number)

    def write_rendered(
        self, key: int, exchange: warc.Exchange, html: bytes, navigated_to: str | None, *, same_as: int | None
    ) -> tuple[int, int]:
        """Archive an exchange and the page rendered from it. Return that page's record number, and its body's key.

        With ``same_as``, the key of an earlier rendering that shows the same, the page is not written again.
        """
        reference = warc.reference(exchange)
        if may_share_body(exchange):  # an application sends one shell for all its pages
            response, _ = self.write_body(key, exchange, once=True, reference=reference)
        else:
            response = self.write(key, *warc.records(exchange, reference))
        first = None if same_as is None else self._payload(same_as)
        record, own = warc.rendering(reference, html, navigated_to, _reference(first).record_id if first else "")
        place = Record(self._name, self._size, len(record), first.number if first else None)
        number = self._index.add_rendering(key, place, response)
        self._append(record)
        if same_as is not None:
            return number, same_as
        self._index.put_payload(payload_key(own.record_id), number, own, crc32(record))
        return number, payload_key(own.record_id)

    def note(self, record: bytes) -> None:
        """Append a record that is no response, and so is not indexed."""
        if self._file is None:
            self._start_file()
        self._append(record)

    def holds(self, digest: int) -> bool:
        """Return whether the record with this body can still be read."""
        return digest in self._sound or self.loss(digest) is None

    def loss(self, digest: int) -> Loss | None:
        """Return why the record with this body cannot be read, or ``None`` if it can.

        It reads just that record. A file's size and date don't show a zeroed block, and a checksum of the whole
        file would make a refresh of a few pages read gigabytes.
        """
        self._sound.pop(digest, None)
        payload = self._payload(digest)
        if payload.checksum is None:
            return self._first_check(digest, payload.record)
        try:
            file = self._readers.get(payload.archive) or self._open_reader(payload.archive)
            file.seek(payload.start)
            checksum = crc32(file.read(payload.size))
        except OSError as error:
            return Loss(payload.archive, is_missing=isinstance(error, FileNotFoundError))
        if checksum != payload.checksum:
            return Loss(payload.archive, is_missing=False)
        self._sound[digest] = payload
        return None

    def _open_reader(self, name: str) -> FileIO:
        if len(self._readers) >= self.MAX_READERS:
            self._close_readers()
        file = self._readers[name] = FileIO(self._path / name)
        return file

    def _close_readers(self) -> None:
        while self._readers:
            self._readers.popitem()[1].close()

    def _first_check(self, digest: int, record: Record) -> Loss | None:
        """Check a record that has no stored checksum by inflating it, and store one for the next time."""
        if (loss := self.loss_of(record)) is None:
            self._index.put_payload_checksum(digest, crc32(member(self._path / record.archive, record)))
        return loss

    def loss_of(self, record: Record) -> Loss | None:
        """Return why a response record cannot be read, or ``None`` if it can."""
        file = self._path / record.archive
        return None if is_sound(file, record) else Loss(record.archive, is_missing=not file.exists())

    def exchange(self, digest: int) -> warc.Exchange:
        """Read the response that holds a body. Raise ``OSError`` or ``ValueError`` if that fails."""
        record = self._payload(digest).record
        return warc.read(member(self._path / Path(record.archive).name, record))

    def document(self, digest: int, url: str) -> Document | None:
        """Return a body with its type and time, or ``None`` if it is unreadable, as when its file was moved away."""
        try:
            return as_document(self.exchange(digest), url)
        except (OSError, ValueError):
            return None

    def _payload(self, digest: int) -> Payload:
        found = self._sound.get(digest) or self._index.payload(digest)
        assert found is not None
        return found

    def _start_file(self) -> None:
        self.flush()
        self.close()
        self._path.mkdir(exist_ok=True)
        names = {*self._index.file_sizes(), *(file.name for file in files(self._path))}
        self._name = file_name(max((order(name)[0] for name in names), default=0) + 1)
        self._file, self._size, self._flushed = FileIO(self._path / self._name, "xb"), 0, 0
        disk.sync(self._path)
        disk.sync(self._path.parent)
        self._append(self._header(self._name))

    def _append(self, data: bytes) -> None:
        assert self._file is not None
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError:
            self._file.truncate(self._size)  # a full disk must not leave half a record
            raise
        self._size += len(data)

    def flush(self) -> None:
        self._sound.clear()
        self._close_readers()
        if self._file is not None and self._flushed < self._size:
            os.fsync(self._file.fileno())
            self._index.put_file(self._name, self._size)
            self._flushed = self._size

    def close(self) -> None:
        self._close_readers()
        if self._file is not None:
            self._file.close()
            self._file = None
            if not self._size:
                (self._path / self._name).unlink()


def _reference(payload: Payload) -> warc.Reference:
    return warc.Reference(*json.loads(payload.reference))


def file_name(number: int) -> str:
    return f"{number:05}{SUFFIX}"


def order(name: str) -> tuple[int, int]:
    """Return a file's number, and 1 more than how often it has been rewritten."""
    number, _, generation = name.removesuffix(SUFFIX).partition("-")
    return int(number), int(generation or 1)


def next_name(name: str) -> str:
    """Return the name of a file's replacement."""
    number, generation = order(name)
    return f"{number:05}-{generation + 1}{SUFFIX}"


def may_share_body(exchange: warc.Exchange) -> bool:
    """Return whether revisit records may refer to a response for its body."""
    return exchange.status == 200 and bool(exchange.body) and not exchange.truncated


def payload_key(digest: str) -> int:
    """Return the number under which the store finds the body with this ``WARC-Payload-Digest``.

    A rendered page goes by its record's id instead, so that no response and no other URL ever shares it.
    """
    return xxh3_64_intdigest(digest.encode()) >> 1


def is_sound(file: Path, record: Record) -> bool:
    """Return whether a response record is in its file, and passes its own checksums."""
    try:
        warc.read(member(file, record))
    except (OSError, ValueError):
        return False
    return True


def as_document(stored: warc.Exchange, url: str) -> Document:
    """Return an archived body with its type and time. Raise ``ValueError`` if it cannot be decoded."""
    headers = reversed(stored.headers)  # of several types the last one counts, as it did in the crawl
    kind = next((value for name, value in headers if name.lower() == b"content-type"), b"")
    return Document(url, warc.content(stored), kind.decode("latin-1"), stored.status, received_at=stored.time)


def member(file: Path, record: Record) -> bytes:
    with file.open("rb") as stream:
        stream.seek(record.start)
        return stream.read(record.size)


def files(path: Path) -> list[Path]:
    """Return the files that are named like ours. Any other is the user's."""
    names = (file.name.removesuffix(SUFFIX) for file in path.glob(f"*{SUFFIX}"))
    ours = [name for name in names if re.fullmatch("[0-9]{5,}(-[0-9]+)?", name)]
    return [path / f"{name}{SUFFIX}" for name in sorted(ours, key=order)]


def latest_files(path: Path) -> list[Path]:
    """Like :func:`files`, but without one whose replacement is there too, as after a kill."""
    return list({order(file.name)[0]: file for file in files(path)}.values())


def _settle_rewrites(path: Path, committed: Collection[str]) -> None:
    """Of a file and its replacement, delete the one that the state doesn't know."""
    for draft in path.glob(f"[0-9]*-[0-9]*{SUFFIX}{DRAFT}"):
        draft.unlink()
    for _, same in groupby(files(path), lambda file: order(file.name)[0]):
        generations = list(same)
        kept = next((file for file in generations if file.name in committed), generations[-1])
        for file in generations:
            if file != kept:
                file.unlink()


def remove(path: Path, store: SqliteStore) -> None:
    """Delete the files that this crawl has written, and leave any others."""
    own = store.archive_index.file_sizes()
    for file in files(path):
        if file.name in own:
            file.unlink()


def mend(path: Path, store: SqliteStore) -> None:
    """Cut off a record that a crash left half written. Whole records stay, even if no commit mentions them."""
    committed = store.archive_index.file_sizes()
    _settle_rewrites(path, committed)
    for file in files(path):
        size, known = file.stat().st_size, committed.get(file.name, 0)
        if known and size <= known:  # if it has been cut short, a refresh archives its pages again
            continue
        if file.is_symlink():  # no crawl has written through it, and it may lead to any file of the user's
            continue
        whole = _whole_size(file, known)
        if not whole:
            file.unlink()
        elif whole < size:
            os.truncate(file, whole)


def _whole_size(file: Path, start: int) -> int:
    """Return the offset at which the last complete gzip member ends."""
    with file.open("rb") as stream:
        stream.seek(start)
        member = zlib.decompressobj(wbits=31)
        data = b""
        while data := data or stream.read(1 << 14):
            try:
                member.decompress(data)
            except zlib.error:
                break
            data = member.unused_data
            if member.eof:
                start, member = stream.tell() - len(data), zlib.decompressobj(wbits=31)
    return start
