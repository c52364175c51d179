"""A refresh archives again what a damaged archive has lost, and a mark notices a lost history."""

import json
import os
from contextlib import closing
from itertools import count

import pytest

from crawlproject import CrawlError, open_crawl
from crawlproject.formats import warc
from crawlproject.model import Change, PageState
from crawlproject.storage.archive import Archive, Loss
from crawlproject.storage.folder import Folder
from tests.results.exporting import export
from tests.results.test_workers import A1, A, B, Worker
from tests.revisit.sites import Site, news, product, since
from tests.support import Reply


def zero(file, start, size):
    with file.open("r+b") as stream:
        stream.seek(start)
        stream.write(bytes(size))


@pytest.fixture
def sync(crawl, capsys):
    """sync() applies the next export to sync.index, and returns its rows."""

    def sync():
        assert export(crawl.folder, "--mark-file", crawl.cwd / "mark") == 0
        out, sync.said = capsys.readouterr()
        rows = list(map(json.loads, out.splitlines()))
        sync.index |= {row["url"]: row["text"] for row in rows}
        return rows

    sync.index = {}
    return sync


@pytest.mark.parametrize("has_checksums", [True, False], ids=["format 2", "format 1"])
@pytest.mark.parametrize("damage", ["deleted", "cut", "tail", "middle"])
def test_no_record_refers_to_a_lost_body(tmp_path, damage, has_checksums):
    exchanges = [warc.Exchange(f"http://a.test/{n}", 0, 200, [], os.urandom(3000)) for n in range(3)]
    with closing(Folder(tmp_path)) as folder:
        store, file = folder.store, tmp_path / "archive/00001.warc.gz"
        with closing(Archive(file.parent, store, lambda name: warc.warcinfo(name, "test", 0))) as archive:
            numbers, digests = zip(*(archive.write_body(1, one, once=True) for one in exchanges), strict=True)
            if not has_checksums:
                store.select("UPDATE payloads SET checksum = NULL")
            start, size = store.archive_index.record(numbers[1]).start + 1000, file.stat().st_size
            harm, lost = {
                "deleted": (file.unlink, [True, True, True]),
                "cut": (lambda: os.truncate(file, start), [False, True, True]),
                "tail": (lambda: zero(file, start, size - start), [False, True, True]),
                "middle": (lambda: zero(file, start, 512), [False, True, False]),
            }[damage]
            archive.close()
            harm()
            loss = Loss(file.name, is_missing=damage == "deleted")
            for _ in range(2):
                assert list(map(archive.loss, digests)) == [loss if is_lost else None for is_lost in lost]
            again = [store.archive_index.record(archive.write_body(1, one, once=True)[0]) for one in exchanges]
            assert [record.payload is None for record in again] == lost
            assert all(map(archive.holds, digests))


def test_a_refresh_brings_lost_text_to_an_index_and_reports_only_true_changes(serve, crawl, sync):
    site, tokens = Site(6), count()
    site.pages |= {"/p2": site.pages["/p1"], "/p3": Reply(203, body=product("/p3"))}
    server = serve(site)
    site.pages["/p4"] = lambda request: Reply(body=product("/p4", extra=f"<!-- {next(tokens)} -->"))
    assert crawl(server.url()).status == 0
    os.truncate(crawl.folder / "archive/00001.warc.gz", 100)
    assert [row["text"] for row in sync()] == [None] * 6

    site.pages["/p5"] = product("/p5", price="5.00")
    run = crawl(CRAWL_MODE="refresh")
    assert (run.status, news(run, server)) == (0, {"/p5": "changed"}), run
    assert "Repaired 5 pages" in run.output and "00001.warc.gz" in run.output, run  # /p1 and /p2 share a body
    assert len(sync()) == 6
    assert all(sync.index.values()) and "$5.00" in sync.index[server.url("/p5")]

    start = len(server.requests)
    run = crawl(CRAWL_MODE="refresh")
    assert (run.items, "Repaired" in run.output, sync()) == ([], False, []), run
    statuses = {"/": 304, "/p1": 304, "/p2": 304, "/p3": 203, "/p4": 200, "/p5": 304}
    assert sorted(since(server, start)) == sorted(statuses.items())

    # The latest records are revisits in the third file, of bodies in the second.
    second, third = (crawl.folder / f"archive/0000{n}.warc.gz" for n in (2, 3))
    whole = second.read_bytes()
    second.write_bytes(bytes(len(whole)))
    with open_crawl(crawl.folder) as results:
        assert second.name in next(results.pages()).detail
        second.write_bytes(whole)
        third.write_bytes(b"")
        assert [page.url for page in results.pages() if not page.text] == [server.url("/p3")]

    second.unlink()
    start = len(server.requests)
    run = crawl(CRAWL_MODE="refresh", CRAWL_ARCHIVE_MOVED=True)
    assert sorted(since(server, start)) == sorted(statuses.items())
    assert "Repaired 1 page," in run.output and second.name not in run.output, run


@pytest.mark.parametrize("shared", [None, "one"], ids=["one process", "worker"])
@pytest.mark.parametrize("later_visits", [0, 1, 3])
def test_a_mark_notices_that_its_folder_was_put_back(tmp_path, caplog, shared, later_visits):
    def history(name, *visits):
        with closing(Worker(tmp_path / name, shared)) as worker:
            for url, time, change in [(A, 1, Change.NEW), (A1, 2, Change.NEW), *visits]:
                worker.fetch(url, time, change=change)
                worker.store.page_states.put(worker.ids[url], PageState())
            worker.commit()
        with open_crawl(worker.path) as crawl:
            return crawl.mark

    backup = history("backup")
    changed, added = history("changed", (A1, 3, Change.CHANGED)), history("added", (B, 3, Change.NEW))
    history("restored", *[(A, 10 + n, Change.CHANGED) for n in range(later_visits)])
    with open_crawl(tmp_path / "restored") as crawl:
        for mark in (backup, ".".join(backup.split(".")[:2])):  # the second is as format 1 wrote it
            assert [page.url for page in crawl.pages(since=mark)] == [A][:later_visits]
        assert not caplog.text
        assert [page.url for page in crawl.pages(since=changed)] == [A, A1]
        assert "every page is exported again" in caplog.text
        with pytest.raises(CrawlError, match="Empty your index"):
            list(crawl.pages(since=added))
