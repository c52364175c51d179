"""A crawl's WARC files: appended to, flushed before each commit, and repaired after a crash."""

import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from xxhash import xxh3_64_intdigest

from crawlproject.formats import warc
from crawlproject.model import CrawlError
from crawlproject.storage.sqlite import Record, SqliteStore

SUFFIX = ".warc.gz"


class Archive:
    """Appends records to WARC files. Each process writes files of its own, so a finished file never changes."""

    MAX_FILE_SIZE = 1_000_000_000  # as the WARC standard recommends

    def __init__(self, path: Path, store: SqliteStore, header: Callable[[str], bytes]) -> None:
        self._path = path
        self._store = store
        self._header = header
        self._file: FileIO | None = None
        self._name = ""
        self._size = 0
        self._flushed = 0

    def write(self, key: int, response: bytes, request: bytes, payload: int | None = None) -> int:
        """Append a response and its request, and return the record's number. A revisit gives its body's ``payload``."""
        if self._file is None or self._size >= self.MAX_FILE_SIZE:
            self._start_file()
        number = self._store.add_record(key, Record(self._name, self._size, len(response), payload))
        self._append(response + request)
        return number

    def write_body(self, key: int, exchange: warc.Exchange, *, once: bool) -> tuple[int, int]:
        """Archive an exchange, and return the record's number and the digest of its body.

        With ``once``, a body that is in the archive already gets a revisit record.
        """
        reference = warc.reference(exchange)
        digest = xxh3_64_intdigest(reference.digest.encode()) >> 1
        if once and (found := self._store.payload(digest)):
            number, first = found[0], warc.Reference(*found[1])
            if first.digest == reference.digest and self.holds(digest):
                return self.write(key, *warc.records(exchange, reference, first), number), digest
        number = self.write(key, *warc.records(exchange, reference))
        self._store.put_payload(digest, number, reference)
        return number, digest

    def write_unchanged(self, key: int, exchange: warc.Exchange, digest: int) -> int:
        number, first = self._payload(digest)
        return self.write(key, *warc.unchanged(exchange, first), number)

    def holds(self, digest: int) -> bool:
        """Return whether the file with this body is still there. Users may move finished files away."""
        return (self._path / self._store.record(self._payload(digest)[0]).archive).exists()

    def exchange(self, digest: int) -> warc.Exchange:
        """Read the response that holds a body. Raise ``OSError`` or ``ValueError`` if that fails."""
        record = self._store.record(self._payload(digest)[0])
        return warc.read(member(self._path / Path(record.archive).name, record))

    def _payload(self, digest: int) -> tuple[int, warc.Reference]:
        found = self._store.payload(digest)
        assert found is not None
        return found[0], warc.Reference(*found[1])

    def _start_file(self) -> None:
        self.flush()
        self.close()
        self._path.mkdir(exist_ok=True)
        names = {*self._store.archives(), *(file.name for file in _files(self._path))}
        self._name = f"{max((int(name.removesuffix(SUFFIX)) for name in names), default=0) + 1:05}{SUFFIX}"
        self._file, self._size, self._flushed = FileIO(self._path / self._name, "xb"), 0, 0
        sync(self._path)
        sync(self._path.parent)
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
        if self._file is not None and self._flushed < self._size:
            os.fsync(self._file.fileno())
            self._store.put_archive(self._name, self._size)
            self._flushed = self._size

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None
            if not self._size:
                (self._path / self._name).unlink()


def member(file: Path, record: Record) -> bytes:
    with file.open("rb") as stream:
        stream.seek(record.start)
        return stream.read(record.size)


def sync(path: Path) -> None:
    """Make a file's content, or the names in a folder, survive a power cut."""
    with suppress(OSError):  # Windows and some network file systems cannot
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(file: Path, draft: Path) -> Iterator[Path]:
    """Yield ``draft`` to write to. If the block ends without an error, it replaces ``file``."""
    try:
        yield draft
        sync(draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _files(path: Path) -> list[Path]:
    """Return the files that are named like ours. Any other is the user's."""
    names = (file.name.removesuffix(SUFFIX) for file in path.glob(f"*{SUFFIX}"))
    return sorted(path / f"{name}{SUFFIX}" for name in names if re.fullmatch("[0-9]{5,}", name))


def remove(path: Path, store: SqliteStore) -> None:
    """Delete the files that this crawl has written, and leave any others."""
    own = store.archives()
    for file in _files(path):
        if file.name in own:
            file.unlink()


def mend(path: Path, store: SqliteStore) -> None:
    """Cut off a record that a crash left half written. Whole records stay, even if no commit mentions them."""
    committed = store.archives()
    sizes = {file: (file.stat().st_size, committed.get(file.name, 0)) for file in _files(path)}
    for file, (size, known) in sizes.items():
        if size < known:
            raise CrawlError(
                f"{file} has been cut short: it has {size:,} of its {known:,} bytes. "
                "Restore it from a backup, or move it away to go on without its pages."
            )
    for file, (size, known) in sizes.items():
        whole = _whole_size(file, known) if size > known else size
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
