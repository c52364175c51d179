"""Copies the folders' tables into one store, with their ids replaced."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import accumulate, compress, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.store import Batch, Run
from crawlproject.maintenance.merging import timeline
from crawlproject.maintenance.merging.parts import NewIds, Part
from crawlproject.maintenance.merging.rows import merge_urls
from crawlproject.model import CrawlError, Mode
from crawlproject.storage import denials, folder
from crawlproject.storage.archive_index import Record
from crawlproject.storage.schema import create_tables
from crawlproject.storage.sqlite import SqliteStore

FORMAT = 4
"""Raise it when a merge gives another result, so that cached ones are made again."""
CHUNK = 5000

Columns = dict[str, Sequence[Any]]


def merge(stores: Mapping[Path, SqliteStore], file: Path, version: str) -> None:
    """Write the merged store to ``file``. It is only for reading, so it lacks what a crawl needs to resume."""
    parts = []
    for path, store in stores.items():
        with folder.explained(path):
            parts.append(Part(path, store))
    runs, run_ids = timeline.number_runs(parts)
    visit_ids = timeline.number_visits(parts)
    table, sites, url_ids, kept = merge_urls(parts, visit_ids)
    ids = list(map(NewIds, run_ids, visit_ids, timeline.number_records(parts), url_ids))
    read_last, changes = timeline.reconcile(parts, runs, ids)

    try:
        with closing(sqlite3.connect(file)) as db:
            db.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -65536")
            create_tables(db, journal="OFF")
            for n, part in enumerate(parts):
                _Copier(db, part, ids[n], kept[n]).copy(n, read_last[n], changes[n])
            meta = _meta(parts, ids, runs) | {"urls": table.size, "merged": version}
            last = runs[-1] if runs else Run(0, Mode.CONTINUE, 0, None, "")
            SqliteStore(db).commit(
                Batch(meta, table.dirty_rows(complete=True), dict(enumerate(sites)), _hosts(parts), last)
            )
            db.execute("DELETE FROM runs")
            db.executemany("INSERT INTO runs VALUES (?, ?, ?, ?, ?)", runs)
            db.commit()
    except sqlite3.OperationalError as error:
        raise CrawlError(f"Cannot merge the folders into {file.parent}: {error}.") from error


def place(record: Record) -> tuple[int, str]:
    """Return the index of the folder that holds a merged record, and the name of its file there."""
    number, _, name = record.archive.partition("/")
    return int(number), name


def _meta(parts: Sequence[Part], ids: Sequence[NewIds], runs: Sequence[Run]) -> dict[str, Any]:
    """Return the merged ``meta``, with the settings of the folder that was written last."""
    meta = dict(parts[max(range(len(ids)), key=lambda n: (ids[n].runs.max(), ids[n].visits.max()))].meta)
    meta["notes"] = meta.get("notes", {}) | {denials.NOTE: list(_denials(parts, ids))}
    if runs:
        run = runs[-1]
        meta |= {"run": run.id, "mode": run.mode, "started": run.started, "ended": run.ended is not None}
        meta["open"] = run.ended is None and any(part.meta.get("open") for part in parts)
    return meta


def _denials(parts: Sequence[Part], ids: Sequence[NewIds]) -> Iterator[denials.Denial]:
    """Yield every folder's denials. Each holds for its whole crawl, also for the pages of a worker that is away."""
    runs = defaultdict[str, set[int]](set)
    for part, new in zip(parts, ids, strict=True):
        runs[part.crawl].update(new.runs.item(run.id) for run in part.runs)
    for part, new in zip(parts, ids, strict=True):
        for denial in denials.read(part.store):
            yield denial._replace(run=new.runs.item(denial.run), crawl_runs=sorted(runs[part.crawl]))


def _hosts(parts: Sequence[Part]) -> dict[str, dict[str, Any]]:
    """Return each host's latest state. Its counts move with it from worker to worker, so those are the highest."""
    known = (host for part in parts for host in part.hosts.items())
    return dict(sorted(known, key=lambda host: (host[1]["fetched"], host[1]["contact"])))


class _Copier:
    """Copies one folder's tables. Columns are found by name, and those that hold no id are copied unchanged."""

    def __init__(self, db: sqlite3.Connection, part: Part, ids: NewIds, kept: NDArray[np.bool_]) -> None:
        self._db = db
        self._part = part
        self._ids = ids
        self._kept = kept

    def copy(self, number: int, read_last: NDArray[np.bool_], changes: NDArray[np.int8]) -> None:
        (runs, visits, records, urls), kept = self._ids, self._kept
        prefix = f"'{number}/' ||"  # of archive files' names; see place()
        self._copy("urls", kept, id=urls)
        self._copy("requests", kept, url=urls)
        self._copy("signatures", kept, url=urls, similar=urls)
        self._copy("copies", kept, url=urls, run=runs, visit=visits)
        self._copy("fragments", kept, url=urls)
        self._copy("payloads", None, record=records)
        self._copy("renderings", None, record=records, response=records)
        for chunk in self._read("SELECT * FROM visits"):
            chunk["change"] = _mapped(chunk["id"], changes)
            self._write("visits", chunk, id=visits, url=urls, run=runs, record=records)
        for chunk in self._read("SELECT * FROM links"):
            chunk["current"] = (read_last[list(chunk["source"])] * np.array(chunk["current"])).tolist()
            chunk["targets"] = _mapped_blobs(chunk["targets"], urls)
            self._write("links", chunk, visit=visits, source=urls)
        for chunk in self._read(f"SELECT rowid, key, {prefix} archive AS archive, start, size, payload FROM records"):
            self._write("records", chunk, rowid=records, payload=records)
        for chunk in self._read(f"SELECT {prefix} name AS name, size FROM archives"):
            self._write("archives", chunk)
        self._copy_robots()
        self._copy_rules()

    def _copy_robots(self) -> None:
        query = "SELECT 1 FROM robots WHERE origin = ? AND time >= ?"
        for chunk in self._read("SELECT * FROM robots"):
            files = zip(chunk["origin"], chunk["time"], strict=True)
            newer = np.array([self._db.execute(query, file).fetchone() is None for file in files])
            self._write("robots", _only(chunk, newer), run=self._ids.runs)

    def _copy_rules(self) -> None:
        """Copy the rules that withhold a kept URL. A folder's other rules may be outdated."""
        part, causes = self._part, set[int]()
        for chunk in self._read("SELECT withheld.* FROM withheld JOIN lessons ON key = cause"):
            kept = _only(chunk, self._kept[list(chunk["url"])])
            causes.update(kept["cause"])
            self._write("withheld", kept, url=self._ids.urls)
        for cause in causes:
            entries = part.store.select("SELECT key, state FROM lessons WHERE key = :key", key=cause)
            self._db.executemany("REPLACE INTO lessons VALUES (?, ?)", entries)

    def _copy(self, table: str, kept: NDArray[np.bool_] | None, **ids: NDArray[Any]) -> None:
        """Copy a table, replacing ``ids``. ``kept`` chooses rows by their first column."""
        for chunk in self._read(f"SELECT * FROM {table}"):
            self._write(table, chunk if kept is None else _only(chunk, kept[list(next(iter(chunk.values())))]), **ids)

    def _read(self, query: str) -> Iterator[Columns]:
        with folder.explained(self._part.path):
            cursor: Any = self._part.store.select(query)
            names = [column[0] for column in cursor.description]
            while rows := list(islice(cursor, CHUNK)):
                yield dict(zip(names, zip(*rows, strict=True), strict=True))

    def _write(self, table: str, chunk: Columns, **ids: NDArray[Any]) -> None:
        columns = [_mapped(values, ids[name]) if name in ids else values for name, values in chunk.items()]
        query = f"REPLACE INTO {table} ({', '.join(chunk)}) VALUES ({', '.join('?' * len(chunk))})"
        self._db.executemany(query, zip(*columns, strict=True))


def _only(chunk: Columns, kept: NDArray[np.bool_]) -> Columns:
    flags = kept.tolist()
    return {name: list(compress(values, flags)) for name, values in chunk.items()}


def _mapped(values: Sequence[int | None], ids: NDArray[Any]) -> list[int | None]:
    """Replace ids by new ones. A run that a folder only heard of from another worker keeps its number."""
    size, item = len(ids), ids.item
    return [value if value is None or value >= size else item(value) for value in values]


def _mapped_blobs(blobs: Sequence[bytes], ids: NDArray[Any]) -> list[bytes]:
    joined = ids[np.frombuffer(b"".join(blobs), "<i4")].astype("<i4").tobytes()
    return [joined[start:end] for start, end in pairwise(accumulate(map(len, blobs), initial=0))]
