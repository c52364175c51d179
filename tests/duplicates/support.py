"""The real frontier and the real readers on a generated site, without Scrapy or sockets."""

import re
from functools import partial
from random import Random

from crawlproject.dedup.causes import findings
from crawlproject.dedup.deduplicator import DedupSettings
from crawlproject.formats import urls
from crawlproject.formats.document import Document
from crawlproject.frontier.hosts import PolitenessSettings
from crawlproject.frontier.scope import ScopeSettings
from crawlproject.model import Links, Reason, Via, Visit
from crawlproject.storage.sqlite import SqliteStore
from tests.duplicates.sites import HOME
from tests.frontier.building import build_frontier

ORDERS = [(strategy, flying) for strategy in ("auto", "bfs", "dfs", "random", "opic") for flying in (1, 8)]


class Crawl:
    """``site`` gives a URL's HTML, bytes that are no HTML in a tuple, a whole ``Visit``, or None.

    Pages in flight end in random order.
    """

    def __init__(self, site, strategy="auto", flying=1, path=None, seeds=(f"{HOME}/",), scope="domain", **settings):
        self.site, self.strategy, self.flying, self.path, self.seeds = site, strategy, flying, path, seeds
        self.scope, self.fetched, self._random = scope, [], Random(0)
        self.skimmed = {}
        self.open(**settings)

    def open(self, enabled=True, exempt=(), skims=True, **policy):
        path = self.path
        self.store = SqliteStore.connect(path, create=not path.exists()) if path else SqliteStore.temporary()
        self.frontier, _ = build_frontier(
            self.store,
            self.strategy,
            lambda: 0.0,
            politeness=PolitenessSettings(concurrency=self.flying),
            scope=ScopeSettings(form=self.scope),
            duplicates=DedupSettings(enabled=enabled, exempt=[re.compile(pattern) for pattern in exempt]),
            stored_pages=self._stored_page if skims else None,
            **policy,
        )
        self.dedup = self.frontier.filters[0] if enabled else None
        self._leases = []
        for seed in self.seeds:
            self.frontier.intake.add_seed(seed)

    def crash(self, **settings):
        self.store.close()
        self.open(**settings)
        return self

    def restart(self, **settings):
        self.frontier.commit(closing=True)
        return self.crash(**settings)

    def run(self, limit=5000):
        frontier, leases = self.frontier, self._leases
        while len(self.fetched) < limit:
            while len(leases) < self.flying and (lease := frontier.lease()):
                frontier.sent(lease)
                leases.append(lease)
            if leases:
                self._fetch(leases.pop(self._random.randrange(len(leases))))
            elif not frontier.catch_up():
                break
        return self

    def begin(self, path):
        """Fetch and read a new seed. Return the function that ends its lease."""
        self.frontier.intake.add_seed(HOME + path)
        lease = self.frontier.lease()
        assert lease.url == HOME + path
        self.frontier.sent(lease)
        return partial(self.frontier.finish, lease, self._visit(lease))

    def _fetch(self, lease):
        self.frontier.finish(lease, self._visit(lease))

    def _visit(self, lease):
        self.fetched.append(lease.url)
        visit, page, links = Visit(), self.site(lease.url), {}
        if isinstance(page, Visit):
            visit, page = page, None
        elif isinstance(page, tuple):
            document = Document(lease.url, page[0], "application/octet-stream")
        elif page is not None:
            body, kind = (page, "text/html") if isinstance(page, bytes) else (page.encode(), "text/html; charset=utf-8")
            document = Document(lease.url, body, kind)
            links, visit.robots = document.page.links, document.directives("")
            visit.links = [Links(Via.LINK, list(links), list(links.values()))] if links else []
        if page is not None and self.dedup:
            self._read(lease, document, list(links), visit)
        return visit

    def _read(self, lease, document, links, visit):
        reader = self.dedup.reader
        if document.is_html and "noindex" not in visit.robots and reader.skim(lease, document, links):
            self.skimmed[lease.id] = document.body, document.content_type
        else:
            reader.read(lease, document.content(), links)

    def _stored_page(self, url_id):
        return Document(self.store.url(url_id), *self.skimmed[url_id])

    def id(self, url):
        return self.frontier.intake.index.get(urls.key(url))

    def original(self, url):
        original = self.frontier.table.original.item(self.id(url))
        return self.store.url(original - 1) if original else None

    def count(self, reason: Reason):
        return int((self.frontier.table.reason == reason).sum())

    def findings(self):
        return list(findings(self.store.dedup_tables))
