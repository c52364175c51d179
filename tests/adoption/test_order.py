"""Order, budgets and finish reasons for other people's spiders."""

import itertools
from pathlib import Path

import pytest
from scrapy import Request, signals
from scrapy.exceptions import CloseSpider, DontCloseSpider

from tests.adoption.script import ADDON, MIDDLEWARES, QUEUE, SCHEDULER, asked, job, together
from tests.adoption.spiders import Base, Lambdas
from tests.support import Reply, page, redirect, site

WAYS = {"addon": ADDON, "scheduler": SCHEDULER, "queue": QUEUE}
ONE_BY_ONE = {"CONCURRENT_REQUESTS": 1}
PLAIN = [f"/{number}" for number in range(40)]


def rising_star():
    """/star is found in the middle of the queue, and then every page links to it."""
    return {"/": page(*PLAIN[:20], "/star", *PLAIN[20:]), "/star": page()} | dict.fromkeys(PLAIN, page("/star"))


class Priorities(Base):
    def parse(self, response):
        yield response.follow("/star", self.leaf, priority=-1)
        yield from response.follow_all(PLAIN, self.vote)
        yield response.follow("/urgent", self.promote, priority=5)

    def vote(self, response):
        yield response.follow("/star", self.leaf, priority=-1)

    def promote(self, response):
        yield response.follow(PLAIN[-1], self.vote, priority=1)


def test_the_order_follows_links_and_priorities(serve, crawl):
    server = serve(rising_star() | {"/urgent": page()})
    spiders = {"bfs": Base, "backlinks": Base, "opic": Base, "priorities": Priorities}
    jobs = {}
    for (way, settings), (case, spider) in itertools.product(WAYS.items(), spiders.items()):
        name, strategy = f"{case}-{way}.test", "backlinks" if spider is Priorities else case
        jobs[name] = job(spider, server.url("", name), settings, ONE_BY_ONE, CRAWL_STRATEGY=strategy)
    together(crawl, jobs)

    for way in WAYS:
        assert asked(server, f"bfs-{way}.test") == ["/", *PLAIN[:20], "/star", *PLAIN[20:]]
        # On a busy machine, a few pages may leave before the links of the last have come in.
        assert asked(server, f"backlinks-{way}.test").index("/star") < 10, way
        assert asked(server, f"opic-{way}.test").index("/star") < 10, way
        order = asked(server, f"priorities-{way}.test")
        assert (order[1], order[-1], len(order)) == ("/urgent", "/star", 43), way
        assert order.index(PLAIN[-1]) < 10, way


class StopsAtHome(Base):
    def parse(self, response):
        yield from super().parse(response)
        if response.url.endswith("/0") and self.settings["STOP"]:
            raise CloseSpider("enough")


@pytest.mark.oldest
def test_the_queue_alone_resumes_from_jobdir_and_keeps_reordering(serve, crawl, tmp_path):
    # Only the pages that are left for the second run link to /star.
    routes = rising_star() | dict.fromkeys(PLAIN[:8], page())
    server = serve(routes)

    def run(stop):
        jobs = {
            name: job(
                StopsAtHome,
                server.url("", f"{name}.test"),
                QUEUE | ONE_BY_ONE,
                CRAWL_STRATEGY=name,
                JOBDIR=tmp_path / name,
                STOP=stop,
            )
            for name in ("backlinks", "opic")
        }
        return {outcome.reason for outcome in together(crawl, jobs)[0].values()}

    assert run(stop=True) == {"enough"}
    assert len(server.pages) < 20
    assert run(stop=False) == {"finished"}
    for name in ("backlinks", "opic"):
        order = asked(server, f"{name}.test")
        assert sorted(order) == sorted(routes)
        assert order.index("/star") < 18, name


class ManyPriorities(Base):
    def parse(self, response):
        self.before = len(list(Path("/dev/fd").iterdir()))
        for number in range(1000):
            yield response.follow(f"/{number}", self.count, priority=number)

    def count(self, response):
        yield {"added": len(list(Path("/dev/fd").iterdir())) - self.before}


def test_a_thousand_priorities_open_no_files(serve, crawl, tmp_path):
    server = serve(lambda request: page())
    jobs = {
        way: job(ManyPriorities, server.url(), WAYS[way], ONE_BY_ONE, JOBDIR=tmp_path / way, CLOSESPIDER_ITEMCOUNT=5)
        for way in WAYS
    }
    outcomes, _ = together(crawl, jobs)
    assert all(outcome.stats["scheduler/enqueued"] == 1001 for outcome in outcomes.values())
    assert max(item["added"] for outcome in outcomes.values() for item in outcome.items) < 20


def test_the_middlewares_keep_manners_under_scrapys_scheduler(serve, crawl):
    def routes():
        answers = [Reply(429, {"Retry-After": "1"})]
        return {
            "/robots.txt": "User-agent: *\nDisallow: /no\nCrawl-delay: 0.2",
            "/": page("/no", "/1", "/2", "/busy"),
            "/1": page(),
            "/2": page(),
            "/busy": lambda request: answers.pop() if answers else page(),
        }

    ways = {"alone": MIDDLEWARES, "with the queue": MIDDLEWARES | QUEUE}
    servers = {way: serve(routes()) for way in ways}
    outcomes, _ = together(crawl, {way: job(Base, servers[way].url(), ways[way], ROBOTSTXT_OBEY=True) for way in ways})
    for way, server in servers.items():
        assert sorted(item["path"] for item in outcomes[way].items) == ["/", "/1", "/2", "/busy"], way
        assert sorted(server.paths) == ["/", "/1", "/2", "/busy", "/busy", "/robots.txt"]
        assert min(server.gaps()) >= 0.2
        assert server.gaps()[server.paths.index("/busy")] >= 1


def test_a_budget_is_exact_and_the_same_command_fetches_the_next_200(serve, crawl, tmp_path):
    pages = site(450, links=1)
    server = serve(pages)
    jobs = {
        "addon": job(Base, server.url("", "addon.test"), ADDON, CRAWL_DIR=tmp_path / "a", CRAWL_MAX_PAGES=200),
        "scheduler": job(Base, server.url("", "scheduler.test"), SCHEDULER, JOBDIR=tmp_path / "s", CRAWL_MAX_PAGES=20),
        "lambdas": job(Lambdas, server.url("", "lambdas.test"), ADDON, CRAWL_DIR=tmp_path / "l", CRAWL_MAX_PAGES=20),
    }
    for run in (1, 2):
        outcomes, _ = together(crawl, jobs)
        assert {outcome.reason for outcome in outcomes.values()} == {"budget_reached"}
        for way, budget in (("addon", 200), ("scheduler", 20)):
            fetched = asked(server, f"{way}.test")
            assert (len(fetched), len(set(fetched)), len(outcomes[way].items)) == (run * budget, run * budget, budget)
        assert len(set(asked(server, "lambdas.test"))) == run * 20  # making requests again is free


class EndlessStart(Base):
    async def start(self):
        for number in itertools.count():
            yield Request(f"{self.base}/{number}", self.leaf)
            await self.crawler.signals.wait_for(signals.scheduler_empty)


class AlwaysMore(Base):
    first = ()
    keep_open = True

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, numbers=itertools.count(), **arguments)
        crawler.signals.connect(spider.opened, signals.spider_opened)
        return spider

    def opened(self):
        self.crawler.signals.connect(self.idle, signals.spider_idle)

    def idle(self):
        self.crawler.engine.crawl(Request(f"{self.base}/{next(self.numbers)}", self.leaf))
        if self.keep_open:
            raise DontCloseSpider


class QuietlyMore(AlwaysMore):
    keep_open = False


class Moved(Base):
    first = tuple(f"/moved/{number}" for number in range(9))


class Paused(Base):
    first = ("/paused",)
    custom_settings = {"CRAWL_MAX_WAIT": 1}


class BadStart(Base):
    async def start(self):
        yield Request(f"{self.base}/")
        raise ValueError("the spider's own fault")


def test_finish_reasons(serve, crawl):
    def route(request):
        if request.path == "/paused":
            return Reply(503, {"Retry-After": "3600"})
        return redirect(request.path.removeprefix("/moved")) if request.path.startswith("/moved") else page()

    server = serve(route)
    expected = {
        Base: ("finished", 1),
        EndlessStart: ("budget_reached", 3),
        AlwaysMore: ("budget_reached", 3),
        QuietlyMore: ("budget_reached", 3),
        Moved: ("budget_reached", 3),
        Paused: ("incomplete", 0),
        BadStart: ("start_error", 1),
    }
    jobs = {
        spider: job(spider, server.url("", f"{spider.__name__.lower()}.test"), ADDON, CRAWL_MAX_PAGES=3)
        for spider in expected
    }
    outcomes, _ = together(crawl, jobs)
    assert {spider: (outcome.reason, len(outcome.items)) for spider, outcome in outcomes.items()} == expected
