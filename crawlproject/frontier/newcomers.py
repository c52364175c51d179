"""The rows of URLs that have never been seen."""

from collections.abc import Sequence

from crawlproject.frontier.hosts import Hosts, Site
from crawlproject.frontier.index import KeyIndex
from crawlproject.frontier.queues import Queues
from crawlproject.frontier.scope import Scope
from crawlproject.frontier.scoring import Scoring
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Flag, Kind


class Newcomers:
    """A new row is all zeros and is logged anyway, so it needs few writes and no touch."""

    def __init__(
        self, table: UrlTable, index: KeyIndex, hosts: Hosts, scope: Scope, queues: Queues, scoring: Scoring
    ) -> None:
        self._table = table
        self._index = index
        self._hosts = hosts
        self._scope = scope
        self._queues = queues
        self._scoring = scoring

    def create(self, key: int, site: Site, parent: int, depth: int, kind: int) -> int:
        url_id, cells = self._table.append(), self._table.cells
        cells.key[url_id] = key
        cells.site[url_id] = site.id
        cells.parent[url_id] = parent
        cells.depth[url_id] = depth
        cells.kind[url_id] = kind
        self._index.add(key, url_id)
        return url_id

    def add_pages(self, keys: Sequence[int], texts: Sequence[str], parent: int, depth: int) -> None:
        """Create and judge plain pages, as :meth:`Intake.judge` would. Nearly all of a crawl's URLs come this way."""
        cells, scope = self._table.cells, self._scope
        for key, url in zip(keys, texts, strict=True):
            site = self._hosts.site_of(url)
            url_id = self.create(key, site, parent, depth, Kind.PAGE)
            if reason := scope.judge(url, site.origin, Kind.PAGE, depth):
                cells.reason[url_id] = reason
                continue
            cells.boost[url_id] = scope.boost(url) if scope.rules.boost else 1.0
            cells.flags[url_id] = Flag.INCLUDED
            self._scoring.discovered(url_id, url)
            self._queues.add_new(url_id, site)
