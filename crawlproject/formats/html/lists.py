"""Finds short lists of links, such as "Recently viewed", in a way that finds them again on a site's other pages."""

from collections.abc import Collection, Iterator, Mapping
from itertools import islice, takewhile
from typing import NamedTuple
from zlib import crc32

import turbohtml
from turbohtml import Element, Text

from crawlproject.formats.html import elements
from crawlproject.formats.html.tree import Tree

MAX_LINKS = 64
MAX_ELEMENTS = 1_000
MAX_WORDS = 16
"""Of a list's own, outside its entries. Anything with more is prose."""
MAX_ENTRY_DEPTH = 5
MAX_PARENTS = 12
MAX_FRAMES = 2
"""So many elements around a list may hold its heading."""
MAX_TRIED = 100
"""Of a page's links, to look for a list around them."""


class Place(NamedTuple):
    """Where a list stands in a site's pages. It is stored, so text is kept only as a checksum."""

    parents: str
    """The tags of the elements around it, from the nearest."""
    tag: str
    name: str
    """Its id and classes."""
    entry: str
    """The tag and classes that its entries share, if they do. An entry may have text beside its link."""
    first_word: int
    """Of its own, as in "Trace:". It tells the list from other elements that have no name."""


class LinkList(NamedTuple):
    place: Place
    targets: frozenset[str]
    """Without the page's own address."""
    headings: frozenset[int]
    """Checksums of its own words, and of those of its frames."""


Headings = Mapping[Place, Collection[int]]
"""Lists by their places, each with the checksums of its usual headings."""


def around(tree: Tree, addresses: Collection[str]) -> Iterator[LinkList]:
    """Yield the lists of two pages or more that link to one of these."""
    seen = set()
    for link in islice((link for link in tree.links if _target(tree, link) in addresses), MAX_TRIED):
        parents = takewhile(_is_small, islice(_parents(link), MAX_ENTRY_DEPTH))
        element = next((parent for parent in parents if len(_targets(tree, parent)) >= 2), None)
        if element is None or element in seen:
            continue
        seen.add(element)
        kinds = {_kind(child) for child in element if isinstance(child, Element) and _targets(tree, child)}
        entry = kinds.pop() if len(kinds) == 1 else ""
        if (place := _place(element, entry)) is not None:
            headings = (_checksum(_words(frame, element, entry)) for frame in _frames(element))
            yield LinkList(place, _targets(tree, element), frozenset(headings))


def targets_at(tree: Tree, place: Place) -> frozenset[str]:
    """Return where the links at a place lead, other than to the page itself."""
    return frozenset().union(*(_targets(tree, element) for element in _find(tree.root, place)))


def remove(root: turbohtml.Document, headings: Headings) -> None:
    """Take the entries out of the lists at these places.

    A list's own words stay, unless they are one of its usual ``headings``, which a site leaves out with an empty list.
    """
    for place, usual in headings.items():
        for element in _find(root, place):
            frames = [frame for frame in _frames(element) if _checksum(_words(frame, element, place.entry)) in usual]
            rest = Element("p")
            if frames:
                frames[-1].replace_with(rest)
            else:
                rest.set_text(" ".join(_words(element, element, place.entry)))
                element.replace_with(rest)


def _find(root: turbohtml.Document, place: Place) -> list[Element]:
    named = (element for element in root.iter_elements(place.tag) if _name(element) == place.name)
    return [element for element in named if _is_small(element) and _place(element, place.entry) == place]


def _place(element: Element, entry: str) -> Place | None:
    words = _words(element, element, entry)
    if len(words) > MAX_WORDS:
        return None
    parents = " ".join(parent.tag for parent in islice(_parents(element), MAX_PARENTS))
    return Place(parents, element.tag, _name(element), entry, _checksum(words[:1]))


def _frames(element: Element) -> Iterator[Element]:
    """Yield a list, and the elements around it that have no other links."""
    yield element
    for parent in islice(_parents(element), MAX_FRAMES):
        if not _is_small(parent) or len(_links(parent)) > len(_links(element)):
            return
        yield parent


def _words(frame: Element, the_list: Element, entry: str) -> list[str]:
    """Return a frame's words and pictures, without the list's entries and the signs between them."""
    words, stack = [], list(frame)[::-1]
    while stack:
        node = stack.pop()
        if isinstance(node, Text):
            words += [word for word in node.data.split() if any(map(str.isalnum, word))]
        elif isinstance(node, Element) and _links(node)[:1] != [node]:
            if node.parent == the_list and _kind(node) == entry and _links(node):
                continue
            if node.tag in elements.PICTURES:
                words.append(elements.source(node))
            stack += list(node)[::-1]
    return words


def _parents(element: Element) -> Iterator[Element]:
    return (node for node in element.ancestors if isinstance(node, Element) and node.tag not in ("body", "html"))


def _is_small(element: Element) -> bool:
    return next(islice(element.iter_elements(), MAX_ELEMENTS, None), None) is None and len(_links(element)) <= MAX_LINKS


def _links(element: Element) -> list[Element]:
    return [link for link in element.iter_elements("a", include_self=True) if link.attr("href") is not None]


def _target(tree: Tree, link: Element) -> str | None:
    href = link.attr("href") if link.tag == "a" else None
    address = None if href is None else tree.address(href)
    return None if address == tree.own_address else address


def _targets(tree: Tree, element: Element) -> frozenset[str]:
    return frozenset(filter(None, (_target(tree, link) for link in _links(element))))


def _name(element: Element) -> str:
    return f"{element.attr('id') or ''}.{element.attr('class') or ''}"


def _kind(element: Element) -> str:
    return f"{element.tag}.{element.attr('class') or ''}"


def _checksum(words: list[str]) -> int:
    return crc32(" ".join(words).encode(errors="replace"))
