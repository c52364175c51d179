"""Stores the link graph."""

from typing import Any

from crawlproject.items import Page


class LinkGraphPipeline:
    """Takes a :class:`Page`'s links, with their anchor text, so that they don't reach the feed.

    They are committed with the page's visit; strategies read them, and so does ``open_crawl(...).graph()``.
    Other spiders' links are the requests that they yield, which the scheduler adds to the same graph.
    """

    def process_item(self, item: Any) -> Any:
        if isinstance(item, Page) and item._attempt is not None:
            item._attempt.visit.links.extend(item._links)
            item._attempt, item._links = None, ()
        return item
