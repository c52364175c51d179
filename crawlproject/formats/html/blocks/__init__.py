"""Turns HTML into blocks of plain text or of Markdown.

The parser's own to_markdown() won't do. It gives no blocks, leaves a table with spans as HTML, squeezes a layout table
into one cell, runs buttons and custom elements together, and loses the text of deeply nested pages.
"""

from turbohtml import Node

from crawlproject.formats.blocks import Block
from crawlproject.formats.html.blocks import writing
from crawlproject.formats.html.blocks.reading import Reader
from crawlproject.formats.html.tree import Tree


def to_blocks(root: Node, tree: Tree, *, markdown: bool) -> list[Block]:
    """Return all the text of ``root``, hidden or not. Its links are resolved as on the page ``tree``."""
    parts = Reader(tree, markdown=markdown).read(root)
    write = writing.as_markdown if markdown else writing.as_plain_text
    return list(map(write, parts))
