"""Crawl policies as pure decisions: no Scrapy, no I/O, no clock."""

from strategies.contract import Add, Context, Graph, Host, Page, Raise, Strategy, Url
from strategies.revisit.contract import Copies, History, RevisitPolicy

__all__ = ["Add", "Context", "Copies", "Graph", "History", "Host", "Page", "Raise", "RevisitPolicy", "Strategy", "Url"]
