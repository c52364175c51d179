"""A project's subclasses of our pipelines and queue, and a spider that dies at once."""

import os
import signal

from scrapy import Spider

from crawlproject.pipelines import LinkGraphPipeline
from crawlproject.pqueues import StrategyQueue
from tests.support import page, site


class OwnLinks(LinkGraphPipeline):
    """Neither method calls its parent's."""

    def __init__(self):
        self.items = 0

    def open_spider(self):
        pass


class OwnQueue(StrategyQueue):
    def __init__(self, crawler, downstream_queue_cls, key, startprios=()):
        super().__init__(crawler, downstream_queue_cls, key, startprios)


class Follows(Spider):
    name = "follows"

    def __init__(self, seeds):
        super().__init__(start_urls=[seeds])

    def parse(self, response):
        yield from response.follow_all(css="a")


class Dies(Follows):
    name = "dies"

    def parse(self, response):
        os.kill(os.getpid(), signal.SIGKILL)


def test_a_link_pipeline_may_have_its_own_constructor_and_open_spider(serve, crawl):
    routes = site(13)
    server = serve(routes)
    pipelines = {"crawlproject.pipelines.LinkGraphPipeline": None, f"{__name__}.OwnLinks": 20}
    run = crawl(server.url(), ITEM_PIPELINES=pipelines)
    assert sorted(server.pages) == sorted(routes), run


def test_a_queue_may_have_the_constructor_of_scrapys_queues(serve, crawl):
    routes = site(13)
    server = serve(routes)
    run = crawl(server.url(), spider=Follows, SCHEDULER_PRIORITY_QUEUE=f"{__name__}.OwnQueue")
    assert set(server.pages) == set(routes), run


def test_crashes_are_counted_even_before_a_runs_first_timed_commit(serve, crawl):
    server = serve({"/": page()})
    runs = [crawl(server.url(), spider=Dies, addon=True, ROBOTSTXT_OBEY=False) for _ in range(4)]
    assert [run.status for run in runs] == [-9, -9, -9, 0], runs[-1]
