"""Sitemap dates and cache headers help where they have proved true, and nowhere else."""

import re
from collections import Counter
from random import Random

from crawlproject.frontier.scope import ScopeSettings
from crawlproject.revisit.settings import DAY
from tests.frontier.revisiting import World, star

A, MAP = "http://a.test", "http://a.test/map.xml"


def listed_world(path, pages=60, others=None):
    web = star(pages)
    return World(path, web | (others or {}), sitemaps={MAP: dict.fromkeys(web, 1.0)})


def edit(world, urls, *, truly=True):
    for url in urls:
        world.versions[url] += truly
        world.sitemaps[MAP][url] = world.clock.now + 60


def test_a_true_sitemap_finds_every_change_with_a_small_budget(tmp_path):
    world, rng = listed_world(tmp_path), Random(0)
    for _ in range(8):
        edit(world, edited := rng.sample(list(world.web), 4))
        assert set(world.refresh(max_pages=4)) == {MAP, *edited}


def test_a_new_date_leaves_the_order_of_the_other_pages_alone(tmp_path):
    world = listed_world(tmp_path)
    edit(world, [f"{A}/40"])
    visited = world.refresh(max_pages=2, scope=ScopeSettings(boost={re.compile("/50$"): 100.0}))
    assert visited == [MAP, f"{A}/40", f"{A}/50"]


def test_a_sitemap_that_dates_everything_today_is_soon_ignored(tmp_path):
    world = listed_world(tmp_path, others=star(60, "b"))
    for night in range(3):
        edit(world, world.sitemaps[MAP], truly=False)
        visited = world.refresh(max_pages=10, scope=ScopeSettings(boost={re.compile("//b"): 100.0}))
        assert sum(url.startswith(A) for url in visited) <= (1 if night else 4)


def test_a_sitemap_that_hides_changes_earns_no_rest(tmp_path):
    world = listed_world(tmp_path, 20, star(20, "b"))
    world.restless = {f"{A}/3", f"{A}/4"}
    for _ in range(3):
        world.refresh()
    assert set(world.refresh(max_pages=2)) == {MAP, *world.restless}


def test_a_flood_of_true_changes_leaves_room_for_other_sites(tmp_path):
    world, seen = listed_world(tmp_path, 30, star(5, "b")), set()
    for _ in range(30):
        edit(world, world.sitemaps[MAP])
        seen.update(world.refresh(max_pages=12))
    assert seen == {MAP, *world.web}


def test_a_greatest_interval_outranks_new_dates(tmp_path):
    world = listed_world(tmp_path, 10, star(5, "b"))
    edit(world, [f"{A}/1", f"{A}/2"])
    assert "http://b.test/3" in world.refresh(max_pages=2, rules={"greatest": {re.compile("b.test/3"): DAY}})


def test_a_late_sitemap_counts_in_a_large_crawl(tmp_path):
    late, web = "http://b.test/map.xml", star(600) | star(3, "b")
    world = World(tmp_path, web, sitemaps={MAP: {f"{A}/9": 1.0}, late: {"http://b.test/2": 1.0}})
    world.refresh(max_pages=1)
    world.sitemaps[late]["http://b.test/2"] = world.clock.now
    assert "http://b.test/2" in world.refresh(0, max_pages=5, slots={"b.test": {"delay": 0.05}})


def test_a_broken_page_with_a_new_date_is_not_asked_for_again_and_again(tmp_path):
    world = listed_world(tmp_path, 20)
    edit(world, [f"{A}/7"])
    world.broken = {f"{A}/7"}
    visits = Counter(world.watch(300))
    assert visits.total() > 290  # nor does its retry hold up the site
    assert visits[f"{A}/7"] <= 2 * visits[f"{A}/8"] + 2


def test_cache_headers_count_once_they_have_proved_true(tmp_path):
    world = World(tmp_path, star(10) | star(10, "b"))
    world.restless = set(world.web)
    world.lifetimes = {url: (2 if url.startswith(A) else 30) * DAY for url in world.web}
    for _ in range(3):
        world.refresh(3 * DAY)
    assert [url.startswith("http://b") for url in world.refresh(max_pages=10)] == [True] * 10
