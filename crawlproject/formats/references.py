"""Everything in a page that can be broken: each reference with its text, and the places that links can point at."""

import re
from dataclasses import dataclass, field
from functools import cache

from crawlproject.formats import html, tags

_ORIGIN_HINTS = frozenset({"preconnect", "dns-prefetch"})
_PREVIEWS = frozenset({"og:image", "og:image:url", "og:image:secure_url", "og:video", "og:audio", "twitter:image"})
_HAS_NAME = re.compile(r"(?:id|name)\s*=", re.IGNORECASE).search
# "#top" needs no element (HTML §7.4.6.4). The others are routes and parameters, for scripts.
_NO_PLACE = re.compile(r"top$|[/!?]|.*=", re.IGNORECASE).match


@dataclass(slots=True)
class References:
    """Addresses with their first text that is not empty, in page order."""

    document: html.Document
    links: dict[str, str]
    """Also the nofollow ones."""
    files: dict[str, str] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    """Each ``id``, and each ``name`` of an ``<a>``."""
    fragments: dict[str, dict[str, str]] = field(default_factory=dict)
    """Those of its links, by address. The page's own is among them."""


def parse(body: bytes, url: str, content_type: str = "", *, refresh: str = "") -> References:
    reader = _Reader()
    document = reader.parse(body, url, content_type, refresh)
    found = References(document, document.links | document.nofollow, names=list(reader.names))
    address_of = cache(reader.address_of)
    for href, text in reader.files.items():
        if (address := address_of(href)) is None:
            reader.add_if_malformed(href, text)
        elif len(found.files) < html.MAX_LINKS and not found.files.get(address):
            found.files[address] = text
    for href, text in reader.pointers.items():
        if (name := fragment(href)) and (address := address_of(href[: href.index("#") + 1])):
            uses = found.fragments.setdefault(address, {})
            uses[name] = uses.get(name) or text
    return found


def fragment(href: str) -> str:
    """The place that a link needs in its page, if it needs one. A text fragment, after ":~:", is only a wish."""
    name = re.sub("[\t\r\n]", "", href.partition("#")[2]).partition(":~:")[0].rstrip(" ")
    return "" if _NO_PLACE(name) else name


class _Reader(html.PageReader):
    def __init__(self) -> None:
        super().__init__(assets=False)
        self.scanner = _scanner()
        self.on_tag = self._note
        self.names: dict[str, None] = {}
        self.files: dict[str, str] = {}
        self.pointers: dict[str, str] = {}

    def _note(self, name: str, written: str, href: str | None, content: str) -> None:
        if name == "a" and href and "#" in href and not self.pointers.get(href):
            self.pointers[href] = html.anchor_text(content)
        if name == "a" and "(" not in written and not _HAS_NAME(written):
            return
        attributes = tags.attributes(written)
        for key in ("id", "name") if name == "a" else ("id",):
            if key in attributes:
                self.names[attributes[key]] = None
        files, label = list(html.asset_hrefs(name, attributes, content)), f"<{name}>"
        if name == "area" and "#" in (target := attributes.get("href", "")):
            self.pointers[target] = html.clean(attributes.get("alt", ""), html.MAX_ANCHOR)
        elif name == "link" and "href" in attributes:
            relations = attributes.get("rel", "").lower().split()
            label = html.clean(f"<link rel={' '.join(relations)}>", html.MAX_ANCHOR) if relations else label
            if not _ORIGIN_HINTS.intersection(relations) and not html.leads_to_page(attributes):
                files.append(attributes["href"])
        elif name == "meta" and (attributes.get("property") or attributes.get("name", "")).lower() in _PREVIEWS:
            files.append(attributes.get("content", ""))
        for file in files:
            if file.strip()[:1] not in "#":
                self.files.setdefault(file, html.clean(attributes.get("alt", ""), html.MAX_ANCHOR) or label)


@cache
def _scanner() -> tags.Scanner:
    return tags.Scanner(html.ALL_TAGS, html.CONTAINERS, attributes=["style", "background", "id"])
