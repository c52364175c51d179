"""Walks a tree once, and gives its headings, paragraphs, lists, tables, listings and quotations."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from turbohtml import Element, Node, Text

from crawlproject.formats.html import elements
from crawlproject.formats.html.blocks import addresses, boundaries, listings, tags
from crawlproject.formats.html.blocks.lists import OpenList
from crawlproject.formats.html.blocks.paragraphs import OpenParagraph
from crawlproject.formats.html.blocks.parts import Heading, Paragraph, Part, Quotation, words
from crawlproject.formats.html.blocks.tables import OpenTable
from crawlproject.formats.html.tree import Tree
from crawlproject.formats.markdown.inline import CODE, EMPHASIS, STRONG, STRUCK, Marks, Run, is_link

MAX_NESTING = 8
"""Deeper lists and quotations continue at this level. Markdown parsers drop what is nested much deeper."""
MAX_HEADING = 300
"""A heading of several blocks and more characters lacks its end tag, and only its first block counts."""

_MARKS = {
    **dict.fromkeys(("b", "strong"), STRONG),
    **dict.fromkeys(("i", "em"), EMPHASIS),
    **dict.fromkeys(("s", "del", "strike"), STRUCK),
}
_PERMALINKS = frozenset("¶#§🔗⚓\uf0c1")

_Children: TypeAlias = Iterator[Node]


class Reader:
    """Reads one tree.

    Each kind of element has a generator, which does what the start tag calls for, yields the children that are to be
    read, and then does what the end tag calls for. The generators are stacked, so depth needs no recursion.
    """

    def __init__(self, tree: Tree, *, markdown: bool) -> None:
        self._tree = tree
        self._is_markdown = markdown
        self._paragraph = OpenParagraph()
        self._parts: list[Part] = []  # of the innermost item, cell, quotation or heading, or else of the page
        self._container: OpenList | OpenTable | None = None
        self._table: OpenTable | None = None
        self._marks: Marks = ()
        self._nesting = 0
        self._is_in_code = False
        self._is_in_heading = False

    def read(self, root: Node) -> list[Part]:
        stack = [iter([root]) if type(root) is Element else iter(root)]
        add_text, generator_of = self._paragraph.add_text, _GENERATORS.get
        while stack:
            for node in stack[-1]:
                if type(node) is Text:
                    add_text(node.data, self._marks)
                elif type(node) is Element:
                    stack.append(generator_of(node.tag, Reader._inline)(self, node))
                    break
            else:
                stack.pop()
        self._end_paragraph()
        return self._parts

    def _end_paragraph(self) -> None:
        if paragraph := self._paragraph.take():
            self._parts.append(paragraph)

    # Within a line

    def _inline(self, element: Element) -> _Children:
        if self._is_in_code:  # A highlighter's tokens are not words.
            yield from element
            return
        opened = self._paragraph.opened
        opened.append(element)
        yield from element
        if not opened:
            self._paragraph.closed.append(element)
        elif element.tag in boundaries.INLINE and opened[-1] is element:  # It was empty.
            opened.pop()

    def _marked(self, children: _Children, mark: str) -> _Children:
        outer = self._marks
        if mark and self._is_markdown and mark not in outer and not self._is_in_code:
            self._marks = (*outer, mark)
        yield from children
        self._marks = outer

    def _emphasis(self, element: Element) -> _Children:
        return self._marked(self._inline(element), _MARKS[element.tag])

    def _span(self, element: Element) -> _Children:
        # KaTeX draws each formula a second time, after its MathML.
        return iter(()) if element.attr("class") == "katex-html" else self._inline(element)

    def _link(self, element: Element) -> _Children:
        href = element.attr("href")
        if href is None:
            return self._inline(element)
        if "#" in href and len(element) == 1 and element.text.strip() in _PERMALINKS:
            return iter(())
        leads_to_itself = self._is_in_heading and href.startswith("#")
        if not self._is_markdown or leads_to_itself or any(map(is_link, self._marks)):
            return self._inline(element)
        return self._marked(self._inline(element), addresses.of_link(href, self._tree))

    def _code(self, element: Element) -> _Children:
        if self._is_in_code:
            yield from element
        elif listings.is_listing(element):
            yield from self._listing(element)
        else:
            outer = self._marks
            self._paragraph.opened.append(element)
            self._marks, self._is_in_code = (*outer, CODE), True
            yield from element
            self._marks, self._is_in_code = outer, False
            self._paragraph.closed.append(element)

    def _formula(self, element: Element) -> _Children:
        """Give a formula's TeX as code, since its symbols alone do not say what is raised or divided."""
        tex = element.attr("alttext")
        if not tex and (annotation := element.select_one('annotation[encoding="application/x-tex"]')):
            tex = annotation.text
        if not tex:
            yield from self._inline(element)
            return
        self._paragraph.opened.append(element)
        self._paragraph.add_text(tex, (*self._marks, CODE))
        self._paragraph.closed.append(element)

    def _quoted(self, element: Element) -> _Children:
        self._paragraph.add_text("“", self._marks)
        yield from element
        self._paragraph.add_text("”", self._marks)

    def _picture(self, element: Element) -> _Children:
        if self._is_markdown and not self._is_in_code and (address := addresses.of_picture(element, self._tree)):
            self._paragraph.add_picture(Run(elements.clean(element.attr("alt") or ""), self._marks, address))
        return self._unseen(element)

    def _unseen(self, element: Element) -> _Children:
        if element.tag == "template" and element.attr("shadowrootmode") is not None:
            return (node for content in element for node in content)
        if element.tag not in ("script", "style", "template", "rp", "rt"):  # The others take up room.
            self._paragraph.opened.append(element)
        return iter(())

    def _break(self, element: Element) -> _Children:
        if not self._paragraph.end_line():
            self._end_paragraph()
        return iter(())

    # Blocks

    def _block(self, element: Element) -> _Children:
        self._end_paragraph()
        yield from element
        self._end_paragraph()

    def _into(self, parts: list[Part], element: Element, container: OpenList | OpenTable | None) -> _Children:
        """Read an element's content into a list of its own."""
        self._end_paragraph()
        outer = self._parts, self._container
        self._parts, self._container = parts, container
        yield from element
        self._end_paragraph()
        self._parts, self._container = outer

    def _heading(self, element: Element) -> _Children:
        if self._is_in_heading:
            yield from self._block(element)
            return
        parts: list[Part] = []
        self._is_in_heading = True
        yield from self._into(parts, element, None)
        self._is_in_heading = False
        self._parts += _with_heading(parts, int(element.tag[1]))

    def _quotation(self, element: Element) -> _Children:
        if self._nesting >= MAX_NESTING:
            yield from self._block(element)
            return
        parts: list[Part] = []
        self._nesting += 1
        yield from self._into(parts, element, None)
        self._nesting -= 1
        if parts:
            self._parts.append(Quotation(parts))

    def _listing(self, element: Element) -> _Children:
        self._end_paragraph()
        if listing := listings.read(element):
            self._parts.append(listing)
        return iter(())

    def _list(self, element: Element) -> _Children:
        if self._nesting >= MAX_NESTING:
            yield from self._block(element)
            return
        opened = OpenList(element)
        self._nesting += 1
        yield from self._into(opened.preface, element, opened)
        self._nesting -= 1
        self._parts += opened.close()

    def _item(self, element: Element) -> _Children:
        self._end_paragraph()
        if isinstance(self._container, OpenList):
            self._parts = self._container.add_item()
        return self._block(element)

    def _term(self, element: Element) -> _Children:
        return self._marked(self._item(element), STRONG)

    def _table_or_listing(self, element: Element) -> _Children:
        outer = self._table
        if outer:
            outer.is_layout = True
        if code := listings.code_in_table(element):
            yield from self._listing(code)
            return
        self._table = opened = OpenTable(element)
        yield from self._into(opened.caption, element, opened)
        self._table = outer
        self._parts += opened.close()

    def _table_part(self, element: Element) -> _Children:
        self._end_paragraph()
        if isinstance(self._container, OpenTable):
            if element.tag == "tr":
                self._container.add_row()
            elif element.tag == "caption":
                self._parts = self._container.caption
            else:
                self._parts = self._container.add_cell(element)
        return self._block(element)


def _with_heading(parts: list[Part], level: int) -> list[Part]:
    """Return what a heading element holds, with its first paragraphs as the heading."""
    paragraphs = [part for part in parts if isinstance(part, Paragraph)]
    lines = [line for paragraph in paragraphs for line in paragraph.lines]
    if len(paragraphs) == len(parts) and 0 < len(words(lines)) <= MAX_HEADING:
        return [Heading(level, lines)]
    if parts and isinstance(parts[0], Paragraph) and words(parts[0].lines):
        return [Heading(level, parts[0].lines), *parts[1:]]
    return parts


_GENERATORS: dict[str, Callable[[Reader, Element], _Children]] = {
    **dict.fromkeys(tags.BLOCKS, Reader._block),
    # A reading above its characters would cut their word apart.
    **dict.fromkeys((*tags.UNSEEN, "rp", "rt"), Reader._unseen),
    **dict.fromkeys(_MARKS, Reader._emphasis),
    **dict.fromkeys(("code", "kbd", "samp", "tt"), Reader._code),
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), Reader._heading),
    **dict.fromkeys(("pre", "listing", "plaintext", "xmp"), Reader._listing),
    **dict.fromkeys(("ul", "ol", "dl", "menu", "dir"), Reader._list),
    **dict.fromkeys(("caption", "tr", "td", "th"), Reader._table_part),
    "a": Reader._link,
    "blockquote": Reader._quotation,
    "br": Reader._break,
    "dt": Reader._term,
    "img": Reader._picture,
    "li": Reader._item,
    "math": Reader._formula,
    "q": Reader._quoted,
    "span": Reader._span,
    "table": Reader._table_or_listing,
}
