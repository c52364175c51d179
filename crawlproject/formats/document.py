"""A response, as everything after the download sees it."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from crawlproject.formats import css, documents, html, javascript, manifests, warc
from crawlproject.formats.blocks import Block
from crawlproject.formats.directives import directives
from crawlproject.formats.html import content, lines, links, lists, references, referrers, scripts, stubs
from crawlproject.formats.html import forms as html_forms
from crawlproject.formats.html.facts import canonical, fields
from crawlproject.formats.html.sniffing import media_type_of
from crawlproject.formats.html.tree import Tree
from crawlproject.formats.printing import printable
from strategies.duplicates.signatures import Content
from strategies.rendering import Layout, Shown

_NON_ASCII = bytes(range(128, 256))
PLAIN_BODY_HEADERS = (b"Content-Length", b"Content-Encoding", b"Etag", b"Last-Modified", b"Cache-Control", b"Expires")
"""These describe the body that the server sent, and say nothing of the page that its scripts make."""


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
    received_at: float = field(default_factory=time.time)
    is_rendered: bool = False
    """Whether the body is the page as a browser had it, after its scripts had run."""
    plain: "Document | None" = None
    """The response that it was rendered from, if that is at hand."""
    navigated_to: str | None = None
    """The address that its scripts went on to. Its headers say so too, as an instant refresh."""

    def rendered(self, body: bytes, navigated_to: str | None) -> "Document":
        """Return this response with the page that a browser has made of it, and where its scripts went on to."""
        headers = {name: values for name, values in self.headers.items() if name not in PLAIN_BODY_HEADERS}
        headers |= {name: [value] for name, value in warc.rendered_headers(navigated_to)}
        page = replace(self, body=body, content_type=warc.RENDERED_TYPE, headers=headers)
        page.is_rendered, page.plain, page.navigated_to = True, self, navigated_to
        return page

    def header(self, name: bytes) -> str:
        """Return a header's last value as printable text, or "" if it is missing."""
        values = self.headers.get(name)
        return printable(values[-1].decode("latin-1")) if values else ""

    @cached_property
    def is_html(self) -> bool:
        return html.is_html(self.content_type, self.body)

    @cached_property
    def is_convertible(self) -> bool:
        """Whether it is a PDF or Office file, whatever its Content-Type says."""
        return documents.is_document(self.body)

    @cached_property
    def converted(self) -> documents.Converted:
        """What a PDF or Office file gives. The first use waits for another process, for up to a minute."""
        return documents.convert(self.body)

    def as_page(self) -> "Document":
        """Return the text of a PDF or Office file as an HTML page."""
        return Document(self.url, self.converted.html.encode(errors="replace"), "text/html; charset=utf-8")

    @cached_property
    def _tree(self) -> Tree:
        # Half a character at the end would make UTF-8 pass for another encoding.
        return Tree(self.body.rstrip(_NON_ASCII) if self.is_cut else self.body, self.url, self.content_type)

    @cached_property
    def page(self) -> html.Page:
        """The title and links of an HTML body. A rendered page keeps the links and directives of the plain one."""
        page = links.read(self._tree, self.header(b"Refresh"))
        if self.plain:
            page.include(self.plain.page)
        return page

    @property
    def title(self) -> str:
        """An HTML body's title. Unlike :attr:`page`, it does not read the links."""
        return links.title(self._tree)

    @property
    def redirect(self) -> str | None:
        """Where it leads, if it is an otherwise empty HTML page with an instant refresh. That is a redirect."""
        return stubs.redirect(self._tree, self.header(b"Refresh")) if self.is_html else None

    @property
    def is_shell(self) -> bool:
        """Whether it is an HTML page with scripts that is too empty to be told from others by its text."""
        return self.is_html and lines.is_shell(self._tree)

    @property
    def has_scripts(self) -> bool:
        return self.is_html and scripts.has_scripts(self._tree)

    @cached_property
    def needs_scripts(self) -> bool:
        """Whether it is an HTML page that shows its content only once its scripts have run, and they have not."""
        return self.is_html and not self.is_rendered and scripts.needs_scripts(self._tree, self.header(b"Refresh"))

    @cached_property
    def layout(self) -> Layout:
        """An HTML body's scripts and empty containers, by which pages that are worth rendering are recognised."""
        return scripts.layout(self._tree)

    def shown(self) -> Shown:
        """Return an HTML body's content, for judging what rendering has added to it."""
        return scripts.shown(self._tree, [*self.page.links, *(route.url for route in self.page.routes)])

    def directives(self, user_agent: str) -> list[str]:
        """Return the robots directives, such as ``noindex``, that the headers and the page give this agent."""
        tags = [value.decode("latin-1") for value in self.headers.get(b"X-Robots-Tag", ())]
        return sorted(directives(self.page.robots if self.is_html else (), tags, user_agent))

    def text(self, *, title: bool = True) -> str:
        """Return the words of an HTML body on one line, by default with the title first."""
        words = self._tree.words()
        return f"{links.title(self._tree)} {words}".strip() if title else words

    def blocks(self, *, main: bool, markdown: bool) -> list[Block]:
        """Return an HTML body's text, or only its main text, in plain blocks or in Markdown."""
        from crawlproject.formats.html.blocks import to_blocks
        from crawlproject.formats.html.main import main_content  # here, since a crawl needs neither

        root = main_content(self._tree) if main else self._tree.root
        return to_blocks(root, self._tree, markdown=markdown)

    @cached_property
    def canonical(self) -> str | None:
        """The address that the page, or else a Link header, names as the preferred one."""
        in_page = canonical.of_page(self._tree) if self.is_html else None
        return in_page or canonical.of_headers(self.headers.get(b"Link", ()), self.url)

    def metadata(self) -> dict[str, Any]:
        """Return an HTML body's language, description, author, dates, canonical address and structured data."""
        from crawlproject.formats.html.facts import metadata  # here, since a crawl does not need it

        return metadata.read(self._tree, self.canonical, self.header(b"Content-Language"), self.received_at)

    def fields(self, selectors: Mapping[str, str]) -> fields.Fields:
        """Return what each CSS or XPath selector finds in an HTML body, by the name of its field."""
        return fields.read(self._tree, selectors)

    def forms(self) -> list[html_forms.Form]:
        """Return an HTML body's forms."""
        return html_forms.read(self._tree)

    def password_boxes(self) -> list[str]:
        """Return the names of an HTML body's password boxes. Most pages need not be parsed for that."""
        return html_forms.password_boxes(self._tree) if b"password" in self.body.lower() else []

    def references(self) -> html.References:
        """Return all that a link check asks about in an HTML body."""
        return references.read(self._tree, self.page)

    def style_references(self) -> list[str]:
        """Return the addresses of the files that a style sheet refers to."""
        return css.references(html.decode(self.body, self.content_type)[0], self.url)

    @property
    def is_script(self) -> bool:
        """Whether it is JavaScript. Browsers run a classic script of almost any type, so its name counts too."""
        is_named = self.url.partition("?")[0].endswith((".js", ".mjs"))
        return is_named or bool(javascript.TYPE.fullmatch(media_type_of(self.content_type)))

    def script_references(self, page: str, imports: javascript.Imports) -> list[str]:
        """Return the addresses of the files that a script names, given the URL and the import map of its page."""
        code = self.body.decode(errors="replace")  # a module is always UTF-8
        return list(dict.fromkeys(javascript.addresses(code, self.url, page, imports)))[: html.MAX_LINKS]

    def picture_references(self) -> list[str]:
        """Return the addresses of the files that an SVG picture or a web app manifest names. Other files have none."""
        media_type = media_type_of(self.content_type)
        if media_type == "image/svg+xml":
            return self.page.assets
        if manifests.is_manifest(self.url, media_type):
            return list(dict.fromkeys(manifests.addresses(self.body, self.url)))[: html.MAX_LINKS]
        return []

    def referrer_policy(self) -> str:
        """Return an HTML body's referrer policy if it is stricter than a browser's default, and else ""."""
        return referrers.of_page(self._tree, self.header(b"Referrer-Policy"))

    def asset_referrer_policies(self) -> dict[str, str]:
        """Return the stricter policies that an HTML body gives single assets, by their addresses."""
        return referrers.of_assets(self._tree)

    def content(self) -> Content:
        """Return what the body shows, for finding duplicates."""
        if self.is_html:
            return content.of_page(self._tree, links.title(self._tree))
        return content.of_file(self.body)

    def excerpt(self) -> Content:
        """Return a few blocks of an HTML body's :meth:`content`, at a fraction of the cost."""
        return content.excerpt(self._tree, self.page.title)

    def lists_around(self, addresses: Collection[str]) -> Iterator[html.LinkList]:
        """Yield an HTML body's short lists of links that lead to one of these pages."""
        return lists.around(self._tree, addresses)

    def targets_at(self, place: html.Place) -> frozenset[str]:
        """Return where an HTML body's list at this place leads."""
        return lists.targets_at(self._tree, place)

    def lines(
        self, ignore: Sequence[str] = (), *, scripts: bool = False, trails: lists.Headings | None = None
    ) -> list[bytes]:
        """Return what the body shows as lines, for comparing versions.

        ``ignore`` holds the CSS selectors of parts to leave out, and ``trails`` the lists of links.
        """
        if self.is_convertible:
            text = self.as_page().lines()
            # Where text is missing, only the bytes can show an edit.
            return text if self.converted.is_whole else [*text, lines.of_bytes(self.body)]
        if self.is_html:
            return lines.of_page(self._tree, ignore, scripts, trails)
        return lines.of_file(self.body, self.content_type)
