"""Whatever stops another project's crawl, the same command goes on and loses nothing."""

import json
from collections import Counter
from random import Random
from threading import Lock

from scrapy import Request

from crawlproject import open_crawl
from tests.adoption.script import ADDON, SCHEDULER, asked, job, together
from tests.adoption.spiders import Base, Lambdas, Product, WithoutQueryFilter, path
from tests.support import Reply, page, redirect, site


class ThroughRedirects(Base):
    def parse(self, response):
        yield {"path": path(response)}
        yield from response.follow_all(f"/to{href}" for href in response.css("a::attr(href)").getall())


class CarriesItems(Base):
    def parse(self, response):
        yield Request(f"{self.base}/detail{path(response)}", self.detail, meta={"item": Product(listed=path(response))})
        yield from response.follow_all(css="a")

    def detail(self, response):
        yield {"path": response.meta["item"]["listed"]}


class OwnFilter(Lambdas):
    """With JOBDIR its filter remembers requests that a kill has lost."""

    custom_settings = {"DUPEFILTER_CLASS": WithoutQueryFilter}


def test_kills_lose_no_page_and_no_item(serve, crawl, tmp_path):
    pages, rng, lock = site(100, links=1), Random(1), Lock()
    spiders = [Base, Lambdas, ThroughRedirects, CarriesItems, OwnFilter]
    fuse = 0

    def route(request):
        nonlocal fuse
        with lock:
            fuse -= 1
            if fuse == 0:
                crawl.runs[-1].process.kill()
        if request.path.startswith("/to/"):
            return redirect(request.path.removeprefix("/to"))
        return pages.get(request.path, page())

    server = serve(route)
    names = {spider: f"{spider.__name__.lower()}.test" for spider in spiders}
    jobs = {
        name: job(
            spider,
            server.url("", name),
            SCHEDULER if spider is Lambdas else ADDON,
            JOBDIR=tmp_path / name,
            FEEDS={str(tmp_path / f"{name}.jsonl"): {"format": "jsonlines"}},
        )
        for spider, name in names.items()
    }
    for _ in range(2):
        fuse = rng.randrange(200, 260)
        together(crawl, jobs, killed=True)
    fuse = 0
    outcomes, _ = together(crawl, jobs)

    for name, outcome in outcomes.items():
        items = map(json.loads, (tmp_path / f"{name}.jsonl").read_text().splitlines())
        assert {item["path"] for item in items} == set(pages), name
        assert outcome.reason == "finished"
        with open_crawl(tmp_path / name) as results:
            assert {url.state for url in results.urls()} == {"done"}, name
    assert len(asked(server, names[Base])) <= len(pages) + 2 * (32 + 16)


class Fragile(Base):
    """Its faults are mended by the second run."""

    def parse(self, response):
        yield from response.follow_all(["/fine", "/spider", "/pipeline", "/down", "/to-down"], self.leaf)
        yield response.follow("/order", self.leaf, method="POST")

    def leaf(self, response):
        if self.settings["BROKEN"] and path(response) in ("/spider", "/order"):
            raise ValueError("the spider's own fault")
        yield {"path": path(response), "refuse": self.settings["BROKEN"] and path(response) == "/pipeline"}


class Refusing:
    def process_item(self, item):
        if item["refuse"]:
            raise ValueError("the pipeline's own fault")
        return item


def test_the_next_run_tries_again_what_failed_but_not_a_post(serve, crawl, tmp_path):
    routes = dict.fromkeys(["/", "/fine", "/spider", "/pipeline", "/order"], page())
    server = serve(routes | {"/down": Reply(500), "/to-down": redirect("/down-too"), "/down-too": Reply(500)})
    settings = {"CRAWL_DIR": tmp_path / "c", "RETRY_ENABLED": False, "ITEM_PIPELINES": {f"{__name__}.Refusing": 1}}

    def run(broken):
        outcome = together(crawl, {0: job(Fragile, server.url(), ADDON, settings, BROKEN=broken)})[0][0]
        return sorted(item["path"] for item in outcome.items)

    assert run(broken=True) == ["/fine"]
    with open_crawl(tmp_path / "c") as results:
        details = {path(url): url.detail for url in results.urls() if url.state == "failed"}
    assert details["/spider"] == "ValueError: the spider's own fault"
    assert details["/pipeline"] == "ValueError: the pipeline's own fault"

    server.routes |= {"/down": page(), "/down-too": page()}
    assert run(broken=False) == ["/down", "/down-too", "/pipeline", "/spider"]
    assert Counter(server.pages)["/order"] == 1


class Before(Base):
    def parse(self, response):
        yield from response.follow_all(css="a", callback=self.old_name)

    def old_name(self, response):
        yield {"path": path(response)}


class After(Base):
    pass


def test_requests_for_a_renamed_callback_are_kept(serve, crawl, tmp_path):
    links = [f"/{number}" for number in range(9)]
    server = serve({"/": page(*links)} | dict.fromkeys(links, page()))

    def run(spider, budget=0):
        jobs = {0: job(spider, server.url(), ADDON, CRAWL_DIR=tmp_path / "c", CRAWL_MAX_PAGES=budget)}
        outcomes, log = together(crawl, jobs)
        return outcomes[0].reason, len(outcomes[0].items), log.count("no longer has the method old_name")

    assert run(Before, budget=3) == ("budget_reached", 2, 0)
    assert run(After) == ("incomplete", 0, 1)
    assert run(Before) == ("finished", 7, 0)
    assert sorted(server.pages) == ["/", *links]
