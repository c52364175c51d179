"""Prunes and erases a folder that no crawl is using."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from crawlproject import hints
from crawlproject.frontier.store import Batch
from crawlproject.linkcheck.folders import is_check
from crawlproject.maintenance.removal import erasing
from crawlproject.maintenance.removal.erasing import Erase
from crawlproject.maintenance.removal.pruning import Prune, Pruned
from crawlproject.maintenance.removal.rewriting import Writable
from crawlproject.maintenance.removal.versions import Keep
from crawlproject.model import CrawlError
from crawlproject.storage import compacting, erasures, folder
from crawlproject.storage.erasures import Erasures
from crawlproject.storage.sqlite import SqliteStore

FOR_WORKERS = "a page's history is spread over the workers' folders and Redis"


def is_workers(path: Path) -> bool:
    """Return whether a folder is that of a worker."""
    with folder.reading(path) as store:
        return folder.has_workers(store.notes())


def writable(opened: folder.Folder) -> Writable:
    """Return a folder for changes that no frontier takes part in."""

    def commit() -> None:
        opened.store.commit_changes()
        opened.sync_commits()

    return Writable(opened.path, opened.store, commit)


@contextmanager
def _reading(path: Path) -> Iterator[SqliteStore]:
    with folder.reading(path) as store:
        if is_check(store):
            raise CrawlError(f"{path} holds a link check, which starts over each time. Delete the folder instead.")
        yield store


@contextmanager
def _writing(path: Path) -> Iterator[Writable]:
    with _reading(path):  # before anything is upgraded
        pass
    try:
        opened = folder.Folder(path)
    except folder.InUse:
        raise folder.InUse(
            f"{path} is in use. Stop its crawl first. A running watch prunes by itself if it has CRAWL_KEEP, and "
            f"`{hints.command('steer')} DIR deny PATTERN` keeps pages out of its exports."
        ) from None
    with closing(opened), folder.explained(path):
        yield writable(opened)


def prune(path: Path, keep: Keep, *, is_dry: bool) -> Pruned:
    if is_workers(path):
        raise CrawlError(f"{path} is a worker's folder, which cannot be pruned: {FOR_WORKERS}.")
    if is_dry:
        with _reading(path) as store:
            return _run(Prune(path, store, keep, time.time(), None))
    with _writing(path) as target:
        erasing.finish(target, time.time())
        store = target.store
        result = _run(Prune(path, store, keep, time.time(), target))
        table = store.load().table()
        if compacting.has_long_log(store, table):
            for _ in range(2):  # the end of a sweep frees the sweep before it
                table.ask_for_sweep()
                store.commit(Batch({}, table.dirty_rows(complete=True), {}, {}, store.runs()[-1]))
        if compacting.is_half_empty(store):
            compacting.vacuum(store)
        return result


def _run(job: Prune) -> Pruned:
    deque(job.steps(), 0)
    return job.result


def erase(path: Path, wanted: Erasures, *, is_dry: bool) -> Erase:
    """Return what is erased, or would be."""
    if is_dry:
        with _reading(path) as store:
            return Erase(path, store, wanted)
    with _writing(path) as target:
        found = Erase(path, target.store, wanted)
        erasing.begin(path, wanted)
        erasing.finish(target, time.time())
        return found


def lift(path: Path, wanted: Erasures) -> None:
    """Let crawls fetch erased URLs and sites again."""
    if is_workers(path):
        raise CrawlError(f"{path} is a worker's folder, which cannot join its crawl again after an erase.")
    with _writing(path) as target:
        erasing.finish(target, time.time())
        listed = erasures.read(path)
        rest = replace(listed, addresses=listed.addresses - wanted.addresses, sites=listed.sites - wanted.sites)
        if unknown := (wanted.addresses - listed.addresses) | (wanted.sites - listed.sites):
            raise CrawlError(
                f"{path / erasures.FILE} does not list {', '.join(sorted(unknown))}. Name it as it is there."
            )
        if covered := sorted(filter(rest.covers, wanted.addresses)):
            raise CrawlError(f"The whole site of {covered[0]} is erased. Lift that too, with --site.")
        erasures.write(path, rest)
