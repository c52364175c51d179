"""Opens one crawl folder, or several, as one store."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from xxhash import xxh3_64, xxh3_64_hexdigest

from crawlproject.maintenance import merging
from crawlproject.model import CrawlError
from crawlproject.results import folders
from crawlproject.results.sites import StoredSites
from crawlproject.storage import disk, folder
from crawlproject.storage.archive_index import Record
from crawlproject.storage.sqlite import SqliteStore

SENT = "sent"
"""The folder that remembers what exports have sent. Unlike the cache, it cannot be made again."""

# Every commit changes one of these. Files' times would not do: they change a moment before a commit can be read.
_VERSION_QUERIES = (
    "SELECT * FROM meta",
    "SELECT * FROM runs",
    "SELECT * FROM hosts",
    "SELECT * FROM sites",
    "SELECT * FROM archives",
    "SELECT id, checksum FROM log",
    "SELECT id, time FROM visits ORDER BY id DESC LIMIT 1",
    "SELECT count(*), max(time) FROM robots",
)


class Rewritten(CrawlError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} has been pruned or erased while it was being read. Read it again.")


class Source:
    """The store that results are read from: a single crawl's own, or a merged copy of several folders or a worker's."""

    def __init__(self, paths: Sequence[Path], *, merges: bool = True) -> None:
        """Unless it ``merges``, the path is one folder, which is read as it is even if it is a worker's."""
        self.folders = folders.find(paths)
        self.path = paths[0]
        """The folder that messages name."""
        self._newer: Source | None = None
        self._is_list = len(paths) > 1
        with ExitStack() as self._stack, folder.explained(self.path):
            self.store = self._stack.enter_context(closing(folder.read(self.folders[0])))
            self.is_merged = merges and (len(self.folders) > 1 or folder.has_workers(self.store.notes()))
            if self.is_merged:
                self.store.close()
                self.store = self._stack.enter_context(closing(self._merged()))
            self._stack = self._stack.pop_all()

    def close(self) -> None:
        if self._newer:
            self._newer.close()
        self._stack.close()

    def following(self, number: int) -> "Source | None":
        """Return a later commit that knows where a record of a replaced file is now, or ``None`` if it is gone."""
        if self.is_merged:  # it has numbers of its own
            return None
        query = "SELECT key FROM records WHERE rowid = :number"
        own = list(self.store.select(query, number=number))
        if self._newer is None or not self._newer._has_files_of(number):
            if self._newer:
                self._newer.close()
            self._newer = Source(self.folders)
        return self._newer if list(self._newer.store.select(query, number=number)) == own else None

    def _has_files_of(self, number: int) -> bool:
        query = """SELECT archive FROM records
            WHERE rowid = :number OR rowid = (SELECT payload FROM records WHERE rowid = :number)"""
        return all(self.file(Record(name, 0, 0)).exists() for (name,) in self.store.select(query, number=number))

    def file(self, record: Record) -> Path:
        """Return the archive file that holds a record."""
        number, name = merging.place(record) if self.is_merged else (0, record.archive)
        return self.folders[number] / folder.ARCHIVE / Path(name).name

    @cached_property
    def sites(self) -> StoredSites:
        return StoredSites(self.store, lambda: self.store.load().table())

    @cached_property
    def version(self) -> str:
        """A value that changes whenever any folder commits, and so tells whether a derived file is up to date."""
        return str(self.store.meta()["merged"]) if self.is_merged else _version(self.store)

    @cached_property
    def cache(self) -> Path:
        """A folder for files that are derived from just these folders. Other readers may be using it too.

        It is with the crawl if that can be written to, else in the user's cache, else it lasts until :meth:`close`.
        """
        name = _digest([path.resolve() for path in self.folders])
        own = self.folders[0] / folder.CACHE / name if self._is_list else self.path / folder.CACHE
        users = folder.user_cache()
        for path, mode in ((own, 0o777), (users / name, 0o700)):
            with suppress(OSError, RuntimeError):  # the latter for a user without a home
                place = path.expanduser()
                place.mkdir(mode, parents=True, exist_ok=True)
                if all(os.access(file, os.R_OK | os.W_OK) for file in (place, *place.glob("*.lock"))):
                    return place
        return Path(self._stack.enter_context(TemporaryDirectory(prefix="crawl-results-")))

    def _merged(self) -> SqliteStore:
        # Snapshots are taken under the lock, so that a reader that has waited doesn't put back an older state.
        with FileLock(self.cache / "merged.lock"), ExitStack() as stack:
            stores = [stack.enter_context(closing(folder.read(path))) for path in self.folders]
            versions = []
            for path, store in zip(self.folders, stores, strict=True):
                with folder.explained(path):
                    versions.append(_version(store))
            version = _digest([merging.FORMAT, folder.FORMAT, *versions])
            file, draft = self.cache / f"merged-{version}.sqlite", self.cache / "merged-draft.sqlite"
            with suppress(sqlite3.DatabaseError):  # it is missing or damaged
                return SqliteStore.connect(file, read_only=True, immutable=True)
            for old in self.cache.glob("merged-*.sqlite*"):
                with suppress(OSError):  # on Windows, while another reader has it open
                    old.unlink()
            with disk.replacing(file, draft):
                merging.merge(dict(zip(self.folders, stores, strict=True)), draft, version)
            return SqliteStore.connect(file, read_only=True, immutable=True)


@contextmanager
def opened(paths: Iterable[str | Path]) -> Iterator[Source]:
    """Open folders for a ``with`` block, and explain the errors raised in it."""
    with closing(Source([Path(path).expanduser() for path in paths])) as source, folder.explained(source.path):
        yield source


def _version(store: SqliteStore) -> str:
    digest = xxh3_64()
    for query in _VERSION_QUERIES:
        digest.update(repr(list(store.select(query))).encode())
    return digest.hexdigest()


def _digest(parts: Sequence[object]) -> str:
    return xxh3_64_hexdigest(ascii([str(part) for part in parts]).encode())
