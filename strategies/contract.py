"""The interface of a crawl strategy: its methods, their arguments and their results.

A strategy holds no queue. The frontier keeps a ``score`` for every URL, fetches the highest first (ties in order of
discovery) and asks the strategy how the scores change. URLs are named by ids: small integers that index the arrays of a
:class:`Graph`.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from random import Random
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ids: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a strategy needs from outside."""

    random: Random = field(default_factory=Random)
    topic: str = ""
    """The words of ``CRAWL_TOPIC``."""
    coverage: float = 0.0
    """The share of all rank at which to stop, from ``CRAWL_COVERAGE``; 0 for no such stop."""
    earlier_ranks: Floats = field(default_factory=lambda: np.zeros(0))
    """Every value that :attr:`Url.earlier_rank` can take, in no order. Empty without an earlier crawl."""


@dataclass(slots=True)
class Url:
    """A URL that has just joined the crawl."""

    id: int
    text: str
    depth: int
    parent: int | None
    """The page on which it was first seen; ``None`` for a seed."""
    earlier_rank: float | None = None
    """Its PageRank in the earlier crawl, where the average page had 1; ``None`` if that crawl didn't know it."""


@dataclass(slots=True)
class Page:
    """A fetched page. ``page["score"]`` reads one of its numbers."""

    id: int
    url: str
    depth: int
    number: int
    """How many pages were fetched before it."""
    links: Ids
    """The distinct URLs that it links to within the crawl's scope, in page order."""
    is_redirect: bool
    """A redirect has one link, its target."""
    _numbers: Mapping[str, NDArray[Any]]
    _parents: Ids
    _anchors: Callable[[], Sequence[str]]
    _text: Callable[[], str]
    is_novel: bool | None = None
    """Whether it has indexable content that no earlier page had. ``None`` for a revisit, a replay or a simulation."""
    items: int | None = None
    """How many of the spider's own items came from it. ``None`` in the same cases."""

    def __getitem__(self, name: str) -> float:
        return float(self._numbers[name].item(self.id))

    @property
    def new(self) -> Mask:
        """For each link, whether this page was the first to show it."""
        return np.equal(self._parents.take(self.links), self.id)

    @property
    def anchors(self) -> Sequence[str]:
        """The text of each link."""
        return self._anchors()

    @property
    def text(self) -> str:
        """The visible text, extracted on demand. Only the title when a stored graph is replayed."""
        return self._text()


@dataclass(slots=True)
class Host:
    """One politeness key: usually a host name."""

    name: str
    pending: int
    """How many URLs it has queued."""
    fetched: int
    """How many of its pages have been fetched."""


class Edges(NamedTuple):
    """A chunk of the link graph: ``sources[i]`` links to the next ``degrees[i]`` ids of ``targets``."""

    sources: Ids
    degrees: Ids
    targets: Ids


@dataclass(frozen=True, kw_only=True)
class Graph:
    """A snapshot of the crawl. Arrays are indexed by id; ``graph["score"]`` reads a number of every URL."""

    included: Mask
    """False for URLs outside the crawl's scope, which have no edges and no meaningful numbers."""
    fetched: Mask
    depth: Ids
    parent: Ids
    """The page on which each URL was first seen; -1 for a seed."""
    site: Ids
    """Equal for URLs with the same scheme, host and port."""
    edges: Callable[[], Iterable[Edges]]
    """Reads the links of the fetched pages in chunks, since a large graph need not fit in memory."""
    _numbers: Mapping[str, NDArray[Any]]
    _own: Mask | None = None
    _copy_number: Callable[[str], NDArray[Any]] | None = None

    @property
    def own(self) -> Mask:
        """The included URLs that this worker fetches. New numbers for the others never reach their workers."""
        return self.included if self._own is None else self.included & self._own

    def __len__(self) -> int:
        return len(self.included)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._numbers[name]

    def _read_once(self, name: str) -> NDArray[Any]:
        """Return ``graph[name]`` without keeping it in memory for the next reader."""
        return self[name] if self._copy_number is None else self._copy_number(name)


class Add(NamedTuple):
    """Add ``value`` (one for all, or one for each) to a number of ``urls``."""

    urls: Ids | int
    value: ArrayLike
    number: str = "score"


class Raise(NamedTuple):
    """Raise a number of ``urls`` to ``value``, where it is lower."""

    urls: Ids | int
    value: ArrayLike
    number: str = "score"


ScoreUpdate: TypeAlias = Add | Raise


class Strategy:
    """The base of every ordering. Override any of the methods; with none, the order is breadth-first."""

    numbers: ClassVar[Mapping[str, str]] = {}
    """Numbers to keep for each URL besides ``score``, as ``{name: numpy dtype}``. They start at 0."""

    _local_numbers: ClassVar[Mapping[str, str]] = {}
    """More numbers, which workers don't share. A URL's next owner has only what :meth:`discovered` gives it."""

    _scores_compare: ClassVar[bool] = False
    """Whether twice the score means twice the importance, also between workers."""

    @property
    def _reranks_only_when_dry(self) -> bool:
        """Whether :meth:`rerank` would do nothing while any URL waits, which spares the frontier a snapshot."""
        return False

    def __init__(self, context: Context) -> None:
        self.context = context
        self.state: dict[str, Any] = {}
        """Small JSON data that the frontier saves with the crawl. Other attributes don't survive a restart."""

    def discovered(self, url: Url) -> float | Mapping[str, float]:
        """Return a new URL's first score, or its first numbers by name."""
        return 0.0

    def fetched(self, page: Page) -> Iterable[ScoreUpdate]:
        """Return the changes that a page causes.

        They are applied together, and stored with the page. Changes commute, so the result
        doesn't depend on which of two pages in flight arrives first.
        """
        return ()

    def revisited(self, page: Page, before: Ids) -> Iterable[ScoreUpdate]:
        """Return the changes that a revisited page causes, changed or not. ``before`` are the links that it had.

        By default :meth:`fetched` is shown the links that it has gained.
        """
        gained = ~np.isin(page.links, before)
        if not gained.any():
            return ()
        return self.fetched(
            replace(page, links=page.links[gained], _anchors=lambda: list(compress(page.anchors, gained)))
        )

    def host_score(self, host: Host) -> float:
        """Return a host's priority. The highest ready host goes first; between equals, their best URLs decide."""
        return 0.0

    def in_flight(self, host: Host) -> int:
        """The most pages of a host to fetch at once. Each is chosen without knowing the others' links.

        It is asked only in a crawl with a budget or a time limit.
        """
        return sys.maxsize

    def satisfied(self) -> bool:
        """Whether the crawl has what it came for, and may stop with URLs still queued."""
        return False

    def rerank(self, graph: Graph) -> Mapping[str, ArrayLike]:
        """Return new values of some numbers, each an array with one value for every URL.

        It is called whenever the fetched pages have grown by 6%, or less often while the known URLs
        far outnumber them. On a large graph it runs in a thread, on a copy of the strategy; changes
        made meanwhile are added to its result.
        """
        return {}
