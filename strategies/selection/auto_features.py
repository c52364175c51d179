"""Computes the features of unfetched URLs that :mod:`strategies.selection.auto` weighs.

A URL's *siblings* were first seen on the same page, its *pattern* is its path with words and numbers masked, and its
*word* is the last one in its name. Counts enter as logarithms, so their weights are exponents.

- Links are votes: ``inflow`` is PageRank so far, and ``votes`` and ``proxy_votes`` are variants of it.
- Try what is untried: ``*_fetched`` counts the fetched pages of a group, and ``siblings`` and ``pattern`` its URLs.
- Similar URLs are alike: ``*_new`` is how many new URLs a group's pages have shown on average.

Anchor text, a link's position and link depth did not help on sites outside the fit.
"""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from strategies.contract import Floats, Graph
from strategies.graph.pagerank import DAMPING
from strategies.selection.groups import Groups, text_hash

Feature: TypeAlias = tuple[str, NDArray[Any]]

URL_NUMBERS = {"folder": "u4", "pattern": "u4", "word": "u4", "length": "u1", "marks": "u1"}
"""What :func:`describe` returns. The texts are not in memory, so a group of URLs is known by a hash."""

INDEX, QUERY, FILE = 1, 2, 4
SLASH = 8
"""``marks`` holds those three bits, and above them the number of folders in the path."""

MAX_LEVEL = 255 // SLASH
USUAL_DESCENTS = 2
LONG_LIST = 1000
"""Every URL has one vote from a page with this many links. It is all that a sitemap's entries have."""

_PAGE_TYPES = frozenset({"", "html", "htm", "shtml", "xhtml", "php", "asp", "aspx", "jsp", "cfm", "cgi", "pl"})
_INDEX_NAMES = frozenset({"", "index", "default", "home"})
_LETTERS = re.compile(r"[A-Za-z]+")
_DIGITS = re.compile(r"[0-9]+")
_VALUES = re.compile(r"=[^&]*")


def describe(url: str) -> dict[str, float]:
    """Return the features that a URL's text gives, as named in ``URL_NUMBERS``."""
    address, _, query = url.partition("?")
    site, _, path = address.partition("://")[2].partition("/")
    folder, _, last = f"{site}/{path}".rpartition("/")
    name, dot, extension = last.rpartition(".")
    if not dot or len(extension) > 5 or not extension.isalnum():
        name, extension = last, ""
    is_index = name.lower() in _INDEX_NAMES
    if is_index:  # it stands for its folder, among that folder's neighbours
        folder, _, name = folder.rpartition("/")
    words = _LETTERS.findall(name)
    pattern = _DIGITS.sub("0", _LETTERS.sub("a", path))
    marks = INDEX * is_index + QUERY * bool(query) + FILE * (extension.lower() not in _PAGE_TYPES)
    return {
        "folder": text_hash(folder or site),
        "pattern": text_hash(f"{site} {pattern} {extension} {query and _VALUES.sub('', query)}"),
        "word": text_hash(f"{site} {words[-1] if words else ''}"),
        "length": min(len(path) + len(query), 255),
        "marks": marks + SLASH * min(path.count("/"), MAX_LEVEL),
    }


class Features:
    """Yields each feature's name and its value for every URL, one feature at a time to save memory."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._known = np.flatnonzero(graph.included)
        self._fetched = np.flatnonzero(graph.included & graph.fetched)
        self._waiting = np.flatnonzero(graph.included & ~graph.fetched)
        self.inflow = DAMPING * self._spread(1 + graph["inflow"][self._fetched])
        """A page's rank is 1 plus this. One sweep of PageRank for each re-ranking keeps up with the crawl."""
        # These two have a value for each fetched page.
        self._rank = 1 + self.inflow[self._fetched]
        self._new = np.log1p(np.bincount(graph.parent[self._known] + 1, minlength=len(graph) + 1)[self._fetched + 1])

    def __iter__(self) -> Iterator[Feature]:
        for features in self._of_links, self._of_relatives, self._of_neighbours, self._of_text:
            yield from features()

    def _of_links(self) -> Iterator[Feature]:
        yield "inflow", np.log(self.inflow + 1 / LONG_LIST)
        votes = self._spread(self._rank, 0.5) + LONG_LIST**-0.5
        yield "votes", np.log(votes)
        site = Groups(self._graph.site)
        yield "site_fetched", site.count(self._fetched)
        yield "site_new", site.mean(self._fetched, self._new)
        # As a site's queue runs dry, finding its unseen parts matters more than picking among the leftovers.
        progress = site.sums(self._fetched) / np.maximum(site.sums(self._known), 1)
        yield "voters_new", progress[site.of] * self._spread(self._rank * self._new, 0.5) / votes

    def _of_relatives(self) -> Iterator[Feature]:
        fetched, waiting = self._fetched, self._waiting
        siblings, pattern = Groups(self._graph.parent + 1), Groups.by_hash(self._graph["pattern"])
        # A waiting page probably links where its fetched relatives do, so they vote with its rank too.
        rank = self._rank.copy()
        for groups in siblings, pattern:
            shares = groups.sums(waiting, 1 + self.inflow[waiting]) / (groups.sums(fetched) + 1)
            rank += shares[groups.of[fetched]] / 2
        yield "proxy_votes", np.log(self._spread(rank) + 1 / LONG_LIST)
        yield "siblings", siblings.count(self._known)
        yield "siblings_fetched", siblings.count(fetched)
        yield "siblings_rank", siblings.mean(fetched, np.log(self._rank))
        yield "siblings_new", siblings.mean(fetched, self._new)
        yield "pattern", pattern.count(self._known)
        yield "pattern_fetched", pattern.count(fetched)
        yield "pattern_new", pattern.mean(fetched, self._new)

    def _of_neighbours(self) -> Iterator[Feature]:
        graph, fetched = self._graph, self._fetched
        yield "word_new", Groups.by_hash(graph["word"]).mean(fetched, self._new)
        links = np.zeros(len(graph), np.int32)
        for chunk in graph.edges():
            links[chunk.sources] = chunk.degrees
        folder = Groups.by_hash(graph["folder"])
        yield "folder_fetched", folder.count(fetched)
        yield "folder_links", folder.mean(fetched, np.log1p(links[fetched]))

    def _of_text(self) -> Iterator[Feature]:
        graph, marks = self._graph, self._graph["marks"]
        yield "length", np.log(graph["length"] + np.float32(9))
        yield "index", (marks & INDEX) > 0
        yield "query", (marks & QUERY) > 0
        yield "file", (marks & FILE) > 0
        yield "descents", np.maximum(self._descents() - USUAL_DESCENTS, 0)

    def _descents(self) -> NDArray[np.int8]:
        """Of the last 8 links that led to a URL, how many went into a deeper folder since one went back up.

        An endless tree of folders looks like a rich new section at every level, to all the other features.
        """
        graph = self._graph
        level, own = graph["marks"] // SLASH, np.arange(len(graph), dtype=np.int32)
        above = np.where(graph.parent < 0, own, graph.parent)
        above = np.where((level < level[above]) | (graph.site != graph.site[above]), own, above)
        steps: NDArray[np.int8] = ((level > level[above]) | (level == MAX_LEVEL)).astype(np.int8)
        for _ in range(3):
            steps, above = steps + steps[above], above[above]
        return steps

    def _spread(self, values: NDArray[Any], exponent: float = 1.0) -> Floats:
        """For each URL, the sum of ``value / links ** exponent`` over the fetched pages that link to it."""
        # Not scipy's product, because importing that would cost a small crawl more than all its re-rankings.
        by_id, total = np.zeros(len(self._graph)), np.zeros(len(self._graph))
        by_id[self._fetched] = values
        for sources, degrees, targets in self._graph.edges():
            np.add.at(total, targets, (by_id[sources] / np.maximum(degrees, 1) ** exponent).repeat(degrees))
        return total
