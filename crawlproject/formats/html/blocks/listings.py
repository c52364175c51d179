"""Reads code as it is written, without the line numbers and buttons that highlighters add."""

import re
from itertools import islice

from turbohtml import Element, Node, Text

from crawlproject.formats.html.blocks import tags
from crawlproject.formats.html.blocks.parts import Listing

_NUMBERS_CLASS = re.compile(r"(?<![^\s_-])(?:line-?(?:nos?|nums?|numbers?)|lnt?|gutter|nums|blob-num)(?![^\s_-])", re.I)
_NUMBERS = re.compile(r"[\d\s]*+")
_LINE_CLASS = re.compile(r"(?<!\S)(?:code-|token-)?line(?!\S)")
_CODE_CELL = "td.blob-code, td.hljs-ln-code"  # of tables with a row for each line
_NAME = r"([a-z][\w+#.-]{0,29})(?![\w+#.-])"
_LANGUAGE_CLASS = re.compile(
    rf"(?<!\S)(?:language-|lang-|highlight-(?:source-|text-)?|brush:\s*+|sourceCode\s++(?!sourceCode)){_NAME}", re.I
)
_NO_LANGUAGE = frozenset({"default", "none", "nohighlight", "plain", "plaintext", "text", "undefined"})
_WRAPPERS = 5  # Sphinx and Jekyll name the language on an element around the listing, and around its table.


def read(element: Element) -> Listing | None:
    """Return the code in an element, unless it is blank."""
    lines = tags.printable(_text(element)).replace("\xa0", " ").rstrip().split("\n")
    first = next((number for number, line in enumerate(lines) if line.strip()), None)
    if first is None:
        return None
    return Listing("\n".join(lines[first:]), _language(element))


def code_in_table(table: Element) -> Element | None:
    """Return the element with the code, if a table only sets line numbers beside it."""
    cells = list(islice(table.iter_elements(("td", "th")), 3))
    if len(cells) < 2:
        return None
    numbers, code = cells[:2]
    if code.matches(_CODE_CELL):
        return table
    if len(cells) > 2 or not _NUMBERS.fullmatch(numbers.text):
        return None
    if _are_line_numbers(numbers) or (numbers.select_one("pre") and code.select_one("pre")):
        return code
    return None


def is_listing(code: Element) -> bool:
    """Tell whether a <code> without a <pre> around it is a highlighted block all the same."""
    return bool(_named_language(code)) and "\n" in code.text.strip()


def _text(root: Element) -> str:
    texts = ["\n"]
    has_line_ended = False
    opened = [(iter(root), False)]  # each ancestor's remaining children, and whether it is a line
    while opened:
        node = next(opened[-1][0], None)
        if node is None:
            has_line_ended |= opened.pop()[1]
        elif type(node) is Text and (text := node.data):
            if has_line_ended and text[0] != "\n" and texts[-1][-1] != "\n":
                texts.append("\n")
            texts.append(text)
            has_line_ended = False
        elif type(node) is Element and not _is_added(node):
            is_line = _is_line(node)
            if is_line and texts[-1][-1] != "\n":
                texts.append("\n")
            if node.tag == "br":
                texts.append("\n")
            opened.append((iter(node), is_line))
    return "".join(texts)


def _is_line(element: Element) -> bool:
    return element.tag in tags.BLOCKS or bool(_LINE_CLASS.search(element.attr("class") or ""))


def _is_added(element: Element) -> bool:
    return element.tag in tags.UNSEEN or element.tag == "button" or _are_line_numbers(element)


def _are_line_numbers(element: Element) -> bool:
    # Prism gives the class "line-numbers" to the code itself.
    if element.tag == "code" or not _NUMBERS_CLASS.search(element.attr("class") or ""):
        return False
    return all(map(_NUMBERS.fullmatch, element.strings))


def _language(element: Element) -> str:
    inner = islice(element.iter_elements(("pre", "code")), 2)
    named = map(_named_language, [*inner, element, *islice(element.ancestors, _WRAPPERS)])
    language = next(filter(None, named), "").lower()
    return "" if language in _NO_LANGUAGE else language


def _named_language(node: Node) -> str:
    if type(node) is not Element:
        return ""
    name = node.attr("data-lang") or node.attr("data-language") or ""
    found = re.fullmatch(_NAME, name, re.IGNORECASE) or _LANGUAGE_CLASS.search(node.attr("class") or "")
    return found[1] if found else ""
