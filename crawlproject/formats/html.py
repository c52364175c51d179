"""What a crawler needs from an HTML page: its links, title, assets and robots directives."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache

from w3lib.encoding import read_bom

from crawlproject.formats import css, tags, urls
from crawlproject.formats.encoding import decode

MAX_LINKS = 50_000  # distinct links of a page, followed or not; and as many assets
MAX_MALFORMED = 1_000
MAX_ROBOTS = 100
MAX_TITLE = 500  # characters, as are the next four
MAX_ANCHOR = 200
MAX_MALFORMED_HREF = 500
MAX_ROBOTS_CONTENT = 1_000
MAX_BASE = 2_048  # A longer <base> is ignored, since every link would repeat it.
SNIFF_BYTES = 1_445  # MIME Sniffing §5.2
CACHED_LINKS = 16_384
MAX_CACHED_HREF = 256

_HTML_TYPES = frozenset({"text/html", "application/xhtml+xml", "application/vnd.wap.xhtml+xml"})
_XML_TYPES = frozenset({"text/xml", "application/xml"})
_UNKNOWN_TYPES = frozenset({"unknown/unknown", "application/unknown", "*/*"})
# MIME Sniffing §7.1, and some tags that real pages begin with.
_HTML_START = re.compile(
    r"\s*+(?:<!--|<(?:!doctype\s++html|html|head|body|script|iframe|h[1-6]|div|font|table|a|style|title|b|br|p"
    r"|meta|link|base|frameset|ul|img|center)[\s/>])",
    re.IGNORECASE,
)
_XHTML_START = re.compile(
    r"\s*+(?:(?><\?[^>]*+>\s*+|<!--.*?-->\s*+))*+<(?:!doctype\s++)?html[\s>]", re.IGNORECASE | re.DOTALL
)

_PAGE_TAGS = ("area", "base", "frame", "iframe", "link", "meta")
CONTAINERS = ("svg", "template")
_ASSET_ATTRIBUTES = {
    "audio": ("src",),
    "embed": ("src",),
    "image": ("href", "xlink:href", "src"),
    "img": ("src", "srcset", "data-src", "data-srcset"),  # Lazy-loading scripts read the last two.
    "input": ("src",),
    "object": ("data",),
    "script": ("src",),
    "source": ("src", "srcset", "data-srcset"),
    "track": ("src",),
    "use": ("href", "xlink:href"),
    "video": ("src", "poster"),
}
ALL_TAGS = (*_PAGE_TAGS, *_ASSET_ATTRIBUTES)
_PAGE_RELATIONS = re.compile(
    r"alternate|appendix|archives|author|bookmark|canonical|chapter|contents|copyright|first|glossary|help|home"
    r"|index|last|license|next|prev|previous|privacy-policy|search|section|start|subsection|terms-of-service"
    r"|toc|top|up"
)
_ASSET_RELATIONS = re.compile(r"stylesheet|(?:\S*-)?icon(?:-precomposed)?|(?:module)?preload|manifest")
_ROBOTS_DIRECTIVE = re.compile(
    r"(?:^|[\s,;])(?:no(?:index|follow|archive|cache|snippet|imageindex|ai|imageai|ne)(?:[\s,;]|$)"
    r"|unavailable_after\s*:)",
    re.IGNORECASE,
)
# HTML §4.2.5.3, "shared declarative refresh steps"
_REFRESH = re.compile(r"\s*+[\d.]++(?=[\s;,])\s*+[;,]?+\s*+(?:url\s*+=\s*+)?+(.+)", re.I | re.ASCII | re.DOTALL)
# HTML §4.8.4.3.10: a URL may hold commas, but not end in one.
_SRCSET = re.compile(r"([^\s,]\S*+)(?:(?<=,)|(?:(?>[^,(]++|\([^)]*+))*+)", re.ASCII)
_OTHER_SCHEME = re.compile(r"[\x00- ]*+(?!https?:)[a-z][a-z0-9+.-]*+:", re.IGNORECASE | re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_IMAGES = tags.Scanner(["img"])


@dataclass(slots=True)
class Document:
    """What one page says. URLs are http(s) addresses (see `urls.address`), in page order, without repeats."""

    title: str = ""
    #: Address to its first anchor text that is not empty. The page's own address is left out.
    links: dict[str, str] = field(default_factory=dict)
    #: The same for addresses that are only ever linked with rel=nofollow; they are not in `links`.
    nofollow: dict[str, str] = field(default_factory=dict)
    #: What the page needs to be shown, if asked for.
    assets: list[str] = field(default_factory=list)
    #: Links that no browser could follow, as written, to their anchor text.
    malformed: dict[str, str] = field(default_factory=dict)
    #: Another page that a Refresh header or <meta> leads to; it is in `links` too.
    refresh: str | None = None
    #: (Lower-case name, content) of each <meta> with a robots directive, whichever agent it names.
    robots: list[tuple[str, str]] = field(default_factory=list)
    #: Whether links beyond MAX_LINKS were left out.
    truncated: bool = False


def is_html(content_type: str, body: bytes) -> bool:
    """Tell whether a browser would show a response as HTML or XHTML."""
    media_type = _media_type(content_type)
    if media_type in _HTML_TYPES:
        return True
    unknown = "/" not in media_type or media_type in _UNKNOWN_TYPES
    if not unknown and media_type not in _XML_TYPES:
        return False
    encoding, bom = read_bom(body[:SNIFF_BYTES])
    start = body[len(bom or b"") : SNIFF_BYTES].decode(encoding or "latin-1", "replace")
    return bool(_XHTML_START.match(start) or (unknown and _HTML_START.match(start)))


def parse(body: bytes, url: str, content_type: str = "", *, assets: bool = False, refresh: str = "") -> Document:
    """Read the page at `url`, whose Refresh header is `refresh`. Any bytes will do, in linear time."""
    return PageReader(assets).parse(body, url, content_type, refresh)


def text(body: bytes, content_type: str = "") -> str:
    """Return the words that a reader sees, with the title first, on one line."""
    markup = decode(body, content_type)[0]
    reader = PageReader(assets=False)
    reader.read(markup)
    return clean(f"{reader.document.title} {tags.strip(markup)}")


class PageReader:
    """Collects a page's references as written, and resolves them once the <base> is known."""

    def __init__(self, assets: bool) -> None:
        self.document = Document()
        self.wants_assets = assets
        self.base: str | None = None
        self.links: list[tuple[str, str, bool]] = []  # href, anchor text, nofollow
        self.refreshes: list[str] = []
        self.assets: list[str] = []
        self.scanner = _scanner(assets)
        #: Is shown each tag that the scanner finds outside templates, with an <a>'s href unescaped.
        self.on_tag: Callable[[str, str, str | None, str], None] | None = None

    def parse(self, body: bytes, url: str, content_type: str, refresh: str) -> Document:
        markup, encoding = decode(body, content_type)
        url = urls.resolve(url) or "about:blank"
        if (href := _refresh_href(refresh)) is not None:
            self.add_refresh(urls.resolve(href, url) or href)  # A header is read before any <base>.
        self.read(markup.replace("\0", "\ufffd"))
        return self.resolve(url, encoding)

    def read(self, markup: str) -> None:
        described: set[str] = set()  # followed hrefs with an anchor text, to which a repeat adds nothing
        svg_depth = template_depth = 0
        for name, written, href, content in self.scanner(markup, () if self.on_tag or self.wants_assets else described):
            if template_depth:  # A template is inert, and its links are mostly placeholders.
                template_depth += (name == "template" and not written.endswith("/")) - (name == "/template")
                continue
            if name == "a":
                if href is not None:
                    href = tags.value(href)
                elif ":href" in written:
                    href = tags.attributes(written).get("xlink:href")
                if href is not None and (target := href.partition("#")[0]) not in described:
                    anchor = anchor_text(content)
                    nofollow = "nofollow" in written.lower() and _is_nofollow(tags.attributes(written))
                    self.links.append((href, anchor, nofollow))
                    if anchor and not nofollow and target[-1:] != " ":  # "a " is "a", but "a #" is "a%20"
                        described.add(target)
            elif name == "title":
                if not svg_depth and not self.document.title:
                    self.document.title = clean(tags.unescape(content), MAX_TITLE)
            elif name == "svg":
                svg_depth += not written.endswith("/")
            elif name == "/svg":
                svg_depth = max(0, svg_depth - 1)
            elif name == "template":
                template_depth = int("shadowrootmode" not in written.lower() and not written.endswith("/"))
            elif name in _PAGE_TAGS:
                self._add_tag(name, tags.attributes(written))
            if self.on_tag:
                self.on_tag(name, written, href, content)
            elif self.wants_assets and (name != "a" or "(" in written):
                self.assets += asset_hrefs(name, tags.attributes(written), content)

    def _add_tag(self, name: str, attributes: dict[str, str]) -> None:
        href = attributes.get("href")
        if name == "meta":
            self._add_meta(attributes)
        elif name in ("frame", "iframe"):
            if source := attributes.get("src"):
                self.links.append((source, "", False))
        elif href is None:
            return
        elif name == "base":
            if self.base is None:
                self.base = href
        elif name == "area" or (name == "link" and leads_to_page(attributes)):
            self.links.append((href, clean(attributes.get("alt", ""), MAX_ANCHOR), _is_nofollow(attributes)))

    def _add_meta(self, attributes: dict[str, str]) -> None:
        content, robots = attributes.get("content", ""), self.document.robots
        if attributes.get("http-equiv", "").strip().lower() == "refresh":
            if (href := _refresh_href(content)) is not None:
                self.add_refresh(href)
        elif "name" in attributes and len(robots) < MAX_ROBOTS and _ROBOTS_DIRECTIVE.search(content):
            robots.append((clean(attributes["name"].lower(), MAX_ANCHOR), clean(content, MAX_ROBOTS_CONTENT)))

    def add_refresh(self, href: str) -> None:
        self.refreshes.append(href)
        self.links.append((href, "", False))

    def resolve(self, url: str, encoding: str) -> Document:
        document = self.document
        base = None if self.base is None else urls.resolve(self.base, url, encoding)
        if base is None or len(base) > MAX_BASE or base.startswith(("data:", "javascript:")):
            base = url
        self.base = base
        address_of = self.address_of = _resolver(base, encoding)
        own = urls.address(url)

        links: dict[str, str] = {}
        followed: set[str] = set()
        for href, anchor, nofollow in self.links:
            address = address_of(href)
            if address is None:
                self.add_if_malformed(href, anchor)
            elif address != own:
                if len(links) >= MAX_LINKS and address not in links:
                    document.truncated = True
                    break
                if not links.get(address):
                    links[address] = anchor
                if not nofollow:
                    followed.add(address)
        if len(followed) < len(links):
            document.nofollow = {address: links.pop(address) for address in list(links) if address not in followed}
        document.links = links

        document.refresh = next((a for a in map(address_of, self.refreshes) if a and a != own), None)
        assets: dict[str, None] = {}
        for href in self.assets:
            if len(assets) < MAX_LINKS and href.strip()[:1] not in "#" and (address := address_of(href)):
                assets[address] = None
        document.assets = [address for address in assets if address != own]
        return document

    def add_if_malformed(self, href: str, anchor: str) -> None:
        malformed = self.document.malformed
        if len(malformed) < MAX_MALFORMED and not _OTHER_SCHEME.match(href) and not urls.resolve(href, self.base):
            # Redacted first, since the cut could take the "@" and leave the password.
            href = urls.redact(_CONTROL.sub("", href)).strip()[:MAX_MALFORMED_HREF]
            malformed[href] = malformed.get(href) or anchor


@cache
def _scanner(assets: bool) -> tags.Scanner:
    if assets:
        return tags.Scanner(ALL_TAGS, CONTAINERS, attributes=["style", "background"])
    return tags.Scanner(_PAGE_TAGS, CONTAINERS)


_cached_link = lru_cache(CACHED_LINKS)(urls.link)


def _resolver(base: str, encoding: str) -> Callable[[str], str | None]:
    """Return a function from href to address, which shares its work with the other pages of the folder."""
    is_web = base.startswith(("http://", "https://"))
    folder = base.partition("#")[0].partition("?")[0].rpartition("/")[0] + "/" if is_web else urls.resolve(".", base)

    def address_of(href: str) -> str | None:
        if "#" in href:
            href = href[: href.index("#")]
            if not href and is_web:
                return urls.address(base)
            if href[-1:] <= " ":  # The mark stays, or spaces before it would be trimmed.
                href += "#"
        if len(href) <= MAX_CACHED_HREF:
            if href.startswith(("https://", "http://")):
                return _cached_link(href, None, encoding)
            # The rest may keep the base's file name or query: "", "?a", "#a", " ?a" and "http:?a" do.
            if href[:1] > " " and href[0] not in "?#" and ":" not in href:
                return _cached_link(href, folder, encoding)
        return urls.link(href, base, encoding)

    return address_of


def asset_hrefs(name: str, attributes: dict[str, str], content: str) -> Iterator[str]:
    keys: tuple[str, ...] = _ASSET_ATTRIBUTES.get(name, ())
    if name == "link" and any(map(_ASSET_RELATIONS.fullmatch, _relations(attributes))):
        keys = ("href", "imagesrcset")
    elif name == "style":
        yield from css.hrefs(content)
    for key in (*keys, "background"):
        if value := attributes.get(key):
            if key.endswith("srcset"):
                yield from (href.rstrip(",") for href in _SRCSET.findall(value))
            else:
                yield value
    if "(" in (style := attributes.get("style", "")):
        yield from css.hrefs(style)


def _refresh_href(content: str) -> str | None:
    match = _REFRESH.match(content)
    if match is None:
        return None
    href = match[1]
    return href[1:].partition(href[0])[0] if href[0] in "\"'" else href


def leads_to_page(link: dict[str, str]) -> bool:
    relations = _relations(link)
    media_type = _media_type(link.get("type", ""))
    if "stylesheet" in relations or "icon" in relations or (media_type and media_type not in _HTML_TYPES):
        return False
    # HTML §4.6.7.2: rev=made means rel=author.
    return any(map(_PAGE_RELATIONS.fullmatch, relations)) or link.get("rev") == "made"


def _relations(attributes: dict[str, str]) -> list[str]:
    return attributes.get("rel", "").lower().replace(",", " ").split()


def _is_nofollow(attributes: dict[str, str]) -> bool:
    return "nofollow" in _relations(attributes)


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].partition(",")[0].strip().lower()


def anchor_text(content: str) -> str:
    anchor = clean(tags.strip(content), MAX_ANCHOR)
    if anchor or "<" not in content:
        return anchor
    for name, written, _, title in _IMAGES(content):
        label = tags.unescape(title) if name == "title" else tags.attributes(written).get("alt", "")
        if anchor := clean(label, MAX_ANCHOR):
            break
    return anchor


def clean(text: str, limit: int | None = None) -> str:
    """Collapse white space, drop control characters, and cut to `limit`."""
    text = " ".join(text.split())
    if not text.isprintable():
        text = " ".join(_CONTROL.sub("", text).split())
    return text[:limit].rstrip()
