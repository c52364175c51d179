"""Computes the features of unfetched URLs that :mod:`strategies.selection.auto` weighs.

A URL's *siblings* were first seen on the same page, its *pattern* is its path with words and numbers masked, and its
*word* is the last one in its name. Counts enter as logarithms, so their weights are exponents.

- Links are votes: ``inflow`` is PageRank so far, and ``votes`` and ``proxy_votes`` are variants of it.
- Try what is untried: ``*_fetched`` counts the fetched pages of a group, and ``siblings`` and ``pattern`` its URLs.
- Similar URLs are alike: ``*_new`` is how many new URLs a group's pages have shown on average.

Anchor text, a link's position and link depth did not help on sites outside the fit.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strategies.contract import Edges, Graph
from strategies.graph.pagerank import DAMPING
from strategies.selection.blocks import OfBlock, Subsets, blocks, fill, float_type
from strategies.selection.groups import Groups, text_hash
from strategies.selection.scatter import add_along_links

URL_NUMBERS = {"folder": "u4", "pattern": "u4", "word": "u4", "length": "u1", "marks": "u1"}
"""What :func:`describe` returns. The texts are not in memory, so a group of URLs is known by a hash."""

INDEX, QUERY, FILE = 1, 2, 4
SLASH = 8
"""``marks`` holds those three bits, and above them the number of folders in the path."""

MAX_LEVEL = 255 // SLASH
USUAL_DESCENTS = 2
LONG_LIST = 1000
"""Every URL has one vote from a page with this many links. It is all that a sitemap's entries have."""
MAX_LINKS = 2**16 - 1
"""A page's links are counted up to this, so that the count takes two bytes."""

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
    """Computes every URL's features, and their ``weighted_sum``.

    It reads the links twice. Each feature is added as soon as it is known, so that at most 24 bytes a URL are in use.
    """

    def __init__(self, graph: Graph, urls: Subsets, weights: Mapping[str, float]) -> None:
        self._graph = graph
        self._urls = urls
        self._weights = weights
        self._blocks = blocks(len(graph))
        self._float = float_type(len(graph))
        self._siblings = Groups.by_parent(graph)
        self._finds = np.minimum(self._siblings.counts(urls.known), MAX_LINKS).astype(np.uint16)
        """How many URLs each page was the first to show."""
        self._links = np.zeros(len(graph), np.uint16)
        self.inflow = self._sweep()
        """A page's rank is 1 plus this. One sweep of PageRank for each re-ranking keeps up with the crawl."""
        self.weighted_sum = np.zeros(len(graph), self._float)
        self._add_votes()
        self._add_siblings()
        self._add_namesakes()
        self._add_text()

    def _add(self, name: str, values: OfBlock) -> None:
        for block in self._blocks:
            self.weighted_sum[block] += self._weights[name] * values(block)

    def _add_by_group(self, name: str, groups: Groups, values: NDArray[Any]) -> None:
        self._add(name, lambda block: values.take(groups.of[block]))

    def _rank(self, ids: NDArray[Any] | slice) -> NDArray[Any]:
        rank: NDArray[Any] = 1 + self.inflow[ids]
        return rank

    def _new(self, ids: NDArray[Any]) -> NDArray[Any]:
        logarithms: NDArray[Any] = np.log1p(self._finds[ids], dtype=self._float)
        return logarithms

    def _sweep(self) -> NDArray[Any]:
        """Count each page's links, and return the rank that flows along them."""
        # A menu's pages get millions of small shares, which single precision would drop.
        before, inflow = self._graph._read_once("inflow"), np.zeros((len(self._graph), 1))
        for chunk in self._graph.edges():
            self._links[chunk.sources] = np.minimum(chunk.degrees, MAX_LINKS)
            self._vote(inflow, chunk, (1 + before[chunk.sources]) / np.maximum(chunk.degrees, 1))
        inflow *= DAMPING
        return inflow.ravel().astype(self._float, copy=False)

    def _vote(self, totals: NDArray[Any], chunk: Edges, *shares: NDArray[Any]) -> None:
        """Add each fetched page's shares to the totals of every URL that it links to."""
        is_voter = self._graph.included.take(chunk.sources) & self._graph.fetched.take(chunk.sources)
        add_along_links(totals, chunk, (np.array(shares) * is_voter).T)

    def _count_votes(self) -> NDArray[Any]:
        """Return each URL's votes, the same weighted by its voters' finds, and its votes by proxy."""
        proxy_rank = fill(len(self._graph), self._float, self._rank)
        self._lend_rank(proxy_rank, self._siblings)
        self._lend_rank(proxy_rank, Groups.by_hash(self._graph, "pattern"))
        totals = np.zeros((len(self._graph), 3), self._float)  # side by side, they cost a link one cache miss
        for chunk in self._graph.edges():
            rank, links = self._rank(chunk.sources), np.maximum(chunk.degrees, 1)
            by_finds, by_proxy = rank * self._new(chunk.sources), proxy_rank[chunk.sources]
            self._vote(totals, chunk, rank / links**0.5, by_finds / links**0.5, by_proxy / links)
        return totals.T

    def _lend_rank(self, proxy_rank: NDArray[Any], relatives: Groups) -> None:
        """A waiting page probably links where its fetched relatives do, so they vote with its rank too."""
        shares = relatives.per_page(relatives.sums(self._urls.waiting, self._rank), self._urls.fetched)
        for ids in self._urls.fetched:
            proxy_rank[ids] += shares[relatives.of[ids]] / 2

    def _add_votes(self) -> None:
        fetched, sites = self._urls.fetched, Groups.by_site(self._graph)
        votes, by_finds, by_proxy = self._count_votes()
        votes += LONG_LIST**-0.5
        self._add("inflow", lambda block: np.log(self.inflow[block] + 1 / LONG_LIST))
        self._add("votes", lambda block: np.log(votes[block]))
        self._add_by_group("site_fetched", sites, sites.log_counts(fetched))
        self._add_by_group("site_new", sites, sites.excess(fetched, self._new))
        # As a site's queue runs dry, finding its unseen parts matters more than picking among the leftovers.
        progress = sites.counts(fetched) / np.maximum(sites.counts(self._urls.known), 1)
        self._add("voters_new", lambda block: progress.take(sites.of[block]) * by_finds[block] / votes[block])
        self._add("proxy_votes", lambda block: np.log(by_proxy[block] + 1 / LONG_LIST))

    def _add_siblings(self) -> None:
        fetched, groups = self._urls.fetched, self._siblings
        self._add_by_group("siblings", groups, groups.log_counts(self._urls.known))
        self._add_by_group("siblings_fetched", groups, groups.log_counts(fetched))
        self._add_by_group("siblings_rank", groups, groups.excess(fetched, lambda ids: np.log(self._rank(ids))))
        self._add_by_group("siblings_new", groups, groups.excess(fetched, self._new))

    def _add_namesakes(self) -> None:
        """Add what the URLs of the same pattern, last word and folder tell."""
        fetched, groups = self._urls.fetched, Groups.by_hash(self._graph, "pattern")
        self._add_by_group("pattern", groups, groups.log_counts(self._urls.known))
        self._add_by_group("pattern_fetched", groups, groups.log_counts(fetched))
        self._add_by_group("pattern_new", groups, groups.excess(fetched, self._new))
        del groups  # before the next are sorted
        groups = Groups.by_hash(self._graph, "word")
        self._add_by_group("word_new", groups, groups.excess(fetched, self._new))
        del groups
        groups = Groups.by_hash(self._graph, "folder")
        self._add_by_group("folder_fetched", groups, groups.log_counts(fetched))
        links = groups.excess(fetched, lambda ids: np.log1p(self._links[ids], dtype=self._float))
        self._add_by_group("folder_links", groups, links)

    def _add_text(self) -> None:
        marks = self._graph._read_once("marks")
        descents = _descents(self._graph, marks // SLASH)
        length = self._graph._read_once("length")
        self._add("length", lambda block: np.log(length[block] + np.float32(9)))
        self._add("index", lambda block: (marks[block] & INDEX) > 0)
        self._add("query", lambda block: (marks[block] & QUERY) > 0)
        self._add("file", lambda block: (marks[block] & FILE) > 0)
        self._add("descents", lambda block: np.maximum(descents[block] - USUAL_DESCENTS, 0))


def _descents(graph: Graph, level: NDArray[Any]) -> NDArray[np.int8]:
    """Count how many of the last 8 links that led to each URL went into a deeper folder since one went back up.

    An endless tree of folders looks like a rich new section at every level, to all the other features.
    """
    steps, above = np.empty(len(graph), np.int8), np.empty(len(graph), np.int32)
    for block in blocks(len(graph)):
        own, parent = np.arange(block.start, block.stop), graph.parent[block]
        is_start = (parent < 0) | (level[block] < level.take(parent)) | (graph.site[block] != graph.site.take(parent))
        above[block] = np.where(is_start, own, parent)
        steps[block] = (level[block] > level.take(above[block])) | (level[block] == MAX_LEVEL)
    for _ in range(3):  # each round doubles the links that a count covers
        steps += steps[above]  # not take(), which would first widen all the ids
        above = above[above]
    return steps
