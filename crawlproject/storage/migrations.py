"""The changes from each folder format to the next.

To change the format, append a :class:`Migration` and write the new fixture with ``tests/compatibility/stored.py``.
A new database starts with format 1's tables and takes the same steps as an old one, so the two cannot differ.
A database records its own format in SQLite's ``user_version``, which commits together with the change.
"""

import re
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from crawlproject.model import FaultKind, Reason
from crawlproject.storage import delivery_tables, inherited, versions


class Column(NamedTuple):
    """A column that is added to a table. A reader of an older folder sees that table as a view, without ``rowid``."""

    table: str
    name: str
    type: str
    old_value: str = "NULL"
    """An SQL expression for its value in the rows that were written before."""


class Migration(NamedTuple):
    """What one format adds to the one before. New tables start empty."""

    tables: Sequence[str] = ()
    """Each as it would follow ``CREATE TABLE``."""
    columns: Sequence[Column] = ()
    indexes: Sequence[str] = ()
    """Each as it would follow ``CREATE INDEX``."""


# Most visits have no reason, and need no call into Python.
_OLD_FAULT = "CASE WHEN reason THEN format_1_fault(reason, detail) END"
# The records that hold rendered pages, each with the record of the response that it was rendered from.
_RENDERINGS = "renderings (record INTEGER PRIMARY KEY, response INTEGER NOT NULL)"
MIGRATIONS = [
    Migration(  # format 2
        tables=[*delivery_tables.TABLES, _RENDERINGS, inherited.TABLE],
        columns=[
            Column("visits", "fault", "INTEGER", _OLD_FAULT),
            Column("payloads", "checksum", "INTEGER"),
            Column("copies", "is_rendered", "INTEGER NOT NULL DEFAULT 0", "0"),
        ],
        indexes=[*delivery_tables.INDEXES],
    ),
]
FORMAT = 1 + len(MIGRATIONS)


def migrate(db: sqlite3.Connection) -> None:
    """Bring a database to the latest format in one transaction, so that a kill leaves it as it was."""
    if not (pending := _pending(db)):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        for migration in pending:
            for table in migration.tables:
                db.execute(f"CREATE TABLE {table}")
            for table, name, kind, old_value in migration.columns:
                db.execute(f"ALTER TABLE {table} ADD COLUMN {name} {kind}")
                db.execute(f"UPDATE {table} SET {name} = {old_value} WHERE ({old_value}) IS NOT NULL")
            for index in migration.indexes:
                db.execute(f"CREATE INDEX {index}")
        db.execute(f"PRAGMA user_version = {1 + len(MIGRATIONS)}")


def overlay(db: sqlite3.Connection) -> None:
    """Let a read-only connection see the latest format, through temporary tables and views. The file is not changed."""
    queries: dict[str, str] = {}
    for migration in _pending(db):
        for table in migration.tables:
            db.execute(f"CREATE TEMP TABLE {table}")
        for table, name, kind, old_value in migration.columns:
            if db.execute("SELECT 1 FROM sqlite_temp_master WHERE name = ?", (table,)).fetchone():
                db.execute(f"ALTER TABLE {table} ADD COLUMN {name} {kind}")
            else:
                queries[table] = f"SELECT *, {old_value} AS {name} FROM ({queries.get(table, f'main.{table}')})"
    for table, query in queries.items():
        db.execute(f"CREATE TEMP VIEW {table} AS {query}")  # SQLite looks among the temporary names first


def _pending(db: sqlite3.Connection) -> Sequence[Migration]:
    """Return the migrations that a database lacks, and define the SQL functions that they call."""
    db.create_function("format_1_fault", 2, _format_1_fault, deterministic=True)
    version = versions.of_database(db) or 1  # format 1 did not set it
    versions.refuse_newer("The crawl's state", version, 1 + len(MIGRATIONS))
    return MIGRATIONS[version - 1 :]


# Format 1 stored an error as "TypeName: message". Each pattern starts at the name and admits only the fixed words
# that a library puts right after it, so a URL later in the message cannot match.
_DOWNLOAD_ERRORS = {
    FaultKind.NO_SUCH_HOST: r"CannotResolveHostError\b",
    FaultKind.CONNECTION_REFUSED: r"(Download)?ConnectionRefusedError\b",
    FaultKind.NO_CONNECTION: r"(Connect|NoRoute|ConnectBind)Error\b",
    FaultKind.BAD_CERTIFICATE: r"(DownloadFailedError: )?(VerificationError|CertificateError|SSLCertVerificationError"
    r"|\[SSL: CERTIFICATE_VERIFY_FAILED|\[\('SSL routines', '\w*', 'certificate verify failed')",
    FaultKind.ROBOTS_UNREADABLE: r"DownloadTimeoutError: Getting https?://[^/?\s]+/robots\.txt took ",
    FaultKind.TIMEOUT: r"\w*(Timeout|TimedOut)Error\b",
    FaultKind.OTHER: "",
}
_FORMAT_1_FAULTS = {
    Reason.DOWNLOAD_ERROR: _DOWNLOAD_ERRORS,
    Reason.POST_FAILED: _DOWNLOAD_ERRORS | {FaultKind.OTHER: r"(?!HTTP \d)"},
    Reason.PRIVATE_ADDRESS: {FaultKind.ADDRESS_REFUSED: ""},
    Reason.TOO_LARGE: {FaultKind.TOO_LARGE: ""},
    Reason.BAD_REDIRECT: {
        FaultKind.TOO_MANY_REDIRECTS: "max redirections",
        FaultKind.OTHER_SCHEME: r"redirect to (?!https?:)[\w+.-]+:",
    },
}


def _format_1_fault(reason: Reason, detail: str) -> int | None:
    patterns = _FORMAT_1_FAULTS.get(reason, {})
    return next((int(kind) for kind, pattern in patterns.items() if re.match(pattern, detail)), None)
