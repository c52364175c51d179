"""``--workers``: one command and one folder, with several processes behind them."""

import csv
import json
import os
import shutil
import signal
import stat
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from scrapy.settings import Settings

from crawlproject import CrawlError, open_crawl
from crawlproject.cli.arguments import parse
from crawlproject.cli.multicore import choosing
from crawlproject.cli.multicore.feeds import SharedFeeds
from crawlproject.cli.plan import make_plan
from crawlproject.storage import private_redis
from crawlproject.storage.folder import Folder
from tests.compatibility import stored
from tests.duplicates.sites import article
from tests.support.server import Reply, page, prose
from tests.workers.fleet import Web

QUICK = ("--delay", "0", "-s", "CRAWL_DELAY_FACTOR=0")


@pytest.fixture(autouse=True)
def _needs_redis(redis_server):
    """Only for its skip."""


class Gate:
    """Holds the server's answers once it has had so many requests for pages."""

    def __init__(self, web):
        self.at, self.is_reached, self.is_open = 0, threading.Event(), threading.Event()
        routes = web.server.routes

        def held(request):
            if self.at and web.fetches().total() >= self.at:
                self.is_reached.set()
                self.is_open.wait(30)
            return routes(request)

        web.server.routes = held

    def close_at(self, count):
        self.at = count
        self.is_reached.clear()
        self.is_open.clear()


def family(run):
    """The command's workers, its Redis, and all its descendants."""
    everyone = psutil.Process(run.process.pid).children(recursive=True)
    (redis,) = (one for one in everyone if one.name() in ("redis-server", "valkey-server", "redis-check-rdb"))
    return [one for one in everyone if one not in (redis, redis.parent())], redis, everyone


def survivors(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 20
    while (alive := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return alive


def done(folder):
    with open_crawl(folder) as results:
        return sorted(page.url for page in results.pages())


def urls(web):
    return sorted(web.url(name, path) for name, path in web.routes)


def test_one_folder_is_crawled_resumed_refreshed_and_asked(serve, crawl):
    web = Web(serve, crawl, hosts=6, pages=6)
    for key, html in web.routes.items():
        web.routes[key] = html.replace("</body>", '<a href="http://outside.example/">out</a></body>')
    name = "a long name " * 10 + "end"  # too long for a socket in it
    folder, feed = crawl.cwd / name, crawl.cwd / "items.csv"
    feed.write_text("old\n")
    seeds = [web.url(host) for host in web.names]
    first = crawl.console("crawl", *seeds, "--dir", name, "--workers", 2, "--max-pages", 15, "-O", feed, *QUICK).wait()
    assert (first.status, web.fetches().total()) == (0, 15), first
    assert first.output.count("Stopped: the page budget") == first.output.count("Fetched  15 pages") == 1, first
    assert "Skipped  1 out of scope" in first.output and "will not help" not in first.output, first
    assert "Redis" not in first.output and f"Go on    crawlproject crawl '{name}' -o" in first.output
    assert all(any((folder / worker / "archive").iterdir()) for worker in ("worker-1", "worker-2"))

    second = crawl.console("crawl", name, "--max-pages", 0, "-o", feed).wait()
    assert second.status == 0 and "with 2 workers (36 in all)" in second.output, second
    assert web.fetches() == dict.fromkeys(web.routes, 1)
    with feed.open(newline="") as file:
        assert sorted(row["url"] for row in csv.DictReader(file)) == done(folder) == urls(web)
    assert len(crawl.console("export", name, "--mark-file", "mark").wait().stdout.splitlines()) == 36

    folder = folder.rename(crawl.cwd / "moved")
    web.routes[web.names[3], "/5"] = page(title="Zebra", text=prose("new"))
    third = crawl.console("refresh", folder, "--workers", 3).wait()
    assert third.status == 0 and "Changes  0 new, 1 changed, 0 gone in this run" in third.output, third
    assert web.fetches() == dict.fromkeys(web.routes, 2) | {(web.names[3], "/5"): 3}  # a change is fetched twice
    (row,) = crawl.console("export", folder, "--mark-file", "mark").wait().stdout.splitlines()
    assert json.loads(row)["url"] == web.url(web.names[3], "/5")
    assert web.url(web.names[3], "/5") in crawl.console("search", folder, "zebra").wait().stdout
    assert f"crawlproject refresh {folder}" in crawl.console("status", folder).wait().stdout

    with pytest.raises(CrawlError, match="made with --workers"):
        Folder(folder)
    assert crawl.console("folder", "erase", folder, "--site", web.names[3], "--yes").wait().status == 0
    assert not (folder / private_redis.HOME / private_redis.LOG).exists() and len(done(folder)) == 30
    refused = crawl.console("crawl", folder).wait()
    assert refused.status == 1 and refused.output.count("have been erased") == 1, refused


@pytest.mark.slow
def test_no_way_of_stopping_loses_a_page_or_leaves_a_process(serve, crawl, tmp_path):
    web = Web(serve, crawl, hosts=4, pages=25)
    gate, feed = Gate(web), crawl.cwd / "items.jsonl"
    words = ["crawl", web.url(), "--dir", crawl.folder, "--workers", 2, "-O", feed, *QUICK]
    for victim, status, answer in [
        ("terminal", 130, "Interrupted.\n  Fetched"),
        ("command", -signal.SIGKILL, ""),
        ("worker", 1, "A worker was killed by signal 9"),
        ("redis", 1, "was killed by signal 9"),
    ]:
        gate.close_at(web.fetches().total() + 12)
        run = crawl.console(*words).wait_until(gate.is_reached.is_set)
        workers, redis, everyone = family(run)
        (socket,) = {Path(one.laddr) for one in redis.net_connections("all") if one.laddr}
        assert stat.S_IMODE(socket.parent.stat().st_mode) == 0o700 and not redis.net_connections("inet")
        if victim == "terminal":
            assert "in use by another crawl" in crawl.console(*words).wait().output
            for process in (*workers, psutil.Process(run.process.pid)):
                process.send_signal(signal.SIGINT)
        else:
            {"command": run, "worker": workers[0], "redis": redis}[victim].kill()
        run.wait_until(lambda run=run: run.status or "Stopping" in run.output or "ERROR" in run.output)
        gate.is_open.set()
        assert run.wait().status == status and answer in run.output and "Traceback" not in run.output, run
        assert victim == "command" or "Go on    crawlproject crawl" in run.output
        assert survivors(everyone) == [] and not socket.parent.exists()
    gate.at = 0
    last = crawl.console(*words).wait()
    assert last.status == 0 and last.output.count("Finished") == 1, last
    assert (
        done(crawl.folder) == sorted({json.loads(line)["url"] for line in feed.read_text().splitlines()}) == urls(web)
    )


def test_a_stopped_run_goes_on_with_another_scope_and_fewer_workers(serve, crawl):
    web = Web(serve, crawl, hosts=4, pages=13)
    gate = Gate(web)
    gate.close_at(8)
    settings = ("-s", "CRAWL_LEASE_SECONDS=3600")
    run = crawl.console("crawl", web.url(), "--dir", crawl.folder, "--workers", 2, *settings, *QUICK)
    everyone = family(run.wait_until(gate.is_reached.is_set))[2]
    run.kill()
    assert survivors(everyone) == []
    gate.is_open.set()
    before = len(web.server.requests)
    last = crawl.console("crawl", crawl.folder, "--workers", 1, "--deny", "/12$").wait()
    assert last.status == 0 and "with 1 worker " in last.output, last
    assert not any(path == "/12" for _, path in web.fetches(before))
    assert {key for key in web.routes if key[1] != "/12"} <= set(web.fetches())


def test_a_page_whose_host_has_moved_is_compared_with_the_other_workers_copy(serve, crawl):
    web = Web(serve, crawl, hosts=4, pages=2)
    seeds = [web.url(host) for host in web.names]
    assert crawl.console("crawl", *seeds, "--dir", crawl.folder, "--workers", 2, *QUICK).wait().status == 0
    with open_crawl(crawl.folder / "worker-2") as second:
        moved = next(second.pages()).url
    for (name, path), html in web.routes.items():
        addition = prose("news") if web.url(name, path) == moved else "<!-- served by node 7 -->"
        web.routes[name, path] = html.replace("</body>", f"{addition}</body>")
    run = crawl.console("refresh", crawl.folder, "--workers", 1).wait()
    assert run.status == 0 and "Fetched  8 pages" in run.output and "0 new, 1 changed" in run.output, run


def test_a_page_that_another_worker_has_skimmed_is_compared_with_its_copy(serve, crawl):
    pages = {"/": page(*(f"/{n}" for n in range(8)), "/copy")} | {f"/{n}": article(n) for n in range(8)}
    server = serve(pages | {"/copy": article(7).replace("<body>", "<link rel=canonical href=/7><body>")})
    names = [f"www.host{n}.test" for n in range(4)]
    crawl.hosts.update(dict.fromkeys(names, "127.0.0.1"))
    seeds = [f"http://{name}:{server.port}/" for name in names]
    first = ("--workers", 2, "--strategy", "bfs", "-s", "CRAWL_MAX_PAGES_PER_HOST=9")
    assert crawl.console("crawl", *seeds, "--dir", crawl.folder, *first, *QUICK).wait().status == 0
    assert all(done(crawl.folder / name) for name in ("worker-1", "worker-2")) and "/copy" not in server.pages
    assert crawl.console("crawl", crawl.folder, "--workers", 1).wait().status == 0
    with open_crawl(crawl.folder) as results:
        copies = {one.url: one.duplicate_of for one in results.urls() if one.duplicate_of}
    assert copies == {f"{seed}copy": f"{seed}7" for seed in seeds}


def test_a_watch_shares_its_rate_and_a_dead_host_makes_the_whole_run_incomplete(serve, crawl):
    web = Web(serve, crawl, hosts=3, pages=2)
    crawl.hosts["dead.web.test"] = None
    seeds = [web.url(host) for host in (*web.names, "dead.web.test")]
    words = ("--dir", crawl.folder, "--workers", 2, "-s", "CRAWL_MAX_WAIT=0", *QUICK)
    run = crawl.console("crawl", *seeds, *words).wait()
    assert run.status == 3 and "Incomplete: some hosts stayed unreachable" in run.output, run
    assert run.output.count("Deferred") == 1 and "Fetched  6 pages" in run.output and "Left     1 queued" in run.output

    web.routes[web.names[1], "/1"] = page(text=prose("new"))
    watch = crawl.console("watch", crawl.folder, "--rate", "40/s", "-s", "CRAWL_REVISIT_MAX=1s", "-o", "news.jsonl")
    watch.wait_until(lambda: (crawl.cwd / "news.jsonl").exists() and (crawl.cwd / "news.jsonl").read_text())
    assert watch.signal(signal.SIGTERM).wait().status == 130 and "up to 40 a second" in watch.output, watch
    assert "0 new, 1 changed" in watch.output, watch


CALL = """
import sys, crawlproject
with crawlproject.crawl("crawl.toml", workers=2) as results:
    print(*sorted(page.title for page in results.pages()))
"""


def test_a_file_with_a_login_is_crawled_from_python_and_one_host_is_named(serve, crawl):
    def route(request):
        if request.headers["Authorization"] != "Bearer sesame":
            return Reply(401)
        return {"/": page("/a", title="Home"), "/a": page(title="Inner", text=prose(1))}.get(request.path)

    server = serve(route)
    crawl.env["TOKEN"] = "sesame"
    (crawl.cwd / "crawl.toml").write_text(
        f'dir = "mine"\n[settings]\nDOWNLOAD_DELAY = 0\n[[site]]\nseeds = ["{server.url()}"]\n'
        'headers = { Authorization = "Bearer ${TOKEN}" }\n'
    )
    run = crawl.python("-c", CALL)
    assert run.stdout == "Home Inner\n" and run.output.count("more workers will not help") == 1, run
    assert not any(b"sesame" in file.read_bytes() for file in (crawl.cwd / "mine").rglob("*") if file.is_file())


def test_the_users_own_redis_is_used_and_none_need_be_installed(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=3, pages=3), redis_server()
    crawl.env["PATH"] = os.devnull
    words = ("crawl", web.url(), "--dir", crawl.folder, "--workers", 2, *QUICK)
    refused = crawl.console(*words).wait()
    assert refused.status == 1 and "apt install redis-server" in refused.output and not crawl.folder.exists()
    run = crawl.console(*words, "-s", f"REDIS_URL={redis.url}").wait()
    assert run.status == 0 and done(crawl.folder) == urls(web), run
    assert redis.client().hget("web:crawl:meta", "ended") == b"finished" and not private_redis.exists(crawl.folder)
    assert make_plan(parse("refresh", [str(crawl.folder)])).workers == (2, False)


def test_the_stored_files_of_a_private_redis_are_read(serve, crawl):
    """``private-redis-1`` holds the keys of ``redis-1``. It is never written again."""
    shutil.copytree(stored.HERE / "redis-1" / "worker-1", crawl.folder / "worker-1")
    shutil.copytree(stored.HERE / "private-redis-1", crawl.folder / "redis")
    server, before = serve(stored.proxy(stored.web(price=4))), done(crawl.folder)
    crawl.env["http_proxy"] = server.url("")
    run = crawl.console("crawl", crawl.folder, "--max-pages", 0).wait()
    assert run.status == 0 and "with 1 worker (run 3)" in run.output, run
    assert not set(server.paths) & set(before) and len(done(crawl.folder)) > len(before)

    (crawl.folder / "redis" / private_redis.MARKER).write_text('{"format": 2}')
    with pytest.raises(CrawlError, match="newer than this version"):
        private_redis.prepare(crawl.folder)


def test_how_many_workers_a_folder_gets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(choosing, "cores", lambda: 6)
    for name in ("single", "private/worker-1", "private/worker-2", "shared/worker-1"):
        Folder(tmp_path / name).close()
    private_redis.prepare(tmp_path / "private")

    def workers(line):
        verb, *words = line.split()
        return make_plan(parse(verb, words)).workers

    assert workers("crawl example.org --workers 1") is workers("crawl single --workers 1") is None
    assert workers("check example.org -s CRAWL_WORKERS=2") is None
    assert workers("watch example.org --workers 0") == (6, True)
    assert workers("crawl private") == (2, True)
    assert workers("retry private --workers 1") == (1, True)
    assert workers("crawl shared --workers 2 -s REDIS_HOST=localhost") == (2, False)
    for line, answer in {
        "refresh single --workers 2": "began without workers",
        "crawl shared --workers 2": "their REDIS_URL",
        "crawl private -s CRAWL_BACKEND=redis": "a Redis of its own",
        "crawl --dir new --workers 2": "Nothing to crawl",
        "crawl example.org --workers 257": "at most 256",
        "crawl example.org -s CRAWL_WORKERS=two": "whole number",
    }.items():
        with pytest.raises(CrawlError, match=answer):
            workers(line)


@pytest.mark.parametrize(
    "feeds",
    [
        {"items.json": {}},
        {"stdout:": {"format": "jsonl"}},
        {"ftp://ann:sesame@localhost/items.jsonl": {}},
        {"items-%(time)s.jsonl": {}},
        {"items.csv": {"encoding": "utf-8-sig"}},
        {"items.jsonl": {"postprocessing": ["scrapy.extensions.postprocessing.GzipPlugin"]}},
    ],
)
def test_a_feed_that_workers_would_spoil_is_refused(feeds):
    with pytest.raises(CrawlError, match="cannot share the feed") as raised:
        SharedFeeds(Settings({"FEEDS": feeds}))
    assert "sesame" not in str(raised.value)
