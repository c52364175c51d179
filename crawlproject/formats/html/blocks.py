"""Splits a page's text into blocks, such as paragraphs and table rows.

The parser's bulk operations do the work, on a copy of the tree: a Python loop over every node takes four times as long.
"""

import re
from collections.abc import Iterable
from itertools import islice

import turbohtml
from turbohtml import Element, Text
from turbohtml.clean import strip_comments_node

MAX_ANCHOR = 200  # characters
PICTURES = ("img", "image", "source", "video", "audio", "embed", "object", "iframe", "frame")
MARK = "\0"  # The parser lets none into a page's text.
BREAK = b"\xff"  # UTF-8 never uses this byte.
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

#: These don't end a block. Nor do links, but they stay in the tree. Any other element does, whatever its name.
INLINE = (
    "abbr, acronym, b, base, bdi, bdo, big, cite, code, data, del, dfn, em, font, i, ins, kbd, mark, nobr, q, s, samp, "
    "small, span, strike, strong, sub, sup, time, tspan, tt, u, var, wbr"
)
# A lazy picture's src is a placeholder, and a srcset only offers more sizes.
_SOURCES = ("data-src", "data-original", "src", "srcset", "data", "poster", "href", "xlink:href")
_BACKGROUND = re.compile(r"""url\(\s*+["']?+([^"'()\s]{1,2000}+)""")


def simplify(root: turbohtml.Document) -> None:
    """Remove a tree's scripts, styles, comments and inline markup. Links and block elements stay."""
    strip_comments_node(root.remove("script, style"))
    # Cells stay with their row, and a definition with its term: swapping two prices makes another page.
    for element in list(root.iter_elements(("td", "th", "dt", "dd"))):
        element.insert_before(Element("br") if element.tag == "dt" else Text(" "))
        if element.tag == "dd":
            element.insert_after(Element("br"))
    root.strip_tags(f"{INLINE}, td, th, dt, dd")


def join_text(root: turbohtml.Document) -> None:
    """Join adjacent text nodes, so that each is a whole block."""
    if root.root is not None:
        root.root.normalize()


def encode(texts: Iterable[str]) -> bytes:
    """Return the texts in UTF-8 with BREAK between them, and with their white space collapsed."""
    return b" ".join(BREAK.join(map(str.encode, texts)).replace(b"\xc2\xa0", b" ").split())


def split(text: bytes) -> list[bytes]:
    """Return the parts between BREAKs, leaving out those that are empty."""
    return list(filter(None, map(bytes.strip, text.split(BREAK))))


def anchor_text(link: Element) -> str:
    """Return the text of a link in a simplified tree, or else the first alternative text or title of its pictures."""
    # Both bounds keep the time linear where links are nested, as they can be in SVG.
    labelled = list(islice(link.iter_elements(("img", "title")), MAX_ANCHOR))
    texts = [text[: 10 * MAX_ANCHOR] for text in islice(link.stripped_strings, MAX_ANCHOR)]
    for title in labelled:
        if title.tag == "title" and (text := own_text(title).strip()) in texts:
            texts.remove(text)
    if text := clean(" ".join(texts), MAX_ANCHOR):
        return text
    labels = (clean(element.attr("alt") or own_text(element), MAX_ANCHOR) for element in labelled)
    return next(filter(None, labels), "")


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
