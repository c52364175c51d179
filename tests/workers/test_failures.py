"""A Redis that is missing, full or emptied, and workers that stop, disagree or have the wrong time."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

from crawlproject import open_crawl
from crawlproject.spiders.web import WebSpider
from tests.support.server import Reply, page
from tests.workers.fleet import Web, command, failed_with, members, shared, statuses, workers

PASSWORD = "open-sesame-4711"


def test_a_redis_that_cannot_serve_is_refused_before_any_request(serve, crawl, redis_server):
    server, gone = serve({"/": page()}), redis_server().kill()
    locked, evicting = redis_server("--requirepass", "right"), redis_server("--maxmemory-policy", "allkeys-lru")
    place = f"{locked.host}:{locked.port}"
    cases = [
        (shared(gone), f"Redis at {gone.host}:{gone.port} cannot be reached"),
        (shared(locked), "refuses the user name or password"),
        (shared(locked, REDIS_URL=f"redis://:{PASSWORD}@{place}/0"), "refuses the user name or password"),
        (shared(locked, REDIS_URL=f"redis://{place}/{PASSWORD}@{place}/0"), "percent-encoded"),
        (shared(locked, REDIS_PARAMS={"pasword": PASSWORD}), "REDIS_PARAMS is not valid"),
        (shared(evicting), "maxmemory-policy noeviction"),
        (shared(evicting, CRAWL_POLITENESS_KEY="ip"), "cannot hold across workers"),
    ]
    runs = [crawl.start(server.url(), **settings) for settings, _ in cases]

    for run, (_, message) in zip(runs, cases, strict=True):
        assert failed_with(run, message), run
        assert PASSWORD not in run.output
    assert not server.requests


def test_passwords_reach_no_log_and_no_folder(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=2, pages=10), redis_server("--requirepass", PASSWORD)
    place = f"{redis.host}:{redis.port}"
    ways = [
        {"REDIS_URL": f"redis://:{PASSWORD}@{place}/0"},
        {"REDIS_URL": f"redis://{place}/0?password={PASSWORD}"},
        {"REDIS_HOST": redis.host, "REDIS_PORT": redis.port, "REDIS_PARAMS": {"password": PASSWORD}},
    ]
    runs = [crawl.start(web.url(), CRAWL_BACKEND="redis", CRAWL_MAX_PAGES=2, LOG_LEVEL="DEBUG", **way) for way in ways]

    assert statuses(runs) == [0, 0, 0], runs
    for run in runs:
        assert (
            f"the crawl 'web' in Redis at {place} (run " in run.output and f"into {crawl.folder}/worker-" in run.output
        ), run
        assert "(2 by all workers in this run)" in run.output and "Go on    " in run.output, run
        assert PASSWORD not in run.output
    assert not [file for file in crawl.folder.rglob("*") if file.is_file() and PASSWORD.encode() in file.read_bytes()]


def test_a_full_redis_stops_a_crawl_that_can_go_on_and_an_emptied_one_ends_it(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=2, pages=300), redis_server()
    client, settings = redis.client(), shared(redis, DOWNLOAD_DELAY=0.1)

    run = crawl.start(web.url(), **settings)
    run.wait_until(lambda: int(client.hget("web:crawl:meta", "spent") or 0) >= 3)
    client.config_set("maxmemory", 1)
    assert failed_with(run, "maxmemory", "Go on"), run

    client.config_set("maxmemory", 0)
    run = crawl.start(web.url(), **settings)
    run.wait_until(lambda: run.items)
    assert web.fetches()[web.names[0], "/"] == 1
    client.flushall()
    assert failed_with(run, "no longer in Redis") and "Go on" not in run.output, run
    assert failed_with(crawl.start(web.url(), **settings), "no longer in Redis")
    assert not client.keys()


def test_a_worker_that_contradicts_the_crawl_is_refused_but_may_have_its_own(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=1, pages=4), redis_server()
    first = crawl.start(web.url(), **shared(redis, MAX_IDLE_TIME_BEFORE_CLOSE=0))
    first.wait_until(lambda: "Waiting for seeds" in first.output)
    cases = {
        "CRAWL_STRATEGY is bfs here, but auto there": {"CRAWL_STRATEGY": "bfs"},
        "CRAWL_SCOPE is host here, but domain there": {"CRAWL_SCOPE": "host"},
        "CRAWL_MAX_PAGES is 7 here, but not set there": {"CRAWL_MAX_PAGES": 7},
        "CRAWL_MODE is refresh here, but continue there": {"CRAWL_MODE": "refresh"},
    }
    runs = {message: crawl.start(web.url(), **shared(redis, **settings)) for message, settings in cases.items()}
    other = crawl(web.url(), **shared(redis, CRAWL_NAME="other", CRAWL_STRATEGY="bfs", CRAWL_DIR="other"))

    for message, run in runs.items():
        assert failed_with(run, message), run
    assert other.status == 0 and web.fetches() == dict.fromkeys(web.routes, 2), other
    assert first.status is None and members(redis.client()) == 1


@pytest.mark.slow
def test_a_worker_that_stops_or_is_restarted_holds_up_nobody(serve, crawl, redis_server):
    """No lease can run out in the time that this test has."""
    web, redis = Web(serve, crawl, hosts=6, pages=60), redis_server()
    client, settings = redis.client(), shared(redis, DOWNLOAD_DELAY=0.2, CRAWL_LEASE_SECONDS=3600)

    interrupted, killed = runs = [crawl.start(web.url(), **settings) for _ in range(2)]
    interrupted.wait_until(lambda: all(run.items for run in runs)).signal()
    assert interrupted.wait().status == 130 and members(client) == 1, interrupted
    timed = crawl.start(**settings, CLOSESPIDER_TIMEOUT=1)  # without seeds
    assert timed.wait().status == 0 and members(client) == 1, timed
    assert "time limit" in timed.output and killed.status is None
    killed.kill()

    runs = [crawl.start(**settings | {"DOWNLOAD_DELAY": 0}, MAX_IDLE_TIME_BEFORE_CLOSE=0) for _ in range(2)]
    runs[0].wait_until(lambda: all("Waiting for seeds" in run.output for run in runs))
    assert web.fetches().keys() == web.routes.keys()
    assert web.fetches().total() <= len(web.routes) + 30


@pytest.mark.slow
def test_a_worker_stops_promptly_while_redis_hangs(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=1, pages=200), redis_server()
    settings = shared(redis, DOWNLOAD_DELAY=0.05, REDIS_PARAMS={"socket_timeout": 600})
    run = crawl.start(web.url(), **settings)
    run.wait_until(lambda: run.items)

    os.kill(redis.pid, signal.SIGSTOP)
    asked = len(web.server.requests)
    run.wait_until(lambda: len(web.server.requests) > asked + 10)  # so the loop does not wait for Redis
    assert run.signal().wait(30).status == 130, run
    assert "has not heard that this worker is leaving" in run.output and "Traceback" not in run.output, run

    os.kill(redis.pid, signal.SIGCONT)
    run = crawl.start(web.url(), **settings)
    run.wait_until(lambda: run.items)
    redis.kill()
    run.wait_until(lambda: "paused until it is back" in run.output)
    assert run.signal().wait(30).status == 130 and "Traceback" not in run.output, run


class Late(WebSpider):
    name = "web"

    def __init__(self, **arguments):
        super().__init__(**arguments)
        Path("starting").touch()
        while not Path("go").exists():
            time.sleep(0.02)


TWICE = """
import asyncio, json, sys
from scrapy.crawler import AsyncCrawlerRunner
from crawlproject.spiders.web import WebSpider

async def main():
    for _ in range(2):
        await AsyncCrawlerRunner(json.loads(sys.argv[1])).crawl(WebSpider)

asyncio.run(main())
"""


@pytest.mark.slow
def test_a_slow_starter_spends_no_second_budget_but_a_script_s_next_crawl_does(serve, crawl, redis_server):
    web = Web(serve, crawl, hosts=1, pages=20)
    settings = shared(redis_server(), CRAWL_DIR=str(crawl.folder), CRAWL_MAX_PAGES=3, ROBOTSTXT_OBEY=False)
    late = crawl.start(web.url(), spider=Late, **settings)
    late.wait_until((crawl.cwd / "starting").exists)
    assert crawl(web.url(), **settings).status == 0
    (crawl.cwd / "go").touch()  # it finds the other's folder free

    assert "'finish_reason': 'budget_reached'" in late.wait().output and web.fetches().total() == 3, late
    quiet = {"TWISTED_REACTOR_ENABLED": False, "TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
    script = crawl.python("-c", TWICE, json.dumps(settings | quiet))
    assert script.status == 0 and web.fetches().total() == 9, script


class Astray(WebSpider):
    name = "astray"

    def __init__(self, hours, **arguments):
        super().__init__(**arguments)
        true = time.time
        time.time = lambda: true() + 3600 * float(hours)


@pytest.mark.slow
def test_wrong_clocks_do_no_harm_and_a_dead_host_is_incomplete_for_all(serve, crawl, redis_server):
    web, dead = Web(serve, crawl, hosts=6, pages=20), serve({})
    dead.stop()
    web.wait_for(redis := redis_server(), 2, "astray")
    settings = shared(redis, CRAWL_DIR=crawl.folder, DOWNLOAD_DELAY=0.15, CRAWL_MAX_WAIT=1)
    settings |= {"CONCURRENT_REQUESTS_PER_DOMAIN": 1, "ROBOTSTXT_OBEY": True}
    seeds = web.url(), dead.url()
    runs = [crawl.start(*seeds, spider=Astray, args=["-a", f"hours={hours}"], **settings) for hours in (-30, 30)]

    assert statuses(runs) == [0, 0], runs
    assert all("'finish_reason': 'incomplete'" in run.output and run.items for run in runs), runs
    assert web.fetches() == dict.fromkeys(web.routes, 1)
    assert min(gap for name in web.names for gap in web.server.gaps(name)) >= 0.15
    with open_crawl(crawl.folder) as results:
        assert sum(url.state == "done" for url in results.urls()) >= len(web.routes)


@pytest.mark.slow
def test_workers_wait_for_a_slow_page_and_then_both_exit(serve, crawl, redis_server):
    redis = redis_server()
    client = redis.client()

    def slow(request):
        deadline = time.monotonic() + 60
        while members(client) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        return Reply(body=page("/last"), delay=3)

    server = serve({"/": page("/a", "/b", "/slow"), "/a": "a", "/b": "b", "/slow": slow, "/last": "last"})
    seedless = workers(crawl, redis, 1)[0]
    seedless.wait_until(lambda: members(client))  # it is there before the crawl has any URL
    runs = [seedless, *workers(crawl, redis, 1, server.url())]

    seedless.wait()
    assert sorted(server.pages) == ["/", "/a", "/b", "/last", "/slow"], runs
    assert statuses(runs) == [0, 0], runs
    assert "finished" in command(crawl, redis, "list").stdout
    assert failed_with(workers(crawl, redis, 1, CRAWL_NAME="x", CRAWL_DIR="x", CRAWL_LEASE_SECONDS=1)[0], "Nothing to")
