"""One feed: its files or uploads, and what makes each survive a crash.

A flush is enough for a local JSON Lines or CSV file. It is not for JSON, XML, a post-processed file or an upload, which
are valid only once they are closed. So their items stay in the folder until then, which for a watch is long.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scrapy import exporters
from scrapy.extensions.feedexport import FeedSlot, FileFeedStorage, StdoutFeedStorage

from crawlproject._compat import feeds
from crawlproject.download.faults import describe
from crawlproject.formats.passwords import redact_feed
from crawlproject.model import CrawlError
from crawlproject.runtime.commits import Committer
from crawlproject.runtime.delivery import files
from crawlproject.runtime.delivery.ledger import Batch, Layout, Ledger, Output
from crawlproject.runtime.guard import Guard
from crawlproject.storage.disk import sync

_RECORDS = (
    exporters.JsonLinesItemExporter,
    exporters.CsvItemExporter,
    exporters.PickleItemExporter,
    exporters.MarshalItemExporter,
    exporters.PprintItemExporter,
)
_CSV_QUOTING = {"dialect", "quotechar", "quoting", "escapechar", "doublequote", "lineterminator"}


class Feed:
    """Flushes a feed before each commit. Where a flush is not enough, it keeps the items until they are stored."""

    def __init__(
        self, output: Output, ledger: Ledger, run: int, committer: Committer, guard: Guard, fail: Callable[[str], None]
    ) -> None:
        self.output = output
        self.is_broken = False
        self.keeps_items = False
        self._ledger = ledger
        self._run = run
        self._committer = committer
        self._guard = guard
        self._fail = fail
        self._open: dict[FeedSlot, Batch] = {}
        self._flushed: dict[FeedSlot, int] = {}
        """How many items each open slot had at the last commit."""

    def first_batch_id(self) -> int:
        return self.output.next_batch_id

    @contextmanager
    def opening(self, slot: FeedSlot) -> Iterator[None]:
        """Commit where a file's new part begins before anything is written to it."""
        batch = Batch(self.output.name, slot.format, self._run, layout_of(slot), redact_feed(slot.uri))
        self.keeps_items = batch.layout == Layout.WHOLE
        try:
            if path := local_file(slot):
                _prepare(path, slot, batch)
            with self._guard:
                self._open[slot] = self._ledger.add(batch)
                if "%(batch_id)" in slot.uri_template:
                    self.output.next_batch_id = slot.batch_id + 1
                    self._ledger.save_output(self.output)
            self._committer.commit()
            yield
        except Exception as error:
            raise self.broken(error) from None
        self._flushed[slot] = -1
        if batch.start and self.output.columns and isinstance(slot.exporter, exporters.CsvItemExporter):
            slot.exporter.include_headers_line = False
            slot.exporter.fields_to_export = slot.exporter.fields_to_export or self.output.columns

    def broken(self, error: Exception) -> CrawlError:
        """Give the feed up, and return the error that stops the crawl."""
        self.is_broken = True
        if isinstance(error, CrawlError):
            return error
        return CrawlError(f"Cannot write the feed {self.output.name.removesuffix(':')}: {describe(error)}.")

    def keep(self, slot: FeedSlot, item: Any) -> None:
        """Keep an item that has been written to a slot, until that is stored."""
        if batch := self._open.get(slot):
            self._ledger.keep(batch, self._ledger.snapshot(item))

    def flush(self) -> None:
        for slot, count in self._flushed.items():
            if count != slot.itemcount:
                self._flushed[slot] = slot.itemcount
                try:
                    self._flush(slot, self._open[slot])
                except OSError as error:
                    raise self.broken(error) from None

    def _flush(self, slot: FeedSlot, batch: Batch) -> None:
        if batch.path or batch.layout != Layout.WHOLE:
            feeds.flush(slot)
        if not batch.path:
            return
        self._note_columns(slot)
        if not (file := feeds.target(slot)).closed:
            os.fsync(file.fileno())
        if batch.layout != Layout.LINES:
            self._mark(batch)

    def _mark(self, batch: Batch) -> None:
        batch.size = files.size_of(Path(batch.path))
        batch.checksum = files.checksum(Path(batch.path), batch.size)
        self._ledger.save(batch)

    def _note_columns(self, slot: FeedSlot) -> None:
        if isinstance(slot.exporter, exporters.CsvItemExporter) and (fields := slot.exporter.fields_to_export):
            columns = list(map(str, fields.values() if isinstance(fields, Mapping) else fields))
            if columns != self.output.columns:
                self.output.columns = columns
                self._ledger.save_output(self.output)

    def closed(self, slot: FeedSlot, error: Exception | None) -> None:
        self._flushed.pop(slot, None)
        batch = self._open.pop(slot, None)
        with self._guard:
            if error and (batch is None or batch.layout != Layout.WHOLE):
                raise self.broken(error)  # no copy of its items is kept, so their pages must not be committed
            if error:
                self._fail(f"Cannot store the feed {redact_feed(slot.uri)}: {describe(error)}.")
            elif batch:
                self._stored(slot, batch)

    def _stored(self, slot: FeedSlot, batch: Batch) -> None:
        if batch.path:
            self._note_columns(slot)
            sync(Path(batch.path))
            self._mark(batch)
        # If this run is resumed, it must not replace or spoil what it has stored so far.
        is_unappendable = batch.path and slot.format in ("json", "xml")
        if (overwrites(slot) or is_unappendable) and not slot.feed_options["batch_item_count"]:
            batch.is_due = False
            self._ledger.save(batch)
        else:
            self._ledger.remove(batch)


def local_file(slot: FeedSlot) -> Path | None:
    """Return the ordinary file that a slot writes to, if it does."""
    if not isinstance(slot.storage, FileFeedStorage) or not _is_stream(slot):
        return None
    path = Path(slot.storage.path).absolute()
    is_special = path.parts[1:2] in (("dev",), ("proc",)) and path.parts[2:3] != ("shm",)  # /dev/stdout may be a file
    return None if is_special or (path.exists() and not path.is_file()) else path


def overwrites(slot: FeedSlot) -> bool:
    """Return whether storing a slot replaces what its URI held. Scrapy's remote storages do unless told not to."""
    if _is_stream(slot):
        return bool(local_file(slot)) and getattr(slot.storage, "write_mode", "") == "wb"
    return bool(slot.feed_options.get("overwrite", True))


def layout_of(slot: FeedSlot) -> Layout:
    options, exporter = slot.feed_options, slot.exporters[slot.format]
    if not _is_stream(slot) or options.get("postprocessing") or not _writes_records(exporter):
        return Layout.WHOLE
    arguments = options["item_export_kwargs"]
    if '\n"{'.encode(options["encoding"] or "ascii") != b'\n"{':  # such as UTF-16
        return Layout.RECORDS
    if issubclass(exporter, exporters.JsonLinesItemExporter):
        return Layout.LINES
    if issubclass(exporter, exporters.CsvItemExporter) and not _CSV_QUOTING & arguments.keys():
        return Layout.ROWS
    return Layout.RECORDS


def _is_stream(slot: FeedSlot) -> bool:
    """Return whether what is written goes straight to its place, so that storing it only closes it."""
    return type(slot.storage).store in (FileFeedStorage.store, StdoutFeedStorage.store)


def _writes_records(exporter: Any) -> bool:
    """Return whether an exporter writes each item whole, and holds nothing back for the end."""
    bases = [base for base in _RECORDS if isinstance(exporter, type) and issubclass(exporter, base)]
    return any(exporter.finish_exporting is base.finish_exporting for base in bases)


def _prepare(path: Path, slot: FeedSlot, batch: Batch) -> None:
    """Make a file ready for a batch, and note where that begins."""
    if overwrites(slot):
        if path.is_file():
            os.truncate(path, 0)
    elif batch.layout == Layout.LINES:
        files.mend_lines(path)
    elif batch.layout == Layout.ROWS:
        files.end_line(path, b"\r\n")
    batch.path = str(path)
    batch.start = batch.size = files.size_of(path)
    batch.checksum = files.checksum(path, batch.size) if batch.size else 0


def mend(batch: Batch) -> None:
    """Cut from an earlier batch's file what is unfinished, or is about to be written again."""
    path = Path(batch.path)
    if not batch.path or not path.is_file():
        return
    if batch.layout == Layout.LINES:
        files.mend_lines(path)
    elif files.checksum(path, batch.size) != batch.checksum:
        return  # it is another file now
    elif batch.layout == Layout.ROWS:
        files.mend_rows(path, batch.size)
    else:
        files.cut(path, batch.start if batch.layout == Layout.WHOLE else batch.size)
