"""The link graph as strategies see it: a duplicate is another name of its original."""

import numpy as np

from strategies.contract import Edges, Ids


def merged_links(source: int, links: Ids, original: Ids) -> tuple[Ids, Ids]:
    """A page's links with each duplicate replaced by its original, once; and the positions of those kept."""
    targets = np.where(original[links] > 0, original[links] - 1, links)
    first = np.sort(np.unique(targets, return_index=True)[1])
    kept = first[targets[first] != source].astype(np.int32)
    return targets[kept], kept


def merged_edges(chunk: Edges, original: Ids) -> Edges:
    """The same for many pages. A duplicate's own links are dropped, or its original would vote twice."""
    if not original[chunk.sources].any() and not original[chunk.targets].any():
        return chunk
    rows = np.repeat(np.arange(len(chunk.sources)), chunk.degrees)
    moved, sources = original[chunk.targets], chunk.sources[rows]
    targets = np.where(moved > 0, moved - 1, chunk.targets)
    keep = (original[sources] == 0) & (targets != sources)
    pairs = np.unique(rows[keep] << 32 | targets[keep])
    degrees = np.bincount(pairs >> 32, minlength=len(chunk.sources))
    return Edges(chunk.sources, degrees.astype(np.int32), (pairs & 0xFFFF_FFFF).astype(np.int32))
