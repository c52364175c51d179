"""Gives the absolute addresses of links and pictures, where they are safe to pass on."""

from turbohtml import Element

from crawlproject.formats import passwords, urls
from crawlproject.formats.html import links
from crawlproject.formats.html.tree import Tree

MAX_ADDRESS = 2_048  # A link around many paragraphs is repeated in each.

_OTHER_SCHEMES = ("mailto:", "tel:", "ftp://")
_SOURCES = ("data-src", "data-lazy-src", "data-original", "src")  # A lazy picture's src is a placeholder.


def of_link(href: str, tree: Tree) -> str:
    """Return where a link leads, without credentials, or "" if it leads nowhere or runs a script."""
    if len(href) > MAX_ADDRESS:
        return ""
    address = tree.address(href)
    if address is None:
        address = urls.resolve(href, tree.base) or ""
        return passwords.redact_start(address) if address.startswith(_OTHER_SCHEMES) else ""
    if fragment := href.partition("#")[2].strip():
        if tree.own_route and address == tree.own_address and links.is_anchor(href):
            fragment = f"{tree.own_route[1:]}#{fragment}"
        address = urls.resolve(f"#{fragment}", address) or address
    return passwords.redact_nested(address)


def of_picture(picture: Element, tree: Tree) -> str:
    """Return a picture's web address, or "" if it has none or only counts visitors."""
    if picture.attr("width") in ("0", "1") and picture.attr("height") in ("0", "1"):
        return ""
    sources = [picture.attr(name) or "" for name in _SOURCES]
    sources += [candidate.rstrip(",") for candidate in (picture.attr("srcset") or "").split(maxsplit=1)[:1]]
    for source in filter(str.strip, sources):
        if (address := of_link(source, tree)).startswith("http"):
            return address
    return ""
