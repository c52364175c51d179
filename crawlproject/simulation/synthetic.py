"""A generated web of many sites, with power laws where the real one has them."""

import numpy as np
from numpy.typing import NDArray

from crawlproject.simulation.web import WebGraph

PAGES_PER_SITE = 100
INTERNAL_LINKS = 0.75
LINKS_TO_HOME = 0.5
"""Of the links between sites, the share that leads to a home page."""
MAX_LINKS = 300


def generate(pages: int, sites: int | None = None, seed: int = 0) -> WebGraph:
    """Return a web whose sites are trees of folders with further links. The one seed reaches every page."""
    random = np.random.default_rng(seed)
    sites = min(sites or max(1, pages // PAGES_PER_SITE), pages)
    # Zipf's law rather than draws from a heavy tail, one of which might be most of the web.
    weights = random.permutation(1 / np.arange(1, sites + 1))
    sizes = 1 + random.multinomial(pages - sites, weights / weights.sum())
    homes = np.cumsum(sizes) - sizes
    site, nodes = np.repeat(np.arange(sites), sizes), np.arange(pages)
    home = homes[site]
    is_home = nodes == home
    # A page hangs under an older one of its site, and a home page under a page of an older site.
    draw = random.random(pages)
    parent = np.where(is_home, nodes * draw, home + (nodes - home) * draw**2).astype(np.int64)

    degrees = np.minimum(3 * (1 + random.pareto(1.7, pages)), MAX_LINKS).astype(np.int64)
    sources = np.repeat(nodes, degrees)
    fame = np.sqrt(sizes) * (1 + random.pareto(1.5, sites))
    internal = random.random(len(sources)) < INTERNAL_LINKS
    into = np.where(internal, site[sources], random.choice(sites, len(sources), p=fame / fame.sum()))
    appeal = np.concatenate([[0], np.cumsum(1 + random.pareto(1.1, pages))])  # in-degrees fall off as k ** -2.1
    low, high = appeal[homes[into]], appeal[homes[into] + sizes[into]]
    targets = np.minimum(appeal.searchsorted(random.uniform(low, high), "right") - 1, pages - 1)
    targets = np.where(~internal & (random.random(len(sources)) < LINKS_TO_HOME), homes[into], targets)

    sources, targets = np.concatenate([parent, nodes, sources]), np.concatenate([nodes, home, targets])
    mixed = random.permutation(len(sources))
    return WebGraph.from_edges(pages, sources[mixed], targets[mixed], [0], urls=_urls(parent, is_home, random))


def _urls(parent: NDArray[np.int64], is_home: NDArray[np.bool_], random: np.random.Generator) -> list[str]:
    is_folder = np.zeros(len(parent), bool)
    is_folder[parent[~is_home]] = True
    urls: list[str] = []
    for node, name in enumerate(random.permutation(len(parent)).tolist()):  # a name must not tell a page's age
        if is_home[node]:
            urls.append(f"http://site{name}.test/")
        else:
            urls.append(f"{urls[parent[node]]}page{name}{'/' if is_folder[node] else '.html'}")
    return urls
