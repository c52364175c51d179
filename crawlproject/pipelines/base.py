"""What our item pipelines have in common."""

from typing import Any, Self

from scrapy.crawler import Crawler

from crawlproject.items import Page
from crawlproject.runtime.assembly import crawl_of
from crawlproject.runtime.attempt import Attempt


class RecordingPipeline:
    """Records each response once: when its :class:`Page` arrives, or else when Scrapy has finished with it.

    So a redirect, an asset, and a page whose item was dropped or rebuilt by an earlier pipeline are recorded too.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open_spider(self) -> None:
        self._crawl = crawl_of(self._crawler)
        self._crawl.components.recorders.append(self.record)

    def process_item(self, item: Any) -> Any:
        if isinstance(item, Page) and (attempt := self._crawl.attempt_at(item.get("url"))):
            self.record(attempt)
        return item

    def record(self, attempt: Attempt) -> None:
        if self not in attempt.recorded_by:
            attempt.recorded_by.add(self)
            self._record(attempt)

    def _record(self, attempt: Attempt) -> None:
        raise NotImplementedError
