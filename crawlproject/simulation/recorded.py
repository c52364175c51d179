"""Builds a link graph from a crawl's folder."""

from pathlib import Path

import numpy as np

from crawlproject.formats.textfiles import FileError
from crawlproject.model import NO_PARENT, Flag, Via
from crawlproject.results import source
from crawlproject.simulation.web import WebGraph
from strategies.contract import Ids

REDIRECT_DOUBLINGS = 6  # enough for chains of 64 hops


def read(*paths: Path) -> WebGraph:
    """Return the graph of the fetched pages. A link to a redirect leads to the redirect's target."""
    with source.opened(paths) as crawl:
        store = crawl.store
        table = store.load().table()
        included, texts = table.flagged(Flag.INCLUDED), list(store.urls())
        leads_to = np.arange(table.size, dtype=np.int32)
        titles: dict[int, str] = {}
        links: list[Ids] = []
        anchors: list[str] = []
        words: dict[str, str] = {}  # one copy of each anchor text, as menus repeat on every page
        for page in store.pages():
            via, ids, own = page.links
            if via == Via.REDIRECT:
                leads_to[page.id] = ids[0]
            elif included[page.id]:
                titles[page.id] = page.title
                links.append(ids)
                anchors += [words.setdefault(text, text) for text in own] or [""] * len(ids)
    if not titles:
        raise FileError(f"{' with '.join(map(str, paths))} holds no fetched pages.")

    for _ in range(REDIRECT_DOUBLINGS):
        leads_to = leads_to[leads_to]
    nodes = np.full(table.size, -1, np.int32)
    nodes[list(titles)] = np.arange(len(titles))
    nodes = nodes[leads_to]
    sources = np.repeat(np.arange(len(links)), [len(ids) for ids in links])
    targets = nodes[np.concatenate(links)]
    kept = np.flatnonzero(targets >= 0)
    seeds = nodes[table.flagged(Flag.SEED) | (included & (table.parent[: table.size] == NO_PARENT))]
    return WebGraph.from_edges(
        len(titles),
        sources[kept],
        targets[kept],
        seeds[seeds >= 0] if (seeds >= 0).any() else [0],
        [anchors[i] for i in kept.tolist()],
        urls=[texts[url_id] for url_id in titles],
        titles=list(titles.values()),
        page_order=True,
    )
