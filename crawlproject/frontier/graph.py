"""The link graph and the strategy's numbers at one moment, which another thread may read while the crawl goes on."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crawlproject.frontier.edge_cache import EdgeCache
from crawlproject.frontier.originals import EdgeFilter
from crawlproject.frontier.partitioning import Partitioning
from crawlproject.frontier.store import Store
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Flag
from strategies.contract import Edges, Floats, Ids
from strategies.graph.pagerank import pagerank


class Snapshot:
    """The link graph at one moment.

    Among other workers it has one node more than the table, for all the URLs that this worker has never heard of.
    """

    def __init__(self, table: UrlTable, store: Store, partitioning: Partitioning | None = None) -> None:
        self.size = table.size
        others = partitioning.incoming_edges(table.size) if partitioning else None
        self.nodes = self.size + bool(others)
        original, version = table.original[: self.size], store.graph_version()
        included = table.flagged(Flag.INCLUDED) & (original == 0)
        self.included = self.column(included)
        edge_filter = EdgeFilter(original, self.column(included, rest=True))

        def read() -> Iterator[Edges]:
            return map(edge_filter.apply, chain(store.edges(version), others() if others else ()))

        self._edges = EdgeCache(read, store.scratch_folder)

    def column(self, values: NDArray[Any], rest: int = 0) -> NDArray[Any]:
        """Return a copy of a column of the table, with a value for each node."""
        return _copy(values, self.size, self.nodes, rest)

    def edges(self) -> Iterator[Edges]:
        return iter(self._edges)

    def ranks(self) -> Floats:
        """Return PageRank by id. A page without links to it has 1."""
        return pagerank(self.edges, self.included.astype(np.float64), tolerance=1e-5)[: self.size]


class FrozenNumbers(Mapping[str, NDArray[Any]]):
    """The strategy's numbers at one moment, with a value for each node of a snapshot.

    Copying them all would take more memory than the re-ranking that reads them. So a column is copied only when it is
    read, and the changes since that moment are undone in the copy. Whoever changes one calls :meth:`remember` first.
    """

    def __init__(self, table: UrlTable, nodes: int) -> None:
        self._table = table
        self.size = table.size
        self.nodes = nodes
        self._copies: dict[str, NDArray[Any]] = {}
        self._undo_logs = {name: bytearray() for name in table.numbers}

    def remember(self, name: str, ids: Ids) -> None:
        """Keep the present values of these URLs, which are about to change."""
        if len(ids := ids[ids < self.size]):
            rows = np.empty(len(ids), self._row_type(name))
            rows["id"], rows["value"] = ids, self._table.numbers[name][ids]
            self._undo_logs[name] += rows.tobytes()

    def _row_type(self, name: str) -> np.dtype[np.void]:
        return np.dtype([("id", np.int32), ("value", self._table.numbers[name].dtype)])

    def _undo(self, name: str) -> tuple[Ids, NDArray[Any]] | None:
        """Return the URLs whose number has changed and their first values, or ``None`` if there are none."""
        if not (log := bytes(self._undo_logs[name])):
            return None
        rows = np.frombuffer(log, self._row_type(name))
        ids, earliest = np.unique(rows["id"], return_index=True)
        return ids, rows["value"][earliest]

    def copy(self, name: str) -> NDArray[Any]:
        """Return a new copy of a number."""
        values = _copy(self._table.numbers[name], self.size, self.nodes, 0)
        # The log is read after the column, so it covers every change that the copy has, and no lock is needed.
        if undo := self._undo(name):
            ids, old = undo
            values[ids] = old
        values.flags.writeable = False
        return values

    def replace(self, name: str, values: ArrayLike) -> None:
        """Write new values into the table, plus whatever has been added to the old ones meanwhile."""
        column = self._table.numbers[name][: self.size]
        new = np.broadcast_to(values, self.nodes)[: self.size]
        ids, old = self._undo(name) or (slice(0), 0)
        added = column[ids] - old
        column[:] = new
        column[ids] = new[ids] + added

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._copies:
            self._copies[name] = self.copy(name)
        return self._copies[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._undo_logs)

    def __len__(self) -> int:
        return len(self._undo_logs)


def _copy(column: NDArray[Any], size: int, nodes: int, rest: int) -> NDArray[Any]:
    if nodes == size:
        return column[:size].copy()
    return np.append(column[:size], column.dtype.type(rest))
