"""Decodes and parses a page as a browser would, and resolves its addresses."""

import re
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import lru_cache

import turbohtml
import turbohtml.detect  # registers the "whatwg-" codecs
from turbohtml import Element
from w3lib.encoding import resolve_encoding

from crawlproject.formats import urls
from crawlproject.formats.html import elements, nesting, text

MAX_BASE = 2_048  # A longer <base> is ignored, since every link would repeat it.
CACHED_LINKS = 16_384
MAX_CACHED_HREF = 256
PRESCAN_BYTES = 1_024  # HTML §13.2.3.2

_HEADER_CHARSET = re.compile(r"""charset\s*+=\s*+["']?([\w:.-]++)""", re.IGNORECASE | re.ASCII)
# XML and CSS name their encoding in their first bytes. What can be read as ASCII is not UTF-16, whatever it says.
_OPENING_CHARSET = re.compile(rb"""(?:<\?xml\s[^>]{0,80}?encoding\s*=\s*|@charset )["'](?!(?i:utf-16))([\w:.-]++)""")
_SELF_CLOSED = re.compile(rb"<(a|iframe|script|style|template|textarea|title)(?=[\s/])[^<>]*+(?<=/)>")
_LINK_TAGS = ("a", "area", "frame", "iframe", "link", "meta")
_UNTITLED = text.Renderer({"title": None})
_FALLBACKS = ("iframe", "noembed", "noframes")

_cached_link = lru_cache(CACHED_LINKS)(urls.link)


def _parse(body: bytes, content_type: str) -> turbohtml.Document:
    """Parse in the declared encoding. The parser looks for a byte order mark and a <meta>, and else guesses."""
    body, label = nesting.limit(body), None
    if header := _HEADER_CHARSET.search(content_type):
        label = header[1]
    elif opening := _OPENING_CHARSET.match(body):
        label = opening[1].decode()
    try:
        # A shadow root would hide its links from every query.
        return turbohtml.parse(
            body, encoding=label, detect_encoding=True, positions=False, allow_declarative_shadow_roots=False
        )
    except LookupError:  # Browsers ignore a name that they don't know.
        return turbohtml.parse(body, detect_encoding=True, positions=False, allow_declarative_shadow_roots=False)


def decode(body: bytes, content_type: str = "") -> tuple[str, str]:
    """Return a response's text and the Python name of its encoding. Bad bytes become U+FFFD."""
    root = _parse(body[:PRESCAN_BYTES], content_type)
    if root.encoding_confidence != "certain":  # Only the whole page can tell.
        root = _parse(body, content_type)
    name = root.encoding or "utf-8"
    return body.decode(f"whatwg-{name}").removeprefix("\ufeff"), resolve_encoding(name) or "utf-8"


def check_selector(css: str) -> None:
    """Raise ValueError, with the reason, unless this is a CSS selector of whole elements."""
    try:
        _select(turbohtml.parse(""), css)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{css!r} is not a usable CSS selector: {error}") from None


def _select(root: turbohtml.Document, css: str) -> list[Element]:
    css = re.sub(r"(?i):matches\(", ":is(", css)  # :matches() is the former name of :is().
    return root.select(re.sub(r"#-(?=\d)", r"#\\-", css))  # CSS wants an id such as "-1" escaped.


class Tree:
    """A parsed page. Any bytes will do. All readers share it, so none may change it."""

    def __init__(self, body: bytes, url: str, content_type: str = "") -> None:
        if "xml" in content_type.lower():  # In XHTML <script/> is empty. In HTML it would swallow the page.
            body = _SELF_CLOSED.sub(rb"\g<0></\1>", body)
        self.root = _parse(body, content_type)
        self.encoding = resolve_encoding(self.root.encoding or "utf-8") or "utf-8"
        _parse_fallbacks(self.root)
        self._inert = _inert(self.root)
        #: What may lead to another page, such as <a>, <link> and <meta>, in page order and outside templates.
        self.links = _without(list(self.root.iter_elements(_LINK_TAGS)), self._inert)

        self.url = urls.resolve(url) or "about:blank"
        self.own_address = urls.address(self.url)
        self.own_route = urls.route(self.url)
        self.base = self._find_base()
        self._origin, self._folder = _split_base(self.base)

    def _find_base(self) -> str:
        hrefs = (element.attr("href") for element in self.select("base"))
        href = next((href for href in hrefs if href is not None), None)
        base = None if href is None else urls.resolve(href, self.url, self.encoding)
        if base is None or len(base) > MAX_BASE or base.startswith(("data:", "javascript:")):
            return self.url
        return base

    def select(self, css: str) -> list[Element]:
        """Return the elements that match a CSS selector in page order, except those in templates."""
        return _without(self.root.select(css), self._inert)

    def address(self, href: str) -> str | None:
        """Return the web address that an href leads to, if it has one. Pages of one folder share the work."""
        if "#" in href:
            href = href[: href.index("#")]
            if href[-1:] <= " ":  # The mark stays, or spaces before it would be trimmed.
                href += "#"
        if len(href) <= MAX_CACHED_HREF:
            if href.startswith(("https://", "http://")):
                return _cached_link(href, None, self.encoding)
            if self._origin and href[:1] == "/" and href[1:2].isalnum():
                return _cached_link(self._origin + href, None, self.encoding)
            # The rest may keep the base's file name or query: "", "?a", "#a", " ?a" and "http:?a" do.
            if href[:1] > " " and href[0] not in "?#" and ":" not in href:
                return _cached_link(href, self._folder, self.encoding)
        return urls.link(href, self.base, self.encoding)

    def without(self, selectors: Sequence[str]) -> turbohtml.Document:
        """Return the tree without the elements that match, as a copy if need be. A bad selector matches nothing."""
        root = copy(self.root) if selectors else self.root
        ignored = []
        for css in selectors:
            with suppress(ValueError, RecursionError):
                ignored += _select(root, css)
        for element in dict.fromkeys(ignored):
            is_inline = element.tag in ("img", *text.MARKS) and element.tag not in ("dt", "dd")
            element.replace_with(Element("span" if is_inline else "br"))  # A block still parts the text around it.
        return root

    def words(self) -> str:
        """Return the words that a reader sees on one line, without the title."""
        return elements.clean(_UNTITLED.lines(self.root).decode())


def _split_base(base: str) -> tuple[str, str | None]:
    """Return a resolved URL up to its path if it is a web address, and its folder."""
    if not base.startswith(("http://", "https://")):
        return "", urls.resolve(".", base)
    address = base.partition("#")[0].partition("?")[0]
    return address[: address.index("/", len("https://"))], address[: address.rindex("/") + 1]


def _without(elements: list[Element], unwanted: set[Element]) -> list[Element]:
    return [element for element in elements if element not in unwanted] if unwanted else elements


def _inert(root: turbohtml.Document) -> set[Element]:
    """Return the elements in templates. Their links are mostly placeholders, which a script fills in."""
    inert: set[Element] = set()
    for template in root.select("template"):
        if template not in inert and template.attr("shadowrootmode") is None:
            inert.update(template.iter_elements())
    return inert


def _parse_fallbacks(root: turbohtml.Document) -> None:
    """Parse what a page offers to browsers without frames. It is plain text to the others, yet it holds links."""
    for element in [element for tag in _FALLBACKS for element in root.select(tag)]:
        if element.namespace.value == "html" and "<" in element.text:
            fragment = turbohtml.parse_fragment(element.text, positions=False)
            for nested in list(fragment.iter_elements(_FALLBACKS)):
                nested.clear()
            element.clear()
            element.append(fragment)
