"""The plain CrawlSpider with our link extractor. ``scrapy runspider`` takes only one spider from a file."""

from scrapy.spiders import Rule

from benchmarks.stock import Stock
from crawlproject.linkextractors import LinkExtractor


class WithOurExtractor(Stock):
    name = "extractor"
    rules = [Rule(LinkExtractor(), callback="parse_page", follow=True)]
