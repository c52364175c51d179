"""Has a running crawl take the orders that ``scrapy steer`` leaves in its folder."""

import logging
from collections.abc import Sequence

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.utils.asyncio import create_looping_call

from crawlproject._compat.hooks import Engine, has_default_callback
from crawlproject.frontier.core import Frontier
from crawlproject.runtime.commits import Committer
from crawlproject.runtime.components import Components
from crawlproject.runtime.guard import Guard
from crawlproject.runtime.spider import FrontierSpider
from crawlproject.steering.controls import Controls, Refused
from crawlproject.steering.files import OrderFiles
from crawlproject.steering.receiving import Receiver

logger = logging.getLogger(__name__)


class Steering:
    """Looks for orders before the first request, and then four times a second until the crawl closes."""

    SECONDS = 0.25

    def __init__(
        self,
        crawler: Crawler,
        engine: Engine,
        files: OrderFiles,
        frontier: Frontier,
        components: Components,
        committer: Committer,
        guard: Guard,
    ) -> None:
        self._crawler = crawler
        self._engine = engine
        self._components = components
        self._committer = committer
        self._guard = guard
        self._has_warned = False
        self._ticker = create_looping_call(self._tick)
        self._controls = Controls(frontier, self._add_seeds, self._take_over_delays)
        self._receiver = Receiver(files, self._controls, frontier.run.started, self._commit)
        committer.before_commit(self._controls.before_commit)
        crawler.signals.connect(self._start, signals.spider_opened)

    def _start(self) -> None:
        with self._guard:  # a crawl must not start without its orders
            self._receiver.poll()
            self._controls.lift_unconfirmed()
        self._ticker.start(self.SECONDS, now=False)

    def close(self) -> None:
        if self._ticker.running:
            self._ticker.stop()

    def _tick(self) -> None:
        if self._engine.closing or self._guard.error:
            return
        with self._guard:
            has_changed = self._poll()
            if self._controls.skip_denied() or has_changed:
                self._engine.wake()

    def _poll(self) -> bool:
        try:
            return self._receiver.poll()
        except OSError as error:  # it may pass, as when the process has too many files open
            if not self._has_warned:
                logger.warning("Cannot take orders for now: %s", error)
            self._has_warned = True
            return False

    def _commit(self) -> bool:
        self._committer.commit()
        return self._guard.error is None

    def _take_over_delays(self) -> None:
        if not self._components.keeps_gaps:
            raise Refused("This project has removed PolitenessMiddleware, so Scrapy's download slots keep its delays.")
        self._engine.drop_slot_delays()

    def _add_seeds(self, seeds: Sequence[str]) -> None:
        crawler = self._crawler
        assert crawler.spider is not None
        if isinstance(crawler.spider, FrontierSpider):
            for seed in seeds:
                crawler.spider._add_seed(seed)
            return
        if not has_default_callback(crawler.spider):
            raise Refused(f"The spider {crawler.spider.name!r} has no parse() to hand a seed's page to.")
        for seed in seeds:  # as Spider.start() does with start_urls
            crawler.engine.crawl(Request(seed, dont_filter=True, meta={"is_start_request": True}))
