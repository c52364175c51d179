"""PageRank (Brin and Page 1998) over a graph that is read in chunks."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from strategies.contract import Edges, Floats

DAMPING = 0.85


def spread(edges: Iterable[Edges], values: Floats) -> Floats:
    """Return for each page the sum of ``value / outdegree`` over the pages that link to it."""
    from scipy.sparse import csc_array  # slow to import, and most crawls never need it

    total = np.zeros(len(values))
    for sources, degrees, targets in _joined(edges, len(values) // 4):  # each product makes a value for every page
        offsets = np.zeros(len(sources) + 1, np.int32)
        np.cumsum(degrees, out=offsets[1:])
        into = csc_array((np.ones(len(targets)), targets, offsets), shape=(len(values), len(sources)))
        total += into @ (values[sources] / np.maximum(degrees, 1))
    return total


def _joined(edges: Iterable[Edges], links: int) -> Iterator[Edges]:
    """Join small chunks, until they have this many links."""
    chunks: list[Edges] = []
    held = 0
    for chunk in edges:
        if held > links:
            yield _join(chunks)
            chunks, held = [], 0
        chunks.append(chunk)
        held += len(chunk.targets)
    if chunks:
        yield _join(chunks)


def _join(chunks: list[Edges]) -> Edges:
    return chunks[0] if len(chunks) == 1 else Edges(*map(np.concatenate, zip(*chunks, strict=True)))


def pagerank(
    edges: Callable[[], Iterable[Edges]],
    teleport: Floats,
    start: Floats | None = None,
    *,
    tolerance: float = 1e-10,
    sweeps: int = 200,
) -> Floats:
    """Solve ``rank = teleport + 0.85 * spread(rank)``, from ``start`` if an earlier solution is known.

    Divided by its sum, this is PageRank with dead ends spread as ``teleport`` is. Left as it is, a
    page's value hardly changes while the graph grows, which makes the last solution a good start.
    """
    rank = teleport if start is None else start
    for _ in range(sweeps):
        rank, before = teleport + DAMPING * spread(edges(), rank), rank
        if np.abs(rank - before).sum() <= tolerance * rank.sum():
            break
    return rank
