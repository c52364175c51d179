"""The folder's own record of its mark and its files. It is on disk, so memory does not grow with the site."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from crawlproject.model import CrawlError
from crawlproject.storage import versions

FOLDER = ".crawlproject"
FORMAT = 1
"""Of the state, and of the files' names and checksums."""

_SCHEMA = """
CREATE TABLE IF NOT EXISTS export (mark TEXT, options TEXT);
CREATE TABLE IF NOT EXISTS files (
    path TEXT PRIMARY KEY, checksum TEXT, stamp TEXT, is_doubted INTEGER DEFAULT 0
) WITHOUT ROWID;
"""


class Entry(NamedTuple):
    path: str
    checksum: str
    stamp: str
    """The file's size and time when it was written, or "" if something of the user's was in its way."""


class State:
    def __init__(self, database: sqlite3.Connection, draft: Path) -> None:
        self._database = database
        self.draft = draft

    def mark(self, options: str) -> str | None:
        """Return the last export's mark, if that export ended and had these options."""
        row = self._database.execute("SELECT mark FROM export WHERE options = ?", (ascii(options),)).fetchone()
        return row[0] if row else None

    def begin(self) -> None:
        """Forget the mark before any file changes, so that a run that is killed leaves none."""
        self._database.execute("DELETE FROM export")
        self._database.commit()

    def commit(self, mark: str | None, options: str) -> None:
        self._database.execute("INSERT INTO export VALUES (?, ?)", (mark, ascii(options)))
        self._database.commit()

    def entries(self) -> Iterator[Entry]:
        return map(Entry._make, self._database.execute("SELECT path, checksum, stamp FROM files"))

    def note(self, entry: Entry) -> None:
        self._database.execute("REPLACE INTO files (path, checksum, stamp) VALUES (?, ?, ?)", entry)

    def forget(self, path: str) -> None:
        self._database.execute("DELETE FROM files WHERE path = ?", (path,))

    def is_listed(self, path: str) -> bool:
        return any(self._database.execute("SELECT 1 FROM files WHERE path = ?", (path,)))

    def was_written(self, path: str) -> bool:
        return any(self._database.execute("SELECT 1 FROM files WHERE path = ? AND stamp != ''", (path,)))

    def blocked(self) -> Iterator[str]:
        return (path for (path,) in self._database.execute("SELECT path FROM files WHERE stamp = ''"))

    def doubt_all(self) -> None:
        """Doubt that each file still has a page, until it is noted again."""
        self._database.execute("UPDATE files SET is_doubted = 1")

    def doubted(self) -> Iterator[str]:
        return (path for (path,) in self._database.execute("SELECT path FROM files WHERE is_doubted"))

    def forget_doubted(self) -> None:
        self._database.execute("DELETE FROM files WHERE is_doubted")


@contextmanager
def opened(root: Path) -> Iterator[State]:
    """Lock a folder against other exports, and open its state. A damaged state is started anew."""
    folder = root / FOLDER
    path, lock, draft = folder / "mirror.sqlite", folder / "mirror.lock", folder / "mirror.part"
    for own in (folder, path, lock):
        if own.is_symlink():
            raise CrawlError(f"{own} is a link, where the export keeps its state. Remove it.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(lock, timeout=0):
            draft.unlink(missing_ok=True)
            if not _is_sound(path):
                path.unlink()
            with closing(sqlite3.connect(path)) as database:
                versions.stamp_database(root, database, FORMAT)
                database.executescript(_SCHEMA)
                yield State(database, draft)
    except Timeout:
        raise CrawlError(f"Another export is writing to {root}. Wait until it has ended.") from None
    except sqlite3.Error as error:
        raise CrawlError(f"Cannot write {path}: {error}.") from error


def _is_sound(path: Path) -> bool:
    with closing(sqlite3.connect(path)) as database:
        try:
            return bool(database.execute("PRAGMA quick_check").fetchone() == ("ok",))
        except sqlite3.DatabaseError:
            return False
