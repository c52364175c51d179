"""Checks a folder's state, its archive, and that the two agree. It changes nothing."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from crawlproject import hints
from crawlproject.model import Presence
from crawlproject.storage import archive, folder, scanning
from crawlproject.storage.sqlite import SqliteStore

_DANGLING = {
    "a visit's URL": "SELECT 1 FROM visits WHERE url NOT IN (SELECT id FROM urls)",
    "a visit's record": "SELECT 1 FROM visits WHERE record NOT IN (SELECT rowid FROM records) AND record NOT NULL",
    "a body's record": "SELECT 1 FROM payloads WHERE record NOT IN (SELECT rowid FROM records)",
    "a page's body": "SELECT 1 FROM copies WHERE payload NOT IN (SELECT digest FROM payloads) AND payload NOT NULL",
    "a rendered page's response": "SELECT 1 FROM renderings WHERE response NOT IN (SELECT rowid FROM records)",
    "a record's file": "SELECT 1 FROM records WHERE archive NOT IN (SELECT name FROM archives)",
}
# The records that hold the pages' current bodies: shared ones by their digest, the others by their visit.
_CURRENT = f"""SELECT coalesce(payloads.record, visits.record) FROM copies
    LEFT JOIN payloads ON payloads.digest = copies.payload LEFT JOIN visits ON visits.id = copies.visit
    WHERE standing = {Presence.PRESENT}"""


class Problem(NamedTuple):
    text: str
    """It names the file, what is wrong with it and the remedy."""
    is_damage: bool = True
    """If not, it is only worth knowing."""


def verify(path: Path, *, is_archive_moved: bool) -> Iterator[Problem]:
    """Yield what is wrong with a folder as of its last commit. Raise ``CrawlError`` if it cannot be looked at."""
    try:
        with folder.reading(path) as store:
            _check_state(path, store)
            yield from _archive_problems(path, store, is_archive_moved)
    except folder.Damaged as error:
        yield Problem(str(error))
        with folder.explained(path):
            for file in archive.files(path / folder.ARCHIVE):
                spans = scanning.spans(file, file.stat().st_size)
                if gaps := [span for span in spans if span.record is None]:
                    yield Problem(f"{_damage(file, gaps)}. Restore it from a backup, or a rebuild goes without that.")


def is_state_sound(path: Path) -> bool:
    """Return whether ``state.sqlite`` is there and passes every check, whatever has become of ``crawl.json``."""
    try:
        with folder.reading(path, needs_marker=False) as store:
            _check_state(path, store)
    except folder.Damaged:
        return False
    return True


def _check_state(path: Path, store: SqliteStore) -> None:
    file = path / folder.STATE
    if next(store.select("PRAGMA main.integrity_check(1)")) != ("ok",):
        raise folder.Damaged(file, "it fails SQLite's check")
    try:
        saved = store.load()
        size = saved.table().size
        list(saved.sites), list(saved.hosts)
    except (ValueError, TypeError, IndexError) as error:  # SQLite doesn't check what a value holds
        raise folder.Damaged(file, "a value in it cannot be read") from error
    if next(store.select("SELECT count(*) FROM urls")) != (size,):
        raise folder.Damaged(file, "its URLs don't match its log")
    for what, query in _DANGLING.items():
        if any(store.select(f"{query} LIMIT 1")):
            raise folder.Damaged(file, f"{what} is missing")


def _archive_problems(path: Path, store: SqliteStore, is_archive_moved: bool) -> Iterator[Problem]:
    committed = store.archive_index.file_sizes()
    current = [number for (number,) in store.select(_CURRENT)]
    lost: dict[int, str] = {}
    faults: dict[str, str] = {}
    for name, size, unseen in _indexed(store):
        if fault := _file_fault(path / folder.ARCHIVE / name, size, unseen):
            faults[name] = fault
            lost |= dict.fromkeys(unseen.values(), name)
    pages = Counter(lost[number] for number in current if number in lost)
    for name, fault in faults.items():
        is_missing = not (path / folder.ARCHIVE / name).exists()
        if is_missing and folder.is_replaced(path / folder.ARCHIVE / name):
            yield Problem(f"{path / folder.ARCHIVE / name} was pruned meanwhile, and not checked.", is_damage=False)
        elif is_missing and is_archive_moved:
            yield Problem(f"{fault}, as CRAWL_ARCHIVE_MOVED allows.", is_damage=False)
        elif pages[name]:
            yield Problem(
                f"{fault}. Pages without a copy: {pages[name]:,}. Restore it from a backup, or fetch them again with "
                f"the crawl's own settings: {_refresh_command(path, store)}"
            )
        elif is_missing:
            yield Problem(f"{fault}. No page's current copy was in it.", is_damage=False)
        else:
            yield Problem(
                f"{fault}. Every page's current copy is sound. Restore the file from a backup, "
                "or move it away and refresh."
            )
    for file in archive.files(path / folder.ARCHIVE):
        if file.name not in committed:
            yield Problem(
                f"{file} is unknown to the state. A crawl is writing it or was killed, or the state is older than the "
                "archive. In that last case a rebuild with --force takes it in.",
                is_damage=False,
            )


def _indexed(store: SqliteStore) -> Iterator[tuple[str, int, dict[tuple[int, int], int]]]:
    """Yield each file's name and size, and the numbers of its records by their start and size."""
    sizes = store.archive_index.file_sizes()
    rows = store.select("SELECT archive, rowid, start, size FROM records ORDER BY archive")
    for name, records in groupby(rows, itemgetter(0)):
        yield name, sizes.pop(name), {(start, size): number for _, number, start, size in records}
    for name, size in sizes.items():
        yield name, size, {}


def _refresh_command(path: Path, store: SqliteStore) -> str:
    notes = store.notes()
    place = path.parent if folder.has_workers(notes) else path  # workers are given their folders' parent
    return hints.run_folder(notes.get("spider", "web"), place, "refresh")


def _file_fault(file: Path, size: int, unseen: dict[tuple[int, int], int]) -> str:
    """Return what is wrong with a file, or "". Take the sound records out of ``unseen``, by their start and size."""
    gaps = []
    try:
        for span in scanning.spans(file, size):
            if span.record is None:
                gaps.append(span)
            else:
                unseen.pop((span.start, span.size), None)
        actual = file.stat().st_size
    except FileNotFoundError:
        return f"{file} is missing"
    except OSError as error:
        return f"{file} cannot be read ({error.strerror})"
    if actual < size:
        return f"{file} has been cut short: it has {actual:,} of its {size:,} bytes"
    if gaps:
        return _damage(file, gaps)
    return f"{file} is not the file that the state has indexed" if unseen else ""


def _damage(file: Path, gaps: list[scanning.Span]) -> str:
    return f"{file} is damaged: {sum(gap.size for gap in gaps):,} bytes hold no record, from byte {gaps[0].start:,}"
