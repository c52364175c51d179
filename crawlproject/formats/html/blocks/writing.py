"""Writes the parts of a page as plain text or as Markdown."""

from itertools import pairwise

from crawlproject.formats import markdown
from crawlproject.formats.blocks import Block, BlockKind
from crawlproject.formats.html.blocks.parts import Heading, ItemList, Listing, Paragraph, Part, Quotation, Table, words


def as_plain_text(part: Part) -> Block:
    """Return a part with a line for each list item and table row, and with tabs between cells."""
    match part:
        case Paragraph(lines):
            return Block(BlockKind.PARAGRAPH, "\n".join([words([line]) for line in lines]))
        case Heading(level, lines):
            text = words(lines)
            return Block(BlockKind.HEADING, text, level, text)
        case Listing(code):
            return Block(BlockKind.CODE, code)
        case Quotation(parts):
            return Block(BlockKind.QUOTE, "\n\n".join(as_plain_text(part).text for part in parts))
        case ItemList(items):
            return Block(BlockKind.LIST, "\n".join(as_plain_text(part).text for item in items for part in item))
        case Table(rows):
            return Block(BlockKind.TABLE, "\n".join("\t".join(map(words, row)).rstrip() for row in rows))


def as_markdown(part: Part) -> Block:
    match part:
        case Paragraph(lines):
            return Block(BlockKind.PARAGRAPH, markdown.paragraph(lines))
        case Heading(level, lines):
            return Block(BlockKind.HEADING, markdown.heading(level, lines), level, words(lines))
        case Listing(code, language):
            return Block(BlockKind.CODE, markdown.fenced(code, language))
        case Quotation(parts):
            return Block(BlockKind.QUOTE, markdown.quotation(_joined(parts)))
        case ItemList(items, numbers):
            markers = ["-"] * len(items) if numbers is None else [f"{number}." for number in numbers]
            return Block(BlockKind.LIST, "\n".join(map(markdown.item, markers, map(_joined, items))))
        case Table(rows, has_header):
            return Block(BlockKind.TABLE, markdown.table(rows, has_header=has_header))


def _joined(parts: list[Part]) -> str:
    """Return the Markdown of the parts of an item or a quotation."""
    texts = [as_markdown(parts[0]).text]
    for before, part in pairwise(parts):
        # Only a list with bullets, or one that starts at 1, may follow a paragraph at once (CommonMark §5.2).
        is_tight = isinstance(before, Paragraph) and isinstance(part, ItemList) and (part.numbers or [1])[0] == 1
        texts += ["\n" if is_tight else "\n\n", as_markdown(part).text]
    return "".join(texts)
