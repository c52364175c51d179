"""Reads single elements: a link's text, a script's code, a picture's address."""

import re
from itertools import islice

from turbohtml import Element, Text

from crawlproject.formats.html.text import INLINE, MARKS, Renderer

MAX_ANCHOR = 200  # characters
PICTURES = ("img", "image", "source", "video", "audio", "embed", "object", "iframe", "frame")
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

_GAP = (b" ", b" ")
# A link inside another, as SVG allows, keeps its text to itself. So no text is read twice.
_IN_LINK = Renderer({"*": _GAP, "dt": (b" ", b""), "dd": _GAP, "a": None, "title": None})
_NOT_INLINE = f":not({', '.join(tag for tag, marks in MARKS.items() if marks == INLINE and tag != 'a')})"
# A lazy picture's src is a placeholder, and a srcset only offers more sizes.
_SOURCES = ("data-src", "data-original", "src", "srcset", "data", "poster", "href", "xlink:href")
_BACKGROUND = re.compile(r"""url\(\s*+["']?+([^"'()\s]{1,2000}+)""")


def anchor_text(link: Element) -> str:
    """Return the text of a link, or else the first alternative text or title of its pictures."""
    is_inline = link.select_one(_NOT_INLINE) is None  # as most links are
    if text := clean(link.text if is_inline else "".join(_IN_LINK.strings(link)), MAX_ANCHOR):
        return text
    labelled = islice(link.iter_elements(("img", "title")), MAX_ANCHOR)
    return next(filter(None, (clean(element.attr("alt") or own_text(element), MAX_ANCHOR) for element in labelled)), "")


def own_text(element: Element) -> str:
    """Return the text that is directly in an element, and not in its children."""
    return "".join([child.data for child in element if type(child) is Text])


def source(picture: Element) -> str:
    """Return the address of a picture or another embedded file, as it is written."""
    return next(filter(None, map(picture.attr, _SOURCES)), "")


def backgrounds(style: str) -> list[str]:
    """Return the addresses in a style's url(), including those of data: pictures."""
    return _BACKGROUND.findall(style)


def clean(text: str, limit: int | None = None) -> str:
    """Collapse white space, drop control characters, and cut to `limit`."""
    text = " ".join(text.split())
    if not text.isprintable():
        text = " ".join(CONTROL.sub("", text).split())
    return text[:limit].rstrip()
