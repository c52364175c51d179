"""What a crawl can know of a page before fetching it. :mod:`strategies.selection.auto` weighs these clues."""

import re
from collections.abc import Iterator
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from strategies.contract import Floats, Graph
from strategies.graph.pagerank import DAMPING

URL_NUMBERS = {"folder": "u4", "pattern": "u4", "word": "u4", "stem": "u4", "up": "u4", "length": "u1", "marks": "u1"}
"""What :func:`describe` returns. The texts are not in memory, so a group of URLs is known by a hash."""

INDEX, QUERY, FILE = 1, 2, 4
SLASH = 8
"""``marks`` holds those three bits, and above them the number of folders in the path."""

USUAL_NESTING = 3
LONG_LIST = 1000
"""Every URL has one vote from a page with this many links. It is all that a sitemap's entries have."""

_PAGE_TYPES = frozenset({"", "html", "htm", "shtml", "xhtml", "php", "asp", "aspx", "jsp", "cfm", "cgi", "pl"})
_INDEX_NAMES = frozenset({"", "index", "default", "home"})
_LETTERS = re.compile(r"[A-Za-z]+")
_DIGITS = re.compile(r"[0-9]+")
_VALUES = re.compile(r"=[^&]*")
_UP = re.compile(r"(.*[A-Za-z0-9])[^A-Za-z0-9]+[A-Za-z0-9]+[^A-Za-z0-9]*$")


def describe(url: str) -> dict[str, float]:
    address, _, query = url.partition("?")
    site, _, path = address.partition("://")[2].partition("/")
    folder, _, last = f"{site}/{path}".rpartition("/")
    name, dot, extension = last.rpartition(".")
    if not dot or len(extension) > 5 or not extension.isalnum():
        name, extension = last, ""
    is_index = name.lower() in _INDEX_NAMES
    stem = folder if is_index else f"{folder}/{name}"
    if is_index:  # it stands for its folder, among that folder's neighbours
        folder, _, name = folder.rpartition("/")
    words = _LETTERS.findall(name)
    pattern = _DIGITS.sub("0", _LETTERS.sub("a", path))
    up = stem if query else m[1] if (m := _UP.match(stem)) else site
    marks = INDEX * is_index + QUERY * bool(query) + FILE * (extension.lower() not in _PAGE_TYPES)
    return {
        "folder": _hash(folder or site),
        "pattern": _hash(f"{site} {pattern} {extension} {query and _VALUES.sub('', query)}"),
        "word": _hash(f"{site} {words[-1] if words else ''}"),
        "stem": _hash(stem + query),
        "up": _hash(up),
        "length": min(len(path) + len(query), 255),
        "marks": marks + SLASH * min(path.count("/"), 255 // SLASH),
    }


def _hash(text: str) -> int:
    return crc32(text.encode("utf-8", "replace"))


class Clues:
    """Iterating gives each clue's name and its value for every URL, one at a time to spare memory."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._known = np.flatnonzero(graph.included)
        self.fetched = np.flatnonzero(graph.fetched & graph.included)
        self._waiting = np.flatnonzero(graph.included & ~graph.fetched)
        self._degree = np.zeros(len(graph), np.float32)
        for chunk in graph.edges():
            self._degree[chunk.sources] = chunk.degrees
        self._inflow = DAMPING * self._spread(1 + graph["inflow"])

    @property
    def inflow(self) -> Floats:
        """A page's rank is 1 plus this. Each re-ranking adds one sweep of PageRank, which keeps up with the crawl."""
        return self._inflow

    def _spread(self, values: NDArray[Any], exponent: float = 1.0) -> Floats:
        # Not scipy's product, because importing that would cost a small crawl more than all its re-rankings.
        total = np.zeros(len(values))
        for sources, degrees, targets in self._graph.edges():
            np.add.at(total, targets, (values[sources] / np.maximum(degrees, 1) ** exponent).repeat(degrees))
        return total

    def __iter__(self) -> Iterator[tuple[str, NDArray[Any]]]:
        graph, fetched, waiting, rank = self._graph, self.fetched, self._waiting, 1 + self.inflow
        yield "votes", np.log(self._spread(rank, 0.5) + LONG_LIST**-0.5)
        yield "inflow", np.log(self.inflow + 1 / LONG_LIST)

        siblings, pattern = _Groups(graph.parent + 1), _Groups.by_hash(graph["pattern"])
        new = np.log1p(siblings.sums(self._known)[fetched + 1])
        # A waiting page probably links where its fetched relatives do, so they vote with its rank too.
        for_others = rank.copy()
        for groups in siblings, pattern:
            shares = groups.sums(waiting, rank[waiting]) / (groups.sums(fetched) + 1)
            for_others[fetched] += shares[groups.of[fetched]] / 2
        yield "proxy_votes", np.log(self._spread(for_others) + 1 / LONG_LIST)
        del for_others

        yield "siblings", siblings.count(self._known)
        yield "siblings_fetched", siblings.count(fetched)
        yield "siblings_rank", siblings.mean(fetched, np.log(rank[fetched]))
        yield "siblings_new", siblings.mean(fetched, new)
        yield "pattern", pattern.count(self._known)
        yield "pattern_fetched", pattern.count(fetched)
        yield "pattern_new", pattern.mean(fetched, new)
        del siblings, pattern
        folder = _Groups.by_hash(graph["folder"])
        yield "folder_fetched", folder.count(fetched)
        yield "folder_links", folder.mean(fetched, np.log1p(self._degree[fetched]))
        del folder
        yield "word_new", _Groups.by_hash(graph["word"]).mean(fetched, new)
        yield "site_fetched", _Groups(graph.site).count(fetched)
        both = _Groups.by_hash(np.concatenate([graph["up"], graph["stem"]]))
        yield "under", both.count(self._known)[len(graph) :]

        marks = graph["marks"]
        yield "length", np.log(graph["length"] + 9.0)
        yield "index", (marks & INDEX) > 0
        yield "query", (marks & QUERY) > 0
        yield "file", (marks & FILE) > 0
        yield "depth", np.log(np.maximum(graph.depth, 1))
        # Real pages lie many links from a seed, or many folders deep. Only an endless tree keeps adding to both.
        yield "nesting", np.maximum(np.minimum(graph.depth, marks // SLASH) - USUAL_NESTING, 0)


class _Groups:
    """A partition of the URLs. ``pages`` are the members that a figure is taken over."""

    def __init__(self, of: NDArray[Any]) -> None:
        self.of = of
        self._size = max(len(of), int(of.max())) + 1

    @classmethod
    def by_hash(cls, hashes: NDArray[Any]) -> "_Groups":
        return cls(np.unique(hashes, return_inverse=True)[1])

    def sums(self, pages: NDArray[Any], values: NDArray[Any] | None = None) -> NDArray[Any]:
        return np.bincount(self.of[pages], values, self._size)

    def count(self, pages: NDArray[Any]) -> NDArray[Any]:
        """For each URL, the logarithm of one more than its group's pages."""
        return np.log1p(self.sums(pages), dtype=np.float32).take(self.of)

    def mean(self, pages: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
        """For each URL, how far its group's pages are above the average. One average page joins every group."""
        return np.take(self.sums(pages, values - values.mean()) / (self.sums(pages) + 1), self.of)
