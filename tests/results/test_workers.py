"""Several folders read as one crawl. They are written here row by row, as workers leave them."""

import argparse
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from scrapy.exceptions import UsageError

from crawlproject.commands.results import Command
from crawlproject.formats import urls, warc
from crawlproject.frontier.store import Batch, Run, StoredLinks
from crawlproject.frontier.table import UrlTable
from crawlproject.maintenance import merging
from crawlproject.model import NO_PARENT, Change, Flag, Reason, State, Via, Visit
from crawlproject.results import CrawlError, open_crawl, ranks, source
from crawlproject.simulation import graphs
from crawlproject.storage.archive import Archive
from crawlproject.storage.folder import Folder
from crawlproject.storage.sqlite import StoredRobots
from strategies.duplicates.rules import Rule
from tests.frontier.support import Walk, random_web

NOBODY = 65534
A, A1, A2, B, B1, OUT = (
    f"http://{name}" for name in ("a.test/", "a.test/1", "a.test/2", "b.test/", "b.test/1", "c.test/")
)


class Worker:
    def __init__(self, path, crawl="one"):
        self.path, self.folder, self.table, self.ids = path, Folder(path), UrlTable(), {}
        self.store, self.notes = self.folder.store, {"crawl": crawl} if crawl else {}
        self.archive = Archive(path / "archive", self.store, lambda name: warc.warcinfo(name, "test", 0))
        self.run = Run(1, "continue", 1.0, None, "")

    def know(self, url, state=State.QUEUED, reason=0, parent=None, depth=None, flags=Flag.INCLUDED):
        table = self.table
        if url not in self.ids:
            n = self.ids[url] = table.append()
            self.store.add_urls(n, [url])
            table.key[n], table.flags[n], table.parent[n] = urls.key(url), flags, self.ids.get(parent, NO_PARENT)
            table.depth[n] = table.depth[self.ids[parent]] + 1 if depth is None and parent else depth or 0
        table.set_state(self.ids[url], state, reason)
        return self.ids[url]

    def fetch(self, url, time, *links, change=Change.NEW, status=200, text="", state=State.DONE, keeps_links=False):
        n = self.know(url, state)
        for link in links:
            if link not in self.ids:
                self.know(link, State.QUEUED if link[:13] == url[:13] else State.ELSEWHERE, parent=url)
        exchange = warc.Exchange(url, time, status, [(b"Content-Type", b"text/html")], f"<p>{text or url}".encode())
        record = self.archive.write_body(urls.key(url), exchange, once=True)[0]
        visit = Visit(state, status=status, change=change, record=record, keeps_links=keeps_links)
        stored = StoredLinks(Via.LINK, np.array([self.ids[link] for link in links], np.int32), links)
        self.store.add_visit(n, self.run.id, time, visit, [stored] if links else [])

    def commit(self, **run):
        self.run = self.run._replace(**run)
        self.archive.flush()
        meta, sites = (
            {"urls": self.table.size, "notes": self.notes},
            {0: {"origin": "", "slot": None, "good_page": None}},
        )
        self.store.commit(Batch(meta, self.table.dirty_rows(complete=True), sites, {}, self.run))

    def close(self):
        self.archive.close()
        self.folder.close()


@pytest.fixture
def parent(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    return tmp_path / "crawl"


@pytest.fixture
def workers(parent):
    """Still running: the first owns a.test, and the second b.test."""
    one, two = Worker(parent / "worker-1"), Worker(parent / "worker-2")
    one.know(A, flags=Flag.SEED | Flag.INCLUDED)
    one.fetch(A, 10, B, A1)
    two.know(A, State.DONE)
    two.know(B, parent=A)
    two.know(OUT, State.SKIPPED, Reason.OUT_OF_SCOPE, parent=B, flags=0)
    two.fetch(B, 11, B1, A2, OUT, A)
    one.know(A2, parent=B)
    one.fetch(A1, 12, A)
    one.commit()
    two.commit()
    yield one, two
    one.close()
    two.close()


def facts(*paths):
    with open_crawl(*paths) as crawl:
        return [(url.url, url.state, url.depth, url.found_on) for url in crawl.urls()], set(crawl.graph().edges)


def test_a_parent_or_its_folders_in_any_order_are_one_crawl(parent, workers):
    one, two = workers
    (parent / "worker-3").mkdir()  # one that is just starting
    Worker(parent / "worker-4").close()
    known, edges = facts(parent)
    assert known[0] == (A, "done", 0, None)
    assert set(known[1:3]) == {(A1, "done", 1, A), (B, "done", 1, A)}
    assert set(known[3:]) == {(A2, "queued", 2, B), (B1, "queued", 2, B), (OUT, "skipped", 2, B)}
    assert edges == {(A, B), (A, A1), (A1, A), (B, B1), (B, A2), (B, OUT), (B, A)}
    assert facts(two.path, one.path) == facts(parent, one.path) == (known, edges)
    with open_crawl(parent) as crawl:
        assert [crawl.page(url).text for url in (A, B)] == [f"<p>{A}", f"<p>{B}"]
        assert [change.url for change in crawl.changes()] == [A, B, A1]
        assert crawl.graph().edges[B, A2] == {"anchor": A2, "position": 1, "redirect": False}


def test_a_missing_folder_shows(workers):
    with open_crawl(workers[1].path) as crawl:
        assert (crawl.url(A).state, crawl.page(A), crawl.url(A2).state) == ("done", None, "queued")
        assert "folder is not among these" in crawl.url(A).detail
        assert crawl.url(B).detail == ""


def test_a_page_fetched_again_after_a_crash_is_new_once(parent, workers):
    one, _ = workers
    one.fetch(B, 20, B1, text="again")
    one.commit(ended=21.0, reason="finished")
    with open_crawl(parent) as crawl:
        assert [change.times for change in crawl.changes() if change.url == B] == [1]
        assert [version.change for version in crawl.versions(B)] == ["new"]
        assert (crawl.page(B).text, list(crawl.graph()[B])) == ("<p>again", [B1])
        assert [(run.number, run.reason, bool(run.ended_at)) for run in crawl.runs()] == [(1, "finished", True)]


@pytest.mark.parametrize(
    ("visit", "links"),
    [
        ({"change": Change.GONE, "status": 404}, 0),
        ({"change": Change.CHANGED}, 0),
        ({"change": Change.UNCHANGED, "keeps_links": True}, 4),
        ({"change": Change.NONE, "status": 403, "keeps_links": True}, 4),
        ({"change": Change.NONE, "status": 500, "state": State.FAILED, "keeps_links": True}, 4),
    ],
)
def test_links_last_until_another_worker_reads_the_page(parent, workers, visit, links):
    workers[0].commit(id=2, mode="refresh")
    workers[0].fetch(B, 30, **visit)
    workers[0].commit()
    with open_crawl(parent) as crawl:
        assert (len(crawl.graph()[B]), crawl.url(B).status) == (links, visit.get("status", 200))


def test_versions_in_two_archives_are_compared(parent, workers):
    one, _ = workers
    one.commit(id=2, mode="watch")
    one.fetch(B, 30, change=Change.CHANGED, text="second")
    one.fetch(B, 31, change=Change.CHANGED, text=A)  # a revisit record
    one.commit()
    with open_crawl(parent) as crawl:
        first, second, third = crawl.versions(B)
        assert crawl.diff(first, second)[1:] == [f"-{B}", "+second"]
        assert crawl.page(B, third.number).text == f"<p>{A}"


def test_rules_copies_and_robots_files_come_from_who_knows_best(parent, workers):
    one, two = workers
    one.know(B1, State.ELSEWHERE, parent=A)  # a shorter way
    two.know(B1, State.SKIPPED, Reason.URL_RULE)
    two.table.original[two.ids[B1]] = two.ids[B] + 1
    two.store.dedup_tables.put(5, Rule("drop the number"))
    two.store.dedup_tables.withhold(two.ids[B1], [5])
    for worker, time in ((one, 9.0), (two, 3.0)):
        worker.store.put_robots("http://b.test", StoredRobots(1, time, True, b"%d" % time))
        worker.commit()
    with open_crawl(parent) as crawl:
        found = crawl.url(B1)
        assert (found.reason, found.duplicate_of, found.found_on, found.depth) == ("URL rule", B, A, 1)
        assert [(rule.text, rule.saved) for rule in crawl.findings(B1)] == [("drop the number", 1)]
    with source.opened([parent]) as merged:
        store = merged.store
        assert store.robots("http://b.test").body == b"9"


def test_parents_never_form_a_cycle(parent, workers):
    for worker, (first, second) in zip(workers, [(f"{A}x", f"{B}x"), (f"{B}x", f"{A}x")], strict=True):
        worker.know(first, State.DONE, depth=3)
        worker.know(second, parent=first, depth=3)
        worker.commit()
    assert [found_on for url, _, _, found_on in facts(parent)[0] if url.endswith("x")] == [None, None]


def test_one_merge_serves_all_readers_until_a_commit(parent, workers, monkeypatch):
    merges, merge = [], merging.merge
    monkeypatch.setattr(merging, "merge", lambda *args: merges.append(merge(*args)))
    with ThreadPoolExecutor(3) as pool:
        assert len({len(known) for known, _ in pool.map(facts, [parent] * 3)}) == len(merges) == 1
    with open_crawl(parent) as before:
        workers[1].fetch(B1, 40)
        assert (B1, "queued", 2, B) in facts(parent)[0]
        workers[1].commit()
        assert (B1, "done", 2, B) in facts(parent)[0]
        assert (before.url(B1).state, len(merges)) == ("queued", 2)
    (file,) = (parent / "cache").glob("*.sqlite")
    file.write_bytes(b"rubbish" * 1000)
    moved = shutil.copytree(parent, parent.with_name("moved"))
    with open_crawl(moved) as crawl:
        assert crawl.page(B1).status == 200


def test_the_cache_goes_where_it_can(parent, workers, tmp_path):
    (parent / "cache").touch()
    expected = facts(parent)
    assert list((tmp_path / "user").rglob("merged-*.sqlite"))
    shutil.rmtree(tmp_path / "user")
    (tmp_path / "user").touch()
    assert facts(parent) == expected


@contextmanager
def unprivileged():
    """Root may write anywhere."""
    is_root = os.geteuid() == 0
    if is_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)


def test_read_only_folders(monkeypatch):
    with TemporaryDirectory() as name:  # pytest's own folders are closed to other users
        parent = Path(name)
        monkeypatch.setenv("XDG_CACHE_HOME", name)
        for number, url in enumerate((A, B), 1):
            worker = Worker(parent / f"worker-{number}")
            worker.fetch(url, number)
            worker.commit()
            worker.close()
        for path in (parent, *parent.rglob("*")):
            path.chmod(0o555)
        with unprivileged(), open_crawl(parent) as crawl:
            assert [crawl.page(url.url).url for url in crawl.urls()] == [A, B]
        assert not (parent / "cache").exists()


def test_separate_crawls_keep_their_runs_apart(tmp_path):
    for name, url, time in (("late", A, 50.0), ("early", B, 5.0)):
        worker = Worker(tmp_path / name, crawl=None)
        worker.fetch(url, time)
        worker.commit(started=time)
        worker.close()
    with open_crawl(tmp_path / "late", tmp_path / "early") as crawl:
        assert [[change.url for change in crawl.changes(run=run.number)] for run in crawl.runs()] == [[B], [A]]


def test_two_parts_of_a_web_rank_as_the_whole(tmp_path):
    web = random_web(1)
    for name, strategy, pages in (("whole", "bfs", None), ("some", "dfs", 50), ("all", "opic", None)):
        Folder(tmp_path / name).close()
        walk = Walk(web, strategy, tmp_path / name / "state.sqlite")
        walk.run(pages)
        walk.frontier.commit(closing=True)
        walk.store.close()
    whole, merged = ranks.read(tmp_path / "whole"), ranks.read(tmp_path / f"some,{tmp_path / 'all'}")
    assert merged.values == pytest.approx(whole.values, rel=1e-3)
    assert facts(tmp_path / "some", tmp_path / "all")[1] == facts(tmp_path / "whole")[1]


def test_the_simulator_reads_a_parent(parent, workers):
    graph = graphs.load(parent)
    assert [graph.name(node) for node in range(len(graph))] == [A, B, A1]
    assert len(graphs.earlier_ranks(parent, graph)) == 5


def test_a_folder_that_is_no_crawl_or_is_damaged_is_named(parent, workers, tmp_path):
    with pytest.raises(CrawlError, match="typo is not a crawl folder: it does not exist"):
        open_crawl(parent, tmp_path / "typo")
    with pytest.raises(CrawlError, match="no worker's folder"):
        open_crawl(tmp_path)
    (workers[1].path / "crawl.json").unlink()
    with pytest.raises(CrawlError, match=r"worker-2.crawl\.json is damaged"):
        open_crawl(parent)


def test_questions_take_several_folders(workers, capsys):
    def ask(*args):
        command, parser = Command(), argparse.ArgumentParser()
        command.settings = {"LOG_LEVEL": "INFO"}
        command.add_options(parser)
        opts, rest = parser.parse_known_args(list(map(str, args)))
        command.run(rest, opts)
        assert command.exitcode == 0
        return [json.loads(line)["url"] for line in capsys.readouterr().out.splitlines()]

    both, jsonl = [worker.path for worker in workers], ("--format", "jsonl")
    assert ask("why", *both, B, *jsonl) == ask("why", *both, *jsonl, B) == [B]
    assert ask("changes", *both, *jsonl) == ask("changes", both[0], *jsonl, both[1]) == [A, B, A1]
    assert ask("changes", *both, B, *jsonl) == ask("changes", *both, *jsonl, "--versions", B) == [B]
    assert ask("seeds", *both, *jsonl)
    assert ask("rules", *both, *jsonl) == []
    with pytest.raises(UsageError, match="Name a URL"):
        ask("why", *both)
