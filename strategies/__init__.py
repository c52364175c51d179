"""Crawl policies as pure decisions: no Scrapy, no I/O, no clock."""

from strategies.contract import Add, Context, Graph, Host, Page, Raise, Strategy, Url

__all__ = ["Add", "Context", "Graph", "Host", "Page", "Raise", "Strategy", "Url"]
