"""What a response shows, as blocks of text, pictures and scripts. Any bytes will do, in linear time.

It is read only to be hashed, so speed counts for more than a browser's exact reading: a ">" inside an attribute
ends its tag, and character references stay as written.
"""

import re

from xxhash import xxh3_128_hexdigest

from crawlproject.formats import tags, urls
from crawlproject.formats.blocks import BREAK, CLOSE, OPEN, marked
from crawlproject.formats.encoding import as_utf8
from strategies.duplicates.signatures import Content

_PICTURE = b"\3"
_MARKS = BREAK + OPEN + CLOSE + _PICTURE
_SPECIAL = re.compile(
    # Three letters turn away <span>, <li> and <em> before any branch is tried.
    rb"<(?=[!aeilosvAEILOSV][-bcfimotuBCFIMOTU][-abdgjnruyABDGJNRUY])(?:!--(?s:.*?)(?:-->|\Z)"
    rb"|(?i:(script|style))\b([^>]*+)>?(?:(?<=/>)|((?:(?>[^<]++|<(?!/(?i:script|style))))*+)(?:<[^>]*+>?)?)"
    rb"|(?i:(img|image|source|video|audio|embed|object|iframe|link(?=[^<>]*?canonical)))\b([^>]*+)>?)"
)
_ATTRIBUTE = re.compile(
    rb"""(?<![\w-])(src|data-src|data-original|srcset|data|poster|href|alt)\s*+=\s*+(?:"([^"]*+)|'([^']*+)|(\S*+))""",
    re.IGNORECASE,
)
_BACKGROUND = re.compile(rb"""url\(\s*+(?:["']|&quot;)?+([^"'()\s]{1,2000}+)""")
_TITLE = re.compile(rb"<title[^<>]*+>([^<]*+)", re.IGNORECASE)
_SWITCH = re.compile(rb"""<[aA]\s(?>[^<>?]*?(?i:href)=)["']?+([^"'\s<>?]*+)(\??)[^<>]*+>([^<]*+)""")
_ANCHOR = re.compile(rb"\x01([^\x00-\x02]*+)\x02?")
_CAPTION = re.compile(rb"\x03[\x00-\x02 ]*+([^\x00-\x03]*+)")


def of_file(body: bytes) -> Content:
    """Anything but HTML is one block: the same only if every byte is."""
    block = [xxh3_128_hexdigest(body).encode()]
    return Content(blocks=block, pictures=[f"data:{block[0].decode()}"])


def of_page(body: bytes, url: str, content_type: str = "") -> Content:
    markup = body if body.isascii() else as_utf8(body, content_type)
    if any(mark in markup for mark in _MARKS):
        markup = markup.translate(None, _MARKS)
    found = _Embedded(url)
    markup = _SPECIAL.sub(found.take, markup)
    if b"url(" in markup:
        found.sources += _BACKGROUND.findall(markup)

    text = marked(markup)
    captions = 0
    if found.alts:
        pairs = zip(found.alts, _CAPTION.findall(text), strict=False)
        captions = len({alt or after.strip() for alt, after in pairs} - {b""})
        text = text.replace(_PICTURE, BREAK)
    pieces = _ANCHOR.split(text)
    anchors, alts = _blocks(BREAK.join(pieces[1::2])), list(filter(None, found.alts))
    if switches := _switches(markup, url):
        anchors = [anchor for anchor in anchors if anchor not in switches]
    title = _TITLE.search(markup)
    return Content(
        blocks=_blocks(text.translate(None, OPEN + CLOSE).replace(b"  ", b" ")) + alts,
        prose=_blocks(BREAK.join(pieces[::2]).replace(CLOSE, BREAK)) + alts,
        anchors=anchors,
        pictures=[found.resolve(source) for source in dict.fromkeys(found.sources)],
        captions=captions,
        scripts=found.scripts,
        title=title[1].strip() if title else b"",
        canonical=found.canonical,
    )


def picture(written: bytes) -> tuple[bytes, bytes]:
    """The source and the alternative text among an embedding tag's attributes."""
    attributes = _attributes(written)
    alt = b" ".join(attributes.pop(b"alt", b"").split())
    # A lazy picture's src is a placeholder, and a srcset only offers more sizes.
    lazy = attributes.get(b"data-src") or attributes.get(b"data-original")
    return lazy or attributes.get(b"src") or next(filter(None, attributes.values()), b""), alt


def _blocks(text: bytes) -> list[bytes]:
    return list(filter(None, map(bytes.strip, filter(None, text.split(BREAK)))))


def _switches(markup: bytes, url: str) -> set[bytes]:
    """The labels of links to the page's own path, such as "Hide comments", which change with its parameters."""
    base, mark, _ = url.encode(errors="replace").partition(b"?")
    name = base.removesuffix(b"/").rpartition(b"/")[2] + b"/" * base.endswith(b"/")
    if not mark and not _has_query_after(markup, (b'"', b"'", b'"/', name)):
        return set()
    links = [
        (query, label) for path, query, label in _SWITCH.findall(markup) if (path or query) and base.endswith(path)
    ]
    has_switches = mark or any(query for query, _ in links)
    return {b" ".join(label.split()) for _, label in links} if has_switches else set()


def _has_query_after(markup: bytes, endings: tuple[bytes, ...]) -> bool:
    at = -1
    while (at := markup.find(b"?", at + 1)) >= 0:
        if markup.endswith(endings, 0, at) and not markup.startswith(b"?>", at):  # as an XML declaration ends
            return True
    return False


class _Embedded:
    """Takes comments, scripts, styles and pictures out of the markup."""

    def __init__(self, url: str) -> None:
        self._url = url
        self.scripts: list[bytes] = []
        self.sources: list[bytes] = []
        self.alts: list[bytes] = []
        self.canonical: str | None = None

    def take(self, match: re.Match[bytes]) -> bytes:
        raw, raw_attributes, code, name, written = match.groups(b"")
        if raw.lower() == b"script":
            if script := code.strip() or _attributes(raw_attributes).get(b"src"):
                self.scripts.append(script)
        elif raw:
            self.sources += _BACKGROUND.findall(code)
        elif name.lower() == b"link":
            if href := _attributes(written).get(b"href"):
                self.canonical = urls.link(tags.unescape(href.decode(errors="replace")), self._url)
        elif name:
            source, alt = picture(written)
            self.alts.append(alt)
            if source:
                self.sources.append(source)
            return _PICTURE
        return b""

    def resolve(self, source: bytes) -> str:
        """Without the page's own origin, so that a mirror has the same pictures."""
        text = source.decode(errors="replace")
        if text.startswith("data:"):
            return f"data:{xxh3_128_hexdigest(source)}"
        if text[0] != "/":
            text = urls.resolve(text, self._url) or text
        return text.removeprefix(urls.origin(self._url))


def _attributes(written: bytes) -> dict[bytes, bytes]:
    return {name.lower(): double or single or bare for name, double, single, bare in _ATTRIBUTE.findall(written)}
