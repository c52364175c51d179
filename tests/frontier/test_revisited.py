"""Strategies through refreshes in which links come and go."""

from collections import Counter
from random import Random

import pytest

from strategies.graph.pagerank import DAMPING
from strategies.selection import STRATEGIES
from tests.frontier.revisiting import World, star
from tests.frontier.support import random_web

A = "http://a.test"


def rewired(path, backend, strategy, rounds=3):
    rng, web = Random(0), random_web(0, pages=40)
    world = World(path, web, strategy, redis=backend)
    for round_ in range(rounds):
        for n, url in enumerate(rng.sample(list(web), 10)):
            new = f"http://h0.test/new{round_}-{n}"
            web[url] = [link for link in rng.sample(list(web), 3) if link != url] + [new]
            web[new] = []
        assert sorted(world.refresh()) == sorted(web)
    return world


def numbers(world, name):
    return {url: world.frontier.table.numbers[name][world.id(url)] for url in world.web}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_follows_changed_links_and_can_be_exchanged(tmp_path, strategy):
    world = rewired(tmp_path, None, strategy, rounds=1)
    world.strategy = "backlinks"
    assert sorted(world.refresh()) == sorted(world.web)
    assert +Counter(numbers(world, "score")) == Counter(link for links in world.web.values() for link in links)


@pytest.mark.parametrize(("strategy", "name"), [("backlinks", "score"), ("focused", "backlinks")])
def test_backlinks_are_those_of_the_present_graph(backend, tmp_path, strategy, name):
    world = rewired(tmp_path, backend, strategy)
    assert +Counter(numbers(world, name)) == Counter(link for links in world.web.values() for link in links)


def test_opic_conserves_cash(backend, tmp_path):
    world = rewired(tmp_path, backend, "opic")
    assert sum(numbers(world, "score").values()) + world.frontier.scoring.strategy.virtual_cash == pytest.approx(1)


def test_opic_forgets_lost_links(tmp_path):
    web = star(12)
    web |= {f"{A}/{n}": [f"{A}/1"] for n in range(3, 12)}
    world = World(tmp_path, web, "opic")
    for favourite, other in ((1, 2), (2, 1)):
        web |= {f"{A}/{n}": [f"{A}/{favourite}"] for n in range(3, 12)}
        for _ in range(20):
            world.refresh()
        history = numbers(world, "history")
        assert history[f"{A}/{favourite}"] > 2.5 * history[f"{A}/{other}"]


def test_rankmass_is_that_of_the_present_graph(backend, tmp_path):
    world = rewired(tmp_path, backend, "rankmass")
    handled, waiting = numbers(world, "handled"), numbers(world, "score")
    arrived = Counter({world.seeds[0]: 1.0})
    for url, links in world.web.items():
        arrived.update({link: DAMPING * handled[url] / len(links) for link in links})
    assert {url: handled[url] + waiting[url] for url in world.web} == pytest.approx(
        {url: arrived[url] for url in world.web}
    )


@pytest.mark.parametrize("strategy", ["historical", "rankmass"])
def test_a_new_link_gets_the_same_share_as_its_neighbours(tmp_path, strategy):
    world = World(tmp_path, star(10), strategy)
    world.web[f"{A}/"].append(f"{A}/new")
    world.refresh(max_pages=1, rules={"by_importance": False})
    assert world.frontier.table.score[world.id(f"{A}/new")] == pytest.approx(DAMPING / 10)


def test_the_first_link_of_a_page_counts_even_if_its_content_is_unchanged(tmp_path):
    web = {f"{A}/": [f"{A}/1", f"{A}/2"], f"{A}/1": None, f"{A}/2": []}
    world = World(tmp_path, web, "backlinks")
    web[f"{A}/1"] = [f"{A}/2"]
    world.refresh()
    assert numbers(world, "score")[f"{A}/2"] == 2
