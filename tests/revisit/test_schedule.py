"""Which pages a refresh visits, and in what order."""

import re
from collections import Counter
from itertools import count
from random import Random

import pytest

from crawlproject.frontier.scope import ScopeSettings
from crawlproject.model import CrawlError, Mode, State
from crawlproject.revisit.candidates import RevisitCandidates
from crawlproject.revisit.settings import DAY
from strategies import RevisitPolicy
from strategies.revisit import POLICIES
from tests.frontier.revisiting import World, star
from tests.frontier.support import random_web

A, B = "http://a.test", "http://b.test"


def stars(pages, hosts):
    return {url: links for host in hosts for url, links in star(pages, host).items()}


def boosted(pattern, factor=1000.0):
    return ScopeSettings(boost={re.compile(pattern): factor})


def by_host(visited):
    return Counter(url[7] for url in visited)


@pytest.mark.parametrize("seed", range(6))
def test_each_page_is_visited_once_across_crashes(tmp_path, seed):
    rng, web = Random(seed), random_web(seed, pages=60)
    world, budget = World(tmp_path, web, "opic"), 35 * (seed % 2)
    for n, url in enumerate(rng.sample(list(web), 8)):
        web[url].append(f"http://h0.test/new{n}")
        web[web[url][-1]] = []
    world.clock.now += DAY
    world.open(Mode.REFRESH, max_pages=budget, delay=1)
    kept = 0
    while not (reason := world.step()):
        if (luck := rng.random()) < 0.3:
            if luck < 0.05:
                world.frontier.lease()  # in flight at the commit
            world.frontier.commit(closing=luck < 0.02)
            kept = len(world.log)
        if luck < 0.05 or luck > 0.93:
            del world.log[kept:]
            world.crash()
    assert len(set(world.visited)) == len(world.visited) == (budget or len(web))
    assert (world.frontier.run.number, reason) == (2, "budget_reached" if budget else "finished")


def test_a_budget_goes_to_the_most_linked_pages(tmp_path):
    web = stars(20, "abc")
    hubs = [f"{A}/17", f"{B}/9", f"{B}/18"]
    web |= {f"http://c.test/{n}": hubs for n in range(1, 20)}
    world = World(tmp_path, web)
    assert set(world.refresh(max_pages=3, delay=5)) == set(hubs)
    assert world.reason == "budget_reached"
    assert (world.store.load().table().state[: len(web)] == State.DONE).all()
    world.refresh()
    last = world.visited[-3:]
    world.refresh(max_pages=57, rules={"policy": POLICIES["uniform"]})
    assert world.refresh(max_pages=3, rules={"by_importance": False}) == last  # they have waited longest


def test_known_content_goes_before_known_junk_that_every_page_links_to(tmp_path):
    forms = [f"{A}/form{n}" for n in range(10)]
    content = star(20)
    world = World(tmp_path, {url: links + forms for url, links in content.items()})
    world.junk = set(forms)
    world.refresh()
    assert set(world.refresh(max_pages=20)) == set(content)

    world.junk |= set(content)  # a site that says noindex everywhere keeps its ranks
    world.refresh()
    assert set(world.refresh(max_pages=10)) == set(forms)


def test_queued_junk_leaves_the_budget_to_known_pages(tmp_path):
    content, junk = star(100), [f"{A}/form{n}" for n in range(200)]
    world = World(tmp_path, content | {f"{A}/99": junk}, max_pages=100)
    world.junk = set(junk)
    visited = world.refresh(max_pages=115)
    assert set(content) <= set(visited)
    assert len(set(visited) & set(junk)) == 15


@pytest.mark.parametrize("budget", [0, 10])
def test_pages_that_a_changed_list_newly_names_go_first(tmp_path, budget):
    recent, edited = f"{A}/1", [f"{A}/37", f"{A}/22"]
    web = {url: [*links, recent] for url, links in star(50).items()} | {recent: []}
    world = World(tmp_path, web)
    web[recent] = edited
    world.versions[recent] += 1
    visited = world.refresh(max_pages=budget)
    assert (visited[0], set(visited[1:3])) == (recent, set(edited))
    assert len(set(visited)) == len(visited) == (budget or 50)


def test_related_links_that_change_on_every_page_leave_new_pages_their_half(tmp_path):
    web, new = star(100), [f"{A}/new{n}" for n in range(40)]
    home, *pages = web
    web = {url: [*links, home] for url, links in web.items()}
    world = World(tmp_path, web)
    for n, url in enumerate(pages):
        web[url] += [pages[(n + step) % len(pages)] for step in (1, 2, 3)]
        world.versions[url] += 1
    web[home] += new
    world.versions[home] += 1
    visited = world.refresh(max_pages=40)
    assert len(visited) == 40
    assert len(set(visited) & set(new)) >= 18


def test_a_boost_counts_for_pages_that_were_fetched_without_it(tmp_path):
    world = World(tmp_path, star(30))
    assert set(world.refresh(max_pages=3, scope=boosted("/2[123]$"))) == {f"{A}/{n}" for n in (21, 22, 23)}


def test_pages_that_change_are_preferred(tmp_path):
    world = World(tmp_path, star(30))
    world.restless = {f"{A}/{n}" for n in (7, 19, 28)}
    for _ in range(3):
        world.refresh()
    assert set(world.refresh(max_pages=3)) == world.restless


def test_both_budgets_together_take_the_best_that_each_host_allows(tmp_path):
    world = World(tmp_path, stars(20, "abcdef"))
    visited = world.refresh(max_pages=8, max_pages_per_host=5, delay=1, scope=boosted(r"//e|f\.test/1[123]$"))
    assert by_host(visited) == {"e": 5, "f": 3}
    assert by_host(world.refresh(max_pages_per_host=4)) == dict.fromkeys("abcdef", 4)
    assert world.reason == "budget_reached"


@pytest.mark.parametrize("policy", ["auto", "uniform", "harmonic"])
def test_budgeted_refreshes_reach_every_page(tmp_path, policy):
    web = random_web(1, pages=40)
    world, seen = World(tmp_path, web), set()
    world.restless = set(list(web)[:10])
    for _ in range(26):  # a little more than auto's patience of six rounds
        seen.update(world.refresh(max_pages=10, rules={"policy": POLICIES[policy]}))
    assert seen == set(web)


def test_the_night_after_a_time_limit_starts_with_the_most_valuable(tmp_path):
    world = World(tmp_path, star(60), delay=10)
    for run, pause in enumerate((30, DAY, DAY), 2):  # the first follows hard on a long crawl
        visited = world.refresh(pause, seconds=95, delay=10, scope=boosted("/31$"))
        assert (visited[0], world.reason, world.frontier.run.number) == (f"{A}/31", "timeout", run)


def test_a_dead_hosts_share_goes_to_the_others(tmp_path):
    world = World(tmp_path, stars(20, "ab"))
    world.down = {B}
    assert by_host(world.refresh(max_pages=10, scope=boosted("//b"))) == {"a": 10}
    assert world.reason == "budget_reached"
    assert by_host(world.refresh()) == {"a": 20}
    assert world.reason == "incomplete"
    assert (world.store.load().table().state[:40] == State.DONE).all()


def test_a_host_that_asks_for_a_long_delay_keeps_no_place_in_the_budget(tmp_path):
    world = World(tmp_path, stars(20, "ab"))
    world.seeds.append(f"{B}/new")  # its lease gives a revisit a place
    hosts = world.frontier.hosts
    hosts.set_crawl_delay(hosts.site(B), 500)
    world.frontier.commit(closing=True)
    assert by_host(world.refresh(max_pages=10, scope=boosted("//b"))) == {"a": 9, "b": 1}
    assert world.reason == "budget_reached"


def test_an_endless_supply_of_new_pages_gets_half(tmp_path):
    world, numbers = World(tmp_path, star(40)), count()
    known = set(world.web)
    world.on_visit = lambda url: world.web.update({url: [f"{A}/new{next(numbers)}" for _ in range(3)]})
    for _ in range(2):
        visited = world.refresh(max_pages=20)
        assert (len(visited), len(known.intersection(visited))) == (20, 10)
        known.update(visited)


@pytest.mark.parametrize("budget", [10, 40])
def test_a_small_budget_reads_few_of_many_sitemaps(tmp_path, budget):
    sitemaps = {f"{A}/map{n}.xml": {} for n in range(300)}
    world = World(tmp_path, star(30), sitemaps=sitemaps)
    if budget > 30:
        sitemaps |= {url: {url + ".html": None} for url in sitemaps}
    visited = world.refresh(max_pages=budget, scope=boosted("/1$"))
    assert sum(url not in sitemaps for url in visited) == budget
    assert 1 <= sum(url in sitemaps for url in visited) <= (10 if budget == 10 else 50)


def test_a_new_sitemap_is_read_within_a_budget(tmp_path):
    world = World(tmp_path, star(50))
    world.sitemaps[f"{A}/map.xml"] = {f"{A}/unlinked": None}
    assert f"{A}/unlinked" in world.refresh(max_pages=6, scope=boosted("test/$"))


def test_redirects_are_free_but_get_only_their_share(tmp_path):
    web, redirects = star(20), {f"{A}/old{n}": f"{A}/1" for n in range(200)}
    web[f"{A}/"] = [*redirects, *web[f"{A}/"]]
    world = World(tmp_path, web, redirects=redirects)
    visited = world.refresh(max_pages=5, rules={"policy": POLICIES["uniform"]})
    assert Counter(url in redirects for url in visited) == {False: 5, True: 50}


def test_a_narrowed_scope_takes_few_plans(tmp_path, monkeypatch):
    world, plans, due = World(tmp_path, star(400)), count(), RevisitCandidates.due
    monkeypatch.setattr(RevisitCandidates, "due", lambda *arguments: (next(plans), due(*arguments))[1])
    assert set(world.refresh(max_pages=2, scope=ScopeSettings(allow=[re.compile("/399$")]))) == {f"{A}/", f"{A}/399"}
    assert next(plans) < 25


def test_least_and_greatest_intervals(tmp_path):
    world, nights = World(tmp_path, star(30)), {}
    rules = {
        "least": {re.compile("/1$"): 4.5 * DAY},
        "greatest": {re.compile("/2$"): 2.5 * DAY, re.compile(""): 9 * DAY},
    }
    for night in range(1, 25):
        for url in world.refresh(max_pages=6, rules=rules, scope=boosted("/1.?$")):
            gap, nights[url] = night - nights.get(url, 0), night
            assert gap in {f"{A}/1": range(5, 10), f"{A}/2": (1, 2)}.get(url, range(10)), url
    assert len(nights) == 30


@pytest.mark.parametrize("jump", [-400 * DAY, 20_000 * DAY])
def test_a_clock_that_jumps_and_is_mended(tmp_path, jump):
    world, rules = World(tmp_path, star(20)), {"least": {re.compile(""): DAY / 2}}
    for leap in (jump, -jump):
        assert len(world.refresh(leap, rules=rules)) in (0, 20)
        assert len(world.refresh(rules=rules)) == 20
        assert world.refresh(60, rules=rules) == []
        assert world.reason == "finished"


class Laziest(RevisitPolicy):
    def rate(self, history):
        return 1 / (1 + sum(history.changed))

    def urgency(self, copies):
        return copies.rate


def test_another_policy_judges_the_stored_visits_anew(tmp_path):
    world = World(tmp_path, star(10))
    world.restless = set(world.web) - {f"{A}/5"}
    world.refresh()
    assert world.refresh(max_pages=1, rules={"policy": Laziest}) == [f"{A}/5"]


class Faulty(RevisitPolicy):
    def urgency(self, copies):
        raise KeyError("oops")


def test_a_policy_that_raises_is_named_and_loses_nothing(tmp_path):
    world = World(tmp_path, star(10))
    with pytest.raises(CrawlError, match="Faulty failed: KeyError"):
        world.refresh(rules={"policy": Faulty})
    assert len(world.refresh()) == 10
