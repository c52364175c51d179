"""Another project's command line: what it keeps, what it refuses, and Scrapy's commands for trying things out."""

import pytest
import scrapy

from crawlproject import open_crawl
from tests.adoption.script import ADDON, QUEUE, SCHEDULER, job, together
from tests.adoption.spiders import Base
from tests.support import page, site


class Seeded(scrapy.Spider):
    async def start(self):
        yield scrapy.Request(self.seeds)

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all(css="a")


def test_pages_are_archived_only_if_the_project_asks(serve, crawl, tmp_path):
    pages = site(5)
    server = serve(pages)
    archive = {"ITEM_PIPELINES": {"crawlproject.pipelines.PagePipeline": 10}}
    jobs = {
        "plain": job(Base, server.url(), ADDON, CRAWL_DIR=tmp_path / "plain"),
        "archived": job(Base, server.url(), ADDON, archive, CRAWL_DIR=tmp_path / "archived"),
        "no folder": job(Base, server.url(), ADDON),
    }
    outcomes, _ = together(crawl, jobs)
    for outcome in outcomes.values():
        assert sorted(outcome.items, key=str) == sorted(({"path": path} for path in pages), key=str)
    with open_crawl(tmp_path / "plain") as plain, open_crawl(tmp_path / "archived") as archived:
        assert [plain.page(server.url(path)) for path in pages] == [None] * 5
        assert [archived.page(server.url(path)).text for path in pages] == list(pages.values())
        assert plain.graph().has_edge(server.url("/"), server.url("/1"))
    assert [file.suffix for file in crawl.cwd.iterdir()] == [".json"]  # the jobs


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (ADDON | {"CRAWL_STRATEGY": "opik"}, "CRAWL_STRATEGY is 'opik', which is not valid. Did you mean 'opic'?"),
        (QUEUE | {"CRAWL_MAX_PAGES": "many"}, "CRAWL_MAX_PAGES is 'many'"),
        (ADDON | {"SCHEDULER": "scrapy_redis.scheduler.Scheduler"}, "brings its own scheduler"),
        (SCHEDULER | {"JOBDIR": "old"}, "holds the pickled queue of Scrapy's own scheduler"),
        (QUEUE | {"JOBDIR": "old"}, "was written by another SCHEDULER_PRIORITY_QUEUE"),
        (ADDON | {"CRAWL_DIR": "old/requests.queue/active.json"}, "old/requests.queue/active.json"),
    ],
    ids=["strategy", "budget", "two schedulers", "stock job", "stock job for the queue", "a file"],
)
def test_a_bad_start_names_its_cause_and_fails(serve, crawl, settings, message):
    server = serve({"/": page()})
    state = crawl.cwd / "old/requests.queue/active.json"
    state.parent.mkdir(parents=True)
    state.write_text('{"a.test": [0]}')
    run = crawl(server.url(), spider=Seeded, **settings)
    assert (run.status, server.paths) == (1, []), run
    assert message in run.output
    assert run.output.count("ERROR") == 1, run.output
    assert state.read_text() == '{"a.test": [0]}'


def test_commands_for_trying_things_leave_the_crawl_alone(serve, crawl):
    server = serve({"/": page("/1", title="Home"), "/1": page()})
    (crawl.cwd / "scrapy.cfg").write_text("[settings]\ndefault = shop_settings\n")
    settings = ADDON | {
        "SPIDER_MODULES": ["shop"],
        "CRAWL_DIR": "folder",
        "CRAWL_MAX_PAGES": 1,
        "ROBOTSTXT_OBEY": True,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }
    (crawl.cwd / "shop_settings.py").write_text("".join(f"{key} = {value!r}\n" for key, value in settings.items()))
    (crawl.cwd / "shop.py").write_text(f'''
import scrapy
class Shop(scrapy.Spider):
    name = "shop"
    start_urls = ["{server.url()}"]
    def parse(self, response):
        """
        @url {server.url()}
        @returns items 1 1
        """
        yield {{"title": response.css("title::text").get()}}
        yield from response.follow_all(css="a")
''')

    def scrapy(*args):
        run = crawl.python("-m", "scrapy", *args, timeout=60)
        assert run.status == 0 and "ERROR" not in run.output, run
        return run

    def folder():
        return {file: file.read_bytes() for file in (crawl.cwd / "folder").rglob("*") if file.is_file()}

    scrapy("crawl", "shop")
    before = folder()
    assert "<title>Home</title>" in scrapy("fetch", server.url()).stdout
    assert "'title': 'Page'" in scrapy("parse", "--spider=shop", "-d2", "--nocolour", server.url()).stdout
    assert "Ran 1 contract" in scrapy("check").output
    assert "200" in scrapy("shell", server.url(), "-c", f"fetch('{server.url()}'), 'fetched', 100 * 2").stdout
    assert server.pages == ["/", "/", "/", "/1", "/", "/", "/"]
    assert before and folder() == before
