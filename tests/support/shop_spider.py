"""A plain CrawlSpider for the shop, which knows nothing of this project: ``scrapy runspider FILE -a seeds=URL``."""

from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class Products(CrawlSpider):
    name = "products"
    allowed_domains = ["127.0.0.1"]
    rules = [
        Rule(LinkExtractor(allow=r"/product/[^?]+$"), callback="parse_product", follow=True),
        Rule(LinkExtractor()),
    ]

    def __init__(self, seeds, **kwargs):
        super().__init__(start_urls=seeds.split(","), **kwargs)

    def parse_product(self, response):
        yield {
            "url": response.url,
            "name": response.css("h1::text").get(),
            "sku": response.css(".sku::text").get(),
            "price": response.css(".price::text").get(),
        }
