"""The peer: a plain CrawlSpider, for ``scrapy runspider``."""

from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class Stock(CrawlSpider):
    name = "stock"
    allowed_domains = ["127.0.0.1"]
    rules = [Rule(LinkExtractor(), callback="parse_page", follow=True)]
    custom_settings = {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False, "LOG_LEVEL": "WARNING"}

    def __init__(self, seeds, **kwargs):
        super().__init__(start_urls=seeds.split(","), **kwargs)

    def parse_page(self, response):
        title = response.css("title::text").get() if hasattr(response, "encoding") else None
        yield {"url": response.url, "status": response.status, "title": title}
