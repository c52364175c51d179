"""A response, as everything after the download sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from crawlproject.formats import content, html, references, versions
from crawlproject.formats.directives import directives
from crawlproject.formats.printing import printable
from strategies.duplicates.signatures import Content


@dataclass(eq=False)
class Document:
    """A response's status, headers and decompressed body. An HTML body is parsed on first use, and only once."""

    url: str
    body: bytes
    content_type: str = ""
    status: int = 200
    headers: Mapping[bytes, Sequence[bytes]] = field(default_factory=dict)
    """By name, in title case."""
    is_cut: bool = False
    """Whether we stopped the download before the end of the body."""

    def header(self, name: bytes) -> str:
        """Return a header's last value as printable text, or "" if it is missing."""
        values = self.headers.get(name)
        return printable(values[-1].decode("latin-1")) if values else ""

    @cached_property
    def is_html(self) -> bool:
        return html.is_html(self.content_type, self.body)

    @cached_property
    def page(self) -> html.Document:
        """The title and links of an HTML body."""
        return html.parse(self.body, self.url, self.content_type, assets=True, refresh=self.header(b"Refresh"))

    def directives(self, user_agent: str) -> list[str]:
        """Return the robots directives, such as ``noindex``, that the headers and the page give this agent."""
        tags = [value.decode("latin-1") for value in self.headers.get(b"X-Robots-Tag", ())]
        return sorted(directives(self.page.robots if self.is_html else (), tags, user_agent))

    def text(self) -> str:
        """Return the words of an HTML body on one line, with the title first."""
        return html.text(self.body, self.content_type)

    def references(self) -> references.References:
        """Return all that a link check asks about in an HTML body."""
        return references.parse(self.body, self.url, self.content_type, refresh=self.header(b"Refresh"))

    def content(self) -> Content:
        """Return what the body shows, for finding duplicates."""
        return content.of_page(self.body, self.url, self.content_type) if self.is_html else content.of_file(self.body)

    def lines(self, ignore: Sequence[str] = (), *, scripts: bool = False) -> list[bytes]:
        """Return what the body shows as lines, for comparing versions. ``ignore`` holds CSS selectors."""
        return versions.lines(self.body, self.url, self.content_type, ignore, scripts=scripts)
