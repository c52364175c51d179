"""A watch: first on a test's clock, then for real."""

import re
from collections import Counter
from itertools import count, pairwise

import pytest

from crawlproject import open_crawl
from crawlproject.frontier.queue import Queue
from crawlproject.revisit.settings import DAY
from tests.frontier.revisiting import World, star
from tests.revisit.sites import Site, product

A, B = "http://a.test", "http://b.test"


def test_the_rate_is_steady_and_changing_pages_get_more_of_it(tmp_path):
    world = World(tmp_path, star(20))
    world.restless = {f"{A}/5"}
    visits = Counter(world.watch(400 * 600, {"rate": 1 / 600}))
    assert all(b - a == pytest.approx(600, abs=0.1) for (a, _), (b, _) in pairwise(world.log))
    assert len(visits) == 20
    assert visits.pop(f"{A}/5") > 2 * max(visits.values())


def test_retries_and_redirects_count_towards_the_rate(tmp_path):
    world = World(tmp_path, star(10))
    world.broken = {f"{A}/{n}" for n in range(1, 8)}
    assert 95 <= len(world.watch(1000, {"rate": 0.1})) <= 103


def test_it_sleeps_until_a_page_is_due(tmp_path):
    world = World(tmp_path, star(10))
    visits = Counter(world.watch(3.5 * 3600, {"least": {re.compile(""): 3600.0}}))
    assert visits == dict.fromkeys(world.web, 3)
    assert world.steps < 400  # about one a minute


def test_a_greatest_interval_holds_for_one_page_among_many(tmp_path):
    world = World(tmp_path, star(300))
    world.watch(600, {"greatest": {re.compile("/7$"): 30.0}})
    times = [time for time, url in world.log if url == f"{A}/7"]
    assert 20 <= len(times) <= 30
    assert max(b - a for a, b in pairwise(times)) <= 30.1


@pytest.mark.parametrize("budget", [20, 21])
def test_new_pages_get_half_and_a_budget_is_exact(tmp_path, budget):
    world, numbers = World(tmp_path, star(30)), count()
    world.on_visit = lambda url: world.web.update({url: [f"{A}/new{next(numbers)}" for _ in range(3)]})
    visited = world.watch(DAY, max_pages=budget)
    assert (len(visited), world.reason) == (budget, "budget_reached")
    assert 9 <= len({url for url in visited if "new" in url}) <= 11


def test_a_slow_host_holds_up_no_other(tmp_path):
    world = World(tmp_path, star(200, "b") | star(10))
    visits = Counter(url[7] for url in world.watch(300, slots={"b.test": {"delay": 60}}))
    assert visits["b"] >= 4
    assert visits["a"] >= 290


def test_a_site_that_was_down_for_a_day_is_taken_up_again(tmp_path):
    world = World(tmp_path, star(10))
    world.down = {A}
    assert world.watch(DAY) == []
    assert world.steps < 2000  # about one a minute
    world.down = set()
    assert set(world.run(700)) == set(world.web)


def test_a_paused_host_keeps_no_place_in_the_budget(tmp_path):
    world = World(tmp_path, star(10, "b") | star(10))
    world.seeds.append(f"{B}/new")
    world.on_visit = lambda url: url.startswith(B) and world.frontier.hosts.pause(world.host(url), DAY, "Retry-After")
    assert (len(world.watch(3600, max_pages=15)), world.reason) == (15, "budget_reached")


def test_a_revisit_does_not_sort_a_long_queue_of_new_pages(tmp_path, monkeypatch):
    world, sorts, refill = World(tmp_path, star(3000), max_pages=20), count(), Queue._refill
    monkeypatch.setattr(Queue, "_refill", lambda *args: (next(sorts), refill(*args)))
    assert len(world.watch(100)) >= 100
    assert next(sorts) < 5


def test_a_real_watch_finds_news_at_its_rate_and_resumes(serve, crawl):
    site = Site(6)
    server = serve(site)
    run = crawl.start(server.url(), CRAWL_MODE="watch", CRAWL_WATCH_RATE="20/s")
    run.wait_until(lambda: len(server.pages) >= 12)
    site.pages |= {"/new": product("/new"), "/p1": product("/p1", "/new", price="5.00")}
    run.wait_until(lambda: len(run.items) == 8).signal().wait()

    assert [(item["url"], item["change"]) for item in run.items[6:]] == [
        (server.url("/p1"), "changed"),
        (server.url("/new"), "new"),
    ]
    times = [request.arrived for request in server.requests]  # from robots.txt on, which precedes the first turn
    assert len(server.pages) <= 20 * (times[-1] - times[0]) + 4
    with open_crawl(crawl.folder) as results:
        assert {url.state for url in results.urls()} == {"done"}

    policy, budget = "tests.revisit.test_schedule.Laziest", len(server.pages) + 10
    again = crawl(
        server.url(), CRAWL_MODE="watch", CRAWL_WATCH_RATE="99/s", CRAWL_MAX_PAGES=budget, CRAWL_REVISIT=policy
    )
    assert (again.status, again.items) == (0, []), again
    assert "(run 1)" in again.output
    assert len(server.pages) - budget in (1, 2)  # one confirmed the change, and Ctrl-C may have cut one short
