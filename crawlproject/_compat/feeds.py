"""Hooks into Scrapy's feed exporter, which logs a failed write or upload and goes on without its items."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from inspect import iscoroutinefunction
from types import SimpleNamespace
from typing import Any, Protocol

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.extensions import feedexport
from scrapy.extensions.feedexport import FeedExporter, FeedSlot, ItemFilter
from scrapy.extensions.postprocessing import PostProcessingManager
from scrapy.utils.defer import ensure_awaitable

from crawlproject._compat import selftest
from crawlproject.formats.passwords import redact_feed
from crawlproject.model import CrawlError

logger = logging.getLogger(__name__)

_NAME = "scrapy.extensions.feedexport.FeedExporter"
_REPORTED = "_crawl_is_reported"
_ACCEPT_ALL = ItemFilter(None)
_apply_uri_params = getattr(feedexport, "apply_uri_params", str.__mod__)  # from 2.18 on


class FeedWatcher(Protocol):
    """Follows one feed. A *slot* is Scrapy's word for one file or upload of it."""

    def first_batch_id(self) -> int: ...

    def opening(self, slot: FeedSlot) -> AbstractContextManager[None]:
        """Return a context within which a slot's file is opened."""

    def closed(self, slot: FeedSlot, error: Exception | None) -> None: ...

    @property
    def is_broken(self) -> bool:
        """Whether a write has failed, so that the file must be left as it is."""


def find_exporter(crawler: Crawler) -> FeedExporter | None:
    """Return the crawler's feed exporter. Raise if Scrapy has turned it off because of a feed that it cannot write."""
    exporter: FeedExporter | None = crawler.get_extension(FeedExporter)
    if exporter is None and crawler.settings.getdict("FEEDS"):
        extensions: Any = crawler.settings.get_component_priority_dict_with_base("EXTENSIONS")
        if extensions.get(_NAME, extensions.get(FeedExporter)) is not None:
            raise CrawlError("The feeds cannot be used, for the reason logged above, so every item would be lost.")
    if exporter is not None and iscoroutinefunction(exporter.item_scraped):
        logger.warning("%s exports asynchronously, so a stop may lose items.", type(exporter).__name__)
        return None
    return exporter


class Exporter:
    """Drives a feed exporter one feed at a time, so that an error in one spares the others."""

    def __init__(
        self, exporter: FeedExporter, watchers: dict[str, FeedWatcher], receive: Callable[[Any, Any], None]
    ) -> None:
        """Take a watcher for each URI in ``exporter.feeds``. ``receive`` gets each item and its response."""
        selftest.require(exporter, "_start_new_batch", "_close_slot", "_get_uri_params")
        self._exporter: Any = exporter
        self._watchers = watchers
        self._receive = receive
        self._is_closed = False
        self._start_new_batch, self._close_slot = exporter._start_new_batch, exporter._close_slot
        vars(exporter).update(_start_new_batch=self._new_slot, _close_slot=self._close_watched)
        exporter.crawler.signals.disconnect(exporter.item_scraped, signals.item_scraped)
        exporter.crawler.signals.connect(self._item_scraped, signals.item_scraped)
        feedexport.logger.addFilter(_tidy)

    def _item_scraped(self, item: Any, response: Any = None) -> None:
        if self._is_closed:
            logger.error("An item came after the feeds had closed, and is in none of them.")
        else:
            self._receive(item, response)

    @property
    def slots(self) -> list[FeedSlot]:
        """Each feed's current slot, once the spider has opened."""
        return self._exporter.slots  # type: ignore[no-any-return]

    def export(self, place: int, item: Any, *, is_accepted: bool = False) -> bool:
        """Give an item to the slot at this place, and return whether its filter took it."""
        exporter = self._exporter
        slots = exporter.slots
        slot = slots[place]
        count, item_filter = slot.itemcount, slot.filter
        exporter.slots = [slot]
        if is_accepted:
            slot.filter = _ACCEPT_ALL
        try:
            exporter.item_scraped(item, slot.spider)
        finally:
            slots[place], exporter.slots, slot.filter = exporter.slots[0], slots, item_filter
        return bool(slot.itemcount > count)

    def _new_slot(
        self, batch_id: int, uri: str, feed_options: dict[str, Any], spider: Spider, uri_template: str
    ) -> FeedSlot:
        watcher = self._watchers[uri_template]
        if batch_id == 1 and (batch_id := watcher.first_batch_id()) > 1:
            before = SimpleNamespace(batch_id=batch_id - 1)
            params = self._exporter._get_uri_params(spider, feed_options["uri_params"], before)
            uri = _apply_uri_params(uri_template, params)
        slot: Any = self._start_new_batch(
            batch_id=batch_id, uri=uri, feed_options=feed_options, spider=spider, uri_template=uri_template
        )

        def start_once() -> None:
            del slot.start_exporting
            with watcher.opening(slot):
                slot.start_exporting()

        slot.start_exporting = start_once
        return slot  # type: ignore[no-any-return]

    async def _close_watched(self, slot: Any, spider: Spider) -> None:
        if getattr(slot, "_crawl_is_closed", False):
            return
        slot._crawl_is_closed = True
        watcher, store = self._watchers[slot.uri_template], slot.storage.store
        if watcher.is_broken:
            _abandon(slot)
            return
        failure: Exception | None = None

        async def store_watched(file: Any) -> None:
            nonlocal failure
            try:
                await ensure_awaitable(store(file))
            except Exception as error:
                failure = error
                setattr(error, _REPORTED, True)
                raise

        slot.storage.store = store_watched
        try:
            if slot.itemcount or (slot.store_empty and slot.batch_id == 1):  # else Scrapy stores nothing
                _finish(slot)
            await self._close_slot(slot, spider)
        except Exception as error:
            failure = error
            _abandon(slot)
        watcher.closed(slot, failure)

    async def close(self) -> None:
        """Store every feed now. Scrapy would do so after the scheduler has closed, too late to record a failure."""
        exporter, self._is_closed = self._exporter, True
        batches = getattr(exporter, "_pending_close_coros", [])  # 2.17 stores full batches only at the end
        while batches:
            await batches.pop(0)
        for task in list(getattr(exporter, "_pending_close_tasks", ())):
            await task
        for slot in exporter.slots:
            await self._close_watched(slot, slot.spider)


def target(slot: FeedSlot) -> Any:
    """Return the file that a slot's storage has opened, beneath any post-processing."""
    return slot.file.file if isinstance(slot.file, PostProcessingManager) else slot.file


def flush(slot: FeedSlot) -> None:
    """Flush a slot's file. A storage of the user's own may have opened an object that can only be written to."""
    file = target(slot)
    if hasattr(file, "flush") and not getattr(file, "closed", False):
        file.flush()


def _finish(slot: Any) -> None:
    """Write a slot's last bytes. Scrapy would do that, but only log a failure."""
    slot.start_exporting()
    slot.finish_exporting()
    if isinstance(slot.file, PostProcessingManager):
        slot.file.close()
        slot.file.close = lambda: None  # type: ignore[method-assign]
    flush(slot)
    slot.start_exporting = lambda: None


def _abandon(slot: FeedSlot) -> None:
    """Close a file that cannot be written. Else it would try again, noisily, when it is collected."""
    for file in (slot.file, target(slot)):
        with suppress(Exception):
            file.close()  # type: ignore[union-attr]


def _tidy(record: logging.LogRecord) -> bool:
    """Drop Scrapy's traceback of a failure that a watcher reports, and hide the password in its other lines."""
    if record.exc_info and getattr(record.exc_info[1], _REPORTED, False):
        return False
    if record.msg == "Stored %s" and isinstance(record.args, tuple):
        what, joint, uri = str(record.args[0]).partition(" in: ")
        record.args = (f"{what}{joint}{redact_feed(uri)}",)
    return True
