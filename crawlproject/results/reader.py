"""A crawl's pages, URLs and link graph, for Python."""

from __future__ import annotations

import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from crawlproject.dedup.causes import Finding, findings
from crawlproject.formats import urls
from crawlproject.formats.extraction import Text, Wanted
from crawlproject.results import diffs, history
from crawlproject.results.contents import Progress
from crawlproject.results.export import graph, marks, mirror
from crawlproject.results.export.core import Export
from crawlproject.results.export.rows import ExportedChunk, ExportedPage
from crawlproject.results.export.selection import Selection, VisitedSince
from crawlproject.results.history import PageChange, PageVersion, RunStatus
from crawlproject.results.known import KnownUrls, UrlStatus
from crawlproject.results.nearest import nearest
from crawlproject.results.responses import StoredPage, read
from crawlproject.results.search import SearchHit, search
from crawlproject.results.source import Source
from crawlproject.storage import folder
from crawlproject.wording import counted

if TYPE_CHECKING:
    import networkx

logger = logging.getLogger(__name__)


def open_crawl(path: str | os.PathLike[str], *more: str | os.PathLike[str]) -> CrawlResults:
    """Open a crawl's folder as it was at its last commit. Raise :class:`CrawlError` if it cannot be read.

    Several folders, or the parent of workers' folders, are read as one crawl.
    """
    return CrawlResults([Path(each).expanduser() for each in (path, *more)])


def _warning_at_end(export: Export) -> Iterator[ExportedChunk]:
    """Yield the chunks, and then log the pages that lack theirs. Unlike a page, a chunk has no ``detail`` for that."""
    yield from export.chunks()
    for lack, cause, count in export.extractor.gaps():
        logger.warning("%s %s (%s).", lack.capitalize(), counted(count, "page"), cause)


class CrawlResults:
    """A crawl's results, as :func:`open_crawl` returns them. Close it, or use it in a ``with`` block."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._folders_mark = self.mark = marks.take(paths)
        """Give it to a later :meth:`pages` or :meth:`chunks` as ``since``, for all that this reading has not seen.

        It belongs to the latest call of either, so read it after that call.
        """
        self._source = Source(paths)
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

    def page(self, url: str, version: int | None = None, *, rendered: bool = True) -> StoredPage | None:
        """Return the latest response stored for a URL, or one of its :meth:`versions`, by number.

        For a redirect, that is the redirect itself. ``None`` if the archive has no such response.
        If a browser has rendered the page, the body is that rendering; with ``rendered=False``, what the server sent.
        """
        with folder.explained(self._source.path):
            if version is None:
                keys = map(urls.key, (urls.link_with_route(url), urls.link(url) or url))
                numbers = next(filter(None, map(self._store.archive_index.record_numbers, keys)), [])
            else:
                records = [found.record for found in self.versions(url) if found.number == version]
                numbers = [number for number in records if number is not None]
            if not numbers:
                return None
            response = None if rendered else self._store.archive_index.rendered_from(numbers[-1])
        return read(self._source, response or numbers[-1])

    def pages(
        self,
        *,
        since: marks.Since | None = None,
        text: Text = "main",
        noindex: bool = False,
        unique: bool = False,
        visited_since: VisitedSince | None = None,
        metadata: bool = False,
        fields: Mapping[str, str] | None = None,
        progress: Progress | None = None,
    ) -> Iterator[ExportedPage]:
        """Stream the pages as they are now, with their ``main`` text, that in ``markdown``, ``all`` of it or ``none``.

        With ``since``, only those added, changed or removed after that: an earlier reading's :attr:`mark`, a run's
        number, a time, or a length of time before now. ``noindex`` adds the pages that say so, and ``unique`` leaves
        out duplicates. ``visited_since`` leaves out the pages that were not asked for since a run, a time, or the start
        of the latest ``"refresh"`` that finished.

        ``metadata`` adds what each page says of itself, and ``fields`` what these CSS or XPath selectors find, by name.
        ``progress`` is called now and then with how many pages have been read, and of how many.
        """
        selection, wanted = Selection(noindex, unique, visited_since), Wanted(text, metadata, dict(fields or {}))
        export = Export(self._source, self._folders_mark, since, selection, wanted, progress=progress)
        self.mark = export.mark
        return export.pages()

    def chunks(
        self,
        size: int,
        *,
        since: str | None = None,
        text: Text = "main",
        noindex: bool = False,
        unique: bool = False,
        visited_since: VisitedSince | None = None,
        metadata: bool = False,
        fields: Mapping[str, str] | None = None,
        progress: Progress | None = None,
    ) -> Iterator[ExportedChunk]:
        """Stream the pages' text in chunks of at most ``size`` characters. See :meth:`pages` for the other arguments.

        With ``since``, only the chunks added, changed or removed after that. It is the :attr:`mark` after an earlier
        call with the same size, whose chunks were read to their end.
        """
        if not isinstance(size, int) or size < 1:
            raise ValueError(f"size must be a whole number of at least 1, not {size!r}")
        selection, wanted = Selection(noindex, unique, visited_since), Wanted(text, metadata, dict(fields or {}))
        export = Export(self._source, self._folders_mark, since, selection, wanted, chunk_size=size, progress=progress)
        self.mark = export.mark
        return _warning_at_end(export)

    def write_markdown(
        self,
        folder: str | os.PathLike[str],
        *,
        noindex: bool = False,
        unique: bool = False,
        visited_since: VisitedSince | None = None,
        metadata: bool = False,
        fields: Mapping[str, str] | None = None,
        progress: Progress | None = None,
    ) -> Counter[str]:
        """Write a folder with a Markdown file for each page, or bring it up to date. See :meth:`pages` for the options.

        Return how many files were ``added``, ``changed``, ``removed`` or found ``unchanged``, and how many pages got
        none: ``without text``, ``unreadable`` in the archive, or ``blocked`` by a file of your own.
        """
        selection, wanted = Selection(noindex, unique, visited_since), Wanted("markdown", metadata, dict(fields or {}))
        path = Path(folder).expanduser()
        return mirror.write(self._source, self._folders_mark, path, selection, wanted, progress)[0]

    def runs(self) -> list[RunStatus]:
        """Return the crawl's runs, oldest first."""
        with folder.explained(self._source.path):
            return history.runs(self._store)

    def changes(self, *, since: datetime | timedelta | None = None, run: int | None = None) -> Iterator[PageChange]:
        """Yield the pages that were found new, changed or gone, each once: by default those of the latest run.

        ``since`` is a time, which is local unless it has a zone, or a length of time before now.
        """
        if isinstance(since, timedelta):
            since = datetime.now(UTC) - since
        with folder.explained(self._source.path):
            if since is None and run is None:
                run = max((known.number for known in self.runs()), default=0)
            yield from history.changes(self._store, None if since is None else since.timestamp(), run)

    def versions(self, url: str) -> list[PageVersion]:
        """List each time that a page was found new, changed or gone, oldest first. :meth:`page` reads them."""
        with folder.explained(self._source.path):
            url_id = self._known.find(url)
            return [] if url_id is None else history.versions(self._store, url_id)

    def diff(self, old: PageVersion | None, new: PageVersion) -> list[str]:
        """Return a unified diff of what two versions show, without the parts that the crawl ignores."""
        return diffs.between(self._source, old, new)

    def url(self, url: str) -> UrlStatus | None:
        """Return what became of a URL, or ``None`` if the crawl has never met it."""
        with folder.explained(self._source.path):
            url_id = self._known.find(url)
            return None if url_id is None else self._known.status(url_id, self._store.url(url_id))

    def nearest(self, url: str, count: int = 5) -> list[str]:
        """Return the known URLs that are spelled most like this one."""
        with folder.explained(self._source.path):
            return nearest(url, self._store.urls(), count)

    def search(self, query: str, limit: int = 10) -> list[SearchHit]:
        """Return the pages that best answer a query. The index is built or updated first, which can take long."""
        return search(self._source, query, limit)

    def findings(self, url: str | None = None) -> list[Finding]:
        """Return the learned URL rules and suspected traps that withhold any URL, or this one, largest first."""
        with folder.explained(self._source.path):
            url_id = None if url is None else self._known.find(url)
            return [] if url is not None and url_id is None else list(findings(self._store.dedup_tables, url_id))

    def urls(self) -> Iterator[UrlStatus]:
        """Yield every known URL, in order of discovery, but no guess at a sitemap's address that has given none."""
        with folder.explained(self._source.path):
            known = self._known
            rows = enumerate(self._store.urls())
            yield from (known.status(url_id, url) for url_id, url in rows if not known.table.is_guess(url_id))

    def graph(self) -> networkx.DiGraph[str]:
        """Return the graph of followed links and redirects. Nodes are URLs, also unfetched and out-of-scope ones.

        A node has ``state`` and ``depth``, and once fetched ``status`` and ``title``. An edge has ``anchor``,
        ``position`` (among the page's links, from 0) and ``redirect``.
        """
        return graph.to_networkx(self._source)
