"""A folder that is damaged, full, in use or foreign: a message that names the cause, and nothing made worse."""

import gzip
import os
import resource
import shutil
import subprocess

import pytest

from crawlproject.results import CrawlError, open_crawl
from crawlproject.storage.folder import Folder
from tests.support import Reply, site
from tests.support.crawls import Crawls
from tests.support.server import Server

WARC = "archive/00001.warc.gz"


def kill_a_crawl(base):
    crawls, routes = Crawls(base), site(400)

    def route(request):
        if len(server.pages) == 150:
            crawls.runs[0].signal(9)
        return routes.get(request.path)

    server = Server(route)
    server.start()
    assert crawls(server.url()).status == -9
    server.close()
    crawls.close()
    shutil.copytree(crawls.folder, base / "closed")
    Folder(base / "closed").close()


@pytest.fixture(scope="module")
def originals(once):
    """A folder whose crawl was killed, and the same once it has been opened and closed."""
    base, _ = once(kill_a_crawl)
    return {"killed": base / "crawl", "closed": base / "closed"}


def content(folder):
    """All but the lock and SQLite's scratch files."""
    files = [file for file in folder.rglob("*") if file.is_file() and file.stat().st_size]
    return {file: file.read_bytes() for file in files if not file.name.endswith("-shm")}


def cut(name, size):
    return lambda folder: os.truncate(folder / name, size((folder / name).stat().st_size))


def refused(run, *words):
    assert run.status == 1, run
    assert all(str(word) in run.output for word in words), run
    assert "Traceback" not in run.output, run


@pytest.mark.parametrize(
    ("original", "damage", "message"),
    [
        ("closed", cut("state.sqlite", lambda size: 0), "state.sqlite is damaged"),
        ("closed", cut("state.sqlite", lambda size: size - 1), "state.sqlite is damaged"),
        ("closed", cut("state.sqlite", lambda size: size - 4096), "state.sqlite is damaged"),
        ("killed", cut("state.sqlite", lambda size: 0), "state.sqlite is damaged"),
        ("killed", cut("state.sqlite", lambda size: 4096), "state.sqlite is damaged"),
        ("closed", lambda folder: (folder / "state.sqlite").write_bytes(bytes(8192)), "state.sqlite is damaged"),
        ("closed", lambda folder: (folder / "state.sqlite").unlink(), "state.sqlite is damaged"),
        ("closed", cut("crawl.json", lambda size: 5), "crawl.json is damaged"),
        ("closed", lambda folder: (folder / "crawl.json").unlink(), "crawl.json is damaged"),
        ("killed", lambda folder: (folder / "crawl.json").write_text('{"format": 99}'), "format 99, which is newer"),
    ],
)
def test_a_damaged_folder_is_refused_and_left_alone(originals, tmp_path, original, damage, message):
    folder = shutil.copytree(originals[original], tmp_path / "copy")
    damage(folder)
    before = content(folder)
    with pytest.raises(CrawlError, match=message):
        Folder(folder)
    assert content(folder) == before


def test_half_a_record_is_cut_off(originals, tmp_path):
    folder = shutil.copytree(originals["closed"], tmp_path / "copy")
    whole = (folder / WARC).read_bytes()
    (folder / WARC).write_bytes(whole + whole[:100])
    (folder / "archive/00002.warc.gz").write_bytes(whole[:10])
    Folder(folder).close()
    assert content(folder / "archive") == {folder / WARC: whole}
    gzip.decompress(whole)


def test_a_refusal_spares_the_feed(originals, serve, crawl):
    shutil.copytree(originals["closed"], crawl.folder)
    cut("state.sqlite", lambda size: size // 2)(crawl.folder)
    (crawl.cwd / "old.jsonl").write_text("{}\n")
    server = serve(site(5))
    run = crawl.scrapy("crawl", "web", "-a", f"seeds={server.url()}", f"-sCRAWL_DIR={crawl.folder}", "-O", "old.jsonl")
    refused(run, "state.sqlite is damaged")
    assert (crawl.cwd / "old.jsonl").read_text() == "{}\n"
    assert not server.requests


def test_a_stock_jobdir_is_refused(serve, crawl):
    (crawl.folder / "requests.queue").mkdir(parents=True)
    (crawl.folder / "requests.queue/active.json").write_text("[0]")
    (crawl.folder / "requests.seen").write_text("0" * 40)
    before = sorted(crawl.folder.rglob("*")), content(crawl.folder)
    refused(crawl(serve(site(5)).url(), CRAWL_DIR=None, JOBDIR=crawl.folder), "pickled queue", crawl.folder)
    assert (sorted(crawl.folder.rglob("*")), content(crawl.folder)) == before


def test_a_second_process_is_refused(serve, crawl):
    routes, seconds = site(50), []

    def route(request):
        if len(server.pages) == 40 and not seconds:
            seconds.append(crawl(server.url()))
        return routes.get(request.path)

    server = serve(route)
    first = crawl(server.url(), DOWNLOAD_TIMEOUT=600)
    refused(seconds[0], "in use by another crawl")
    assert (first.status, sorted(server.pages)) == (0, sorted(routes)), first


@pytest.mark.parametrize("padding", [0, 20_000], ids=["state", "archive"])
def test_a_full_disk_loses_nothing(serve, crawl, padding):
    routes = {path: body + os.urandom(padding).hex() for path, body in site(150).items()}

    def route(request):
        if len(server.pages) == 50 and len(crawl.runs) == 1:
            largest = max(file.stat().st_size for file in crawl.folder.rglob("*"))
            resource.prlimit(crawl.runs[0].process.pid, resource.RLIMIT_FSIZE, (largest + 1000, largest + 1000))
        return Reply(body=routes[request.path]) if request.path in routes else None

    server = serve(route)
    refused(crawl(server.url()), "Cannot use the crawl folder", crawl.folder, "Go on")
    assert len(server.pages) < len(routes)
    subprocess.run(["gzip", "-t", crawl.folder / WARC], check=True)

    assert crawl(server.url()).status == 0
    with open_crawl(crawl.folder) as results:
        assert all(results.page(server.url(path)).text == body for path, body in routes.items())
