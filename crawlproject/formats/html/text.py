"""Turns a tree into text, with a line for each block, such as a paragraph or a table row.

The parser's own to_text() won't do: it pads tables, hides titles and templates, and runs unknown elements together.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import turbohtml
from turbohtml import Element, Node, Text
from turbohtml.clean import collapse_whitespace_node
from turbohtml.transform import Transform

Marks = tuple[bytes, bytes] | None
"""What stands for an element's start tag and end tag, or None to leave out the whole element.

The bytes from 0xF8 up make good marks, since UTF-8 never uses them.
"""

BREAK = b"\xff"
BLOCK, INLINE = (BREAK, BREAK), (b"", b"")
_INLINE_TAGS = (
    "a abbr acronym area b base bdi bdo big cite code data del dfn em font i ins kbd mark meta nobr q s samp small "
    "span strike strong sub sup time tspan tt u var wbr"
)
#: Any other element is a block, whatever its name.
MARKS: Mapping[str, Marks] = {
    **dict.fromkeys(_INLINE_TAGS.split(), INLINE),
    "script": None,
    "style": None,
    # Cells stay with their row, and a definition with its term: swapping two prices makes another page.
    "td": (b" ", b""),
    "th": (b" ", b""),
    "dt": (BREAK, b""),
    "dd": (b" ", BREAK),
}


class Renderer:
    """Replaces tags by marks. ``changes`` holds those that differ from :data:`MARKS`."""

    def __init__(self, changes: Mapping[str, Marks]) -> None:
        self._marks = {
            tag: marks and (_as_text(marks[0]), _as_text(marks[1]))
            for tag, marks in {"*": BLOCK, **MARKS, **changes}.items()
        }
        self._transform = Transform(_stylesheet(self._marks))

    def lines(self, root: turbohtml.Document) -> bytes:
        """Return a tree's text in UTF-8, with a line for each block, and with its white space collapsed."""
        try:
            text = self._transform(root)  # one pass in C, which takes half the time of strings()
        except RecursionError:  # XSLT stops at 400 levels.
            text = "".join(self.strings(root))
        text = collapse_whitespace_node(Element("p", children=[Text(text.replace("\xa0", " "))])).text
        return b"\n".join(split(text.encode(errors="surrogateescape"), BREAK))

    def lines_of(self, blocks: Iterable[Element]) -> bytes:
        """Return the lines that a few block-level elements have among :meth:`lines`."""
        marked = _as_text(BREAK).join(["".join(self.strings(block)) for block in blocks]).replace("\xa0", " ")
        return b"\n".join(split(b" ".join(marked.encode(errors="surrogateescape").split()), BREAK))

    def strings(self, root: Node) -> Iterator[str]:
        """Yield the texts and marks below a node one by one. A mark's bytes from 0x80 up are lone surrogates."""
        opened = [(iter(root), "")]  # each ancestor's remaining children, and its end mark
        while opened:
            node = next(opened[-1][0], None)
            if node is None:
                yield opened.pop()[1]
            elif type(node) is Text:
                yield node.data
            elif type(node) is not Element:  # a comment, or the content of a template
                opened.append((iter(node), ""))
            elif marks := self._marks.get(node.tag, self._marks["*"]):
                yield marks[0]
                opened.append((iter(node), marks[1]))


def split(text: bytes, separator: bytes = b"\n") -> list[bytes]:
    """Return the parts that are not empty, without the spaces around them."""
    return list(filter(None, map(bytes.strip, text.split(separator))))


def _as_text(mark: bytes) -> str:
    return mark.decode(errors="surrogateescape")


def _stylesheet(marks_by_tag: Mapping[str, tuple[str, str] | None]) -> Element:
    """Return the XSLT that writes these marks. It is built as a tree, since XML's syntax cannot hold them."""
    tags = defaultdict(list)
    for tag, marks in marks_by_tag.items():
        tags[marks].append(tag)
    sheet = Element("xsl:stylesheet", {"version": "1.0", "xmlns:xsl": "http://www.w3.org/1999/XSL/Transform"})
    sheet.append(Element("xsl:output", {"method": "text"}))
    for marks, names in tags.items():
        template = Element("xsl:template", {"match": "|".join(names)})
        if marks:
            start, end = ([Element("xsl:text", children=[Text(mark)])] if mark else [] for mark in marks)
            template.extend([*start, Element("xsl:apply-templates"), *end])
        sheet.append(template)
    return sheet
