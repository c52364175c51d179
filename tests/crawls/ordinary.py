"""Ordinary Scrapy code around the ``web`` spider."""

from scrapy import Request
from scrapy.exceptions import DropItem

from crawlproject.spiders.web import WebSpider


class Rebuilds:
    """Each page meets another fate."""

    def process_item(self, item):
        match len(item["url"]) % 3 if item["depth"] else 0:
            case 0:
                return item.copy()
            case 1:
                return dict(item)
        raise DropItem("not wanted")


class Drops:
    def process_item(self, item):
        raise DropItem("not wanted")


class ReplacesRequest:
    def process_response(self, request, response):
        return response.replace(request=request.copy())


class AddsHeader:
    def process_request(self, request):
        if "X-Added" not in request.headers and not request.url.endswith("robots.txt"):
            return request.replace(headers={"X-Added": "yes"})
        return None


class NeverSatisfied:
    def process_request(self, request):
        return request.copy() if request.url.endswith("/1") else None


class StartsPlainly(WebSpider):
    """Its start request and those of its callback are made in each of the usual ways."""

    async def start(self):
        yield Request(self.seeds, dont_filter=True)

    def parse(self, response, label=None):
        yield {"parsed": response.url, "label": label}
        if response.url == self.seeds:
            yield response.follow("/moved", cb_kwargs={"label": "kept"})
            yield response.follow("/1", self.parse)
            yield response.follow("/dead")


class HasOwnCallback(WebSpider):
    def parse(self, response):
        if response.url == self.seeds:
            yield from response.follow_all(["/section", "/unlinked"], self.detail)

    def detail(self, response):
        yield {"detail": response.url}
        if response.url.endswith("/section"):
            yield response.follow("/moved", self.detail)
