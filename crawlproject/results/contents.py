"""Reads many stored responses and extracts from them, on every core once the job proves large."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Generic, TypeVar

from crawlproject import processes
from crawlproject.formats.document import Document
from crawlproject.formats.documents import NEEDS_EXTRA, NOT_STARTED
from crawlproject.formats.extraction import Extracted, Wanted, extract, extract_each
from crawlproject.model import CrawlError
from crawlproject.results import responses
from crawlproject.results.source import Rewritten, Source

NOT_ARCHIVED = "not archived"
UNREADABLE = "unreadable"

SERIAL_SECONDS = 1.0
"""Other processes are started only after this much extraction, which is about what starting them costs."""
BATCH_PAGES = 64
BATCH_BYTES = 2 << 20
BATCHES_PER_PROCESS = 2
"""How far reading runs ahead of the caller. It bounds the memory."""

T = TypeVar("T")
Progress = Callable[[int, int], None]
"""Is called with how many pages have been read, and of how many."""


class Unread(IntEnum):
    """Why a page's text cannot be read now, although it may be later. The search index stores these numbers."""

    NO = 0
    NO_RECORD = 1
    NO_CONVERTER = 2
    NOT_STARTED = 3


_UNREAD = {UNREADABLE: Unread.NO_RECORD, NEEDS_EXTRA: Unread.NO_CONVERTER, NOT_STARTED: Unread.NOT_STARTED}


def one(source: Source, record: int | None, wanted: Wanted) -> Extracted:
    """Return what a record of the archive gives. If it cannot be read, ``detail`` says why."""
    loaded = _load(source, record)
    return extract(loaded, wanted) if isinstance(loaded, Document) else loaded


def each(source: Source, jobs: Iterable[tuple[T, int | None]], wanted: Wanted) -> Iterator[tuple[T, Extracted]]:
    """Like :func:`one` for many records, in their order. Each comes with a value that is passed on."""
    jobs, spent = iter(jobs), 0.0
    for value, record in jobs:
        started = time.monotonic()
        extracted = one(source, record, wanted)
        spent += time.monotonic() - started
        yield value, extracted
        if spent > SERIAL_SECONDS:
            break
    else:
        return
    if _cores() > 1:
        yield from _in_parallel(_batches(source, jobs), wanted)
    else:
        yield from ((value, one(source, record, wanted)) for value, record in jobs)


def why_unread(extracted: Extracted) -> Unread:
    """Return why a page lacks its text for now. That is false if it has its text, or never will."""
    return next((cause for start, cause in _UNREAD.items() if extracted.detail.startswith(start)), Unread.NO)


def _cores() -> int:
    import loky

    return int(loky.cpu_count())  # It heeds the limits of a container, and LOKY_MAX_CPU_COUNT.


def _load(source: Source, record: int | None) -> Document | Extracted:
    """Return a record's response, or else the reason for having none."""
    if record is None:
        return Extracted(detail=NOT_ARCHIVED)
    try:
        return responses.as_document(responses.stored(source, record))
    except Rewritten:
        raise
    except CrawlError as error:  # a finished file may have been moved away
        return Extracted(detail=f"{UNREADABLE}: {error}")


@dataclass
class _Batch(Generic[T]):
    jobs: list[tuple[T, Document | Extracted]] = field(default_factory=list)
    size: int = 0

    @property
    def documents(self) -> list[Document]:
        return [loaded for _, loaded in self.jobs if isinstance(loaded, Document)]

    def results(self, of_documents: Iterable[Extracted]) -> Iterator[tuple[T, Extracted]]:
        extracted = iter(of_documents)
        for value, loaded in self.jobs:
            yield value, next(extracted) if isinstance(loaded, Document) else loaded


def _batches(source: Source, jobs: Iterator[tuple[T, int | None]]) -> Iterator[_Batch[T]]:
    batch = _Batch[T]()
    for value, record in jobs:
        loaded = _load(source, record)
        batch.jobs.append((value, loaded))
        if isinstance(loaded, Document):
            batch.size += len(loaded.body)
        if len(batch.jobs) >= BATCH_PAGES or batch.size >= BATCH_BYTES:
            yield batch
            batch = _Batch()
    if batch.jobs:
        yield batch


def _in_parallel(batches: Iterator[_Batch[T]], wanted: Wanted) -> Iterator[tuple[T, Extracted]]:
    import loky  # Unlike multiprocessing, it doesn't run the user's script again in each process.

    cores = _cores()
    pool = loky.ProcessPoolExecutor(cores, initializer=processes.follow_parent, initargs=(os.getpid(),))
    waiting = deque[tuple[_Batch[T], Future[list[Extracted]]]]()
    try:
        for batch in batches:
            with processes.interrupts_blocked():  # it may start the processes
                waiting.append((batch, pool.submit(extract_each, batch.documents, wanted)))
            if len(waiting) >= cores * BATCHES_PER_PROCESS:
                done, future = waiting.popleft()
                yield from done.results(future.result())
        for done, future in waiting:
            yield from done.results(future.result())
    except BrokenExecutor as error:
        raise CrawlError("A process that extracts text has died, perhaps for lack of memory.") from error
    finally:
        pool.shutdown(kill_workers=True)
