"""Which URLs are this worker's."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from crawlproject.distributed.server import SEEDS
from crawlproject.frontier.hosts import Hosts
from crawlproject.frontier.table import UrlTable
from crawlproject.model import SCOPE_REASONS, Reason
from strategies.contract import Ids, Mask
from strategies.parallel import partition

_PRIVATE = np.isin(np.arange(256), (*SCOPE_REASONS, Reason.MALFORMED))


class OwnedPartitions:
    """Knows each URL's partition, and which are this worker's.

    The table also has rows for other workers' URLs, as far as ours link to them or they to ours.
    """

    def __init__(self, table: UrlTable, hosts: Hosts) -> None:
        self._table = table
        self._hosts = hosts
        self._of_site = np.zeros(1024, np.int16)
        self._sites = 0
        self._told = np.zeros(0, bool)
        self.owned = np.zeros(SEEDS + 1, bool)

    @property
    def partitions(self) -> list[int]:
        return list(np.flatnonzero(self.owned).tolist())

    @property
    def of_site(self) -> NDArray[np.int16]:
        sites = self._hosts.sites
        if self._sites < len(sites):
            if len(self._of_site) < len(sites):
                self._of_site = np.pad(self._of_site, (0, len(sites)))
            for site in sites[self._sites :]:
                self._of_site[site.id] = partition(self._hosts.name(site))
            self._sites = len(sites)
        return self._of_site

    def of(self, ids: Ids | slice) -> NDArray[np.int16]:
        return self.of_site[self._table.site[ids]]

    def of_url(self, url_id: int) -> int:
        return int(self.of_site.item(self._table.site.item(url_id)))

    def owns(self, ids: Ids | slice) -> Mask:
        return self.owned[self.of(ids)]

    def members(self, partitions: Iterable[int]) -> Ids:
        chosen = np.zeros(SEEDS + 1, bool)
        chosen[list(partitions)] = True
        return np.flatnonzero(chosen[self.of(slice(self._table.size))]).astype(np.int32)

    def in_scope(self, ids: Ids) -> Mask:
        """Return which URLs are in scope.

        The others stay in the folder of whoever found them, and cost Redis nothing.
        """
        return ~_PRIVATE[self._table.reason[ids]]

    @property
    def told(self) -> Mask:
        """By id: whether Redis is sure to know the URL, or will with the next commit."""
        if len(self._told) < self._table.size:
            self._told = np.pad(self._told, (0, self._table.size))
        return self._told


def grouped(partitions: NDArray[np.int16]) -> Iterable[tuple[int, NDArray[np.intp]]]:
    """Each partition that occurs, with its positions."""
    if not len(partitions):
        return ()
    if partitions.min() == partitions.max():
        return [(partitions.item(0), np.arange(len(partitions)))]
    order = np.argsort(partitions, kind="stable")
    present, starts = np.unique(partitions[order], return_index=True)
    return zip(present.tolist(), np.split(order, starts[1:]), strict=True)
