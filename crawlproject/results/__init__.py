"""Reading a crawl's folder, also while the crawl runs."""

from crawlproject.frontier.duplicates.causes import Finding
from crawlproject.frontier.model import CrawlError
from crawlproject.results.reader import CrawlResults, StoredPage, UrlStatus, open_crawl

__all__ = ["CrawlError", "CrawlResults", "Finding", "StoredPage", "UrlStatus", "open_crawl"]
