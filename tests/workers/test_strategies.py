"""Strategies and learned rules, across workers and through handovers."""

import numpy as np
import pytest

from crawlproject.dedup.deduplicator import DedupSettings
from crawlproject.frontier.graph import Snapshot
from crawlproject.model import Reason
from strategies.graph.pagerank import DAMPING
from strategies.selection import STRATEGIES
from tests.duplicates import sites
from tests.duplicates.support import Crawl
from tests.frontier.crew import Crew
from tests.frontier.support import random_web


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_fetches_every_page_once(redis, tmp_path, strategy):
    web = random_web(1, pages=60, hosts=6, links=3)
    crew = Crew(redis, tmp_path, web, strategy, workers=2)
    for _ in range(6):
        crew.round()
    crew.stop(crew.workers[0])
    crew.start()
    assert crew.run() == "finished"
    assert sorted(crew.log) == sorted(web)


@pytest.mark.parametrize("hands_over", [False, True])
def test_a_link_from_another_worker_carries_its_true_share(redis, tmp_path, hands_over):
    a, b, c = (f"http://{name}.test/" for name in "abc")
    web = {a: [f"{b}x", f"{a}1", f"{a}2", f"{a}3"], c: [f"{b}y"], b: []}
    crew = Crew(redis, tmp_path, web, "pagerank", seeds=[a, b, c])
    crew.settle(4)
    for seed in (a, c):
        crew.work(crew.owner(seed), 1)
    crew.settle(2)
    if hands_over:
        for worker in list(crew.workers):
            crew.stop(worker)
        crew.start(seeds=[])
        crew.settle(2)
    worker = crew.owner(b)
    ranks = Snapshot(worker.frontier.table, worker.store, worker.sender).ranks()
    found = ranks[[worker.id(f"{b}x"), worker.id(f"{b}y")]] / ranks[worker.id(b)]
    assert found == pytest.approx(np.array([1 + DAMPING / 4, 1 + DAMPING]), rel=1e-3)


class Reader(Crew):
    """Its `web` is a site of `tests.duplicates`."""

    def finish(self, worker, lease):
        worker.out.remove(lease)
        reader = Crawl.__new__(Crawl)
        reader.site, reader.frontier, reader.fetched = self.web, worker.frontier, []
        reader.dedup = worker.frontier.filters[0]
        reader._fetch(lease)


# To a new owner a trap's template is novel, which earns the trap one more round of samples.
@pytest.mark.parametrize(
    ("site", "reason", "excess"),
    [
        (sites.Gallery, Reason.URL_RULE, 1.1),
        (sites.calendar, Reason.PARKED, 2),
        (sites.forms, Reason.PARKED, 1),
    ],
)
def test_what_was_learned_survives_a_handover(redis, tmp_path, site, reason, excess):
    alone = Crawl(site(0), "bfs", scope="any").run()
    crew = Reader(redis, tmp_path, site(0), "bfs", 1, [f"{sites.HOME}/"], duplicates=DedupSettings(enabled=True))
    while len(crew.log) < 0.8 * len(alone.fetched):
        crew.round(2)
    crew.stop(crew.workers[0])
    crew.start()
    assert crew.run(10) == "finished"
    assert len(set(crew.log)) == len(crew.log) <= excess * len(alone.fetched)
    assert any(row["reason"] == reason for row in crew.rows().values())
    fetched = len(crew.log)
    crew.end()
    crew.start()
    assert (crew.run(), len(crew.log)) == ("finished", fetched)
