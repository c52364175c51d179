"""The link graph as strategies see it: a duplicate is another name of its original."""

import numpy as np

from strategies.contract import Edges, Ids, Mask


def merged_links(source: int, links: Ids, original: Ids) -> tuple[Ids, Ids]:
    """Return a page's links with each duplicate replaced by its original, once; and the positions of those kept."""
    targets = np.where(original[links] > 0, original[links] - 1, links)
    first = np.sort(np.unique(targets, return_index=True)[1])
    kept = first[targets[first] != source].astype(np.int32)
    return targets[kept], kept


def merged_edges(chunk: Edges, original: Ids) -> Edges:
    """Replace each duplicate by its original in many pages' links. Its own links are dropped, or they count twice."""
    if not original[chunk.sources].any() and not original[chunk.targets].any():
        return chunk
    rows = np.repeat(np.arange(len(chunk.sources)), chunk.degrees)
    moved, sources = original[chunk.targets], chunk.sources[rows]
    targets = np.where(moved > 0, moved - 1, chunk.targets)
    keep = (original[sources] == 0) & (targets != sources)
    affected = np.zeros(len(chunk.sources), bool)
    affected[rows[moved > 0]] = True
    suspects = np.flatnonzero(keep & affected[rows])  # only these can be repeats, and sorting is slow
    keep[suspects] = False
    keep[suspects[np.unique(rows[suspects] << 32 | targets[suspects], return_index=True)[1]]] = True
    degrees = np.bincount(rows[keep], minlength=len(chunk.sources))
    return Edges(chunk.sources, degrees.astype(np.int32), targets[keep].astype(np.int32))


def seen_edges(chunk: Edges, original: Ids, included: Mask) -> Edges:
    """Return the edges with duplicates merged, and without the links that leave the crawl's scope."""
    chunk = merged_edges(chunk, original)
    keep = included[chunk.targets]
    if keep.all():
        return chunk
    kept_before = np.concatenate([[0], np.cumsum(keep)])
    degrees = np.diff(kept_before[np.cumsum(chunk.degrees)], prepend=0)
    return Edges(chunk.sources, degrees.astype(np.int32), chunk.targets[keep])
