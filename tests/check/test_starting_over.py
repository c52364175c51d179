"""A check that has ended starts over, which must cost nothing but its own results."""

import gzip
import threading

import scrapy

from tests.results.test_status import ask  # noqa: F401
from tests.support import page


class Namesake(scrapy.Spider):
    name = "check"

    async def start(self):
        yield scrapy.Request(self.seeds)

    def parse(self, response):
        yield {"url": response.url}


def test_other_files_stay_and_the_advice_never_starts_over(serve, crawl, ask):  # noqa: F811
    site = serve({"/": page("/later", text="tea"), "/later": page()})
    crawl(site.url(), spider="check", CRAWL_MAX_PAGES=1)
    assert ask("status", crawl.folder, "--format=jsonl")[0]["command"].startswith("scrapy results broken")
    assert "it starts over" in ask("why", crawl.folder, site.url("/later"))
    assert site.url() in ask("search", crawl.folder, "tea")
    names = ("report.html", "pages.jsonl", "cache/notes.txt", "archive/2024.warc.gz", "archive/mine.warc.gz")
    for name in names:
        (crawl.folder / name).write_bytes(gzip.compress(b"mine"))

    site.routes["/"] = page(text="coffee")
    assert crawl(spider="check").status == 0
    assert {gzip.decompress((crawl.folder / name).read_bytes()) for name in names} == {b"mine"}
    (own,) = (crawl.folder / "archive").glob("0*")
    assert b"coffee" in gzip.decompress(own.read_bytes()) and b"/later" not in gzip.decompress(own.read_bytes())
    assert site.url() in ask("search", crawl.folder, "coffee")
    assert "No page matches" in ask("search", crawl.folder, "tea")


def test_the_crawl_of_another_spider_with_the_same_name_is_refused(serve, crawl):
    site = serve({"/": page()})
    crawl(site.url(), spider=Namesake, addon=True)
    run = crawl(site.url(), spider="check")
    assert (run.status, "holds a crawl that is no link check" in run.output) == (1, True), run


def test_the_command_that_resumes_a_check_keeps_it_on_the_site(serve, crawl, ask):  # noqa: F811
    go = threading.Event()
    site = serve({"/": lambda _: go.wait(60) and page()})
    run = crawl.start(site.url(), spider="check", CRAWL_CHECK_OFFSITE=False, CRAWL_CHECK_IGNORE="/old/")
    run.wait_until(lambda: "/" in site.paths).kill()
    go.set()
    command = ask("status", crawl.folder, "--format=jsonl")[0]["command"]
    assert command.endswith("DOWNLOAD_DELAY=0.0 -s CRAWL_CHECK_OFFSITE=False -s CRAWL_CHECK_IGNORE=/old/")
