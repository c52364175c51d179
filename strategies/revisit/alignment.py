"""Finds where two sequences differ, by a patience diff of bounded depth. difflib would take quadratic time."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby

MAX_DEPTH = 4

Hunk = tuple[range, range]


def hunks(one: Sequence[Hashable], other: Sequence[Hashable]) -> list[Hunk]:
    """Return the positions in each of the stretches that differ, in order. Between them the two are equal."""
    return list(_hunks(one, other, range(len(one)), range(len(other)), MAX_DEPTH))


def _hunks(one: Sequence[Hashable], other: Sequence[Hashable], left: range, right: range, depth: int) -> Iterator[Hunk]:
    for order in (1, -1):
        pairs = enumerate(zip(left[::order], right[::order], strict=False))
        same = next((n for n, (i, j) in pairs if one[i] != other[j]), min(len(left), len(right)))
        left, right = (span[same:] if order == 1 else span[: len(span) - same] for span in (left, right))
    if not left and not right:
        return
    if depth and (anchors := _anchors(one, other, left, right)):
        i, j = left.start, right.start
        for next_i, next_j in [*anchors, (left.stop, right.stop)]:
            if i < next_i or j < next_j:
                yield from _hunks(one, other, range(i, next_i), range(j, next_j), depth - 1)
            i, j = next_i + 1, next_j + 1
    elif len(left) == len(right):
        for differ, run in groupby(range(len(left)), lambda n: one[left[n]] != other[right[n]]):
            if differ:
                places = list(run)
                yield left[places[0] : places[-1] + 1], right[places[0] : places[-1] + 1]
    else:
        yield left, right


def _anchors(one: Sequence[Hashable], other: Sequence[Hashable], left: range, right: range) -> list[tuple[int, int]]:
    """Return the longest run, in the same order, of the items that occur once in each, or else equally often."""
    ours, theirs = Counter(one[i] for i in left), Counter(other[j] for j in right)
    even = {item for item, count in ours.items() if theirs[item] == count}
    usable = {item for item in even if ours[item] == 1} or even
    places: dict[Hashable, list[int]] = {item: [] for item in usable}
    for j in reversed(right):
        if other[j] in usable:
            places[other[j]].append(j)
    pairs = [(i, places[one[i]].pop()) for i in left if one[i] in usable]

    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]
