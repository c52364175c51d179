"""What our item pipelines have in common."""

from typing import Any

from crawlproject.items import Page
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crawl import Crawl


class RecordingPipeline:
    """Records each response once: when its :class:`Page` arrives, or else when Scrapy has finished with it.

    So a redirect, an asset, and a page whose item was dropped or rebuilt by an earlier pipeline are recorded too.
    """

    _crawl: Crawl
    _is_attached = False

    def attach(self, crawl: Crawl) -> None:
        """Start recording a crawl's responses."""
        self._crawl, self._is_attached = crawl, True
        crawl.components.recorders.append(self.record)

    def process_item(self, item: Any) -> Any:
        if self._is_attached and isinstance(item, Page) and (attempt := self._crawl.attempt_at(item.get("url"))):
            self.record(attempt)
        return item

    def record(self, attempt: Attempt) -> None:
        if self not in attempt.recorded_by:
            attempt.recorded_by.add(self)
            self._record(attempt)

    def _record(self, attempt: Attempt) -> None:
        raise NotImplementedError
