"""Reading a crawl's folder, also while the crawl runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crawlproject.dedup.causes import Finding
    from crawlproject.model import CrawlError
    from crawlproject.results.export.rows import ExportedChunk, ExportedPage
    from crawlproject.results.history import PageChange, PageVersion, RunStatus
    from crawlproject.results.known import UrlStatus
    from crawlproject.results.reader import CrawlResults, open_crawl
    from crawlproject.results.responses import StoredPage
    from crawlproject.results.search import SearchHit

__all__ = [
    "CrawlError",
    "CrawlResults",
    "ExportedChunk",
    "ExportedPage",
    "Finding",
    "PageChange",
    "PageVersion",
    "RunStatus",
    "SearchHit",
    "StoredPage",
    "UrlStatus",
    "open_crawl",
]

_MODULES = {
    "CrawlError": "model",
    "CrawlResults": "results.reader",
    "ExportedChunk": "results.export.rows",
    "ExportedPage": "results.export.rows",
    "Finding": "dedup.causes",
    "PageChange": "results.history",
    "PageVersion": "results.history",
    "RunStatus": "results.history",
    "SearchHit": "results.search",
    "StoredPage": "results.responses",
    "UrlStatus": "results.known",
    "open_crawl": "results.reader",
}


def __getattr__(name: str) -> Any:
    # Lazy, because every crawl imports a few modules of this package, and needs neither exports nor search.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"crawlproject.{_MODULES[name]}"), name)
