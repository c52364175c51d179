"""Finds the files that a page needs in order to be shown: pictures, scripts, style sheets and the like."""

import re
from collections.abc import Iterator

from turbohtml import Element

from crawlproject.formats import css
from crawlproject.formats.html.elements import own_text

_ASSET_ATTRIBUTES: dict[str, tuple[str, ...]] = {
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
_ASSET_RELATIONS = re.compile(r"stylesheet|(?:\S*-)?icon(?:-precomposed)?|(?:module)?preload|manifest")
# HTML §4.8.4.3.10: a URL may hold commas, but not end in one.
_SRCSET = re.compile(r"([^\s,]\S*+)(?:(?<=,)|(?:(?>[^,(]++|\([^)]*+))*+)", re.ASCII)

SELECTOR = ", ".join([*_ASSET_ATTRIBUTES, "link", "style", "[background]", '[style*="("]'])
"""Matches every element in which :func:`hrefs` may find something."""


def hrefs(element: Element) -> Iterator[str]:
    """Yield the addresses of an element's files, as they are written."""
    names = _ASSET_ATTRIBUTES.get(element.tag, ())
    if element.tag == "link" and any(map(_ASSET_RELATIONS.fullmatch, relations(element))):
        names = ("href", "imagesrcset")
    elif element.tag == "style":
        yield from css.hrefs(own_text(element))
    for name in (*names, "background"):
        value = element.attr(name) or ""
        if name.endswith("srcset"):
            yield from (href.rstrip(",") for href in _SRCSET.findall(value))
        elif value:
            yield value
    if style := element.attr("style"):
        yield from css.hrefs(style)


def relations(element: Element) -> list[str]:
    """Return the words of the ``rel`` attribute, in lower case."""
    return (element.attr("rel") or "").lower().replace(",", " ").split()
