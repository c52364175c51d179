"""A crawl's feeds: gives each its items, and at the start those that earlier runs have left for it."""

import logging
from collections.abc import Callable
from typing import Any

from scrapy.extensions.feedexport import FeedExporter, FeedSlot

from crawlproject import hints
from crawlproject._compat.backports import sleep
from crawlproject._compat.feeds import Exporter
from crawlproject.download.faults import describe
from crawlproject.formats.passwords import redact_feed
from crawlproject.frontier.run import CurrentRun
from crawlproject.model import CrawlError, Mode, Reason, State
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.commits import Committer
from crawlproject.runtime.delivery import files
from crawlproject.runtime.delivery.feed import Feed, local_file, mend, overwrites
from crawlproject.runtime.delivery.ledger import PIPELINE, Batch, Layout, Ledger
from crawlproject.runtime.guard import Guard
from crawlproject.wording import counted

logger = logging.getLogger(__name__)


class Feeds:
    ITEMS_BETWEEN_PAUSES = 100
    """While waiting items are sent again, full batches are closed and uploaded in the pauses."""

    def __init__(
        self,
        exporter: FeedExporter,
        ledger: Ledger,
        run: CurrentRun,
        committer: Committer,
        guard: Guard,
        fail: Callable[[str], None],
        attempt_behind: Callable[[Any], Attempt | None],
    ) -> None:
        self._ledger = ledger
        self._run = run
        self._guard = guard
        self._attempt_behind = attempt_behind
        by_uri = {
            uri: Feed(ledger.output(redact_feed(uri), options["format"]), ledger, run.number, committer, guard, fail)
            for uri, options in exporter.feeds.items()
        }
        self._feeds = list(by_uri.values())
        self._exporter = Exporter(exporter, {**by_uri}, self._receive)

    def _receive(self, item: Any, response: Any) -> None:
        for place in range(len(self._exporter.slots)):
            try:
                self._export(place, item)
            except _Refused as error:
                attempt = self._attempt_behind(response)
                if attempt and attempt.visit.state == State.DONE:
                    attempt.failed(Reason.SPIDER_ERROR, str(error))

    def _export(self, place: int, item: Any, *, is_accepted: bool = False) -> bool:
        """Give an item to one feed, and return whether it is written. Raise :class:`_Refused` if it is at fault."""
        feed, slot = self._feeds[place], self._exporter.slots[place]
        if feed.is_broken:
            return False
        try:
            is_written = self._exporter.export(place, item, is_accepted=is_accepted)
        except (OSError, CrawlError) as error:
            with self._guard:
                raise feed.broken(error) from None
            return False
        except Exception as error:
            logger.exception("The feed %s cannot take an item", feed.output.name)
            raise _Refused(describe(error)) from error
        if is_written and feed.keeps_items:
            with self._guard:
                feed.keep(slot, item)
        return is_written

    def flush(self) -> None:
        for feed in self._feeds:
            feed.flush()

    async def close(self) -> None:
        await self._exporter.close()

    async def open(self) -> None:
        """Mend what earlier processes have left, and send their waiting items again."""
        if len(self._exporter.slots) < len(self._feeds):
            name = self._feeds[len(self._exporter.slots)].output.name
            raise CrawlError(f"Cannot open the feed {name}, for the reason logged above.")
        earlier = [batch for batch in self._ledger.earlier if batch.format != PIPELINE]
        waiting = [(batch, places) for batch in earlier if (places := self._recover(batch))]
        for feed, slot in zip(self._feeds, self._exporter.slots, strict=True):
            continued = [
                batch for batch in earlier if batch.output == feed.output.name and self._continues(batch, slot)
            ]
            if not continued:
                self._warn_of_loss(feed, slot)
            elif any(batch.layout != Layout.WHOLE for batch in continued):
                _append_to(slot)
        for batch, places in waiting:
            await self._send_again(batch, places)

    def _recover(self, batch: Batch) -> list[int]:
        """Mend an earlier batch's file, and return the places of the feeds that are to get its items."""
        own = [place for place, feed in enumerate(self._feeds) if feed.output.name == batch.output]
        is_continued = bool(own) and self._continues(batch, self._exporter.slots[own[0]])
        if not batch.is_due and not is_continued:
            self._ledger.remove(batch)
            return []
        if batch.layout != Layout.WHOLE:
            if batch.is_due:
                _mend(batch)
            batch.is_due = False  # it stays until the run ends, to tell later processes that the file is this run's
            self._ledger.save(batch)
            return []
        if places := own or self._new_feeds_for(batch):
            _mend(batch)
            batch.is_due, batch.path = True, ""
            self._ledger.save(batch)
        elif not self._ledger.count(batch):
            self._ledger.remove(batch)
        return places

    def _continues(self, batch: Batch, slot: FeedSlot) -> bool:
        """Return whether a slot goes on with the very file or upload that this run was writing when it stopped."""
        return batch.run in (self._run.number, None) and batch.uri == redact_feed(slot.uri)

    def _new_feeds_for(self, batch: Batch) -> list[int]:
        """Return the feeds that stand in for one that this command lacks: the new ones, of its format if any is."""
        new = [place for place, feed in enumerate(self._feeds) if self._ledger.is_new(feed.output)]
        return [place for place in new if self._feeds[place].output.format == batch.format] or new

    async def _send_again(self, batch: Batch, places: list[int]) -> None:
        sent, is_own = 0, self._feeds[places[0]].output.name == batch.output
        for seen, (number, item) in enumerate(self._ledger.items(batch), 1):
            try:
                written = [self._export(place, item, is_accepted=is_own) for place in places]
            except _Refused:
                continue
            if self._guard.error:
                return
            if any(written):
                self._ledger.release(batch, number)
                sent += 1
            if seen % self.ITEMS_BETWEEN_PAUSES == 0:
                await sleep(0)
        if sent:
            names = " and ".join(self._feeds[place].output.name for place in places)
            meant = "" if is_own else f", which were meant for {batch.output}"
            logger.info("Writing to %s the %s that waited%s.", names, counted(sent, "item"), meant)
        if not self._ledger.count(batch):
            self._ledger.remove(batch)

    def _warn_of_loss(self, feed: Feed, slot: FeedSlot) -> None:
        """Warn if a resumed crawl will erase or break a feed that holds the items of its earlier runs."""
        run, path = self._run, local_file(slot)
        has_own_feed = run.is_new and run.mode in (Mode.REFRESH, Mode.WATCH)  # it is of that run alone
        if not run.resumed or has_own_feed:
            return
        name = redact_feed(slot.uri)
        if path is None:
            if overwrites(slot) and slot.uri == slot.uri_template and not self._ledger.is_new(feed.output):
                logger.warning(
                    "%s will be overwritten, which erases the items of this crawl's earlier runs. "
                    "Put %%(time)s into its URI to keep them.",
                    name,
                )
        elif files.size_of(path) and overwrites(slot):
            logger.warning(
                "%s is being overwritten, which erases the items of this crawl's earlier runs. Use -o instead "
                "of -O to append. The folder still has every earlier page: "
                f"{hints.command('results')} export DIR -o pages.jsonl",
                name,
            )
        elif files.size_of(path) and slot.format in ("json", "xml"):
            logger.warning("%s will not be valid once this run has appended to it. Use a .jsonl or .csv feed.", name)


class _Refused(Exception):
    """A feed's exporter or filter has raised on an item."""


def _mend(batch: Batch) -> None:
    try:
        mend(batch)
    except OSError as error:
        raise CrawlError(f"Cannot mend the feed {batch.path}, which an earlier run left unfinished: {error}.") from None


def _append_to(slot: Any) -> None:
    """Keep what this run has written to a file that ``-O`` would empty."""
    if local_file(slot) and overwrites(slot):
        slot.storage.write_mode = "ab"
