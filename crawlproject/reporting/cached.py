"""The summary's lines about revisits that a cache answered without asking the server."""

from collections.abc import Iterator

from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crawl import Crawl
from crawlproject.wording import counted, duration


class CachedAnswers:
    def __init__(self, crawl: Crawl) -> None:
        self._count = 0
        self._oldest = 0.0
        crawl.components.recorders.append(self._attempt_ended)

    def _attempt_ended(self, attempt: Attempt) -> None:
        if attempt.cache_age and attempt.retry is None:
            self._count += 1
            self._oldest = max(self._oldest, attempt.cache_age)

    def lines(self) -> Iterator[str]:
        if self._count:
            answers, age = counted(self._count, "answer"), duration(self._oldest)
            yield f"Cached   {answers} came from a proxy or CDN that did not ask the server, and were up to {age} old."
            yield "         A later edit shows once that cache renews its copy."
