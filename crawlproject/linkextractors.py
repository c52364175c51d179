"""Scrapy's link extractor, several times faster."""

from crawlproject._compat.links import FastLinkExtractor


class LinkExtractor(FastLinkExtractor):
    """Takes the arguments of ``scrapy.linkextractors.LinkExtractor``, and gives the same links in the same order."""
