"""The link graph as strategies see it: a duplicate is another name of its original."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from strategies.contract import Edges, Ids, Mask


def merged_links(source: int, links: Ids, original: Ids) -> tuple[Ids, Ids]:
    """Return a page's links with each duplicate replaced by its original, once; and the positions of those kept."""
    targets = np.where(original[links] > 0, original[links] - 1, links)
    first = np.sort(np.unique(targets, return_index=True)[1])
    kept = first[targets[first] != source].astype(np.int32)
    return targets[kept], kept


class EdgeFilter:
    """Merges duplicates in many pages' links, and drops the links that leave the crawl's scope.

    It keeps one byte for each URL, so that a link costs one look-up that the processor's cache can often answer.
    """

    PLAIN, OUTSIDE, ORIGINAL, DUPLICATE = range(4)

    def __init__(self, original: Ids, included: Mask) -> None:
        self._duplicates = np.flatnonzero(original != 0).astype(np.int32)
        self._originals = original[self._duplicates] - 1
        self._roles = (~included).view(np.uint8)  # PLAIN or OUTSIDE
        self._roles[self._originals[included[self._originals]]] = self.ORIGINAL
        self._roles[self._duplicates] = self.DUPLICATE

    def apply(self, chunk: Edges) -> Edges:
        sources, degrees, targets = chunk
        roles, is_duplicate = self._roles.take(targets), self._roles.take(sources) == self.DUPLICATE
        if not roles.any() and not is_duplicate.any():
            return chunk
        keep, ends = roles == self.PLAIN, degrees.cumsum()
        if len(self._duplicates):
            targets = targets.copy()
            keep[self._merge(sources, ends, targets, roles)] = True
            keep &= (~is_duplicate).repeat(degrees)  # a duplicate's own links would count twice
        dropped = np.diff((~keep).nonzero()[0].searchsorted(ends), prepend=0)
        return Edges(sources, (degrees - dropped).astype(np.int32), targets[keep])

    def _merge(self, sources: Ids, ends: NDArray[Any], targets: Ids, roles: NDArray[np.uint8]) -> NDArray[np.intp]:
        """Replace duplicates among ``targets``. Return the position of each page's first link to each original."""
        moved = (roles == self.DUPLICATE).nonzero()[0]
        targets[moved] = self._originals[self._duplicates.searchsorted(targets[moved])]
        at = (roles >= self.ORIGINAL).nonzero()[0]
        rows = np.arange(len(ends)).repeat(np.diff(at.searchsorted(ends), prepend=0))
        found = targets[at]
        is_link = (self._roles.take(found) == self.ORIGINAL) & (found != sources[rows])
        _, firsts = np.unique((rows << 32 | found)[is_link], return_index=True)
        kept: NDArray[np.intp] = at[is_link][firsts]
        return kept
