"""The structure of a page's text, between reading it and writing it out. No part is empty."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from crawlproject.formats.markdown.inline import Run

Line: TypeAlias = list[Run]


@dataclass(slots=True)
class Paragraph:
    lines: list[Line]


@dataclass(slots=True)
class Heading:
    level: int
    lines: list[Line]


@dataclass(slots=True)
class Listing:
    code: str
    language: str


@dataclass(slots=True)
class Quotation:
    parts: list["Part"]


@dataclass(slots=True)
class ItemList:
    items: list[list["Part"]]
    numbers: Sequence[int] | None


@dataclass(slots=True)
class Table:
    rows: list[list[list[Line]]]
    """The lines of each cell of each row."""
    has_header: bool


Part: TypeAlias = Paragraph | Heading | Listing | Quotation | ItemList | Table


def leaves(parts: Iterable[Part]) -> Iterator[Paragraph | Heading | Listing | Table]:
    """Yield the parts, with what lists and quotations hold in their place."""
    for part in parts:
        if isinstance(part, Quotation):
            yield from leaves(part.parts)
        elif isinstance(part, ItemList):
            for item in part.items:
                yield from leaves(item)
        else:
            yield part


def words(lines: Iterable[Line]) -> str:
    """Return the text of some lines as one line, without pictures."""
    texts = ["".join([run.text for run in line if not run.picture]) for line in lines]
    return " ".join(" ".join(texts).split())
