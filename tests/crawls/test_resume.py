"""However a crawl stops, the same command goes on from there."""

import os
import random
import signal
import subprocess
import sys
import time
from bisect import bisect
from collections import Counter

import pytest

from crawlproject.results import open_crawl
from crawlproject.runtime.crashes import MAX_CRASHES
from tests.support import Reply, page, site


class Poison:
    """A pipeline that dies as a native parser might."""

    def process_item(self, item):
        if item["url"].endswith("/poison"):
            os.kill(os.getpid(), signal.SIGKILL)
        return item


def hold(server, number, seconds, then=lambda: None):
    """Make the server slow to answer its `number`th request for a page."""
    routes = server.routes

    def route(request):
        if len(server.pages) != number or request.path not in routes:
            return routes.get(request.path)
        then()
        return Reply(body=routes[request.path], delay=seconds)

    server.routes = route


@pytest.mark.slow
def test_kills_at_random_moments_lose_nothing(serve, crawl):
    rng, routes = random.Random(2), site(900)
    routes = {path: body + rng.randbytes(rng.randrange(8000)).hex() for path, body in routes.items()}
    server = serve(routes)
    settings = {"CONCURRENT_REQUESTS_PER_DOMAIN": 16}

    starts = []
    for kill in range(5):
        starts.append(len(server.pages))
        run = crawl.start(server.url(), **settings)
        if kill == 0:
            run.wait_until(crawl.folder.exists)  # while the folder is being made
        else:
            target = starts[-1] + rng.randrange(1, 190)
            run.wait_until(lambda: len(server.pages) >= target)  # noqa: B023
        time.sleep(rng.random() / 200)
        assert run.kill().status in (0, -9), run
    starts.append(len(server.pages))
    run = crawl(server.url(), **settings)
    assert run.status == 0, run

    assert set(server.pages) == set(routes)
    assert {item["url"] for run in crawl.runs for item in run.items} == set(map(server.url, routes))
    pages = server.pages
    last_asked = {path: index for index, path in enumerate(pages)}
    # By the run whose work had to be done again.
    repeats = Counter(bisect(starts, index) for index, path in enumerate(pages) if index < last_asked[path])
    assert max(repeats.values(), default=0) <= 100, repeats

    with open_crawl(crawl.folder) as results:
        assert all(results.page(server.url(path)).text == body for path, body in routes.items())
        assert len(results.graph()) == len(routes)
    files = sorted(crawl.folder.glob("archive/*.warc.gz"))
    subprocess.run(["gzip", "-t", *files], check=True)
    subprocess.run([sys.executable, "-c", "from warcio.cli import main; main()", "check", *files], check=True)


@pytest.mark.parametrize(("number", "reactor"), [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_a_signal_repeats_nothing_and_keeps_the_budget(serve, crawl, number, reactor):
    server = serve(site(300))
    hold(server, 40, seconds=0.3, then=lambda: crawl.runs[0].signal(number))
    settings = {"CRAWL_MAX_PAGES": 100, "TWISTED_REACTOR_ENABLED": reactor}
    first = crawl(server.url(), **settings)
    assert first.status == 130, first
    assert f"Received {number.name}" in first.output
    assert "Interrupted" in first.output

    second = crawl(server.url(), **settings)
    assert second.status == 0, second
    assert "run 1" in second.output
    assert len(server.pages) == len(set(server.pages)) == len(first.items + second.items) == 100


@pytest.mark.parametrize("reactor", [True, False])
def test_a_second_ctrl_c_does_not_wait_for_the_server(serve, crawl, reactor):
    routes = site(60)
    server = serve(routes)
    hold(server, 40, seconds=600)
    run = crawl.start(server.url(), DOWNLOAD_TIMEOUT=600, TWISTED_REACTOR_ENABLED=reactor)
    run.wait_until(lambda: len(server.pages) == 40).signal()
    run.wait_until(lambda: "Send again" in run.output).signal()
    assert run.wait(30).status == 130, run
    assert "Go on" in run.output
    assert "Traceback" not in run.output

    assert crawl(server.url()).status == 0
    assert {item["url"] for run in crawl.runs for item in run.items} == set(map(server.url, routes))


def test_a_time_limit_ends_the_run(serve, crawl):
    server = serve(site(200))
    first = crawl(server.url(), CRAWL_MAX_PAGES=100, CLOSESPIDER_TIMEOUT=1, DOWNLOAD_DELAY=0.05)
    assert first.status == 0, first
    assert "time limit" in first.output
    before = len(server.pages)

    second = crawl(server.url(), CRAWL_MAX_PAGES=100)
    assert "run 2" in second.output
    assert len(server.pages) == len(set(server.pages)) == before + 100


@pytest.mark.slow
def test_a_page_that_kills_the_process_is_given_up(serve, crawl):
    others = [f"/{n}" for n in range(20)]
    server = serve({"/": page(*others[:10], "/poison", *others[10:]), **dict.fromkeys([*others, "/poison"], page())})
    settings = {"ITEM_PIPELINES": {f"{__name__}.Poison": 500}, "CONCURRENT_REQUESTS_PER_DOMAIN": 8}
    runs = [crawl(server.url(), **settings) for _ in range(MAX_CRASHES + 1)]
    assert [run.status for run in runs] == [-9] * MAX_CRASHES + [0], runs[-1]
    assert f"Giving up {server.url('/poison')}" in runs[-1].output
    with open_crawl(crawl.folder) as results:
        assert [(url.url, url.reason) for url in results.urls() if url.state != "done"] == [
            (server.url("/poison"), "crashed")
        ]
