"""The item that our spiders yield."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from scrapy import Field, Item

if TYPE_CHECKING:
    from crawlproject.model import Links
    from crawlproject.runtime.attempt import Attempt


class Page(Item):
    """One fetched page. docs/crawling.md describes the fields."""

    url = Field()
    status = Field()
    title = Field()
    content_type = Field()
    size = Field()
    depth = Field()
    found_on = Field()
    fetched_at = Field()
    noindex = Field()
    error = Field()
    duplicate_of = Field()
    similar_to = Field()
    change = Field()
    redirects_to = Field()

    # For our pipelines. They are not fields, so no feed sees them.
    _attempt: Attempt | None = None
    _links: Sequence[Links] = ()
