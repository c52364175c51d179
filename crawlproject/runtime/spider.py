"""What the runtime needs from a spider of ours."""

from typing import ClassVar

from scrapy import Request, Spider

from crawlproject.frontier.leases import Lease
from crawlproject.options.profile import OTHER, WEB, SpiderProfile


class FrontierSpider(Spider):
    """A spider whose links the frontier follows. It builds a request only when a URL is about to be fetched."""

    _profile: ClassVar[SpiderProfile] = WEB

    def _add_seed(self, seed: str) -> None:
        raise NotImplementedError

    def _request_for(self, lease: Lease, own: Request | None) -> Request:
        """Return the request to send. ``own`` is the one that the spider's own code has yielded for this URL."""
        raise NotImplementedError

    def _is_read(self, request: Request) -> bool:
        """Return whether a request is for a page whose links are followed, rather than only for its own callback."""
        raise NotImplementedError


def profile_of(spider: type[Spider]) -> SpiderProfile:
    return spider._profile if issubclass(spider, FrontierSpider) else OTHER
