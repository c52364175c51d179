"""Downloader middlewares. They also hold for requests that bypass the scheduler."""

from crawlproject.middlewares.politeness import PolitenessMiddleware
from crawlproject.middlewares.robots import RobotsMiddleware

__all__ = ["PolitenessMiddleware", "RobotsMiddleware"]
