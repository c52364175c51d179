"""Seeded property tests: workers keep their promises through any mix of faults."""

import os
import shutil
from collections import Counter
from random import Random

import networkx as nx
import pytest

from crawlproject.distributed.session import Expelled
from crawlproject.formats import urls
from crawlproject.frontier.hosts import PolitenessSettings
from crawlproject.frontier.scope import ScopeSettings
from crawlproject.model import Flag, State
from tests.frontier.crew import Crew
from tests.frontier.support import random_web

SEEDS = range(int(os.environ.get("CRAWL_TEST_STORMS", "2")))
"""Ask for more after a change to the protocol."""


class Storm:
    """Random steps of a crew, with a fault now and then."""

    def __init__(self, crew, seed, check=lambda: None):
        self.crew, self.rng, self.check = crew, Random(seed), check
        crew.settle(3)
        self.saved = crew.backup()

    def faults(self):
        return [self.crash, self.expel, self.lose_folder, self.join, self.leave, self.roll_back, self.slow_answer]

    def blow(self, steps=150):
        crew, rng = self.crew, self.rng
        faults = self.faults()
        for _ in range(steps):
            crew.now += 0.1
            worker = rng.choice(crew.workers)
            for _ in range(rng.randrange(4)):
                crew.lease(worker)
            for lease in rng.sample(worker.out, rng.randrange(len(worker.out) + 1)):
                crew.finish(worker, lease)
            if rng.random() < 0.15:
                rng.choice(faults)(worker)
                self.check()
            elif rng.random() < 0.7:
                worker.sync(repeats=rng.random() < 0.2)
            if rng.random() < 0.1:
                self.saved = crew.backup()
        for worker in crew.workers:
            worker.verdict = ""
        verdict = crew.run()
        self.check()
        return verdict

    def crash(self, worker):
        worker.commit()  # the folder's, and not Redis's
        self.crew.kill(worker)
        self.crew.start(worker.name)

    def expel(self, worker):
        self.crew.expire(worker.name)
        for other in self.crew.workers:
            if other is not worker:
                other.sync()

    def lose_folder(self, worker):
        self.crew.kill(worker)
        self.crew.expire(worker.name)
        self.crew.start()

    def join(self, _):
        if len(self.crew.workers) < 4:
            self.crew.start()

    def leave(self, worker):
        if len(self.crew.workers) > 1:
            self.crew.stop(worker)
            self.crew.expire(worker.name)  # after a rollback its last commit is refused

    def roll_back(self, _):
        crew = self.crew
        crew.restore(self.saved)
        for name in crew.server.client.hkeys(crew.key("workers")):
            if name.decode() not in [worker.name for worker in crew.workers]:
                crew.expire(name)

    def slow_answer(self, worker):
        """It goes on fetching while its commit is under way."""
        commit = worker.commit()
        self.crew.work(worker)
        try:
            worker.member.apply(worker.send(commit))
        except Expelled:
            worker.rejoin()


class Restores(Storm):
    """Folders go back to their backups, and none is lost."""

    def faults(self):
        return [self.crash, self.expel, self.slow_answer, self.back_up, self.restore, self.restore]

    def back_up(self, worker):
        worker.frontier.commit()
        worker.store.checkpoint()
        shutil.copy(self.crew.file(worker.name), self.crew.path / worker.name)

    def restore(self, worker):
        if not (backup := self.crew.path / worker.name).exists():
            return self.back_up(worker)
        self.crew.kill(worker)
        shutil.copy(backup, self.crew.file(worker.name))
        return self.crew.start(worker.name)


def done(crew):
    rows = crew.rows()
    return {url for url in crew.web if urls.key(url) in rows and rows[urls.key(url)]["state"] == State.DONE}


@pytest.mark.parametrize("seed", SEEDS)
def test_every_page_is_fetched_and_cash_is_conserved(redis, tmp_path, seed):
    web = random_web(seed, pages=150, hosts=9, links=2)
    crew = Crew(redis, tmp_path, web, "opic", seeds=list(web)[:2], politeness=PolitenessSettings(concurrency=2))

    def check():
        assert crew.cash() == pytest.approx(2, abs=1e-9)

    assert Storm(crew, seed, check).blow() == "finished"
    assert set(crew.log) == done(crew) == set(web)
    assert len(crew.log) < 2 * len(web)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_page_that_is_done_is_in_a_folder(redis, tmp_path, seed):
    web, budget = random_web(seed, pages=100, hosts=9, links=2), 70 * (seed % 2)
    crew = Crew(redis, tmp_path, web, "opic", max_pages=budget)
    assert Restores(crew, 400 + seed).blow() == ("budget_reached" if budget else "finished")
    assert len(done(crew)) == (budget or len(web))
    assert done(crew) <= {url for url, _ in crew.visits()}


@pytest.mark.parametrize("seed", SEEDS)
def test_each_link_is_counted_once(buffers, redis, tmp_path, seed):
    web = random_web(seed, pages=150, hosts=9, links=2)
    crew = Crew(redis, tmp_path, web, "backlinks")
    assert Storm(crew, 100 + seed).blow() == "finished"
    rows, backlinks = crew.rows(), Counter(link for links in web.values() for link in links)
    assert {url: rows[urls.key(url)]["score"] for url in web} == {url: backlinks[url] for url in web}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_depth_limit_admits_exactly_the_pages_within_it(redis, tmp_path, seed):
    web = random_web(seed, pages=300, hosts=9, links=2)
    crew = Crew(redis, tmp_path, web, "dfs", scope=ScopeSettings(max_depth=5))
    assert Storm(crew, 200 + seed).blow() == "finished"
    shortest, rows = nx.single_source_shortest_path_length(nx.DiGraph(web), crew.seeds[0], cutoff=5), crew.rows()
    assert {url: rows[urls.key(url)]["depth"] for url in done(crew)} == shortest


@pytest.mark.parametrize("seed", SEEDS)
def test_budgets_are_exact(redis, tmp_path, seed):
    web = random_web(seed, pages=400, hosts=9)
    limits = {"max_pages": 90, "max_pages_per_host": 14} if seed % 2 else {"max_pages_per_host": 10}
    crew = Crew(redis, tmp_path, web, "bfs", **limits)
    assert Storm(crew, 300 + seed).blow(100) == "budget_reached"
    assert len(done(crew)) == sum(bool(row["flags"] & Flag.COUNTED) for row in crew.rows().values()) == 90
    assert max(Counter(map(urls.hostname, done(crew))).values()) <= limits["max_pages_per_host"]
