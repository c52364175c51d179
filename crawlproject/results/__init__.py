"""Reading a crawl's folder, also while the crawl runs."""

from crawlproject.results.reader import CrawlResults, StoredPage, UrlStatus, open_crawl

__all__ = ["CrawlResults", "StoredPage", "UrlStatus", "open_crawl"]
