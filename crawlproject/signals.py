"""Our signals. Connect to them as to Scrapy's, with ``crawler.signals.connect``."""

before_commit = object()
"""Sent before pages are recorded as done, so that a pipeline can write the items that it holds.

A handler takes ``spider`` or nothing, and must have written them when it returns. If it raises, the crawl stops, and
the next run fetches again the pages since the last commit.
"""
