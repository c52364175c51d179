"""A plain Spider that follows every link. It has a module of its own, since the crawl's process must import it."""

from scrapy import Spider


class Follower(Spider):
    def __init__(self, seeds):
        super().__init__(start_urls=seeds.split(","))

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all(css="a")
