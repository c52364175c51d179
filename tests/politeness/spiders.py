"""Other people's spiders, unaware of the add-on."""

import itertools

from scrapy import Request, Spider
from scrapy.exceptions import IgnoreRequest


class Follow(Spider):
    def __init__(self, seeds):
        self.seeds = seeds.split(",")

    async def start(self):
        for url in self.seeds:
            yield self.request(url)

    def request(self, url):
        return Request(url, self.parse, errback=self.failed)

    def parse(self, response):
        yield {"url": response.url, "status": response.status}
        for href in response.css("a::attr(href)").getall():
            yield self.request(response.urljoin(href))

    def failed(self, failure):
        yield {"url": failure.request.url, "status": None, "error": failure.type.__name__}


class Files(Follow):
    def parse(self, response):
        yield from super().parse(response)
        if images := response.css("img::attr(src)").getall():
            yield {"url": response.url, "status": None, "file_urls": [response.urljoin(src) for src in images]}


class Downloads(Follow):
    async def parse(self, response):
        for output in super().parse(response):
            yield output
        for src in response.css("img::attr(src)").getall():
            try:
                status = (await self.crawler.engine.download_async(Request(response.urljoin(src)))).status
            except IgnoreRequest:
                status = None
            yield {"url": response.urljoin(src), "status": status}


class Pool:
    """Takes the proxies in turn, each with a slot of its own. As a middleware, it does so for every request."""

    def __init__(self, proxies):
        self._proxies = itertools.cycle(proxies)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler.settings.getlist("PROXIES"))

    def process_request(self, request):
        request.meta["proxy"] = request.meta["download_slot"] = next(self._proxies)


class Proxied(Follow):
    pool = None

    def request(self, url):
        self.pool = self.pool or Pool.from_crawler(self.crawler)
        request = super().request(url)
        self.pool.process_request(request)
        return request
