"""The item that our spiders yield."""

from scrapy import Field, Item


class Page(Item):
    """One fetched page. docs/reference/fields.md describes the fields."""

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
