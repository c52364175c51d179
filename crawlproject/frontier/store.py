"""What the frontier needs from a store: a log of its arrays, and a home for the bulky text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.table import LogEntry, UrlTable
from crawlproject.model import Inherited, Via, Visit
from strategies.contract import Edges, Ids


class StoredLinks(NamedTuple):
    via: Via
    ids: Ids
    anchors: Sequence[str]


class StoredPage(NamedTuple):
    id: int
    url: str
    title: str
    links: StoredLinks


class Run(NamedTuple):
    id: int
    mode: str
    started: float
    ended: float | None
    reason: str
    """Why it last stopped; empty while it goes on, and after a crash."""


@dataclass
class Saved:
    """The last commit."""

    meta: dict[str, Any] = field(default_factory=dict)
    log: Iterable[NDArray[np.void]] = ()
    sites: Iterable[dict[str, Any]] = ()
    hosts: Iterable[tuple[str, dict[str, Any]]] = ()

    def table(self, *, logs_whole_rows: bool = False) -> UrlTable:
        """Replay the log, which can be read only once."""
        return UrlTable(self.meta.get("urls", 0), self.log, logs_whole_rows=logs_whole_rows)


@dataclass
class Batch:
    meta: Mapping[str, Any]
    log: Iterable[LogEntry]
    sites: Mapping[int, dict[str, Any]]
    hosts: Mapping[str, dict[str, Any]]
    run: Run


class Store(Protocol):
    """The storage that the frontier needs.

    Writes can be read back at once, and become durable together at :meth:`commit`.
    """

    scratch_folder: Path | None
    """Where large temporary files go; ``None`` for the system's folder, which may be in memory."""

    def load(self) -> Saved: ...

    def commit(self, batch: Batch) -> None: ...

    def add_urls(self, first_id: int, texts: Sequence[str]) -> None: ...

    def url(self, url_id: int) -> str: ...

    def add_visit(self, url_id: int, run: int, time: float, visit: Visit, links: Sequence[StoredLinks]) -> int:
        """Store a visit, and return its number. Unless it keeps them, its links replace the earlier ones."""

    def links(self, url_id: int) -> list[StoredLinks]:
        """Return a URL's current links."""

    def inherited(self, url_id: int) -> Inherited:
        """Return what a page passed on to its requests when it was last read."""

    def graph_version(self) -> int:
        """A mark of the graph as it is now, for :meth:`edges`."""

    def edges(self, version: int) -> Iterator[Edges]:
        """Followed links and redirects. Another thread may call this while the crawl goes on."""

    def pages(self) -> Iterator[StoredPage]:
        """Each fetched page with its followed links or its redirect, in the order of fetching."""
