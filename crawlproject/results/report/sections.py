"""Divides a crawl into a few hosts, folders and hubs. A picture of every page would be unreadable."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject.results.survey import Survey

MAX_SECTIONS = 14
DRAWS = 4000
MIN_SHARE, MIN_HUB_SHARE = 0.008, 0.012
FEW_FOLDERS = 3
MAX_FOLDERS = 6
MAX_PREFIX = 300
_END = "\n"  # makes a prefix of a whole address
_ORIGIN = re.compile(r"[^/]*//[^/]*/")
_WORD = re.compile(r"[^-_?.]+[-_?]")


@dataclass(frozen=True)
class Section:
    name: str
    """An address, or a prefix and ``*``. Empty for all the hosts that have no section."""
    is_rest: bool
    """Whether other sections have been taken out of it."""
    pages: int
    queued: int
    errors: int
    rank: float
    links: list[int]
    """The number of links to each section, itself included."""


def divide(survey: Survey) -> list[Section]:
    """Return the sections in the order of their names. A URL belongs to its longest prefix."""
    members = survey.graph.included & (survey.is_page | (survey.inlinks > 0))
    if not survey.rank.any():
        return []
    prefixes = sorted({"", *_choose(survey)})
    numbers, count = {prefix: n for n, prefix in enumerate(prefixes)}, len(prefixes)
    longest = re.compile("|".join(map(re.escape, reversed(prefixes))))
    group = np.fromiter((numbers[m[0]] for url in survey.store.urls() if (m := longest.match(url + _END))), np.int16)
    links = np.zeros(count * count, np.int64)
    for sources, degrees, targets in survey.graph.edges():
        links += np.bincount(np.repeat(group[sources], degrees) * count + group[targets], minlength=count * count)

    def total(values: NDArray[Any]) -> list[float]:
        return list(np.bincount(group[members], values[members], count).tolist())

    pages, queued, errors, rank = map(total, (survey.fetched, survey.queued, survey.faulty, survey.rank))
    kept = [n for n in range(count) if pages[n] or queued[n]]
    names = [prefix.removesuffix(_END) if prefix.endswith(_END) else prefix and f"{prefix}*" for prefix in prefixes]
    rows = links.reshape(count, count)[:, kept].tolist()
    rests = {n for n in kept for other in kept if 0 < n < other and prefixes[other].startswith(prefixes[n])}
    return [
        Section(names[n], n in rests, int(pages[n]), int(queued[n]), int(errors[n]), rank[n], rows[n]) for n in kept
    ]


def _choose(survey: Survey) -> set[str]:
    """Choose prefixes: the heaviest hosts, then their heaviest parts, in a sample drawn half by rank, half evenly."""
    rank = survey.rank
    weights = np.cumsum(rank + (rank > 0) / np.count_nonzero(rank))
    drawn = Counter(weights.searchsorted((np.arange(DRAWS) + 0.5) * weights[-1] / DRAWS).tolist())
    sample = [(_prefixes(survey.store.url(n)), times / DRAWS) for n, times in drawn.items()]
    hosts: dict[str, float] = {}
    for prefixes, weight in sample:
        for origin in prefixes[:1]:
            hosts[origin] = hosts.get(origin, 0) + weight
    chosen = set(sorted(hosts, key=lambda origin: -hosts[origin])[: MAX_SECTIONS - 1])
    room = MAX_SECTIONS - (len(hosts) >= MAX_SECTIONS)
    while len(chosen) < room and (best := _heaviest(sample, chosen, "/" + _END)):
        chosen.add(best)
    # Folders are a site's own divisions. Where it has hardly any, the first words of its pages' names may do.
    if sum(prefix.endswith("/") for prefix in chosen - hosts.keys()) < FEW_FOLDERS:
        while len(chosen) < room and (best := _heaviest(sample, chosen, "-_?")):
            chosen.add(best)
    return chosen


def _heaviest(sample: list[tuple[list[str], float]], chosen: set[str], endings: str) -> str | None:
    """Return the prefix with one of these endings that would take most weight from the sections around it."""
    shares: dict[str, float] = {}
    for prefixes, weight in sample:
        for prefix in reversed(prefixes):
            if prefix in chosen:
                break
            if prefix[-1] in endings:
                shares[prefix] = shares.get(prefix, 0) + weight
    worthy = (prefix for prefix in shares if shares[prefix] >= (MIN_HUB_SHARE if prefix[-1] == _END else MIN_SHARE))
    return max(worthy, key=lambda prefix: (round(shares[prefix], 9), len(prefix)), default=None)


def _prefixes(url: str) -> list[str]:
    """Return a URL's prefixes: its origin, its folders, the first word of its name, and itself."""
    if not (origin := _ORIGIN.match(url)):
        return []
    path = url[:MAX_PREFIX].partition("?")[0]
    ends = [origin.end(), *[n + 1 for n in range(origin.end(), len(path)) if path[n] == "/"][:MAX_FOLDERS]]
    if word := _WORD.match(url, ends[-1], MAX_PREFIX):
        ends.append(word.end())
    return [*(url[:end] for end in ends), url + _END]
