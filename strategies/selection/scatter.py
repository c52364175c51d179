"""Adds values along the links of a graph, in place."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strategies.contract import Edges

KERNEL_FROM = 1 << 19
"""For fewer URLs, importing scipy would cost more than it saves."""


def add_along_links(totals: NDArray[Any], chunk: Edges, shares: NDArray[Any]) -> None:
    """Add each source's row of ``shares`` to the rows of ``totals`` of all the URLs that it links to."""
    shares = np.ascontiguousarray(shares, totals.dtype)
    if len(totals) >= KERNEL_FROM and (product := _kernel()):
        _check(totals, chunk)
        offsets = np.zeros(len(chunk.sources) + 1, np.int32)
        np.cumsum(chunk.degrees, out=offsets[1:])
        ones = np.ones(len(chunk.targets), totals.dtype)
        product(len(totals), *shares.shape, offsets, chunk.targets, ones, shares.ravel(), totals.ravel())
        return
    targets = chunk.targets.astype(np.intp)
    for total, share in zip(totals.T, shares.T, strict=True):
        np.add.at(total, targets, share.repeat(chunk.degrees))


@cache
def _kernel() -> Callable[..., None] | None:
    """Return the routine behind scipy's ``csc_array @ array``, unless this version has none of that private name.

    ``np.add.at`` holds the GIL, which on a large graph halts the crawl for seconds in all. The public product releases
    it, but makes a new array of totals for each chunk. The routine releases it too, and adds to the array it is given.
    """
    try:
        from scipy.sparse._sparsetools import csc_matvecs
    except ImportError:
        return None
    product: Callable[..., None] = csc_matvecs
    return product


def _check(totals: NDArray[Any], chunk: Edges) -> None:
    """Raise if a link leads outside ``totals``, because the routine checks no bounds."""
    is_inside = chunk.targets.min(initial=0) >= 0 and chunk.targets.max(initial=0) < len(totals)
    if not is_inside or chunk.degrees.sum() != len(chunk.targets):
        raise IndexError("the links do not fit the graph")
