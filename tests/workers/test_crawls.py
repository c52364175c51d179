"""Several workers, judged by the server's record."""

import json
import shutil
import signal
import time
from urllib.parse import urlsplit

import pytest

from crawlproject import open_crawl
from tests.support.server import Reply
from tests.workers.fleet import Web, statuses, workers


def test_three_workers_share_the_hosts_and_fetch_each_page_once(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=12, pages=25), redis_server()
    web.wait_for(redis, 3)
    runs = workers(crawl, redis, 3, web.url(), DOWNLOAD_DELAY=0.15)

    assert statuses(runs) == [0, 0, 0], runs
    assert web.fetches() == dict.fromkeys(web.routes, 1)
    assert web.server.paths.count("/robots.txt") == 12
    assert min(gap for name in web.names for gap in web.server.gaps(name)) >= 0.15
    assert all(run.items for run in runs), runs


def test_a_budget_is_exact(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=12, pages=60), redis_server()
    runs = workers(crawl, redis, 3, web.url(), CRAWL_MAX_PAGES=500, DOWNLOAD_DELAY=0.04)

    assert statuses(runs) == [0, 0, 0], runs
    assert web.fetches().total() == len(web.fetches()) == 500
    assert all("page budget is reached" in run.output for run in runs), runs

    runs = workers(crawl, redis, 2, web.url(), CRAWL_MAX_PAGES=500)
    assert statuses(runs) == [0, 0], runs
    assert web.fetches() == dict.fromkeys(web.routes, 1)


@pytest.mark.slow
def test_a_killed_worker_a_frozen_one_and_a_restarted_redis_lose_nothing(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=12, pages=40), redis_server("--appendonly", "yes", "--appendfsync", "always")
    killed, frozen, steady = runs = workers(crawl, redis, 3, web.url(), DOWNLOAD_DELAY=0.3, CRAWL_LEASE_SECONDS=3)

    killed.wait_until(lambda: all(len(run.items) >= 10 for run in runs)).kill()
    steady.wait_until(lambda: len(web.fetches()) >= 180)
    frozen.signal(signal.SIGSTOP)
    time.sleep(5)
    frozen.signal(signal.SIGCONT).wait_until(lambda: "has lost its hosts" in frozen.output)
    redis.kill()
    steady.wait_until(lambda: "paused until it is back" in steady.output)
    time.sleep(0.5)
    asked = len(web.server.requests)
    time.sleep(1)
    assert len(web.server.requests) == asked < 480
    redis.start()

    assert statuses([frozen, steady]) == [0, 0], runs
    assert web.fetches().keys() == web.routes.keys()
    assert web.fetches().total() <= 480 * 1.1
    for name in web.names:  # the frozen worker may have had a request on its way out
        assert sum(gap < 0.3 for gap in web.server.gaps(name, since="arrived")) <= 1


@pytest.mark.slow
def test_a_nightly_refresh_lists_changes_and_restores_a_lost_folder(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=6, pages=15), redis_server()
    for pair, body in web.routes.items():
        web.routes[pair] = Reply(headers={"ETag": '"1"'}, body=body)
    plain = web.server.routes

    def conditional(request):
        reply = plain(request)
        return Reply(304) if reply and request.headers["If-None-Match"] == reply.headers["ETag"] else reply

    web.server.routes = conditional
    web.wait_for(redis, 2)
    runs = workers(crawl, redis, 2, web.url(), DOWNLOAD_DELAY=0.2)
    assert statuses(runs) == [0, 0] and all(run.items for run in runs), runs
    moved = set.intersection(*({urlsplit(item["url"]).hostname for item in run.items} for run in runs))

    for name in web.names:
        body = web.routes[name, "/9"].body.replace("<p>", "<p>The price has gone up. ")
        web.routes[name, "/9"] = Reply(headers={"ETag": '"2"'}, body=body)
    asked = len(web.server.requests)
    web.wait_for(redis, 2)
    runs = workers(crawl, redis, 2, CRAWL_MODE="refresh")
    assert statuses(runs) == [0, 0], runs
    assert web.fetches(asked) == {pair: 1 + (pair[1] == "/9") for pair in web.routes}  # twice, to rule out noise
    # Of a host that moved during the first run, a worker fetches whole the pages that its own folder lacks.
    unchanged = [(name, path) for name, path in web.routes if path != "/9" and name not in moved]
    assert sum(request.status == 304 for request in web.server.requests[asked:]) >= len(unchanged) > 0
    changes = crawl.scrapy("results", "changes", crawl.folder, "--format", "jsonl")
    rows = [json.loads(line) for line in changes.stdout.splitlines()]
    assert sorted((row["url"], row["change"]) for row in rows) == [(web.url(n, "/9"), "changed") for n in web.names]

    shutil.rmtree(crawl.folder / "worker-2")
    runs = workers(crawl, redis, 1, CRAWL_MODE="refresh")
    assert statuses(runs) == [0], runs
    with open_crawl(crawl.folder) as results:
        assert {pair: results.page(web.url(*pair)).text for pair in web.routes} == {
            pair: reply.body for pair, reply in web.routes.items()
        }
