"""Sitemaps (sitemaps.org) in all their forms: XML, indexes, plain text, RSS and Atom, gzipped or not.

XML is scanned for the few tags that matter, not parsed. Real sitemaps are often ill-formed: a strict parser
stops at the first bare ``&``, and a recovering one silently drops that part of the URL. And with no DTD ever
read, no entity can expand or be fetched.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice

from w3lib.encoding import html_body_declared_encoding

from crawlproject.formats.http_dates import http_date
from crawlproject.formats.textfiles import decode, gunzip
from crawlproject.formats.urls import hostname, link

MAX_SIZE = 50 * 1024 * 1024  # unpacked, as in the protocol
MAX_URLS = 200_000  # the protocol says 50,000, which real sites exceed
MAX_TAGS = 10 * MAX_URLS  # bounds the time that a file of nothing but tags can take
SNIFF_SIZE = 16 * 1024

# An unclosed comment or section runs to the end, so that no text is scanned twice.
_COMMENT = r"<!--.*?(?:-->|\Z)"
_CDATA = r"<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)"
_FLAGS = re.DOTALL | re.IGNORECASE | re.ASCII
_ROOT = re.compile(
    rf"{_COMMENT}|<(?P<prefix>[\w.-]++:)?(?P<name>urlset|sitemapindex|rss|feed|channel)(?=[\s/>])"
    r"|(?P<page><(?:!doctype\s++html|html|head|body)[\s>])",
    _FLAGS,
)
_END = re.compile(r"</(?:[\w.-]++:)?(?:urlset|sitemapindex|rss|feed|channel)\s*+>", _FLAGS)
_EMPTY = re.compile(r"[^<>]*+(?<=/)>")
_TAG = re.compile(
    rf"{_COMMENT}|{_CDATA}|<(?P<close>/?)(?P<prefix>[\w.-]++:)?(?P<name>url|sitemap|item|entry|loc|link|guid"
    r"|lastmod|pubdate|date|updated|published|image|source|content)(?P<attributes>[\s/][^<>]*+)?>",
    _FLAGS,
)
_MARKUP = re.compile(
    rf"{_COMMENT}|{_CDATA}|<[^<>]*+>?|&(?P<entity>amp|lt|gt|quot|apos|#[0-9]{{1,7}}|#x[0-9a-f]{{1,6}});",
    _FLAGS,
)
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_ATTRIBUTE = re.compile(r"""\s(href|rel)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""", _FLAGS)
_ABSOLUTE = re.compile(r"https?://", _FLAGS)
_URL_LINE = re.compile(r"(?<![^\r\n])[ \t\ufeff]*+(https?://[^\r\n<]++)(?![^\r\n])", _FLAGS)

_FOREIGN = {"image", "source", "content"}  # links and dates in these are not the entry's own
_DATES = ("lastmod", "updated", "date", "pubdate", "published")  # the most telling first


@dataclass
class Sitemap:
    pages: dict[str, float | None] = field(default_factory=dict)
    """Each page's address, and when it last changed (Unix time) if the sitemap says."""
    sitemaps: dict[str, float | None] = field(default_factory=dict)
    """The same for the children of an index."""
    problem: str = ""
    """Why it was cut short or is no sitemap; empty if all is well."""


def parse(body: bytes, url: str) -> Sitemap:
    """Return the entries of the sitemap fetched from ``url``, which is "" for a local file. Never raises."""
    data, problem = gunzip(body, MAX_SIZE)
    sitemap = Sitemap(problem=problem)
    text = _decode(data)
    root = _root(text)
    if root is None:
        entries = _lines("" if text.lstrip().startswith("<") else text, cut=bool(problem))
    elif root["page"]:
        return Sitemap(problem="an HTML page, not a sitemap")
    else:
        entries = _entries(text, root, sitemap)
    for count, (is_sitemap, location, lastmod) in enumerate(entries):
        if count == MAX_URLS:
            sitemap.problem = f"more than {MAX_URLS:,} URLs"
            break
        if target := _address(location, url):
            found = sitemap.sitemaps if is_sitemap else sitemap.pages
            earlier = found.get(target)
            found[target] = lastmod if earlier is None else max(earlier, lastmod or earlier)
    if root is None and not sitemap.pages and not sitemap.problem:
        sitemap.problem = "not a sitemap" if text.strip() else "empty"
    return sitemap


def is_sitemap(body: bytes, url: str, content_type: str) -> bool:
    """Return whether a response is a sitemap or a feed rather than a page, judged by its first few kilobytes."""
    data, cut = gunzip(body, SNIFF_SIZE)
    # Only ASCII matters here. Detecting the encoding takes twenty times as long, and only UTF-16 and UTF-32 need it.
    text = _decode(data) if b"\0" in data[:4] else data.decode("utf-8-sig", "replace")
    if root := _root(text):
        return not root["page"]
    # Servers mislabel XML freely, but a bare URL is weak evidence: a page may be no more than that.
    if "html" in content_type.lower() and "sitemap" not in url.lower():
        return False
    lines = text.splitlines()[: -1 if cut else None]
    listed = [bool(_URL_LINE.match(line)) for line in lines if line.strip() and not line.startswith("#")]
    return 2 * sum(listed) > len(listed)


def is_xml_sitemap(text: str) -> bool:
    """Return whether ``text`` is the beginning of a sitemap, an index or a feed in XML."""
    root = _root(text)
    return root is not None and not root["page"]


def _decode(data: bytes) -> str:
    declared = html_body_declared_encoding(data[:SNIFF_SIZE])
    return decode(data, declared if declared and declared != "replacement" else "utf-8")


def _root(text: str) -> re.Match[str] | None:
    """Return the first tag that shows what the document is. Junk, such as PHP's warnings, may come before it."""
    tags = islice(_ROOT.finditer(text), MAX_TAGS)
    return next((tag for tag in tags if tag["name"] or tag["page"]), None)


def _lines(text: str, cut: bool) -> Iterator[tuple[bool, str, float | None]]:
    for line in _URL_LINE.finditer(text):
        if not cut or line.end() < len(text):  # half a URL is a wrong URL
            yield False, line[1], None


def _entries(text: str, root: re.Match[str], sitemap: Sitemap) -> Iterator[tuple[bool, str, float | None]]:
    """Yield each entry's kind (True for a child sitemap), location and date."""
    kind = root["name"].lower()
    is_feed = kind not in ("urlset", "sitemapindex")
    entries = ("item", "entry") if is_feed else ("url", "sitemap")
    entry = ""  # the name of the open entry
    fields: dict[str, str] = {}

    def finish() -> Iterator[tuple[bool, str, float | None]]:
        # These two hold a URL only at times: a feed's identifier, and an entry that lacks its <loc>.
        spare = fields.get("guid") or fields.get(entry, "")
        location = fields.get("link" if is_feed else "loc") or (spare if _ABSOLUTE.match(spare) else "")
        if location and (entry or not is_feed):
            times = (_time(fields[name]) for name in _DATES if name in fields)
            lastmod = next((time for time in times if time is not None), None)
            yield entry == "sitemap" or kind == "sitemapindex", location, lastmod
        fields.clear()

    for name, tag, content in _elements(text, root, entries, sitemap):
        if name in entries:
            yield from finish()
            entry = "" if tag["close"] else name
        elif name == "loc" and "loc" in fields and not tag["close"]:  # the last entry was left open
            yield from finish()
        if name == "link" and tag["attributes"]:
            attributes = {key.lower(): a or b for key, a, b in _ATTRIBUTE.findall(tag["attributes"])}
            if "href" in attributes:  # Atom (RFC 4287, section 4.2.7.2)
                is_page = attributes.get("rel", "alternate") == "alternate"
                content = attributes["href"] if is_page else ""
        if content and not content.isspace() and not fields.get(name):
            fields[name] = _text(content)
    yield from finish()
    if not sitemap.problem and not _END.search(text, root.end()) and not _EMPTY.match(text, root.end()):
        sitemap.problem = "the XML is cut short"


def _elements(
    text: str, root: re.Match[str], entries: tuple[str, ...], sitemap: Sitemap
) -> Iterator[tuple[str, re.Match[str], str]]:
    """Yield the name of each tag that matters, the tag, and for an opening tag what follows up to the next."""
    prefixes = {None, root["prefix"], "dc:"}  # not image:loc or atom:link
    last: re.Match[str] | None = None
    last_name = foreign = ""
    for count, tag in enumerate(_TAG.finditer(text, root.end())):
        if count == MAX_TAGS:
            sitemap.problem = f"more than {MAX_TAGS:,} tags"
            return
        close, prefix, name, attributes = tag.group("close", "prefix", "name", "attributes")
        if not name or prefix not in prefixes:
            continue
        name = name.lower()
        if last:
            content = "" if last["close"] else text[last.end() : tag.start()]
            if (last_name, name, close, last["close"]) == ("loc", "url", "", "") and not content.strip():
                continue  # <loc><url>...</url></loc>
            yield last_name, last, _own(content)
            last = None
        if foreign and name not in entries:
            foreign = "" if close and name == foreign else foreign
        elif name in _FOREIGN:
            foreign = "" if close or (attributes or "").endswith("/") else name
        else:
            last, last_name, foreign = tag, name, ""
    if last:
        # The file ends here. Text is whole only if the start of a closing tag follows it.
        content, found, _ = text[last.end() :].partition("</")
        yield last_name, last, _own(content) if found and not last["close"] else ""


def _own(content: str) -> str:
    """Return ``content`` up to the first tag of another element."""
    if "<" in content:
        for markup in islice(_MARKUP.finditer(content), 100):
            if markup[0].startswith("<") and not markup[0].startswith(("<!", "<url>")):
                return content[: markup.start()]
    return content


def _text(content: str) -> str:
    # No URL or date is this long, and the limit bounds the time spent on entities.
    return _MARKUP.sub(_unescape, content).strip() if len(content) <= SNIFF_SIZE else ""


def _unescape(markup: re.Match[str]) -> str:
    """Replace one of XML's own entities, or drop a tag. HTML's entities would turn ``&copy=2`` into ``©=2``."""
    entity = (markup["entity"] or "").lower()
    if not entity.startswith("#"):
        return _ENTITIES.get(entity) or markup["cdata"] or ""
    code = int(entity[2:], 16) if entity.startswith("#x") else int(entity[1:])
    return chr(code) if code < 0xD800 or 0xDFFF < code < 0x110000 else "\ufffd"


def _time(text: str) -> float | None:
    """Return the Unix time of a W3C date, as in sitemaps and Atom, or of an e-mail date, as in RSS."""
    if len(text) in (4, 7):  # a year, or a year and month
        text = (text + "-01-01")[:10]
    try:
        moment = datetime.fromisoformat(text.upper())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return http_date(text)


def _address(location: str, base: str) -> str | None:
    location = location.strip()
    if base and not _ABSOLUTE.match(location) and location.partition("/")[0] == hostname(base):
        location = "//" + location  # the scheme was left out
    return link(location, base or None)
