"""Which host a queued URL belongs to, for one URL or for many at once."""

from collections.abc import Iterator
from itertools import pairwise
from math import inf

import numpy as np

from crawlproject.frontier.hosts import Host, Hosts, Site
from crawlproject.frontier.table import UrlTable
from strategies.contract import Ids


class HostIndex:
    def __init__(self, table: UrlTable, hosts: Hosts) -> None:
        self._table = table
        self._hosts = hosts
        self._numbers = np.zeros(1024, np.int32)
        self.thresholds = np.full(1024, inf)
        """Each host's ``Queue.threshold`` or more, to sift a page's links in bulk."""

    def of_site(self, site: Site) -> Host:
        host = site.host or self._hosts.of(site)
        if site.noted is not host:
            if site.id >= len(self._numbers):
                self._numbers = np.pad(self._numbers, (0, site.id + 1))
            if host.number >= len(self.thresholds):
                self.thresholds = np.pad(self.thresholds, (0, host.number + 1), constant_values=inf)
            self._numbers[site.id], site.noted = host.number, host
        return host

    def numbers(self, ids: Ids) -> Ids:
        """Return the number of each URL's host. :meth:`of_site` must have seen their sites."""
        return self._numbers.take(self._table.site.take(ids))

    def grouped(self, ids: Ids) -> Iterator[tuple[Host, Ids]]:
        for site_id in np.flatnonzero(np.bincount(self._table.site[ids])).tolist():
            self.of_site(self._hosts.sites[site_id])
        numbers = self.numbers(ids)
        order = np.argsort(numbers, kind="stable")
        numbers, ids = numbers[order], ids[order]
        starts = np.flatnonzero(np.diff(numbers, prepend=-1))
        for number, (start, end) in zip(numbers[starts].tolist(), pairwise([*starts.tolist(), len(ids)]), strict=True):
            yield self._hosts.hosts[number], ids[start:end]
