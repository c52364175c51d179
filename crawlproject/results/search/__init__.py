"""Full-text search of a crawl's pages, on SQLite's FTS5."""

from crawlproject.results.search.core import SearchHit, search

__all__ = ["SearchHit", "search"]
