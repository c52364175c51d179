"""Each item of a page that is done reaches its feeds, or waits in the folder."""

import resource
import signal
from collections import Counter

import pytest

from crawlproject import open_crawl
from tests.delivery.support import GZIP, STORAGES, Shop, paths, read, run
from tests.support import Reply, page, site
from tests.workers.fleet import shared

PRODUCTS = {"item_classes": ["tests.delivery.support.Product"]}
REVIEWS = {"item_classes": ["tests.delivery.support.Review"]}
SECRET = "bucket://me:hunter2@store.test"


def assert_no_secret(crawl):
    assert not [file for file in crawl.folder.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]
    assert not [line for one in crawl.runs for line in one.output.splitlines() if "hunter2" in line]


@pytest.mark.oldest
def test_every_kind_of_feed_is_whole_after_kills_and_ctrl_c(serve, crawl):
    routes = site(130)
    server = serve(routes)
    feeds = {
        "a.jsonl.gz": {"format": "jsonl", **GZIP, **PRODUCTS},
        "b.json": {"format": "json", **PRODUCTS},
        "c.xml": {"format": "xml", "overwrite": True, **REVIEWS},
        "d.csv": {"format": "csv", **REVIEWS},
        "e.csv.gz": {"format": "csv", "fields": ["path", "price"], **GZIP, **PRODUCTS},
        "f.pickle": {"format": "pickle", **PRODUCTS},
        "g.marshal": {"format": "marshal", **REVIEWS},
        "h.jsonl": {"format": "jsonl", "overwrite": True, **PRODUCTS},
        "i.jsonl.gz": {"format": "jsonl", "overwrite": True, **GZIP, **REVIEWS},
        f"{SECRET}/j.json": {"format": "json", **PRODUCTS},
        "k/%(batch_time)s.json": {"format": "json", **PRODUCTS},
        "l/%(batch_id)03d.json": {"format": "json", "batch_item_count": 25, "overwrite": True, **PRODUCTS},
        f"{SECRET}/m%(batch_id)d.csv": {"format": "csv", "batch_item_count": 25, **REVIEWS},
    }
    stops = [(45, signal.SIGKILL), (10, signal.SIGINT), (10, signal.SIGINT), (40, signal.SIGKILL), (0, 0)]
    runs = [run(crawl, server, FEEDS=feeds, STOP_AT=at, STOP_WITH=int(number)) for at, number in stops]
    assert [one.status for one in runs] == [-9, 0, 0, -9, 0], runs
    assert not [one for one in runs if "WARNING" in one.output or "ERROR" in one.output]
    assert_no_secret(crawl)

    for pattern in [
        "a.*",
        "b.*",
        "c.*",
        "d.*",
        "e.*",
        "f.*",
        "g.*",
        "h.*",
        "i.*",
        "bucket/j*",
        "k/*",
        "l/*",
        "bucket/m*",
    ]:
        counts = Counter(paths(*crawl.cwd.glob(pattern)))
        assert set(counts) == set(routes), pattern
        assert counts.total() <= len(routes) + (2 * 33 if pattern[-2:] == "m*" or pattern[0] in "dhl" else 4), pattern
    products = read(crawl.cwd / "b.json")
    assert {(item["price"], item["day"]) for item in products} == {("$1.50", "2020-01-02")}
    assert {item["text"] for item in read(crawl.cwd / "d.csv")} == {'It says "yes",\nand «no»'}


@pytest.mark.oldest
@pytest.mark.parametrize("reactor", [None, "twisted.internet.selectreactor.SelectReactor"])
def test_a_failed_upload_fails_the_run_and_waits(serve, crawl, reactor):
    routes = site(12)
    server = serve(routes)
    feeds = {
        f"{SECRET}/down.jsonl": {"format": "jsonl", **PRODUCTS},
        "bucket://store.test/fine.jsonl": {"format": "jsonl", **PRODUCTS},
        "local.csv": {"format": "csv", "overwrite": True, **PRODUCTS},
    }
    (crawl.cwd / "down").write_text("down")
    for _ in range(1 if reactor else 2):
        failed = run(crawl, server, FEEDS=feeds, TWISTED_REACTOR=reactor)
        assert failed.status == 1, failed
        assert f"Waiting in {crawl.folder}: 12 items for bucket://store.test/down.jsonl" in failed.output
        assert "'finish_reason': 'crawl_error'" in failed.output
        assert "Spider closed (crawl_error)" in failed.output
        assert "Traceback" not in failed.output
    assert_no_secret(crawl)

    (crawl.cwd / "down").unlink()
    assert run(crawl, server, FEEDS=feeds, TWISTED_REACTOR=reactor).status == 0, crawl.runs
    for name in ("bucket/down.jsonl", "bucket/fine.jsonl", "local.csv"):
        assert paths(crawl.cwd / name) == sorted(routes), name
    assert sorted(server.pages) == sorted(routes)


def test_a_failed_batch_waits_and_a_new_feed_may_take_it(serve, crawl):
    server = serve(site(10))
    feeds = {f"{SECRET}/%(batch_id)d.jsonl": {"format": "jsonl", "batch_item_count": 4}}
    (crawl.cwd / "down").write_text("2")
    failed = crawl(server.url(), feed=False, FEEDS=feeds, **STORAGES)
    assert failed.status == 1, failed
    assert "Waiting  4 items for bucket://store.test/%(batch_id)d.jsonl" in failed.output
    assert "Finished" not in failed.output
    assert_no_secret(crawl)

    assert "4 items for bucket://" in crawl(server.url(), feed=False).output
    last = crawl(server.url())
    assert last.status == 0, last
    items = last.items + read(crawl.cwd / "bucket/1.jsonl") + read(crawl.cwd / "bucket/3.jsonl")
    assert sorted(item["url"] for item in items) == sorted(map(server.url, server.pages))
    assert not crawl(server.url()).items


def test_a_workers_items_wait_in_its_folder(serve, crawl, redis_server):
    server = serve(site(10))
    settings = shared(redis_server(), FEEDS={"bucket://store.test/a.jsonl": {"format": "jsonl"}}, **STORAGES)
    (crawl.cwd / "down").touch()
    failed = crawl(server.url(), feed=False, **settings)
    assert failed.status == 1, failed
    assert f"Waiting in {crawl.folder / 'worker-1'}: 10 items" in failed.output
    (crawl.cwd / "down").unlink()
    assert crawl(server.url(), feed=False, **settings).status == 0, crawl.runs
    assert len(read(crawl.cwd / "bucket/a.jsonl")) == len(server.pages) == 10


class Wordy(Shop):
    def parse(self, response):
        yield {"path": response.url, "text": 'A "long"\nline. ' * 3000}
        yield from response.follow_all(css="a")


@pytest.mark.parametrize("name", ["a.jsonl", "a.xml"])
def test_a_full_disk_gives_one_message_and_the_feed_is_mended(serve, crawl, name):
    routes = site(60)

    def route(request):
        if len(server.pages) == 40 and len(crawl.runs) == 1:
            limit = (crawl.cwd / name).stat().st_size + 70_000
            resource.prlimit(crawl.runs[0].process.pid, resource.RLIMIT_FSIZE, (limit, limit))
        return Reply(body=routes[request.path]) if request.path in routes else None

    server = serve(route)
    feeds = {name: {"format": name[2:]}}
    full = run(crawl, server, Wordy, FEEDS=feeds)
    assert full.status == 1, full
    assert (full.output.count("ERROR:"), full.output.count("Traceback")) == (1, 0), full
    assert "Cannot write the feed a.jsonl: OSError: [Errno 27] File too large" in full.output or name == "a.xml"
    assert not (crawl.cwd / name).read_bytes().endswith((b"}\n", b"</items>"))

    assert run(crawl, server, Wordy, FEEDS=feeds).status == 0, crawl.runs
    items = read(crawl.cwd / name)
    assert {item["path"] for item in items} == set(map(server.url, routes))
    assert {item["text"] for item in items} == {'A "long"\nline. ' * 3000}


@pytest.mark.parametrize("uri", ["nowhere://store.test/a.jsonl", "%(unknown)s.jsonl", "file/%(name)s.jsonl"])
def test_a_feed_that_cannot_be_opened_marks_no_page_done(serve, crawl, uri):
    server = serve({"/": page()})
    (crawl.cwd / "file").touch()
    assert run(crawl, server, FEEDS={uri: {"format": "jsonl"}}).status == 1, crawl.runs
    with open_crawl(crawl.folder) as results:
        assert "done" not in {url.state for url in results.urls()}


class Unwritable(Shop):
    def parse(self, response):
        yield {"path": object() if self.settings["BROKEN"] else "/"}


def test_an_item_that_a_feed_refuses_fails_its_page(serve, crawl):
    server = serve({"/": page()})
    assert "1 spider error" in run(crawl, server, Unwritable, BROKEN=True).output
    assert run(crawl, server, Unwritable).items == [{"path": "/"}]
