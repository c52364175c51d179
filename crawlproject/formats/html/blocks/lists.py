"""Collects the items of a list, or the terms and definitions of a definition list."""

import re

from turbohtml import Element

from crawlproject.formats.html.blocks.parts import Heading, ItemList, Listing, Paragraph, Part, Table

_START = re.compile(r"\s*+(\d{1,8})(?!\d)", re.ASCII)  # Markdown's numbers have at most nine digits.


class OpenList:
    """A list that is being read. What stands between two items belongs to the first."""

    def __init__(self, element: Element) -> None:
        self.preface: list[Part] = []
        self._element = element
        self._items: list[list[Part]] = []

    def add_item(self) -> list[Part]:
        """Start an item, and return the list that takes its content."""
        self._items.append([])
        return self._items[-1]

    def close(self) -> list[Part]:
        """Return the list, or else all that its items hold, if they are sections of the page."""
        items = list(filter(None, self._items))
        if not items or self._holds_sections():
            return [*self.preface, *(part for item in items for part in item)]
        if self._element.tag == "dl":
            items = list(map(_joined_to_term, items))
        return [*self.preface, ItemList(items, self._numbers())]

    def _holds_sections(self) -> bool:
        if self._element.tag == "ol":  # Its numbers would be lost.
            return False
        kinds = (Heading, Listing, Table) if self._element.tag == "dl" else (Heading,)
        return any(isinstance(part, kinds) for item in self._items for part in item)

    def _numbers(self) -> list[int] | None:
        if self._element.tag != "ol":
            return None
        start, step = 1, 1
        if "reversed" in self._element.attrs:
            start, step = len(self._items), -1
        if written := _START.match(self._element.attr("start") or ""):
            start = int(written[1])
        return [max(0, start + step * place) for place, item in enumerate(self._items) if item]


def _joined_to_term(item: list[Part]) -> list[Part]:
    match item:
        case [Paragraph(term), Paragraph(definition), *rest]:
            return [Paragraph(term + definition), *rest]
    return item
