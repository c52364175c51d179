"""A crawl as one HTML file, which needs nothing else and asks for nothing else."""

from crawlproject.results.report.page import render

__all__ = ["render"]
