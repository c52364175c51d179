"""All that a release stores beside its pages is taken up by every later one. Never change these fixtures."""

import gzip
import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from crawlproject import CrawlError, open_crawl
from crawlproject.about import VERSION
from crawlproject.storage.crawl_info import CrawlInfo
from tests.compatibility import in_use
from tests.compatibility.in_use import SHOP, WIKI
from tests.compatibility.stored import HERE
from tests.retention.folders import check
from tests.together.support import Chunks, command

FIXTURES = sorted(HERE.glob("in-use-*"))
each_release = pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)


def start(serve, crawl, fixture):
    shutil.copytree(fixture, crawl.cwd, dirs_exist_ok=True)
    server = serve(in_use.Web(price=5))
    crawl.env |= in_use.ENVIRONMENT | {"http_proxy": server.url("")}
    return server


def secrets_again(crawl):
    """The words that give the settings which send secrets. A folder that has been moved asks for those again."""
    settings = json.loads((crawl.cwd / "crawl/settings.json").read_text())["settings"]
    webhook, sites = settings["CRAWL_WEBHOOK"], json.dumps(settings["CRAWL_SITES"])
    return "-s", f"CRAWL_WEBHOOK={webhook}", "-s", f"CRAWL_SITES={sites}"


def test_this_release_has_a_fixture():
    assert HERE / f"in-use-{VERSION}" in FIXTURES, "python -m tests.compatibility.in_use"


def test_no_fixture_holds_a_secret_or_a_path():
    unwanted = re.compile(
        "|".join([in_use.ENVIRONMENT["KEY"], "T0ps3cret", r"(?<![\w./])/(?:tmp|home|root|Users)/"]).encode()
    )
    for file in (file for file in HERE.glob("*-[0-9]*/**/*") if file.is_file()):
        data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        assert not unwanted.search(data), file


@each_release
@pytest.mark.usefixtures("chromium")
def test_a_crawl_goes_on_with_its_settings_orders_backlog_and_renderings(serve, crawl, fixture):
    server = start(serve, crawl, fixture)
    assert "Teapots" in command(crawl, "search", "crawl", "teapots").stdout
    run = command(crawl, "refresh", "crawl", *secrets_again(crawl))
    assert "Remembered: DOWNLOAD_DELAY=0" in run.output and "Order 1 still holds" in run.output

    asked = {request.path: request for request in server.requests}
    assert {f"{SHOP}/ordered", f"{WIKI}/3"} <= asked.keys()
    assert not {f"{SHOP}/denied", f"{SHOP}/erased"} & asked.keys()
    assert asked[f"{SHOP}/price"].headers["Referer"] is None
    posts = [json.loads(request.body) for request in server.requests if request.method == "POST"]
    waited, *later = (change for post in posts for change in post["changes"])
    assert {"-It costs 4 euros.", "+It costs 5 euros."} <= set(waited["diff"])
    assert [change["url"] for change in later] == [f"{SHOP}/ordered"]
    with open_crawl(crawl.cwd / "crawl") as results:
        assert [version.change for version in results.versions(f"{SHOP}/app")] == ["new"]
        assert results.page(f"{SHOP}/app", rendered=False).text == in_use.APP
    check(crawl.cwd / "crawl")


@each_release
def test_an_index_and_a_markdown_folder_go_on_from_their_marks(tmp_path, fixture):
    shutil.copytree(fixture, tmp_path, dirs_exist_ok=True)
    index, sent = Chunks(100), (tmp_path / "chunks.jsonl").read_text().splitlines()
    index.mark = (tmp_path / "chunks.mark").read_text().strip()
    index.texts = {row["id"]: row["text"] for row in map(json.loads, sent)}
    with open_crawl(tmp_path / "crawl") as results:
        rows = sorted((row.url.removeprefix(SHOP), row.change) for row in results.chunks(100, since=index.mark))
        assert rows == [("/denied", "removed"), ("/erased", "removed"), ("/price", "added"), ("/price", "removed")]
        assert index.update(results).texts == Chunks(100).update(results).texts
        assert results.write_markdown(tmp_path / "mirror") == {"changed": 1, "removed": 2}


@each_release
def test_a_projects_waiting_items_and_stored_posts_are_taken_up(serve, crawl, fixture):
    server = start(serve, crawl, fixture)
    assert in_use.run_project(crawl).status == 0, crawl.runs
    assert [(json.loads(one.body)["page"], one.headers["X-Store"]) for one in server.requests] == [
        (3, "north"),
        (4, "north"),
    ]
    prices = ["1 Decimal('0.5')", "2 Decimal('1')", "3 Decimal('1.5')", "4 Decimal('2')"]
    assert (crawl.cwd / "database.txt").read_text().splitlines() == prices


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("crawl/crawl.json", "refresh crawl"),
        ("crawl/state.sqlite", "refresh crawl"),
        ("crawl/state.sqlite", "folder rebuild crawl"),
        ("crawl/settings.json", "refresh crawl"),
        ("crawl/erased.json", "refresh crawl"),
        ("crawl/orders/1.json", "refresh crawl"),
        ("crawl/sent/*.sqlite", "export crawl --chunks 100 --mark-file chunks.mark"),
        ("mirror/.crawlproject/mirror.sqlite", "export crawl --format markdown -o mirror"),
    ],
)
@pytest.mark.usefixtures("chromium")
def test_a_newer_format_is_refused_and_left_as_it_is(serve, crawl, pattern, words):
    server = start(serve, crawl, HERE / f"in-use-{VERSION}")
    (file,) = crawl.cwd.glob(pattern)
    if file.suffix == ".json":
        values = json.loads(file.read_text())
        file.write_text(json.dumps(values | {"format": values["format"] + 1}))
    else:
        with closing(sqlite3.connect(file)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            db.execute(f"PRAGMA user_version = {version + 1}")
    before = file.read_bytes()
    given = secrets_again(crawl) if words.startswith("refresh") else ()
    assert "Upgrade scrapy-crawl-strategies" in command(crawl, *words.split(), *given, status=1).output
    assert (server.requests, file.read_bytes()) == ([], before)


def test_a_newer_archive_is_not_rebuilt():
    with pytest.raises(CrawlError, match="Upgrade scrapy-crawl-strategies"):
        CrawlInfo.load({"crawl": json.dumps({"format": 99})})
