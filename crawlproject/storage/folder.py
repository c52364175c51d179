"""A crawl's folder: its format version, its lock, and the checks before anything in it is changed."""

import json
import os
import shlex
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from crawlproject import hints
from crawlproject.model import CrawlError
from crawlproject.storage import archive, disk, private_redis, versions
from crawlproject.storage.migrations import FORMAT as FORMAT
from crawlproject.storage.parsing import ParsingFile
from crawlproject.storage.sqlite import SqliteStore

MARKER = "crawl.json"
STATE = "state.sqlite"
ARCHIVE = "archive"
CACHE = "cache"
ORDERS = "orders"
WORKER = "worker-"

ORDERED_BUDGET = "budget_by_order"
"""The note that holds the budget which an order has given the latest run, if any."""

_DATABASE_FILES = ("", "-wal", "-shm")

PAGE_SIZE = 4096  # SQLite's
MAX_VERIFIED_SIZE = 256 << 20  # a larger state would delay each resume by seconds; its damage shows when it is read


class InUse(CrawlError):
    pass


class Damaged(CrawlError):
    """``state.sqlite`` or ``crawl.json`` is missing or damaged."""

    def __init__(self, file: Path, how: str) -> None:
        name = shlex.quote(str(file.parent))
        super().__init__(
            f"{file} is damaged ({how}). Restore the folder from a backup, "
            f"or run `{hints.command('folder')} rebuild {name}`. "
            f"`{hints.command('folder')} verify {name}` lists all that is damaged."
        )


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    """Turn the errors of disks and of SQLite into messages that name the folder."""
    try:
        yield
    except BrokenPipeError:  # the reader of our output has left, which is no fault of the folder
        raise
    except (OSError, sqlite3.OperationalError) as error:
        place = f"the crawl folder {path}" if path else "temporary files"
        raise CrawlError(f"Cannot use {place}: {error}.") from error
    except sqlite3.DatabaseError as error:
        if path is None or type(error) is not sqlite3.DatabaseError:  # its subclasses are faults of ours
            raise
        raise Damaged(path / STATE, str(error)) from error


def check(path: Path) -> bool:
    """Return whether a folder holds a crawl. Raise if it holds one that cannot be opened."""
    state = path / STATE
    if path.is_file():
        raise CrawlError(f"{path} is a file, not a crawl folder.")
    if not (path / MARKER).exists():
        if (path / "requests.queue").exists():
            raise CrawlError(
                f"{path} holds the pickled queue of Scrapy's own scheduler, which cannot be taken over. "
                "Finish that job with Scrapy's scheduler, or choose another folder with CRAWL_DIR."
            )
        if state.exists() or archive.files(path / ARCHIVE):
            raise Damaged(path / MARKER, "it is missing")
        return False
    versions.refuse_newer(path, _format(path), FORMAT)
    if not state.exists() and not (path / ARCHIVE).exists() and _draft(state).exists():
        return False  # the process that was making the folder was killed
    _check_size(state)
    return True


def _check_size(state: Path) -> None:
    if not state.exists():
        raise Damaged(state, "it is missing")
    # SQLite takes an empty file for a new database, and pads a cut last page with zeros. Only its size is
    # looked at: closing the file would drop the locks of this process's other connections to it.
    size = state.stat().st_size
    if size < PAGE_SIZE or (size % PAGE_SIZE and not _has_journal(state)):
        raise Damaged(state, "it has been cut short")


def refuse_newer(path: Path) -> None:
    """Raise if a folder's ``crawl.json`` can be read, and names a format that this version doesn't know."""
    with suppress(Damaged, FileNotFoundError):
        versions.refuse_newer(path, _format(path), FORMAT)


def _format(path: Path) -> int:
    try:
        return int(json.loads((path / MARKER).read_bytes())["format"])
    except (ValueError, KeyError, TypeError):
        raise Damaged(path / MARKER, "it names no format version") from None


def _has_journal(state: Path) -> bool:
    """Return whether commits wait to be moved into the file, because a crawl is running or was killed."""
    try:
        return state.with_name(f"{state.name}-wal").stat().st_size > 0
    except FileNotFoundError:
        return False


def has_workers(notes: Mapping[str, Any]) -> bool:
    """Return whether these are the notes of a worker's folder. ``notes["crawl"]`` is the id that the workers share."""
    return "crawl" in notes


def user_cache() -> Path:
    """Return where readers keep what they derive from folders that they cannot write to. It may start with ``~``."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "scrapy-crawl-strategies")


def sync_journal(path: Path) -> None:
    """Make a folder's commits so far survive a power cut. SQLite holds no lock on this file that closing could drop."""
    disk.sync(path / f"{STATE}-wal")


def _verify(state: Path) -> None:
    """Raise if a database with a journal is damaged. SQLite would miss a cut file, and merge the journal into it."""
    if _has_journal(state) and state.stat().st_size <= MAX_VERIFIED_SIZE:
        with closing(SqliteStore.connect(state, read_only=True)) as store:
            if next(store.select("PRAGMA main.quick_check(1)")) != ("ok",):
                raise Damaged(state, "it fails SQLite's check")


def _draft(file: Path) -> Path:
    return file.with_name(f"{file.name}.new")


def read(path: Path, *, needs_marker: bool = True) -> SqliteStore:
    """Open a folder's last commit for reading. That works while a crawl runs, and on a read-only disk."""
    with explained(path):
        if not needs_marker:
            _check_size(path / STATE)
        elif not check(path):
            raise CrawlError(f"{path} is not a crawl folder: it has no {MARKER}.")
        try:
            return SqliteStore.connect(path / STATE, read_only=True)
        except sqlite3.OperationalError:
            if os.access(path, os.W_OK) or _has_journal(path / STATE):
                raise
            # SQLite cannot make its journal's files here. Without a journal no crawl is running, so none is needed.
            return SqliteStore.connect(path / STATE, read_only=True, immutable=True)


@contextmanager
def reading(path: Path, *, needs_marker: bool = True) -> Iterator[SqliteStore]:
    """Open a folder with :func:`read` for a ``with`` block, and explain the errors raised in it."""
    with closing(read(path, needs_marker=needs_marker)) as store, explained(path):
        yield store


def is_replaced(file: Path) -> bool:
    """Return whether a prune or an erase has done away with an archive file that an earlier commit had."""
    with reading(file.parent.parent) as store:
        return not any(store.select("SELECT 1 FROM archives WHERE name = :name", name=file.name))


@contextmanager
def locked(path: Path, wait: float = 0.0) -> Iterator[None]:
    """Hold the lock of a folder, which lets one process at a time change it. ``wait`` is in seconds."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path / "lock", timeout=wait, thread_local=False))
        except Timeout:
            raise InUse(
                f"{path} is in use by another crawl. Wait for it to end, or choose another CRAWL_DIR."
            ) from None
        yield


def _write_marker(path: Path) -> None:
    with disk.replacing(path / MARKER, _draft(path / MARKER)) as draft:
        draft.write_text(json.dumps({"format": FORMAT}) + "\n")
    disk.sync(path)


def mend_marker(path: Path) -> bool:
    """Write ``crawl.json`` if it is missing or damaged. Return whether it was."""
    try:
        _format(path)
    except (Damaged, FileNotFoundError):
        _write_marker(path)
        return True
    return False


@contextmanager
def drafted_state(path: Path) -> Iterator[Path]:
    """Yield an unused name for a database that is to replace the state. Whatever is left of it is deleted."""
    draft = path / f"{STATE}.rebuilding"

    def delete() -> None:
        for suffix in _DATABASE_FILES:
            Path(f"{draft}{suffix}").unlink(missing_ok=True)

    delete()
    try:
        yield draft
    finally:
        delete()


def replace_state(path: Path, draft: Path) -> Path | None:
    """Make a closed database the folder's state. Return the name under which the old one is kept, if there was one."""
    state = path / STATE
    names = (path / f"{STATE}.damaged-{number}" for number in count(1))
    kept = next(name for name in names if not any(Path(f"{name}{suffix}").exists() for suffix in _DATABASE_FILES))
    disk.sync(draft)
    # The database goes first: without its journal it could pass for sound, and no new one may meet that journal.
    for suffix in _DATABASE_FILES:
        with suppress(FileNotFoundError):
            Path(f"{state}{suffix}").rename(f"{kept}{suffix}")
    _write_marker(path)
    draft.replace(state)
    disk.sync(path)
    return kept if kept.exists() else None


def _refuse_parent_of_workers(path: Path) -> None:
    if private_redis.exists(path) and any(path.glob(f"{WORKER}*")):
        raise CrawlError(
            f"{path} holds a crawl that was made with --workers. Go on with: "
            f"{shlex.join(hints.console_words('continue', path))}"
        )


class Folder:
    """A folder opened for crawling, by one process at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with explained(path), ExitStack() as stack:
            if not (path / "lock").exists():
                check(path)  # before a lock file is left in a folder that is refused
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(path))
            if not check(path):
                _refuse_parent_of_workers(path)
                self._create()
            _verify(path / STATE)
            self.store = SqliteStore.connect(path / STATE)
            stack.callback(self.store.close)
            archive.mend(path / ARCHIVE, self.store)
            if _format(path) < FORMAT:
                _write_marker(path)  # first, so that no older release ever writes to the new tables
            self.store.migrate()
            self.parsing = stack.enter_context(closing(ParsingFile(path / "parsing")))
            self.close = stack.pop_all().close

    def _create(self) -> None:
        """Make the files of a new crawl, in such an order that :func:`check` calls the folder new after any kill."""
        state = self.path / STATE
        _draft(state).write_bytes(b"")  # SQLite drops the journal of an empty file
        SqliteStore.connect(_draft(state), create=True).close()
        _write_marker(self.path)
        _draft(state).replace(state)

    def sync_commits(self) -> None:
        """Make the commits so far survive a power cut. Any thread may call it, while the store is in use."""
        try:  # SQLite locks other files than this one, so closing it drops no lock
            descriptor = os.open(self.path / f"{STATE}-wal", os.O_RDWR)
        except FileNotFoundError:  # as after VACUUM INTO: without that journal, SQLite syncs each commit itself
            return
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
