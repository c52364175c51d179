"""Scrapy's link extractor, several times faster.

It reads the tree that the callback's selectors use, visits only the wanted tags, and resolves a link once for all the
pages of a folder. Most of the gain is lost with ``process_value``, or with "*" in ``tags`` or ``attrs``.
"""

from crawlproject._compat.links import FastLinkExtractor


class LinkExtractor(FastLinkExtractor):
    """Takes the arguments of ``scrapy.linkextractors.LinkExtractor``, and gives the same links in the same order."""
