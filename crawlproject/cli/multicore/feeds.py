"""Lets all workers append to the same feed files. What must be done only once, the command does for them."""

import logging
import os
from io import BytesIO
from pathlib import Path
from typing import Any

from scrapy.settings import BaseSettings
from scrapy.utils.conf import feed_complete_default_values_from_settings

from crawlproject import hints
from crawlproject.exporters import SafeCsvExporter
from crawlproject.formats.passwords import redact_feed
from crawlproject.items import Page
from crawlproject.model import CrawlError

logger = logging.getLogger(__name__)

_FORMATS = ("jsonl", "jsonlines", "jl", "csv")


class SharedFeeds:
    def __init__(self, settings: BaseSettings) -> None:
        """Raise for a feed that several processes cannot write."""
        self._feeds = {
            str(uri): feed_complete_default_values_from_settings(options, settings)
            for uri, options in settings.getdict("FEEDS").items()
        }
        for uri, options in self._feeds.items():
            options.setdefault("format", Path(uri).suffix.removeprefix("."))
            if not _can_be_shared(uri, options):
                raise CrawlError(
                    f"Workers cannot share the feed {redact_feed(uri).removesuffix(':')}. They can append to a plain "
                    f".jsonl or .csv file. For anything else, use `{hints.command('results export')}` afterwards."
                )

    def for_workers(self) -> dict[str, dict[str, Any]]:
        """Return the ``FEEDS`` with which a worker only appends items."""
        feeds: dict[str, dict[str, Any]] = {uri: options | {"overwrite": False} for uri, options in self._feeds.items()}
        for options in feeds.values():
            if options["format"] == "csv":
                options["item_export_kwargs"] = options["item_export_kwargs"] | {"include_headers_line": False}
        return feeds

    def begin(self, *, is_new_run: bool, adds_pages: bool) -> None:
        """Empty the files that are to be overwritten, and write the CSV headers. Every worker has them open by now.

        A run ``adds_pages`` if it goes on with earlier runs, and does not visit their pages again.
        """
        for uri, options in self._feeds.items():
            file = Path(uri)
            try:
                if options.get("overwrite") and file.stat().st_size:
                    _overwrite(file, is_new_run=is_new_run, adds_pages=adds_pages)
                if options["format"] == "csv" and not file.stat().st_size:
                    file.write_bytes(_header(options))
            except OSError as error:
                raise CrawlError(f"Cannot write the feed {uri}: {error}.") from None

    @property
    def names(self) -> list[str]:
        return list(self._feeds)


def _overwrite(file: Path, *, is_new_run: bool, adds_pages: bool) -> None:
    if not is_new_run:
        logger.info("%s keeps its items, since an interrupted run goes on.", file)
        return
    if adds_pages:
        logger.warning(
            "%s is being overwritten, which erases the items of this crawl's earlier runs. Use -o instead of -O to "
            "append. The folder still has every earlier page, for `%s`.",
            file,
            hints.command("results export"),
        )
    os.truncate(file, 0)


def _can_be_shared(uri: str, options: dict[str, Any]) -> bool:
    """Return whether a feed is one ordinary file of records, to which each write adds whole ones."""
    file = Path(uri)
    if ":" in uri or "%(" in uri or uri.startswith("/dev/std") or (file.exists() and not file.is_file()):
        return False
    if options.get("postprocessing") or options["batch_item_count"]:
        return False
    try:
        return options["format"] in _FORMATS and "\n".encode(options["encoding"] or "utf-8") == b"\n"  # no BOM
    except LookupError:
        return False


def _header(options: dict[str, Any]) -> bytes:
    """Return what the CSV exporter writes before the first page."""
    file = BytesIO()
    arguments = {"fields_to_export": options["fields"], "encoding": options["encoding"]}
    exporter = SafeCsvExporter(file, **arguments, **options["item_export_kwargs"])
    exporter.export_item(Page())
    first = file.getvalue()
    exporter.export_item(Page())
    row = len(file.getvalue()) - len(first)
    return first[:-row]
