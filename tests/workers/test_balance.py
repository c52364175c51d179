"""Hosts spread evenly over the workers, and few move."""

from collections import Counter

from tests.frontier.crew import Crew


def test_only_the_hosts_move_that_must(redis, tmp_path):
    seeds = [f"http://h{n}.test/" for n in range(120)]
    crew = Crew(redis, tmp_path, {}, "bfs", workers=3, seeds=seeds)

    def owners():
        crew.settle(10)
        found = {seed: crew.owner(seed).name for seed in seeds}
        loads = Counter(found.values())
        assert len(loads) == len(crew.workers)
        assert max(loads.values()) <= 1.15 * len(seeds) / len(loads)
        return found

    three = owners()
    joiner = crew.start()
    four = owners()
    assert {four[seed] for seed in seeds if four[seed] != three[seed]} == {joiner.name}
    crew.stop(leaver := crew.workers[0])
    rest = owners()
    assert {four[seed] for seed in seeds if four[seed] != rest[seed]} == {leaver.name}
