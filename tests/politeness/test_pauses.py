"""Hosts that ask us to wait, and runs that end because of them."""

import re
import time
from email.utils import formatdate

import pytest

from tests.politeness.sites import SLACK, Web, at_first, chain, gaps_after, pages_of, robots, statuses, wait, wide
from tests.support import Reply, page


def rate_limited(routes, seconds, refusal):
    served = [0.0]

    def route(request):
        if request.arrived - served[-1] < seconds:
            return refusal
        served.append(request.arrived)
        return routes.get(request.path)

    return route


@pytest.mark.slow
def test_the_whole_host_pauses_and_no_retry_is_used_up(crawl, serve):
    # The server's clock is a day behind.
    then = time.time() - 86_400
    dated = Reply(503, {"Date": formatdate(then, usegmt=True), "Retry-After": formatdate(then + 2, usegmt=True)})
    web = Web(
        serve,
        seconds=wide(4) | {"/2": at_first(2, wait(2), page())},
        dated=wide(4) | {"/2": at_first(2, dated, page())},
        often=chain(4) | {"/4": at_first(7, wait(1, 503), page())},
        bare=wide(4) | {"/2": at_first(3, Reply(429), page())},
        limit=rate_limited(wide(4), 0.9, wait(1)),
        barelimit=rate_limited(wide(4), 0.9, Reply(429)),
    )
    run = crawl(*web.seeds, RETRY_TIMES=1)
    assert run.status == 0, run
    assert web.fetched(run) == dict.fromkeys(web, pages_of(wide(4)))
    assert min(gaps_after(web["seconds"], 429) + gaps_after(web["dated"], 503)) >= 2 - SLACK
    first, second, _ = gaps_after(web["bare"], 429)
    assert first >= 1 - SLACK and second >= 2 - SLACK


def test_a_page_that_is_always_refused_lets_the_others_through(crawl, serve):
    server = serve(wide(6) | {"/1": wait(1), "/2": wait(1)})
    run = crawl.start(server.url(), CRAWL_STRATEGY="bfs")
    run.wait_until(lambda: {"/3", "/4", "/5", "/6"} <= set(server.paths), timeout=40)


@pytest.mark.slow
def test_a_run_does_not_hang_on_hosts_that_keep_it_waiting(crawl, serve):
    web = Web(
        serve,
        healthy=wide(30),
        hourly=wide(3) | robots("Crawl-delay: 3600"),
        paused=wide(3) | {"/": wait(7200, 503)},
        refuses=wide(3),
    )
    web["refuses"].stop()
    crawl.hosts["nowhere.test"] = None
    seeds = [web.url(name) for name in ("hourly", "paused", "refuses")] + ["http://nowhere.test/", web.url("healthy")]
    run = crawl(*seeds, CRAWL_MAX_WAIT=6, CONCURRENT_REQUESTS=1, timeout=60)
    assert run.status == 3, run
    assert web.fetched(run)["healthy"] == pages_of(wide(30))
    assert (web["hourly"].pages, web["paused"].pages) == ([], ["/"])
    assert re.search(r"Waiting for http://(nowhere|refuses)\.test\S* until \d\d:\d\d:\d\d .*: \S", run.output)
    summary = run.output[run.output.index("Incomplete") :]
    for name, why in [("hourly", "3600 s"), ("paused", "Retry-After"), ("refuses", "refused"), ("nowhere", "resolve")]:
        assert re.search(rf"{name}\.test\S* until .*1 URL\): .*{why}", summary, re.IGNORECASE), summary
    assert [statuses(crawl)[seed].state for seed in seeds] == ["queued"] * 4 + ["done"]


def test_more_hanging_hosts_than_connections_cannot_keep_a_run_going(crawl, serve):
    server = serve(lambda request: Reply(delay=60))
    seeds = [server.url(name=f"h{number}.test") for number in range(12)]
    run = crawl(*seeds, CRAWL_MAX_WAIT=1, DOWNLOAD_TIMEOUT=1, CONCURRENT_REQUESTS=3)
    assert run.status == 3, run
    assert len(server.requests) <= 2 * len(seeds)


def test_the_log_names_who_is_waited_for_and_ctrl_c_ends_the_wait(crawl, serve):
    server = serve({"/": wait(100)})
    run = crawl.start(server.url(name="busy.test"))
    run.wait_until(lambda: "Waiting for" in run.output)
    assert re.search(r"Waiting for busy\.test until \d\d:\d\d:\d\d .*HTTP 429 with Retry-After: 100 s", run.output)
    assert run.signal().wait(20).status == 130
    assert server.pages == ["/"]


def test_slow_hosts_do_not_hold_up_the_others(crawl, serve):
    stuck = wide(20) | {f"/{number}": Reply(delay=600) for number in range(1, 21)}
    web = Web(serve, stuck=stuck, unread=wide(20) | {"/robots.txt": Reply(delay=600)}, healthy=chain(40))
    run = crawl.start(*web.seeds, CONCURRENT_REQUESTS=3, DOWNLOAD_TIMEOUT=600)
    run.wait_until(lambda: "/40" in web["healthy"].paths, timeout=60)


def test_hosts_that_always_refuse_end_the_run_even_if_one_is_always_in_flight(serve, crawl):
    """Our own gap is longer than their Retry-After, and their answers overlap."""
    server = serve({"/": Reply(429, {"Retry-After": "1"}, delay=0.7)})
    seeds = [server.url(name=f"busy{number}.test") for number in range(12)]
    run = crawl(*seeds, DOWNLOAD_DELAY=1.2, CRAWL_DELAY_FACTOR=0, CRAWL_MAX_WAIT=3, timeout=60)
    assert run.status == 3, run
    assert len(server.pages) <= 12 * 5


def test_one_refused_page_does_not_keep_pausing_a_host_with_several_connections(serve, crawl):
    others = {f"/{number}": Reply(body=page(), delay=0.1) for number in range(24)}
    server = serve({"/": page("/bad", *others), "/bad": Reply(503, {"Retry-After": "1"}), **others})
    run = crawl.start(server.url(), CONCURRENT_REQUESTS_PER_DOMAIN=4, CRAWL_STRATEGY="bfs")
    run.wait_until(lambda: others.keys() <= set(server.pages)).kill()
    assert server.pages.count("/bad") <= 4
