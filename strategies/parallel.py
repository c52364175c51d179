"""How hosts are shared among identical workers, with no coordinator (after UbiCrawler: Boldi et al. 2004).

A host belongs to a fixed partition, and a partition to one worker at a time. Where UbiCrawler hashes hosts to workers,
which balances only large numbers of like hosts, a busy worker here gives partitions away.
"""

from collections.abc import Iterable, Mapping
from heapq import heapify, heapreplace

from xxhash import xxh3_64_intdigest

PARTITIONS = 256
"""Part of the stored format."""
TOLERANCE = 0.1
"""A move costs a load and a pause, so a worker may have this share more than the average."""


def partition(host: str) -> int:
    return xxh3_64_intdigest(host.encode(errors="replace")) % PARTITIONS


def surplus(own: Mapping[int, int], others: Iterable[int], movable: Iterable[int]) -> list[int]:
    """Return the partitions that a worker should give away. A load is a number of hosts with queued URLs.

    Each move lowers the larger of the two loads, so moves come to an end. Earlier ``movable`` ones are preferred.
    """
    loads, mine = list(others), sum(own.values())
    average = (mine + sum(loads)) / (len(loads) + 1)
    if not loads or mine <= average * (1 + TOLERANCE):
        return []
    heapify(loads)
    chosen = []
    for number in sorted(movable, key=lambda number: -own[number]):
        load = own[number]
        if load and mine > average and loads[0] + load < mine:
            heapreplace(loads, loads[0] + load)
            mine -= load
            chosen.append(number)
    return chosen
