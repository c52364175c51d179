"""A crawl's pages, URLs and link graph, for Python."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from crawlproject.dedup.causes import Finding, findings
from crawlproject.formats import urls
from crawlproject.formats.versions import lines
from crawlproject.model import CrawlError, Flag, Via
from crawlproject.results import history
from crawlproject.results.diffs import unified
from crawlproject.results.export import documents, marks
from crawlproject.results.history import PageChange, PageVersion, RunStatus
from crawlproject.results.known import KnownUrls, UrlStatus
from crawlproject.results.nearest import nearest
from crawlproject.results.pages import StoredPage, read, stored
from crawlproject.results.search import SearchHit, search
from crawlproject.results.source import Source
from crawlproject.storage import folder

if TYPE_CHECKING:
    import networkx


def open_crawl(path: str | os.PathLike[str], *more: str | os.PathLike[str]) -> CrawlResults:
    """Open a crawl's folder as it was at its last commit. Raise :class:`CrawlError` if it cannot be read.

    Several folders, or the parent of workers' folders, are read as one crawl.
    """
    return CrawlResults([Path(each).expanduser() for each in (path, *more)])


class CrawlResults:
    """Made by :func:`open_crawl`. Close it, or use it in a ``with`` block."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.mark = marks.take(paths)
        """Give it to a later :meth:`pages` as ``since``, for all that this reading has not seen."""
        self._source = Source(paths)
        self._path = self._source.path
        self._store = self._source.store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._source.close()

    @cached_property
    def _known(self) -> KnownUrls:
        return KnownUrls(self._source)

    def page(self, url: str, version: int | None = None) -> StoredPage | None:
        """The latest response stored for a URL, or one of its :meth:`versions`, by number.

        For a redirect, that is the redirect itself. ``None`` if the archive has no such response.
        """
        with folder.explained(self._path):
            if version is None:
                records = self._store.records(urls.key(urls.link(url) or url))
            else:
                numbers = [found.record for found in self.versions(url) if found.number == version]
                records = [self._store.record(number) for number in numbers if number is not None]
        return read(self._source, records[-1]) if records else None

    def pages(
        self,
        *,
        since: marks.Since | None = None,
        text: documents.Text = "main",
        noindex: bool = False,
        unique: bool = False,
    ) -> Iterator[documents.ExportedPage]:
        """Stream the pages as they are now, with their ``main`` text, ``all`` of it or ``none``.

        With ``since``, only those added, changed or removed after that: an earlier reading's :attr:`mark`, a run's
        number, a time, or a length of time before now. ``noindex`` adds the pages that say so, and ``unique`` leaves
        out duplicates.
        """
        return documents.read(self._source, since, text=text, noindex=noindex, unique=unique)

    def runs(self) -> list[RunStatus]:
        """The crawl's runs, oldest first."""
        with folder.explained(self._path):
            return history.runs(self._store)

    def changes(self, *, since: datetime | timedelta | None = None, run: int | None = None) -> Iterator[PageChange]:
        """The pages that were found new, changed or gone: by default in the latest run. Each URL comes once.

        ``since`` is a time, which is local unless it has a zone, or a length of time before now.
        """
        if isinstance(since, timedelta):
            since = datetime.now(UTC) - since
        with folder.explained(self._path):
            if since is None and run is None:
                run = max((known.number for known in self.runs()), default=0)
            yield from history.changes(self._store, None if since is None else since.timestamp(), run)

    def versions(self, url: str) -> list[PageVersion]:
        """One for each time that a page was found new, changed or gone, oldest first. :meth:`page` reads them."""
        with folder.explained(self._path):
            url_id = self._known.find(url)
            return [] if url_id is None else history.versions(self._store, url_id)

    def diff(self, old: PageVersion | None, new: PageVersion) -> list[str]:
        """The lines of a unified diff of what two versions show, without the parts that the crawl ignores."""
        with folder.explained(self._path):
            ignore = self._store.meta().get("notes", {}).get("ignore", ())
        pages = [self._shown(version) for version in (old, new)]
        for scripts in (False, True):  # a change may lie in a script alone
            before, after = (
                lines(page.body, page.url, page.headers.get("content-type", ""), ignore, scripts=scripts)
                if page
                else []
                for page in pages
            )
            if before != after:
                return list(unified(before, after))
        return []

    def _shown(self, version: PageVersion | None) -> StoredPage | None:
        if version is None or not version.has_content:
            return None
        if version.record is None:
            raise CrawlError(f"Version {version.number} of {version.url} was not archived, so it cannot be compared.")
        return stored(self._source, version.record)

    def url(self, url: str) -> UrlStatus | None:
        """What became of one URL; ``None`` if the crawl has never met it."""
        with folder.explained(self._path):
            url_id = self._known.find(url)
            return None if url_id is None else self._known.status(url_id, self._store.url(url_id))

    def nearest(self, url: str, count: int = 5) -> list[str]:
        """The known URLs that are spelled most like this one."""
        with folder.explained(self._path):
            return nearest(url, self._store.urls(), count)

    def search(self, query: str, limit: int = 10) -> list[SearchHit]:
        """The pages that best answer a query, best first. The index is built or updated first, which can take long."""
        return search(self._source, query, limit)

    def findings(self, url: str | None = None) -> list[Finding]:
        """The learned rules and parked families that withhold any URL, or this one. The largest come first."""
        with folder.explained(self._path):
            url_id = None if url is None else self._known.find(url)
            return [] if url is not None and url_id is None else list(findings(self._store.dedup_tables, url_id))

    def urls(self) -> Iterator[UrlStatus]:
        """Every known URL, in order of discovery."""
        with folder.explained(self._path):
            yield from starmap(self._known.status, enumerate(self._store.urls()))

    def graph(self) -> networkx.DiGraph[str]:
        """The followed links and redirects. Nodes are URLs, fetched or not, also those outside the scope.

        A node has ``state`` and ``depth``, and once fetched ``status`` and ``title``. An edge has ``anchor``,
        ``position`` (among the page's links, from 0) and ``redirect``.
        """
        import networkx

        graph: networkx.DiGraph[str] = networkx.DiGraph()
        with folder.explained(self._path):
            table, texts = self._known.table, list(self._store.urls())
            pages = [page for page in self._store.pages() if table.has(page.id, Flag.INCLUDED)]
            linked = table.flagged(Flag.INCLUDED)
            for page in pages:
                linked[page.links.ids] = True
            for url_id in np.flatnonzero(linked).tolist():
                if texts[url_id] not in graph:  # another project's spider may ask for one URL several times
                    graph.add_node(texts[url_id], state=self._known.state(url_id), depth=table.depth.item(url_id))
            for visit in self._store.latest_visits():
                if linked[visit["url"]] and visit["status"] is not None:
                    graph.add_node(texts[visit["url"]], status=visit["status"], title=visit["title"])
        for page in pages:
            via, targets, anchors = page.links
            for position, target in enumerate(targets.tolist()):
                if texts[target] != page.url:
                    anchor, redirect = anchors[position] if anchors else "", via == Via.REDIRECT
                    graph.add_edge(page.url, texts[target], anchor=anchor, position=position, redirect=redirect)
        return graph
