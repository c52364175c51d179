"""`scrapy folder`: verifying a folder, and rebuilding its state from its archive."""

import argparse
import gzip
import os
import shutil
from contextlib import closing
from io import BytesIO

import pytest
import scrapy
from scrapy.settings import Settings
from warcio import WARCWriter

from crawlproject import CrawlError, open_crawl
from crawlproject.commands._exits import FAULTS
from crawlproject.commands.folder import Command
from crawlproject.storage import folder, scanning
from tests.compatibility.stored import HERE
from tests.crawls.test_folder import content
from tests.revisit.sites import Site, news, product, since
from tests.revisit.test_repair import zero
from tests.support import Reply, page, redirect


@pytest.fixture
def command(capsys):
    """command(*args) runs `scrapy folder` in this process, and returns its status. command.said is its output."""

    def command(*args, **settings):
        made, parser = Command(), argparse.ArgumentParser()
        made.settings = Settings(settings)
        made.settings.setmodule("crawlproject.settings")
        made.add_options(parser)
        opts, rest = parser.parse_known_args(list(map(str, args)))
        made.run(rest, opts)
        command.said = "".join(capsys.readouterr())
        return made.exitcode

    return command


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(HERE / "folder-2", tmp_path / "stored")


def shown(path, query):
    """All that a rebuild must bring back."""
    with open_crawl(path) as crawl:
        pages = {
            one.url: (one.title, one.text, one.status, one.size, one.run, one.duplicate_of) for one in crawl.pages()
        }
        known = {one.url: (one.state, one.reason, one.depth) for one in crawl.urls() if "private" not in one.url}
        versions = {url: [(one.change, one.run, one.detail) for one in crawl.versions(url)] for url in known}
        hits = [hit.url for hit in crawl.search(query)]
        assert pages and hits
        return pages, known, versions, hits, set(crawl.graph().edges), [run.mode for run in crawl.runs()]


@pytest.mark.parametrize("name", ["folder-1", "folder-2"])
def test_a_stored_crawl_is_sound_and_is_rebuilt(tmp_path, command, name):
    path = shutil.copytree(HERE / name, tmp_path / name)
    files = content(path)
    assert (command("verify", path), command.said, content(path)) == (0, f"{path} is sound.\n", files)
    assert (command("rebuild", path), "--force" in command.said, content(path)) == (1, True, files)
    before = shown(path, "tea")
    for file in (folder.STATE, folder.MARKER):
        (path / file).unlink()
    with pytest.raises(CrawlError, match="scrapy folder rebuild"):
        folder.Folder(path)
    assert command("rebuild", path) == 0, command.said
    assert shown(path, "tea") == before
    assert command("verify", path) == 0


def test_a_rebuilt_crawl_shows_what_it_did_and_goes_on(serve, crawl, command):
    site = Site(6)
    site.pages["/"] = page(*site.paths, "/gate", "/film", "/no", "/late", title="Home", text="<img src=/i.png>")
    site.pages |= {
        "/robots.txt": redirect("/rules"),
        "/rules": lambda request: Reply(body=f"Sitemap: {server.url('/map.xml')}"),
        "/map.xml": lambda request: Reply(body=f"<urlset><url><loc>{server.url('/listed')}</loc></url></urlset>"),
        "/gate": lambda request: (
            Reply(body=product("/gate"))
            if request.headers["Cookie"]
            else Reply(302, {"Location": "/gate", "Set-Cookie": "a=1"})
        ),
        "/film": Reply(headers={"Content-Type": "video/mp4"}, body=bytes(100_000)),
        "/i.png": Reply(headers={"Content-Type": "image/png"}, body=b"\x89PNG"),
        "/p2": site.pages["/p1"],
        "/p5": Reply(headers={"Content-Encoding": "gzip"}, body=gzip.compress(product("/p5").encode())),
        "/listed": product("/listed"),
        "/late": product("/late"),
    }
    server, settings = serve(site), {"CRAWL_ASSETS": True, "CRAWL_DENY": "/no$"}
    assert crawl(server.url(), **settings).status == 0
    site.pages |= {"/p3": product("/p3", price="5.00"), "/p4": Reply(404), "/late": redirect("/p3", 301)}
    assert crawl(CRAWL_MODE="refresh", **settings).status == 0
    site.pages["/more"] = product("/more", "/unfetched")
    site.pages["/unfetched"] = product("/unfetched")
    assert crawl(server.url("/more"), CRAWL_MAX_PAGES=1, **settings).status == 0
    before = shown(crawl.folder, "price")
    with open_crawl(crawl.folder) as results:
        mark = results.mark

    state = crawl.folder / folder.STATE
    zero(state, 8192, state.stat().st_size // 2)
    damaged = state.read_bytes()
    assert (command("verify", crawl.folder), f"{state} is damaged" in command.said) == (FAULTS, True)
    run = crawl.scrapy("folder", "rebuild", crawl.folder)
    assert (run.status, "1 URL queued" in run.output) == (0, True), run
    assert state.with_name("state.sqlite.damaged-1").read_bytes() == damaged
    assert shown(crawl.folder, "price") == before
    with open_crawl(crawl.folder) as results, pytest.raises(CrawlError, match="before a rebuild"):
        list(results.pages(since=mark))

    start = len(server.requests)
    assert crawl(**settings).status == 0
    assert since(server, start) == [("/rules", 200), ("/unfetched", 200)]
    start = len(server.requests)
    run = crawl(CRAWL_MODE="refresh", **settings)
    assert (run.status, news(run, server)) == (0, {}), run
    unchanged = {path for path, status in since(server, start) if status == 304}
    assert unchanged == {"/", "/p1", "/p2", "/p3", "/listed", "/more", "/unfetched"}


class Shop(scrapy.Spider):
    async def start(self):
        yield scrapy.Request(self.seeds)

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all(css="a")


def test_another_projects_pages_come_back_and_its_callbacks_run_again(serve, crawl, command):
    site = Site(4)
    site.pages |= {"/p3": redirect("/moved"), "/moved": product("/moved")}
    server = serve(site)
    settings = {"spider": Shop, "addon": True, "ITEM_PIPELINES": {"crawlproject.pipelines.PagePipeline": 10}}

    def texts():
        with open_crawl(crawl.folder) as results:
            return sorted((page.url, page.text) for page in results.pages())

    first = crawl(server.url(), **settings)
    before = texts()
    assert (command("rebuild", crawl.folder, "--force"), texts()) == (0, before), command.said
    again = crawl(server.url(), **settings)
    assert sorted(item["url"] for item in again.items) == sorted(item["url"] for item in first.items), again
    assert texts() == before
    with open_crawl(crawl.folder) as results:
        assert list(results.changes()) == []


def responses(file):
    spans = scanning.spans(file, file.stat().st_size)
    return {span.record.url: span for span in spans if span.record.kind == "response"}


def test_a_retracted_or_damaged_response_leaves_its_url_queued(stored, command):
    last = max(stored.glob("archive/*"))
    (doubted, _), (lost, span) = [item for item in responses(last).items() if item[0][-1].isdigit()][:2]
    zero(last, span.start + 20, 100)
    with last.open("ab") as stream:
        writer, body = WARCWriter(stream), b"doubted: true\r\n"
        writer.write_record(writer.create_warc_record(doubted, "metadata", BytesIO(body), len(body)))
    before = shown(stored, "tea")[0].keys()
    assert command("rebuild", stored, "--force") == 0
    assert f"{span.size:,} damaged bytes of {last}" in command.said and "1 response that" in command.said
    with open_crawl(stored) as crawl:
        assert {page.url for page in crawl.pages()} == before - {doubted, lost}
        assert [(crawl.url(url).state, crawl.page(url)) for url in (doubted, lost)] == [("queued", None)] * 2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.unlink(), "is missing"),
        (lambda file: os.truncate(file, 3000), "has been cut short"),
        (lambda file: zero(file, 2000, 2000), "is damaged"),
    ],
)
def test_verify_names_the_damaged_file_and_the_remedy(stored, command, damage, message):
    first, last = sorted(stored.glob("archive/*"))
    damage(first)
    before = content(stored)
    assert command("verify", stored) == FAULTS
    assert f"{first} {message}" in command.said and "CRAWL_MODE=refresh" in command.said
    assert last.name not in command.said
    assert command("verify", stored, CRAWL_ARCHIVE_MOVED=True) == (FAULTS if first.exists() else 0)
    assert content(stored) == before
    assert (command("rebuild", stored, "--force"), "Lost" in command.said) == (0, True)


def test_a_rebuild_that_is_stopped_at_any_rename_can_be_repeated(stored, command, monkeypatch):
    before = shown(stored, "tea")
    for allowed in range(5):
        os.truncate(stored / folder.STATE, 100)
        (stored / "state.sqlite-wal").write_bytes(b"old")
        with monkeypatch.context() as patch:
            turns = iter(range(allowed))

            def stopping(move, turns=turns):
                def call(*args):
                    if next(turns, None) is None:
                        raise KeyboardInterrupt
                    return move(*args)

                return call

            for name in ("rename", "replace"):
                patch.setattr(os, name, stopping(getattr(os, name)))
            assert command("rebuild", stored) == 130
        assert command("verify", stored) == FAULTS
        assert command("rebuild", stored) == 0
    assert shown(stored, "tea") == before


def test_a_rebuild_waits_for_no_crawl_and_keeps_a_sound_state(stored, command):
    with closing(folder.Folder(stored)):
        assert (command("rebuild", stored, "--force"), "in use" in command.said) == (1, True)
    state = (stored / folder.STATE).read_bytes()
    (stored / folder.MARKER).write_text("{")
    assert [command(action, stored) for action in ("verify", "rebuild", "verify")] == [FAULTS, 0, 0]
    assert (stored / folder.STATE).read_bytes() == state
    assert command("verify", stored / "archive") == 1
