"""`scrapy results changes`, and the versions of a page, after a crawl and two refreshes."""

import argparse
import io
import json
import shutil
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from scrapy.exceptions import UsageError

from crawlproject.commands._moments import moment
from crawlproject.commands.results import Command
from crawlproject.results import CrawlError, open_crawl
from crawlproject.results.diffs import unified
from tests.support import Reply, page, redirect
from tests.support.crawls import Crawls
from tests.support.server import Server, prose


def tea(price, advert="Socks"):
    return page(title="Tea", text=f"<p>Green tea costs {price} a cup.<p class=ad>{advert}<p>Bye \x1b[2J")


def crawl_shop(base):
    routes = {name: page(text=prose(name)) for name in ("/same", "/away", "/moves", "/late")}
    routes |= {"/": page("/tea", "/same", "/away", "/moves", "/missing"), "/tea": tea("3.50")}
    with closing(Crawls(base)) as crawl, closing(Server(routes)) as server:

        def visit(mode, edits):
            server.routes.update(edits)
            run = crawl(server.url(), CRAWL_MODE=mode, CRAWL_IGNORE=".ad")
            assert run.status == 0, run

        server.start()
        away = routes["/away"]
        visit("continue", {})
        between = datetime.now(UTC)
        visit("refresh", {"/tea": tea("3.60", "Hats"), "/away": Reply(410), "/moves": redirect("/late", 301)})
        visit("refresh", {"/tea": tea("3.70"), "/away": away})
        return server.url(""), between


@pytest.fixture(scope="module")
def shop(once):
    """The folder, the site's address, and a time between the first run and the second."""
    base, (origin, between) = once(crawl_shop)
    return base / "crawl", lambda path="/": origin + path, between


@pytest.fixture
def ask(shop, capsys):
    def ask(*args, status=0):
        command, parser = Command(), argparse.ArgumentParser()
        command.settings = {"LOG_LEVEL": "INFO"}
        command.add_options(parser)
        opts, rest = parser.parse_known_args(["changes", str(shop[0]), *args])
        command.run(rest, opts)
        assert command.exitcode == status
        return capsys.readouterr()

    return ask


def test_each_url_has_one_row_for_the_period(shop, ask):
    _, url, between = shop

    def listed(*args):
        rows = [json.loads(line) for line in ask("--format", "jsonl", *args).out.splitlines()]
        return sorted((row["url"].removeprefix(url()), row["change"], row["times"]) for row in rows)

    assert listed() == [("away", "new", 1), ("tea", "changed", 1)]
    late, moves = ("late", "new", 1), ("moves", "changed", 1)
    assert listed("--run", "2") == [("away", "gone", 1), late, moves, ("tea", "changed", 1)]
    assert listed("--since", between.isoformat()) == [("away", "changed", 2), late, moves, ("tea", "changed", 2)]
    assert {change for _, change, _ in listed("--since", "7d")} == {"new"}
    table = ask("--run", "2")
    assert f"now redirects to {url('/late')}" in table.out and "HTTP 410" in table.out
    assert table.err.startswith("1 new, 2 changed, 1 gone in run 2 (refresh, ")


@pytest.mark.parametrize("form", ["text", "jsonl", "csv"])
def test_no_changes_are_no_rows(ask, form):
    out, err = ask("--since", "2999-01-01", "--format", form)
    assert out == "url,change,fetched_at,status,title,detail,run,times\n" * (form == "csv")
    assert err == "No page was found new, changed or gone since 2999-01-01 00:00:00.\n"


def test_a_diff_shows_the_edit_as_plain_text(shop, ask):
    url = shop[1]
    out = ask(url("/tea")).out
    assert out.splitlines()[3:] == [
        "@@ -1,3 +1,3 @@",
        " Tea",
        "-Green tea costs 3.60 a cup.",
        "+Green tea costs 3.70 a cup.",
        r" Bye \x1b[2J",
    ]
    assert out == ask(url("/tea").removeprefix("http://")).out == ask("--format", "text", url("/tea#top")).out
    for choice in (["--between", "1", "3"], ["--since", shop[2].isoformat()], ["--since", "1d"]):
        assert "-Green tea costs 3.50 a cup.\n+Green tea costs 3.70" in ask(url("/tea"), *choice).out
    row = json.loads(ask(url("/tea"), "--run", "2", "--format", "jsonl").out)
    assert (row["compared_with"], row["number"]) == (1, 2) and "+Green tea costs 3.60 a cup." in row["diff"]
    assert "gone, HTTP 410\n@@ -1,2 +0,0 @@" in ask(url("/away"), "--run", "2").out
    assert "the same text" in ask(url("/away")).err
    assert "now redirects to" in ask(url("/moves")).out
    assert "was not found changed in run 2" in ask(url("/same"), "--run", "2").err


def test_a_terminal_gets_the_edited_word_marked_and_no_control_character_of_the_page(shop, ask, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stdout", terminal)
    monkeypatch.delenv("NO_COLOR", raising=False)
    ask(shop[1]("/tea"))
    ask(shop[1]("/tea"), "--show", "1")
    assert "costs \x1b[7m3.70\x1b[27m a cup" in terminal.getvalue() and "\x1b[2J" not in terminal.getvalue()


def test_every_version_is_read_back(shop, ask):
    folder, url, between = shop
    with open_crawl(folder) as crawl:
        bodies = [crawl.page(url("/tea"), version.number).text for version in crawl.versions(url("/tea"))]
        assert bodies == [tea("3.50"), tea("3.60", "Hats"), tea("3.70")]
        assert [version.change for version in crawl.versions(url("/away"))] == ["new", "gone", "new"]
        (same,) = crawl.versions(url("/same"))
        assert same.fetched_at < between < same.confirmed_at
        assert crawl.page(url("/tea"), 4) is None and crawl.versions(url("/unknown")) == []
        assert [run.mode for run in crawl.runs()] == ["continue", "refresh", "refresh"]
        assert len(list(crawl.changes(since=timedelta(days=1)))) == 6
    assert ask(url("/tea"), "--show", "1").out == tea("3.50")
    assert len(ask(url("/tea"), "--versions").out.splitlines()) == 4


def test_mistakes_are_explained(shop, ask):
    url = shop[1]
    assert "no run 9: the latest is 3" in ask("--run", "9", status=1).err
    assert "no version 0: its latest is 3" in ask(url("/tea"), "--show", "0", status=1).err
    assert f"Did you mean {url('/tea')}?" in ask(url("/teas"), status=1).err
    assert "HTTP 404" in ask(url("/missing"), status=1).err
    with pytest.raises(UsageError, match="need a URL"):
        ask("--versions")


def test_without_its_archive_a_crawl_still_lists_changes(shop, tmp_path):
    shutil.copytree(shop[0], tmp_path / "copy", ignore=shutil.ignore_patterns("archive"))
    with open_crawl(tmp_path / "copy") as crawl:
        assert len(list(crawl.changes())) == 2
        with pytest.raises(CrawlError, match=r"warc\.gz"):
            crawl.diff(*crawl.versions(shop[1]("/tea"))[:2])


def test_distant_edits_get_hunks_of_their_own():
    old = [b"%d" % n for n in range(12)]
    assert " ".join(unified(old, [b"x", *old[:-1]])) == "@@ -1,2 +1,3 @@ +x  0  1 @@ -10,3 +11,2 @@  9  10 -11"


def test_times_are_read_as_people_type_them():
    for text in ("2027-01-31", "20270131", "2027/1/31", "31.1.2027", "31 Jan 2027", "January 31, 2027 0:00"):
        assert moment(text) == datetime(2027, 1, 31).astimezone(), text
    for text in ("2027-01-15T13:00+01:00", "2027-01-15 12:00 UTC", "Fri, 15 Jan 2027 12:00:00 GMT", "1800014400"):
        assert moment(text) == datetime(2027, 1, 15, 12, tzinfo=UTC), text
    for text in ("2d", "48h", "2 days ago"):
        assert abs(datetime.now(UTC) - moment(text) - timedelta(days=2)) < timedelta(minutes=1)
    assert moment("yesterday") < moment("Yesterday 18:30") < moment("today") < moment("0:01")
    for text in ("", "7", "soon", "2027-02-30", "25:00", "99999y", "-3d"):
        with pytest.raises(argparse.ArgumentTypeError, match="such as 2027-01-31"):
            moment(text)
