"""Gives our spiders' requests the Referer and Accept headers that a browser would send."""

import re
from collections.abc import Callable

from scrapy import Request
from scrapy.http import Headers
from scrapy.settings import BaseSettings
from scrapy.spidermiddlewares.referer import (
    RefererMiddleware,
    ReferrerPolicy,
    SameOriginPolicy,
    StrictOriginWhenCrossOriginPolicy,
)

from crawlproject.formats import accept, urls
from crawlproject.frontier.leases import Lease
from crawlproject.frontier.store import Store
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Flag, Kind
from crawlproject.steps.referring import Referrers

MAX_REFERER = 4_096  # Referrer Policy §8.3

_ACCEPT = {
    **dict.fromkeys(("apng", "avif", "bmp", "gif", "ico", "jpeg", "jpg", "jxl", "png", "svg", "webp"), accept.IMAGE),
    **dict.fromkeys(("js", "mjs", "wasm", "json", "webmanifest", "eot", "otf", "ttf", "woff", "woff2"), accept.ANY),
    **dict.fromkeys(("m4a", "mp3", "mp4", "ogg", "vtt", "wav", "webm"), accept.ANY),
    "css": accept.STYLE,
}
_ANY_ASSET = "image/png,image/svg+xml,image/*;q=0.8,text/css;q=0.8,*/*;q=0.5"
_EXTENSION = re.compile(r"[^/]*+//[^/]*+/[^?]*\.(\w{2,11})(?:\?|$)")

Policy = Callable[[str, str], str | None]
"""Takes the URLs of a referrer and of a request, and returns the header."""


class BrowserHeaders:
    def __init__(self, table: UrlTable, store: Store, settings: BaseSettings) -> None:
        self._table = table
        self._referrers = Referrers(table, store)
        defaults = Headers(settings.getdict("DEFAULT_REQUEST_HEADERS"))
        # One that leaves out HTML is the user's choice for every request.
        self._chooses_accept = b"text/html" in (defaults.get(b"Accept") or b"text/html")
        self._sends_referer = settings.getbool("REFERER_ENABLED")
        self._policy: Policy = _default_policy
        self._named: dict[str, type[ReferrerPolicy]] = {}
        if self._sends_referer:
            scrapys = RefererMiddleware(settings)
            self._named = scrapys.policies
            if settings.getpriority("REFERRER_POLICY"):
                self._policy = scrapys.default_policy().referrer
            elif b"Referer" in defaults:  # other sites get the user's own
                self._policy = SameOriginPolicy().referrer

    def add(self, request: Request, lease: Lease) -> None:
        if self._sends_referer and (referer := self._referer(lease)):
            request.headers[b"Referer"] = referer
        if lease.kind == Kind.ASSET and self._chooses_accept and (types := self._asset_accept(lease)):
            request.headers[b"Accept"] = types

    def _referer(self, lease: Lease) -> str | None:
        """Return the Referer, if any. A page's own policy can tell a server less than the crawl's, but never more."""
        referrer = self._referrers.of(lease.id)
        if referrer is None or not (origin := urls.origin(referrer.url)).startswith(("http://", "https://")):
            return None
        policies = [self._policy]
        if referrer.policy and (own := self._named.get(referrer.policy)):
            policies.insert(0, own().referrer)
        value: str | None = urls.as_sent(referrer.url)
        if referrer.url.startswith(urls.REDACTED) or len(referrer.url) > MAX_REFERER:
            value = f"{origin}/"
        for target in (*referrer.hops, lease.url):  # what one hop has withheld stays withheld
            for policy in policies:
                value = value and policy(value, target)
        return value

    def _asset_accept(self, lease: Lease) -> str | None:
        """Return the Accept that an asset's name calls for, or ``None`` if it may be a page: a link leads to it too."""
        extension = _EXTENSION.match(lease.url)
        if extension and (types := _ACCEPT.get(extension[1].lower())):
            return types
        return None if self._table.has(lease.id, Flag.INCLUDED) else _ANY_ASSET


def _default_policy(referrer: str, url: str) -> str | None:
    if urls.origin(referrer) == urls.origin(url):  # as most requests are, which need not pay for Scrapy's parsing
        return referrer
    return StrictOriginWhenCrossOriginPolicy().referrer(referrer, url)
