"""Reads a web from a graph folder, an edge list or a crawl's folder."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from crawlproject.formats import urls
from crawlproject.formats.textfiles import FileError, TextFile, find, quoted
from crawlproject.results import folders, ranks
from crawlproject.simulation import edgelist, recorded
from crawlproject.simulation.web import WebGraph
from crawlproject.storage import folder


def load(path: str | os.PathLike[str]) -> WebGraph:
    """Return the graph in a file or a folder. Raise :class:`FileError` if it cannot be read."""
    path = Path(path).expanduser()
    if not path.is_dir():
        return _edge_list(path)
    if folders.holds_crawl(path):
        return recorded.read(path)
    if (edges := find(path, "edges")) is None:
        raise FileError(f"{path} is neither a crawl's folder nor a graph's: it has no {folder.MARKER} or edges.tsv.")
    url_list, seeds = find(path, "urls"), find(path, "seeds")
    graph = _edge_list(edges, _urls(url_list) if url_list else None, page_order=(path / "page-order").exists())
    return with_seeds(graph, seeds) if seeds else graph


def earlier_ranks(path: Path, graph: WebGraph) -> ranks.Ranks:
    """Return the ranks in an earlier crawl or graph. Pages are matched by URL, or else by id."""
    if folders.holds_crawl(path := path.expanduser()):
        found = ranks.read(path)  # as a live crawl reads it
    else:
        old = load(path)
        found = ranks.Ranks(old.keys, old.rank_within(np.ones(len(old), bool)))
    if all(found(key) is None for key in map(int, graph.keys)):
        raise FileError(f"{path} knows none of the graph's pages, which are like {quoted(graph.name(0))}.")
    return found


def with_seeds(graph: WebGraph, seeds: str | Path) -> WebGraph:
    """Return the same web from other seeds: ids or URLs, in a file or separated by commas."""
    nodes = {graph.name(node): node for node in reversed(range(len(graph)))}
    named: Iterable[tuple[str, str]]
    if isinstance(seeds, Path):
        named = ((f"{seeds}, line {number}: ", line.strip()) for number, line in TextFile(seeds).lines())
    else:
        words = re.split(r",(?=\s*https?://)" if "://" in seeds else ",", seeds)
        if seeds in nodes or urls.link(seeds) in nodes:  # one page, with a comma in its name
            words = [seeds]
        named = (("", word.strip()) for word in words)
    found = []
    for place, name in named:
        node = nodes.get(name, nodes.get(urls.link(name) or name))
        if node is None and graph.urls and re.fullmatch(r"[0-9]{1,10}", name) and int(name) < len(graph):
            node = int(name)
        if node is not None:
            found.append(node)
        elif name:
            raise FileError(
                f"{place}The seed {quoted(name)} is not in the graph, whose pages are like {quoted(graph.name(0))}."
            )
    if not found:
        raise FileError(f"{seeds} names no seeds.")
    return replace(graph, seeds=np.array(list(dict.fromkeys(found)), np.int32))


def _urls(path: Path) -> list[str]:
    """Return the URL of each node: line ``n`` is node ``n``. A malformed URL is kept as a label."""
    lines = TextFile(path).open().read().rstrip().split("\n")
    if "" in (texts := [line.strip() for line in lines]):
        raise FileError(f"{path}, line {texts.index('') + 1}: expected a URL, but the line is empty.")
    return [urls.link(text) or urls.link(f"http://{text}") or text for text in texts]


def _edge_list(path: Path, listed: list[str] | None = None, *, page_order: bool = False) -> WebGraph:
    """Return the graph in an edge list. The seed is the first link's source."""
    pairs, names, kind = edgelist.read(TextFile(path), len(listed) if listed else None)
    labels = names if kind == edgelist.NAME else None
    if kind == edgelist.URL:
        listed = names
    if listed or labels:
        size = len(listed or names)
    else:
        ids = np.unique(pairs)
        size = len(ids)
        if ids[-1] >= size:
            labels, pairs = list(map(str, ids.tolist())), ids.searchsorted(pairs)
    sources, targets = pairs.T
    return WebGraph.from_edges(size, sources, targets, [sources[0]], urls=listed, labels=labels, page_order=page_order)
