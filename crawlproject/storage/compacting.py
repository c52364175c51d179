"""Tells when a crawl's database wastes space, and gives that back."""

import sqlite3
from contextlib import closing

from crawlproject.frontier.table import UrlTable
from crawlproject.model import CrawlError
from crawlproject.storage.sqlite import SqliteStore


def has_long_log(store: SqliteStore, table: UrlTable) -> bool:
    """Return whether the log is several times the size of the table that it holds."""
    [(size,)] = store.select("SELECT coalesce(sum(length(rows)), 0) FROM log")
    return bool(size > 4 * table.size * (4 + sum(column.itemsize for column in table.columns.values())))


def is_half_empty(store: SqliteStore) -> bool:
    [(free,)] = store.select("PRAGMA freelist_count")
    [(pages,)] = store.select("PRAGMA page_count")
    return bool(2 * free >= pages)


def vacuum(store: SqliteStore) -> bool:
    """Write the file anew, without a trace of deleted rows. Return false if a reader still holds the old pages."""
    _check_vacuum()
    store.commit_changes()
    store.change("VACUUM")
    [(is_busy, _, _)] = store.select("PRAGMA wal_checkpoint(TRUNCATE)")
    return not is_busy


def _check_vacuum() -> None:
    """Raise unless VACUUM keeps the records' numbers. SQLite does so in a table with an index, but promises nothing."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("CREATE TABLE t (a); CREATE INDEX i ON t (a); INSERT INTO t (rowid) VALUES (7); VACUUM")
        if db.execute("SELECT rowid FROM t").fetchone() != (7,):
            raise CrawlError(
                f"SQLite {sqlite3.sqlite_version} would renumber the archive's index. Use another version."
            )
