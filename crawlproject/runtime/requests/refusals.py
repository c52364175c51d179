"""Tells the user, once for each cause, that requests cannot be stored and what would change that."""

import logging

from scrapy import Request

from crawlproject.formats.printing import printable
from crawlproject.frontier.store import Store
from crawlproject.options.storing import StoringSettings, is_secret_header
from crawlproject.runtime.secrets import Secrets

logger = logging.getLogger(__name__)

_NOT_SHARED = (
    "The request for %s cannot be shared: %s. This worker sends such requests itself, outside the other "
    "workers' gaps, and keeps their cookies to itself.%s"
)
_NOT_STORED = (
    "The request for %s is kept in memory only: %s. After a stop, the pages that make such requests are fetched again, "
    "and their items repeat.%s"
)


class Refusals:
    MAX_MESSAGES = 5

    def __init__(self, store: Store, secrets: Secrets, storing: StoringSettings, *, is_shared: bool) -> None:
        self._store = store
        self._secrets = secrets
        self._storing = storing
        self._is_shared = is_shared
        self._told: set[str] = set()

    def unserialisable(self, url_id: int, why: str, *, has_parent: bool) -> None:
        """Report a request that is more than data. One without a parent costs nothing: ``start()`` makes it again."""
        if has_parent or self._is_shared:
            advice = " A request is stored if it has a method of the spider as its callback, and carries plain data."
            self._tell(logging.WARNING, url_id, why, advice)

    def secret(self, url_id: int, request: Request, why: str, *, has_parent: bool) -> None:
        """Report a request that may hold a secret. That is no surprise in a login, so it gets no warning."""
        if len(self._told) >= self.MAX_MESSAGES:
            return
        if self._secrets.has_password(request):
            level, advice = logging.INFO, ""
        else:
            advice = self._advice(request)
            level = logging.WARNING if advice else logging.INFO
        if self._is_shared:
            self._tell(logging.WARNING, url_id, why, advice)
        elif has_parent or advice:
            self._tell(level, url_id, why, advice)

    def _advice(self, request: Request) -> str:
        storing, headers = self._storing, self._secrets.unnamed_headers(request)
        if request.cookies or any(map(is_secret_header, headers)):
            return " Add credentials in DEFAULT_REQUEST_HEADERS or a downloader middleware instead."
        settings = []
        if request.body and not storing.bodies:
            settings.append("CRAWL_STORE_BODIES=True")
        if headers:
            settings.append(f"CRAWL_STORE_HEADERS={','.join([*storing.headers, *headers])}")
        if settings:
            return f" If they hold no secret, set {' and '.join(settings)}."
        if request.body:
            return " CRAWL_STORE_BODIES never stores a secret: add it in a downloader middleware instead."
        return ""

    def _tell(self, level: int, url_id: int, why: str, advice: str) -> None:
        if advice not in self._told and len(self._told) < self.MAX_MESSAGES:
            self._told.add(advice)
            message = _NOT_SHARED if self._is_shared else _NOT_STORED
            logger.log(level, message, self._store.url(url_id), printable(why), printable(advice))
