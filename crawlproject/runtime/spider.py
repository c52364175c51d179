"""What sets our spiders apart from other people's."""

from typing import ClassVar

from scrapy import Request, Spider

from crawlproject.model import Lease


class FrontierSpider(Spider):
    """Hands its links to the frontier in bulk, and builds a request only when a URL's turn has come."""

    checks: ClassVar[bool] = False
    """Whether it asks for every URL that its pages refer to, to find the broken ones."""

    def _add_seed(self, seed: str) -> None:
        raise NotImplementedError

    def _request_for(self, lease: Lease) -> Request:
        raise NotImplementedError
