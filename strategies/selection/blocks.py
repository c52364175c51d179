"""Computes over all URLs a block at a time, so that intermediate arrays stay small however large the crawl is."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from strategies.contract import Graph, Mask

BLOCK = 1 << 17
SINGLE_PRECISION_FROM = 1 << 20

OfBlock: TypeAlias = Callable[[slice], NDArray[Any]]
"""Returns a value for each URL of a block."""
OfIds: TypeAlias = Callable[[NDArray[np.intp]], NDArray[Any]]
"""Returns a value for each of some ids."""


def blocks(size: int) -> list[slice]:
    return [slice(start, min(start + BLOCK, size)) for start in range(0, size, BLOCK)]


def float_type(size: int) -> DTypeLike:
    """Return the type for an array of this many estimates: single precision where the memory matters."""
    return np.float64 if size < SINGLE_PRECISION_FROM else np.float32


def fill(size: int, dtype: DTypeLike, values: OfBlock) -> NDArray[Any]:
    """Return a new array of all blocks' values."""
    result = np.empty(size, dtype)
    for block in blocks(size):
        result[block] = values(block)
    return result


class Subset:
    """Some of the URLs. Iterating yields their ids, a block at a time."""

    def __init__(self, size: int, is_member: Callable[[slice], Mask]) -> None:
        self._size = size
        self._is_member = is_member
        self._ids = list(self._find()) if size <= BLOCK else None

    def __iter__(self) -> Iterator[NDArray[np.intp]]:
        return self._find() if self._ids is None else iter(self._ids)

    def _find(self) -> Iterator[NDArray[np.intp]]:
        for block in blocks(self._size):
            if len(ids := self._is_member(block).nonzero()[0]):
                yield ids + block.start

    def __bool__(self) -> bool:
        return any(map(len, self))

    def sum(self, values: OfIds) -> Any:
        return sum(values(ids).sum() for ids in self)

    def mean(self, values: OfIds) -> Any:
        return self.sum(values) / sum(map(len, self))


class Subsets:
    """The URLs within the crawl's scope: all that are ``known``, and of those the ``fetched`` and the ``waiting``."""

    def __init__(self, graph: Graph) -> None:
        self.known = Subset(len(graph), lambda block: graph.included[block])
        self.fetched = Subset(len(graph), lambda block: graph.included[block] & graph.fetched[block])
        self.waiting = Subset(len(graph), lambda block: graph.included[block] & ~graph.fetched[block])
