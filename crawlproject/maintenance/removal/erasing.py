"""Erases URLs and sites from a folder.

They are listed in ``erased.json`` first. Every later step can be repeated, so :func:`finish` mends a kill.
"""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from crawlproject.formats import urls
from crawlproject.frontier.erasing import erase_rows, forget_requests
from crawlproject.frontier.store import Batch
from crawlproject.maintenance.removal.erased_records import ErasedRecords
from crawlproject.maintenance.removal.rewriting import Writable
from crawlproject.model import ERASED, Change, CrawlError, Reason, State, Visit
from crawlproject.storage import compacting, erasures, folder
from crawlproject.storage.erasures import Erasures
from crawlproject.storage.sqlite import SqliteStore

_IDS = "(SELECT value FROM json_each(:ids))"
_BY_URL = {
    "links": "source",
    "copies": "url",
    "requests": "url",
    "fragments": "url",
    "inherited": "url",
    "signatures": "url",
    "filed": "url",
    "withheld": "url",
}
# Marks need to know when a page was in an export, so its visits stay without their content.
_BARE_VISITS = f"""UPDATE visits SET title = '', detail = '{ERASED}', content_type = '', size = 0, record = NULL,
    robots = CASE WHEN instr(' ' || robots || ' ', ' noindex ') THEN 'noindex' ELSE '' END
    WHERE url IN {_IDS}"""
_NOT_ENDED = f"""SELECT url FROM visits WHERE id IN (SELECT max(id) FROM visits WHERE url IN {_IDS} GROUP BY url)
    AND reason != {Reason.ERASED}"""
_PLAIN_META = {"depth", "rule", "is_start_request", "download_slot"}


class StillRead(CrawlError):
    """All is erased but the old pages of SQLite's file, which a reader still needs."""


class Erase:
    """Finds what a folder holds of some URLs and sites. Raises if it could not erase all of that."""

    def __init__(self, path: Path, store: SqliteStore, wanted: Erasures) -> None:
        self._store = store
        self._wanted = wanted
        self.urls = {url_id: url for url_id, url in enumerate(store.urls()) if wanted.covers(url)}
        self._ids = json.dumps(list(self.urls))
        query = f"SELECT count(*) FROM visits WHERE url IN {_IDS} AND detail != '{ERASED}'"
        self.visits: int = next(store.select(query, ids=self._ids))[0]
        self.items = self._waiting_items(path)
        self._table = store.load().table()
        self.requests = self._requests_with_data()
        """The other URLs whose stored requests carry data from an erased page."""
        self.records = ErasedRecords(path, store, wanted, self.urls.values())

    def _waiting_items(self, path: Path) -> list[int]:
        found = []
        for number, text in self._store.select("SELECT id, item FROM waiting_items"):
            url = _fields(json.loads(text)).get("url")
            if isinstance(url, str) and self._wanted.covers(url):
                found.append(number)
            elif not isinstance(url, str) and self.visits:
                raise CrawlError(
                    f"Items wait in {path} that have no field 'url', so they may come from those pages. "
                    "Run the crawl to its end, which delivers them, and erase then."
                )
        return found

    def _requests_with_data(self) -> list[int]:
        found = []
        children = np.flatnonzero(np.isin(self._table.parent[: self._table.size], list(self.urls))).tolist()
        query = f"SELECT url, request FROM requests WHERE url IN {_IDS}"
        for url_id, text in self._store.select(query, ids=json.dumps(children)):
            request = json.loads(text)
            meta = [name for name in set(request.get("meta", ())) - _PLAIN_META if not name.startswith("_crawl")]
            if url_id not in self.urls and (meta or request.get("cb_kwargs") or request.get("body")):
                found.append(url_id)
        return found

    def carry_out(self, target: Writable, now: float) -> None:
        self._erase_state(now)
        target.commit()
        self.records.remove(target)
        for file in target.path.glob(f"{folder.STATE}.*"):  # what rebuilds have left
            if file.name.startswith((f"{folder.STATE}.damaged-", f"{folder.STATE}.rebuilding")):
                file.unlink()
        is_clean = compacting.vacuum(self._store)
        # Only now, when no search of the old state can be making an index. Workers have theirs in their parent.
        parents = [target.path.resolve().parent] if folder.has_workers(self._store.notes()) else []
        _delete_caches([target.path, *parents])
        if not is_clean:
            raise StillRead(
                f"The erase is not finished: another process is reading {target.path}, so old text is still in "
                f"{folder.STATE}. Once that has ended, the same command or the next crawl finishes it."
            )

    def _erase_state(self, now: float) -> None:
        store, table, ids = self._store, self._table, self._ids
        meta = store.meta()
        store.change(_BARE_VISITS, ids=ids)
        run = meta["run"] + meta["ended"]  # so that it comes after the last run, for `--since`
        for (url_id,) in list(store.select(_NOT_ENDED, ids=ids)):
            store.add_visit(url_id, run, now, Visit(State.SKIPPED, Reason.ERASED, ERASED, change=Change.GONE), ())
        for name, column in _BY_URL.items():
            # In `filed`, 0 also stands for no URL. It holds only hashes.
            store.change(f"DELETE FROM {name} WHERE {column} IN {_IDS} AND ('{name}' != 'filed' OR {column})", ids=ids)
        store.change(f"UPDATE signatures SET similar = NULL WHERE similar IN {_IDS}", ids=ids)
        store.change(f"DELETE FROM requests WHERE url IN {_IDS}", ids=json.dumps(self.requests))
        store.change(f"DELETE FROM waiting_items WHERE id IN {_IDS}", ids=json.dumps(self.items))
        for url in self.urls.values():
            store.dedup_tables.remove_sketch(urls.key(url))
        for (origin,) in list(store.select("SELECT origin FROM robots")):
            if self._wanted.covers(f"{origin}/robots.txt"):
                store.change("DELETE FROM robots WHERE origin = :origin", origin=origin)
        erase_rows(table, np.array(list(self.urls), np.int32))
        forget_requests(table, np.array(self.requests, np.int32))
        # A site is probed with its good page, and a doubt quotes the page that raised it.
        sites, touched = {}, set(table.site[list(self.urls)].tolist())
        for site_id, site in enumerate(store.load().sites):
            if site_id in touched:
                good_page = None if site["good_page"] in self.urls else site["good_page"]
                sites[site_id] = site | {"good_page": good_page, "doubt": None}
        store.commit(Batch({}, table.dirty_rows(complete=True), sites, {}, store.runs()[-1]))


def begin(path: Path, wanted: Erasures) -> None:
    """List URLs and sites as erased. From now on the erase will be carried out, whatever happens."""
    before = erasures.read(path)
    erasures.write(path, Erasures(before.addresses | wanted.addresses, before.sites | wanted.sites, is_pending=True))


def finish(target: Writable, now: float) -> None:
    """Carry out an erase that has begun, if there is one."""
    listed = erasures.read(target.path)
    if listed.is_pending:
        if target.store.runs():
            Erase(target.path, target.store, listed).carry_out(target, now)
        erasures.write(target.path, replace(listed, is_pending=False))


def _fields(item: Any) -> dict[Any, Any]:
    """Return the fields of a waiting item, as ``runtime/delivery/items.py`` has encoded it."""
    while isinstance(item, dict) and "__type__" in item:
        item = item["value"]
    if isinstance(item, list):
        return {pair[0]: pair[1] for pair in item if isinstance(pair, list) and pair[:1] == ["url"]}
    return item if isinstance(item, dict) else {}


def _delete_caches(paths: list[Path]) -> None:
    """Delete search indexes and merged copies. The user's cache doesn't say whose they are, so all of its go."""
    places = [path / folder.CACHE for path in paths]
    with suppress(RuntimeError):  # a user without a home
        places.append(folder.user_cache().expanduser())
    for place in places:
        for pattern in ("search.sqlite*", "merged-*.sqlite*"):
            for file in place.rglob(pattern):
                file.unlink(missing_ok=True)
