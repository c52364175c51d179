"""A callback can say that its page is not done."""

import pytest
from scrapy.exceptions import CloseSpider

from crawlproject import NotDone, open_crawl
from tests.adoption.script import ADDON, job, together
from tests.adoption.spiders import Base, path
from tests.delivery.support import ONE_BY_ONE
from tests.support import page, redirect
from tests.support.server import prose

LINKS = [f"/{number}" for number in range(1, 7)]


class Banned(Base):
    error = CloseSpider

    def parse(self, response):
        if path(response) in self.settings.getlist("BANNED"):
            raise self.error("banned")
        yield from super().parse(response)


class Doubting(Banned):
    error = NotDone


class BannedInMemory(Banned):
    def parse(self, response):
        for output in super().parse(response):
            yield output if isinstance(output, dict) else output.replace(callback=lambda one: self.parse(one))


class BannedBehindRedirects(Banned):
    def parse(self, response):
        for output in super().parse(response):
            yield output if isinstance(output, dict) else output.replace(url=f"{self.base}/to{path(output)}")


class HasEnough(Base):
    """Each run wants one item."""

    def parse(self, response):
        yield from super().parse(response)
        raise CloseSpider("enough")


@pytest.mark.oldest
def test_a_page_that_is_not_done_comes_again_and_holds_up_no_other(serve, crawl, tmp_path):
    server = serve({"/": page(*LINKS)} | dict.fromkeys(LINKS, page()) | {f"/to{to}": redirect(to) for to in LINKS})
    spiders = [Banned, Doubting, BannedInMemory, BannedBehindRedirects, HasEnough]
    seen = {spider: set() for spider in spiders}

    def run(*banned):
        jobs = {
            spider: job(spider, server.url(), ADDON, ONE_BY_ONE, CRAWL_DIR=tmp_path / spider.__name__, BANNED=banned)
            for spider in spiders
        }
        outcomes, log = together(crawl, jobs)
        assert "Traceback" not in log
        for spider, outcome in outcomes.items():
            seen[spider] |= {item["path"] for item in outcome.items}
        return [outcome.reason for outcome in outcomes.values()]

    assert run("/2") == ["banned", "incomplete", "banned", "banned", "enough"]
    with open_crawl(tmp_path / "Doubting") as results:
        left = [(path(url), url.reason, url.detail) for url in results.urls() if url.state != "done"]
    assert left == [("/2", "not done", "banned")]

    assert run("/2") == ["banned", "incomplete", "banned", "banned", "enough"]
    assert [seen[spider] for spider in spiders[:4]] == [{"/", *LINKS} - {"/2"}] * 4

    assert run() == ["finished", "finished", "finished", "finished", "enough"]
    assert [seen[spider] for spider in spiders[:4]] == [{"/", *LINKS}] * 4
    assert len(seen[HasEnough]) >= 3


def test_a_page_that_closes_each_refresh_holds_up_no_other(serve, crawl, tmp_path):
    def web(word):
        return {"/": page(*LINKS)} | {link: page(text=prose((link, word))) for link in LINKS}

    def run(mode, *banned):
        settings = {"CRAWL_DIR": tmp_path / "c", "CRAWL_MODE": mode, "BANNED": banned}
        outcome = together(crawl, {0: job(Banned, server.url(), ADDON, ONE_BY_ONE, settings)})[0][0]
        return [item["path"] for item in outcome.items]

    server = serve(web("old"))
    run("continue")
    server.routes = web("new")
    assert sorted(run("refresh", "/3") + run("refresh", "/3")) == [link for link in LINKS if link != "/3"]
    assert run("refresh") == ["/3"]
