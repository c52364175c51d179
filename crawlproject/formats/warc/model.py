"""What the records hold, and the names of our own fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

Header = tuple[bytes, bytes]
RESPONSES = ("response", "revisit")
"""The types of record that stand for a fetch."""
RENDERED_TYPE = "text/html; charset=utf-8"
SIDE_REQUEST = (b"Crawl-Side-Request", b"true")  # readers ignore the fields that they do not know
RENDERED = (b"Crawl-Rendered", b"true")
SAME_AS = b"Crawl-Same-As"
NAVIGATED_TO = b"Crawl-Navigated-To"


@dataclass(slots=True)
class Exchange:
    """One HTTP request and its response."""

    url: str
    time: float  # Unix time
    status: int
    headers: list[Header]
    body: bytes  # de-chunked, but in the Content-Encoding that the headers name
    method: str = "GET"
    request_headers: Sequence[Header] = ()
    protocol: str = "HTTP/1.1"
    ip: str | None = None
    truncated: str = ""  # why the body is incomplete: length, time, disconnect or unspecified
    is_visit: bool = True  # false for a request that no URL's turn made, such as one for robots.txt


class Reference(NamedTuple):
    """The fields by which a revisit record refers to a response record."""

    record_id: str
    url: str
    date: str
    digest: str


class Parsed(NamedTuple):
    """A record of any type. The names of its fields are in lower case."""

    fields: dict[bytes, bytes]
    block: bytes

    def _field(self, name: bytes) -> str:
        return self.fields.get(name, b"").decode("latin-1")

    @property
    def kind(self) -> str:
        return self._field(b"warc-type")

    @property
    def url(self) -> str:
        return self._field(b"warc-target-uri")

    @property
    def time(self) -> float:
        return datetime.fromisoformat(self._field(b"warc-date")).timestamp()

    @property
    def refers_to(self) -> str:
        """The id of the record that holds a revisit record's body."""
        return self._field(b"warc-refers-to")

    @property
    def is_visit(self) -> bool:
        return SIDE_REQUEST[0].lower() not in self.fields

    @property
    def is_rendering(self) -> bool:
        """Whether :func:`rendering` has made it."""
        return RENDERED[0].lower() in self.fields

    @property
    def navigated_to(self) -> str:
        """For a rendered page: the address that its scripts went on to, if any."""
        return self._field(NAVIGATED_TO.lower())

    @property
    def same_as(self) -> str:
        """For a rendered page that has not changed: the id of the record that holds it."""
        return self._field(SAME_AS.lower())

    @property
    def reference(self) -> Reference:
        return Reference(
            *map(self._field, (b"warc-record-id", b"warc-target-uri", b"warc-date", b"warc-payload-digest"))
        )
