"""Prunes and erases, on folders that are crawled without a network."""

import gzip
import itertools
import json
import os
import random
import shutil
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from crawlproject import CrawlError, open_crawl
from crawlproject.commands._folder import removal
from crawlproject.commands._results import why
from crawlproject.maintenance.removal import actions, erasing
from crawlproject.maintenance.removal.versions import Keep
from crawlproject.runtime.workers import joining
from crawlproject.steering.files import OrderFiles
from crawlproject.storage import compacting, folder
from crawlproject.storage.erasures import Erasures
from crawlproject.storage.sqlite import SqliteStore
from tests.compatibility.stored import BLOG, HERE, HOME
from tests.results.exporting import export
from tests.retention.folders import DAY, all_bytes, check, rows, text, visit

A, B, C = (f"http://a.test/{name}" for name in "abc")
ONE = Keep(versions=1)


@pytest.fixture(autouse=True)
def quick_and_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "users"))
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def erase(path, *addresses, sites=(), is_dry=False):
    return actions.erase(path, Erasures(frozenset(addresses), frozenset(sites)), is_dry=is_dry)


@pytest.fixture
def path(tmp_path):
    """A changes each day. B has A's first body, and C never changes."""
    for day in range(3):
        visit(tmp_path / "crawl", day, {A: text(f"a{day}"), B: text("a0"), C: text("c")})
    return tmp_path / "crawl"


@pytest.mark.parametrize("seed", range(2))
def test_every_mark_gets_the_rows_that_it_would_without_prunes(tmp_path, seed):
    rng, path, twin = random.Random(seed), tmp_path / "pruned", tmp_path / "twin"
    web, marks, chunk_marks = dict.fromkeys([f"http://a.test/{n}" for n in range(6)], text("first")), [], []
    for day in range(12):
        for url in rng.sample(list(web), 2):
            own = f"x{url[-1]}x{day}"
            web[url] = rng.choice([text(own), text(own), text(own, noindex=True), text("first"), 404, 301, 503])
        answers = {url: answer for url, answer in web.items() if not day or rng.random() < 0.8}
        deny = rng.choice(list(web)) if rng.random() < 0.3 else None
        for each in (path, twin):
            visit(each, day, answers, deny)
        marks.append((rows(twin)[1], {row[0] for row in rows(twin)[0]}))
        if day % 4 == 0:
            with open_crawl(path) as crawl:
                chunk_marks.append(({chunk.id: chunk.text for chunk in crawl.chunks(50)}, crawl.mark))
        if day and rng.random() < 0.6:
            keep = rng.choice([ONE, Keep(versions=2), Keep(seconds=(102.5 - day) * DAY)])
            assert actions.prune(path, keep, is_dry=True) == actions.prune(path, keep, is_dry=False)
        if day in (5, 9):
            del web[gone := rng.choice(list(web))]
            erase(path, gone), erase(twin, gone)
            assert f"x{gone[-1]}x".encode() not in all_bytes(path)
            for mark, had in marks:
                assert gone not in had or (gone, "removed", "", None) in rows(path, mark)[0]
        if day % 3 == 2:
            check(path)
            for mark in (None, *(mark for mark, _ in marks)):
                assert rows(path, mark)[0] == rows(twin, mark)[0]
    assert all_bytes(path).count(b"WARC-Type") < all_bytes(twin).count(b"WARC-Type")
    with open_crawl(path) as crawl:
        now = {chunk.id: chunk.text for chunk in crawl.chunks(50)}
        for index, mark in chunk_marks:
            index |= {chunk.id: chunk.text for chunk in crawl.chunks(50, since=mark)}
            assert {number: held for number, held in index.items() if held is not None} == now


@pytest.mark.parametrize(("keep", "left"), [(ONE, "2"), (Keep(versions=2), "12"), (Keep(seconds=98.5 * DAY), "12")])
def test_a_prune_keeps_current_and_shared_bodies(path, keep, left):
    before = rows(path)[0]
    actions.prune(path, keep, is_dry=False)
    with open_crawl(path) as crawl:
        titles = [version.title for version in crawl.versions(A)]
        assert titles == ["", *(f"titlea{day}" for day in left)]
        with pytest.raises(CrawlError, match="was pruned"):
            crawl.diff(*crawl.versions(A)[:2])
    assert (b"bodya1" in all_bytes(path)) == ("1" in left)
    assert rows(path)[0] == before
    check(path)


def test_a_change_that_waits_for_the_webhook_keeps_its_diff(path):
    with closing(folder.Folder(path)) as opened:
        notes = json.dumps({"webhook": {"spans": [[6, 9, True]]}})
        opened.store.change("REPLACE INTO meta VALUES ('notes', :notes)", notes=notes)
        opened.store.commit_changes()
    assert actions.prune(path, ONE, is_dry=False).versions == 1
    with open_crawl(path) as crawl:
        assert "-bodya1" in crawl.diff(*crawl.versions(A)[-2:])


def test_an_erased_pages_shared_body_becomes_the_other_urls(path):
    with open_crawl(path) as crawl:
        assert crawl.search("bodya2")
    shutil.copy(path / "state.sqlite", path / "state.sqlite.damaged-1")
    shutil.copy(path / "archive/00002.warc.gz", path / "archive/00004.warc.gz")  # as a kill leaves one
    before = all_bytes(path)
    assert erase(path, A, is_dry=True).records.shared_with == [B]
    assert all_bytes(path).count(b"bodya2") == before.count(b"bodya2")
    erase(path, A)
    after = all_bytes(path)
    assert [word for word in (b"ya1", b"ya2", b"lea1", b"lea2", b"ra2", f"URI: {A}".encode()) if word in after] == []
    visit(path, 3, {B: text("a0")})
    with open_crawl(path) as crawl:
        assert (crawl.page(A), crawl.url(A).reason, crawl.search("bodya2")) == (None, "erased", [])
        assert (crawl.page(B).text, len(crawl.versions(B))) == (text("a0"), 1)
    check(path)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("action", ["prune", "erase"])
def test_a_kill_at_any_step(path, tmp_path, monkeypatch, action):
    def act(place):
        return actions.prune(place, ONE, is_dry=False) if action == "prune" else erase(place, A)

    def deadly(function):
        def call(*args, **options):
            if next(steps) >= last:  # from then on nothing is cleaned up either
                raise Killed
            return function(*args, **options)

        return call

    mark, done = rows(path)[1], shutil.copytree(path, tmp_path / "done")
    act(done)
    places = [(Path, "replace"), (Path, "unlink"), (SqliteStore, "commit"), (SqliteStore, "commit_changes")]
    places.append((compacting, "vacuum"))
    for last in itertools.count(1):
        copy, steps = shutil.copytree(path, tmp_path / str(last)), itertools.count()
        with monkeypatch.context() as patch:
            for owner, name in places:
                patch.setattr(owner, name, deadly(getattr(owner, name)))
            try:
                act(copy)
                break
            except Killed:
                pass
        assert rows(copy)[0] in (rows(path)[0], rows(done)[0])
        with closing(folder.Folder(copy)) as opened:  # as the next crawl does
            erasing.finish(actions.writable(opened), 0.0)
        if action == "prune":
            act(copy)
        check(copy)
        assert b"bodya1" not in all_bytes(copy)
        assert (rows(copy)[0], rows(copy, mark)[0]) == (rows(done)[0], rows(done, mark)[0])
    assert last > 4


def test_an_open_reader_follows_a_prune_and_holds_up_an_erase(path, monkeypatch):
    before = rows(path)[0]
    with open_crawl(path) as crawl:
        actions.prune(path, ONE, is_dry=False)
        assert [(row.url, row.change, row.title, row.text) for row in crawl.pages()] == before
        with pytest.raises(CrawlError, match="Read it again"):
            crawl.page(A, version=2)
        with closing(folder.Folder(path)) as opened:
            opened.store.change("PRAGMA busy_timeout = 0")
            erasing.begin(path, Erasures(frozenset([C])))
            with pytest.raises(erasing.StillRead):
                erasing.finish(actions.writable(opened), 0.0)
    actions.prune(path, ONE, is_dry=False)
    assert b"titlec" not in all_bytes(path)


def test_moved_and_damaged_files(path):
    second = path / "archive/00002.warc.gz"
    moved = second.rename(path.parent / "moved")
    assert actions.prune(path, ONE, is_dry=False).missing == [second.name]
    with pytest.raises(CrawlError, match=f"lacks {second.name}"):
        erase(path, A)
    assert not (path / "erased.json").exists()
    second.write_bytes(moved.read_bytes()[:-700] + b"bodya1")
    erase(path, A)
    assert b"bodya1" not in (path / "archive/00002-2.warc.gz").read_bytes()
    assert [(row[0], row[2]) for row in rows(path)[0] if row[3]] == [(B, "titlea0"), (C, "titlec")]


def test_waiting_items_and_requests_that_carry_a_pages_data(path):
    def store(*items):
        with closing(folder.Folder(path)) as opened:
            for item in items:
                opened.store.delivery_tables.add_item(1, json.dumps(item))
            opened.store.put_request(1, json.dumps({"url": "/elsewhere", "cb_kwargs": {"name": "secret"}}))
            opened.store.commit_changes()

    store({"url": A, "name": "secret"}, {"__type__": "item", "value": [["url", A], ["name", "secret"]]}, {"url": C})
    found = erase(path, A)
    assert (found.items, found.requests, b"secret" in all_bytes(path)) == ([1, 2], [1], False)
    store({"name": "whose?"})
    with pytest.raises(CrawlError, match="no field 'url'"):
        erase(path, C)


def test_a_folder_of_format_1(tmp_path):
    path = shutil.copytree(HERE / "folder-1", tmp_path / "old")
    before, mark = rows(path)
    assert actions.prune(path, ONE, is_dry=True).versions == 1
    assert erase(path, sites=["blog.stored.test"], is_dry=True).records.count
    assert json.loads((path / "crawl.json").read_text()) == {"format": 1}
    actions.prune(path, ONE, is_dry=False)
    assert (rows(path)[0], rows(path, mark)[0]) == (before, [])
    erase(path, sites=["blog.stored.test"])
    assert rows(path)[0] == [row for row in before if row[0].startswith(HOME)]
    assert [row[:2] for row in rows(path, mark)[0]] == [(row[0], "removed") for row in before if BLOG in row[0]]
    assert [word for word in (b"3 euros", b"Notes on", f"URI: {BLOG}".encode()) if word in all_bytes(path)] == []
    check(path)


def test_workers_folders_are_erased_together_and_then_only_read(tmp_path, capsys):
    path = shutil.copytree(HERE / "redis-1", tmp_path / "fleet")
    (path / "redis.json").unlink()
    visit(other := path / "worker-2", 99, {f"{BLOG}/": text("later"), C: text("c")})
    with folder.reading(path / "worker-1") as first, closing(folder.Folder(other)) as opened:
        notes = json.dumps(first.notes() | {"worker": "other"})
        opened.store.change("REPLACE INTO meta VALUES ('notes', :notes)", notes=notes)
        opened.store.commit_changes()
    before, mark = rows(path)
    with pytest.raises(CrawlError, match="cannot be pruned"):
        actions.prune(other, ONE, is_dry=True)
    lines = list(removal.erase(path, [], ["blog.stored.test"], is_dry=False))
    assert sum(line.startswith("Erased from") for line in lines) == 2
    assert not list(path.glob("cache/**/merged-*.sqlite"))
    assert sorted(rows(path)[0]) == sorted(row for row in before if BLOG not in row[0])
    assert sorted(row[:2] for row in rows(path, mark)[0]) == sorted((r[0], "removed") for r in before if BLOG in r[0])
    for member in (path / "worker-1", other):
        assert [word for word in (b"later", b"Notes on", f"URI: {BLOG}".encode()) if word in all_bytes(member)] == []
    for asked in (path, other):
        why.run(Namespace(folders=[str(asked)], url=f"{BLOG}/", format="text"))
        assert "To fetch   Start a new crawl" in capsys.readouterr().out
    with pytest.raises(CrawlError, match="can only be read"), ExitStack() as resources:
        joining.open_folder(path, resources)


def test_nothing_is_written_through_a_symbolic_link(path, tmp_path):
    own = tmp_path / "own"
    own.write_bytes(data := gzip.compress(b"the user's") + b"and more")
    for name in ("erased.json.new", "parsing", "archive/00009.warc.gz"):
        (path / name).unlink(missing_ok=True)
        (path / name).symlink_to(own)
    with closing(folder.Folder(path)) as opened:
        opened.parsing.write([1])
    erase(path, C)
    assert own.read_bytes() == data
    (path / "orders").symlink_to(tmp_path)
    with pytest.raises(CrawlError, match="symbolic link"):
        OrderFiles(path)

    (second,) = path.glob("archive/00002*")
    second.symlink_to(second.rename(tmp_path / "moved"))
    assert actions.prune(path, ONE, is_dry=False).missing == [second.name]
    with pytest.raises(CrawlError, match="symbolic link"):
        erase(path, A)


def test_a_markdown_folder_follows_a_prune_and_an_erase(path, tmp_path):
    def files():
        assert export(path, "-o", f"{tmp_path / 'md'}/", "--format", "markdown") == 0
        return {file.name: file.read_text() for file in (tmp_path / "md").rglob("*.md")}

    before = files()
    actions.prune(path, ONE, is_dry=False)
    assert files() == before and "bodya2" in before.pop("a.md")
    erase(path, A)
    assert files() == before
    assert not any(b"bodya2" in file.read_bytes() for file in (tmp_path / "md").rglob("*") if file.is_file())


def test_what_to_keep():
    assert [Keep.parse(value) for value in (3, " 3 versions", "3s", "90d")] == [
        *[Keep(versions=3)] * 2,
        Keep(seconds=3),
        Keep(seconds=90 * DAY),
    ]
    for value in (0, "1.5", "-1", "all", True):
        with pytest.raises(ValueError, match="must be an age"):
            Keep.parse(value)
