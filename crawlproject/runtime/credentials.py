"""The user names and passwords that came in the seeds' addresses. They are never stored."""

from scrapy import Request
from w3lib.http import basic_auth_header

from crawlproject.formats import urls


class SeedCredentials:
    def __init__(self) -> None:
        self._by_origin: dict[str, bytes] = {}

    def add(self, seed: str, origin: str) -> None:
        """Remember a seed's credentials, if it has any, for its origin and that origin's https form."""
        if credentials := urls.credentials(seed):
            for same in {origin, origin.replace("http://", "https://", 1)}:
                self._by_origin[same] = basic_auth_header(*credentials, encoding="utf-8")

    def authorise(self, request: Request) -> None:
        """Give a request the Authorization header of its origin, if there is one."""
        if self._by_origin and (value := self._by_origin.get(urls.origin(request.url))):
            request.headers[b"Authorization"] = value
