"""A worker's folder that has lost commits, and a Redis that fails over."""

import os
import shutil
import socket
import socketserver
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from crawlproject import open_crawl
from crawlproject.model import Change, Mode
from crawlproject.revisit.settings import DAY
from crawlproject.spiders.web import WebSpider
from tests.frontier.crew import Crew
from tests.frontier.support import random_web
from tests.workers.fleet import Web, shared


def back_up(crew, worker):
    """Copy a worker's database as it is now. Return a function that kills it and restores that."""
    file = crew.file(worker.name)
    worker.frontier.commit()
    worker.store.checkpoint()
    copy = shutil.copy(file, crew.path / "backup")

    def restore():
        crew.kill(next(one for one in crew.workers if one.name == worker.name))
        shutil.copy(copy, file)

    return restore


@pytest.mark.parametrize("hosts_have_moved", [False, True])
def test_exactly_the_lost_pages_are_fetched_again_and_cost_no_budget(redis, tmp_path, hosts_have_moved):
    crew = Crew(redis, tmp_path, random_web(1, pages=120, hosts=6), "bfs", workers=2, max_pages=80)
    while len(crew.log) < 20:
        crew.round()
    restore = back_up(crew, worker := crew.workers[0])
    kept = len(crew.visits())
    assert crew.run() == "budget_reached"
    fetched = set(crew.log)
    restore()
    if hosts_have_moved:
        crew.expire(worker.name)
        crew.settle()
    crew.start(worker.name).commit()  # killed again, before Redis has heard of the loss
    crew.kill(crew.workers[-1])
    loss = crew.start(worker.name).loss
    lost, crew.log = fetched - {url for url, _ in crew.visits()}, []
    crew.workers[0].verdict = ""

    assert 0 < len(lost) == loss.urls == loss.visits <= 80 - kept
    assert crew.run() == "budget_reached"
    assert sorted(crew.log) == sorted(lost)
    assert Counter(crew.visits()) == {(url, Change.NEW): 1 for url in fetched}
    crew.end()
    assert not crew.start(worker.name).loss.visits


def test_changes_that_only_a_lost_refresh_has_seen_are_reported_again(redis, tmp_path):
    web = random_web(2, pages=20, hosts=2)
    crew = Crew(redis, tmp_path, web, "bfs", workers=1)
    crew.run()
    restore = back_up(crew, crew.workers[0])
    crew.end()
    web[changed := crew.log[5]].append(crew.log[0])
    crew.now, crew.policy = crew.now + DAY, {"mode": Mode.REFRESH}
    crew.start("w0")
    crew.run()
    crew.workers[0].leave("finished")
    restore()
    crew.now, crew.log = crew.now + DAY, []

    crew.start("w0")
    assert crew.run() == "finished"
    assert sorted(crew.log) == sorted(web)
    assert dict(crew.visits())[changed] == Change.CHANGED


def done(client):
    return int(client.hget("web:crawl:meta", "spent") or 0)


class SlowDisk(WebSpider):
    """While there is a file `stall`, no sync of the journal ends, and there is a file `stalled`."""

    name = "web"

    def __init__(self, **arguments):
        super().__init__(**arguments)
        fsync = os.fsync

        def stalling(descriptor):
            journal = Path(self.settings["CRAWL_DIR"], "worker-1", "state.sqlite-wal")
            while Path("stall").exists() and os.path.samestat(os.fstat(descriptor), journal.stat()):
                Path("stalled").touch()
                time.sleep(0.02)
            fsync(descriptor)

        os.fsync = stalling


def test_redis_hears_only_of_synced_pages_and_a_lost_journal_heals(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=1, pages=60), redis_server()
    client, settings = redis.client(), shared(redis, CRAWL_DIR=crawl.folder, CONCURRENT_REQUESTS=1)

    run = crawl.start(web.url(), spider=SlowDisk, DOWNLOAD_DELAY=0.05, **settings)
    run.wait_until(lambda: done(client) >= 5)
    (crawl.cwd / "stall").touch()
    run.wait_until((crawl.cwd / "stalled").exists)
    told, asked = done(client), web.fetches().total()
    run.wait_until(lambda: web.fetches().total() >= asked + 10)  # so the loop does not wait for the disk
    assert done(client) == told
    run.kill()
    os.truncate(crawl.folder / "worker-1" / "state.sqlite-wal", 0)

    run = crawl(**settings)
    assert run.status == 0 and f"Queued again: {told} URLs." in run.output, run
    assert f"Repeated {told} pages" in run.output, run
    with open_crawl(crawl.folder) as results:
        assert sorted(page.url for page in results.pages(text="none")) == sorted(
            web.url(*place) for place in web.routes
        )


class Proxy(socketserver.ThreadingTCPServer):
    """One loopback address that leads to the `target` Redis. An open connection stays where it is."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.target, self.url = target, f"redis://127.0.0.1:{self.server_address[1]}/0"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def finish_request(self, request, client_address):
        with socket.create_connection((self.target.host, self.target.port)) as upstream:
            threading.Thread(target=self.pipe, args=(upstream, request), daemon=True).start()
            self.pipe(request, upstream)

    def pipe(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)


@pytest.mark.parametrize("serves_stale_data", ["yes", "no"])  # READONLY and MASTERDOWN
def test_a_worker_follows_a_failover(serve, crawl, redis_server, serves_stale_data):
    web, policy = Web(serve, crawl, hosts=1, pages=40), ("--maxmemory-policy", "volatile-lru")
    old = redis_server(*policy, "--repl-diskless-sync-delay", "0", "--replica-serve-stale-data", serves_stale_data)
    new, nobody = redis_server(*policy, "--replicaof", old.host, old.port), redis_server().kill()
    demoted, promoted = old.client(), new.client()

    with Proxy(old) as proxy:
        run = crawl.start(web.url(), **shared(proxy, DOWNLOAD_DELAY=0.04, MAX_IDLE_TIME_BEFORE_CLOSE=0))
        run.wait_until(lambda: done(promoted) >= 3)
        promoted.replicaof("NO", "ONE")
        proxy.target = new
        demoted.replicaof(nobody.host, nobody.port)
        run.wait_until(lambda: "is back" in run.output and done(promoted) == len(web.routes))

    assert "takes no writes" in run.output
    assert web.fetches().keys() == web.routes.keys()
