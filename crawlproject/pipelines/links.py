"""Records the link graph."""

from collections.abc import Sequence

from crawlproject.pipelines.base import RecordingPipeline
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crawl import Crawl
from crawlproject.steps.links import LinkRecorder


class LinkGraphPipeline(RecordingPipeline):
    """Adds all that a response of our spiders refers to, with anchor texts, to its visit.

    The frontier follows those links, strategies score them, and ``open_crawl(...).graph()`` reads them. Other spiders'
    links are the requests that they yield, which the scheduler adds to the same graph.
    """

    def attach(self, crawl: Crawl) -> None:
        """Start recording. Our spiders call it, so a subclass may have its own constructor and ``open_spider``."""
        super().attach(crawl)
        self._links = LinkRecorder(crawl.reader, self._sitemaps_of)

    def _record(self, attempt: Attempt) -> None:
        if attempt.retry is None:
            self._links.record(attempt, attempt.sitemap)

    def _sitemaps_of(self, origin: str) -> Sequence[str]:
        options = self._crawl.options
        return self._crawl.robots.rules(origin, options.robots_agent).sitemaps if options.obey_robots else ()
