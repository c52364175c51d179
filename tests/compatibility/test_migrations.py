"""A format-1 folder is read as it is, and upgraded by a crawl. A kill at any point of that loses nothing."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from crawlproject import open_crawl
from crawlproject.model import FaultKind, Reason, State
from crawlproject.results.source import opened
from crawlproject.storage import folder, migrations
from crawlproject.storage.migrations import Column, Migration
from crawlproject.storage.sqlite import SqliteStore
from tests.compatibility.stored import HERE
from tests.results.test_workers import unprivileged

TIMEOUT = "DownloadTimeoutError: Getting http://a.test{} took longer than 1.5 seconds"
TLS = "[('SSL routines', '', 'certificate verify failed')]"
MISLEADING = ["/gift-certificates", "/CertificateError", "/a/robots.txt", "/robots.txt.bak", "?/robots.txt"]
MISLEADING += ["/ConnectionRefusedError", "/CannotResolveHostError", f"/{TLS}"]
# The details are those that format 1's release wrote.
ERRORS = [
    ("CannotResolveHostError: DNS lookup failed: no results for hostname lookup: a.test", FaultKind.NO_SUCH_HOST),
    ("DownloadConnectionRefusedError: Connection was refused by other side: 111", FaultKind.CONNECTION_REFUSED),
    (f"DownloadFailedError: {TLS}", FaultKind.BAD_CERTIFICATE),
    ("DownloadFailedError: VerificationError(errors=[DNSMismatch(", FaultKind.BAD_CERTIFICATE),
    (TIMEOUT.format("/robots.txt"), FaultKind.ROBOTS_UNREADABLE),
    *((TIMEOUT.format(path), FaultKind.TIMEOUT) for path in MISLEADING),
    *((f"DownloadFailedError: http://a.test{path}", FaultKind.OTHER) for path in MISLEADING),
]
VISITS = [
    *((Reason.DOWNLOAD_ERROR, *error) for error in ERRORS),
    (Reason.POST_FAILED, TIMEOUT.format("/"), FaultKind.TIMEOUT),
    (Reason.POST_FAILED, "HTTP 500", None),
    (Reason.BAD_REDIRECT, "redirect to mailto:a@b.test, which is not a web address", FaultKind.OTHER_SCHEME),
    (Reason.BAD_REDIRECT, "redirect to http://[x/mailto:, which is not a web address", None),
    (Reason.SPIDER_ERROR, "TimeoutError: in a callback", None),
    (Reason.REDIRECTED, "http://a.test/CannotResolveHostError", None),
]
FAULTS = [fault for _, _, fault in VISITS]


def old_folder(path, fixture="folder-1"):
    """Copy a fixture, and add VISITS as format 1 did. Return the connection, as a running crawl would hold it."""
    shutil.copytree(HERE / fixture, path)
    db = sqlite3.connect(path / "state.sqlite")
    with db:
        query = f"INSERT INTO visits VALUES (NULL, 0, 2, 2e9, {State.FAILED}, ?, ?, NULL, 'added', '', 0, '', 0, NULL)"
        db.executemany(query, [visit[:2] for visit in VISITS])
    return db


def faults(path):
    with opened([path]) as source:
        return [fault for (fault,) in source.store.select("SELECT fault FROM visits WHERE title = 'added' ORDER BY id")]


def stored(path):
    return [(path / name).read_bytes() for name in ("crawl.json", "state.sqlite")]


def schema(store):
    return sorted(store.select("SELECT name, sql FROM sqlite_master"))


@pytest.mark.parametrize("fixture", ["folder-1", "redis-1/worker-1"])
def test_a_reader_changes_nothing_and_sees_what_the_upgrade_stores(tmp_path, fixture):
    path = tmp_path / "old"
    old_folder(path, fixture).close()
    before = stored(path)
    assert faults(path) == FAULTS
    assert stored(path) == before

    shutil.rmtree(path / "cache", ignore_errors=True)
    with closing(folder.Folder(path)) as upgraded, closing(SqliteStore.temporary()) as new:
        assert schema(upgraded.store) == schema(new)
    assert stored(path)[0] == b'{"format": %d}\n' % folder.FORMAT
    assert faults(path) == FAULTS


def test_an_old_crawl_goes_on_beside_a_reader(tmp_path):
    with closing(old_folder(tmp_path / "old")) as crawl, folder.reading(tmp_path / "old") as reader:
        with crawl:
            crawl.execute("INSERT INTO visits SELECT NULL, 0, 2, 2e9, 6, 43, '', NULL, 'added', '', 0, '', 0, NULL")
        assert faults(tmp_path / "old") == [*FAULTS, FaultKind.TOO_LARGE]
        assert next(reader.latest_visits(0))["fault"] is None


def test_an_old_folder_is_read_on_a_read_only_disk():
    with TemporaryDirectory() as name:  # pytest's own folders are closed to other users
        old_folder(path := Path(name, "old")).close()
        for file in (path.parent, path, *path.rglob("*")):
            file.chmod(0o555)
        with unprivileged():
            assert faults(path) == FAULTS


KILLED = """
import os, sqlite3, sys
from pathlib import Path
from crawlproject.storage.folder import Folder

def connect(*args, connect=sqlite3.connect, **options):
    db = connect(*args, **options)
    db.execute("PRAGMA cache_size = 1")
    db.set_trace_callback(lambda statement: statement.startswith(sys.argv[2]) and os._exit(9))
    return db

sqlite3.connect = connect
Folder(Path(sys.argv[1]))
"""


@pytest.mark.parametrize("statement", ["BEGIN IMMEDIATE", "UPDATE", "COMMIT"])
def test_a_kill_during_the_upgrade_loses_nothing(tmp_path, statement):
    old_folder(path := tmp_path / "old").close()
    env = os.environ | {"PYTHONPATH": str(HERE.parent.parent)}
    assert subprocess.run([sys.executable, "-c", KILLED, path, statement], env=env, timeout=60).returncode == 9
    assert stored(path)[0] != stored(HERE / "folder-1")[0]  # so the old release now refuses it
    assert faults(path) == FAULTS
    folder.Folder(path).close()
    assert faults(path) == FAULTS


def test_later_formats_can_add_tables_columns_and_indexes(tmp_path, monkeypatch):
    old_folder(path := tmp_path / "old").close()
    later = [
        Migration(["extras (url INTEGER)"], [Column("visits", "is_slow", "INTEGER", f"fault = {FaultKind.TIMEOUT}")]),
        Migration(columns=[Column("extras", "text", "TEXT")], indexes=["slow_visits ON visits (is_slow)"]),
    ]
    monkeypatch.setattr(migrations, "MIGRATIONS", migrations.MIGRATIONS + later)
    for _ in ("as it is", "upgraded"):
        with folder.reading(path) as store:
            assert list(store.select("SELECT url, text FROM extras")) == []
            assert list(store.select("SELECT sum(is_slow) FROM visits")) == [(FAULTS.count(FaultKind.TIMEOUT),)]
        with open_crawl(path) as results:
            assert len(list(results.urls())) == 15
        folder.Folder(path).close()
