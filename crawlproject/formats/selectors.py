"""Cutting the elements that CSS selectors match out of a page, in near-linear time.

XPath engines take quadratic time for siblings and deep nesting, so each part of a selector is matched here against all
elements at once. The tree is a plain reading of the tags, with the end tags that HTML lets authors leave out.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import cssselect
from cssselect import parser

from crawlproject.formats import tags

_VOID = frozenset("area base br col embed hr img input link meta param source track wbr".split())  # noqa: SIM905
_BLOCKS = "address article aside blockquote details div dl fieldset figure footer form h1 h2 h3 h4 h5 h6 header hr "
_BLOCKS += "main menu nav ol p pre section table ul"
# For a start tag: the open elements that it ends, and those beyond which it doesn't look (HTML §13.1.2.4).
_ENDS = {
    **dict.fromkeys(_BLOCKS.split(), (("p",), ("td", "th", "button"))),
    **dict.fromkeys(("dt", "dd"), (("dt", "dd"), ("dl",))),
    **dict.fromkeys(("td", "th"), (("td", "th"), ("table",))),
    **dict.fromkeys(("tbody", "tfoot"), (("thead", "tbody"), ("table",))),
    "tr": (("tr",), ("table",)),
    "li": (("li",), ("ul", "ol", "menu")),
    "option": (("option",), ("select",)),
    "a": (("a",), ("td", "th")),
    "body": (("head",), ()),
}
_OPERATORS: dict[str, Callable[[str, str], bool]] = {
    "exists": lambda value, wanted: True,
    "=": str.__eq__,
    "~=": lambda value, wanted: wanted in value.split(),
    "|=": lambda value, wanted: f"{value}-".startswith(f"{wanted}-"),
    "^=": lambda value, wanted: bool(wanted) and value.startswith(wanted),
    "$=": lambda value, wanted: bool(wanted) and value.endswith(wanted),
    "*=": lambda value, wanted: bool(wanted) and wanted in value,
}
_RAW = {name: re.compile(rf"</{name}[^<>]*+>?|\Z", re.IGNORECASE) for name in ("script", "style", "title", "textarea")}
_TAG = re.compile(
    r"""<(?:!--.*?(?:-->|\Z)|(/?[A-Za-z][^\s/>]*+)((?:(?>[^>=]++|=\s*+(?>"[^"]*+"?|'[^']*+'?)?))*+)>?)""", re.DOTALL
)
_POSITION = re.compile(r"(?:first|last|nth|nth-last)-(?:child|of-type)")


@dataclass
class _Element:
    name: str
    written: str
    start: int
    end: int
    parent: int
    previous: int = -1

    @cached_property
    def attributes(self) -> dict[str, str]:
        return tags.attributes(self.written)


def check(css: str) -> None:
    """Raise ValueError, with the reason, for a selector that :func:`without` cannot use."""
    try:
        for tree in _parse(css):
            _select(tree, [])
    except (cssselect.SelectorError, ValueError, RecursionError) as error:
        raise ValueError(f"{css!r} is not a usable CSS selector: {error}") from None


def without(markup: str, selectors: Iterable[str]) -> str:
    """The markup without the matching elements. A selector that fails :func:`check` matches nothing."""
    elements = _elements(markup)
    found: set[int] = set()
    for css in selectors:
        try:
            found = found.union(*(_select(tree, elements) for tree in _parse(css)))
        except (cssselect.SelectorError, ValueError, RecursionError):
            continue
    kept, position = [], 0
    for element in (elements[n] for n in sorted(found)):
        if element.start >= position:
            # A block still parts the text around it.
            kept += [markup[position : element.start], "<br>" if "p" in _ENDS.get(element.name, [()])[0] else ""]
            position = element.end
    return "".join([*kept, markup[position:]])


@lru_cache(256)
def _parse(css: str) -> list[Any]:
    if not css.strip():
        raise ValueError("it is empty")
    parsed = cssselect.parse(css)
    if any(selector.pseudo_element for selector in parsed):
        raise ValueError("it must select whole elements, so leave out the part from '::'")
    return [selector.parsed_tree for selector in parsed]


def _elements(markup: str) -> list[_Element]:
    elements: list[_Element] = []
    stack: list[int] = []
    opened: dict[str, list[int]] = {}
    last_child: dict[int, int] = {}

    def innermost(names: Iterable[str]) -> int:
        return max((opened[name][-1] for name in names if opened.get(name)), default=-1)

    def close(n: int, inner_end: int, end: int) -> None:
        while stack and stack[-1] >= n:
            element = elements[stack.pop()]
            element.end = inner_end
            opened[element.name].pop()
        elements[n].end = end

    def add(name: str, written: str, start: int) -> int:
        n, parent = len(elements), stack[-1] if stack else -1
        elements.append(_Element(name, written, start, len(markup), parent, last_child.get(parent, -1)))
        last_child[parent] = n
        stack.append(n)
        opened.setdefault(name, []).append(n)
        return n

    for name, written, start, end in _tags(markup):
        if name[0] == "/":
            if (n := innermost([name[1:]])) >= 0:
                close(n, start, end)
            continue
        if name in _ENDS and (n := innermost(_ENDS[name][0])) > innermost(_ENDS[name][1]):
            close(n, start, start)
        if name == "tr" and stack and elements[stack[-1]].name == "table":
            add("tbody", "", start)  # as browsers do, from which selectors are copied
        n = add(name, written, start)
        if name in _VOID or name in _RAW or (written.endswith("/") and name not in _ENDS):
            close(n, end, end)
    return elements


def _tags(markup: str) -> Iterable[tuple[str, str, int, int]]:
    """Each tag's name, attributes, start and end. An element of raw text is one tag."""
    position = 0
    while match := _TAG.search(markup, position):
        position = match.end()
        if name := (match[1] or "").lower():
            if name in _RAW and not match[2].endswith("/") and (end := _RAW[name].search(markup, position)):
                position = end.end()
            yield name, match[2], match.start(), position


def _select(node: Any, elements: Sequence[_Element]) -> set[int]:
    if isinstance(node, parser.Element):
        name = (node.element or "").lower()
        return {n for n, element in enumerate(elements) if name in ("", element.name)}
    found = _select(node.selector, elements)
    if isinstance(node, parser.Class | parser.Hash | parser.Attrib):
        if isinstance(node, parser.Attrib):
            name, operator, wanted = node.attrib.lower(), node.operator, node.value and node.value.value
        else:
            name, operator, wanted = (
                ("id", "=", node.id) if isinstance(node, parser.Hash) else ("class", "~=", node.class_name)
            )
        if operator not in _OPERATORS:
            raise ValueError(f"{operator} is not supported")
        fold = str.lower if getattr(node, "flag", None) == "i" else str
        values = ((n, elements[n].attributes.get(name)) for n in found if name in elements[n].written.lower())
        return {n for n, value in values if value is not None and _OPERATORS[operator](fold(value), fold(wanted or ""))}
    if isinstance(node, parser.CombinedSelector):
        return _related(found, node.combinator, elements) & _select(node.subselector, elements)
    if isinstance(node, parser.Negation):
        return found - _select(node.subselector, elements)
    if isinstance(node, parser.Matching | parser.SpecificityAdjustment):
        return found & set().union(*(_select(choice, elements) for choice in node.selector_list))
    name = node.ident if isinstance(node, parser.Pseudo) else getattr(node, "name", "has")
    if not _POSITION.fullmatch(name) or name.startswith("nth") != isinstance(node, parser.Function):
        raise ValueError(f":{name} is not supported")
    step, first = parser.parse_series(node.arguments) if isinstance(node, parser.Function) else (0, 1)
    return found & _placed(name, step, first, elements)


def _related(found: set[int], combinator: str, elements: Sequence[_Element]) -> set[int]:
    related: set[int] = set()
    for n, element in enumerate(elements):
        other = element.parent if combinator in " >" else element.previous
        if other in found or (combinator in " ~" and other in related):
            related.add(n)
    return related


def _placed(name: str, step: int, first: int, elements: Sequence[_Element]) -> set[int]:
    counts: Counter[tuple[int, str]] = Counter()
    placed = set()
    for n in range(len(elements))[:: -1 if "last" in name else 1]:
        family = elements[n].parent, elements[n].name if name.endswith("type") else ""
        counts[family] += 1
        beyond = counts[family] - first
        if beyond == 0 or (step and beyond % step == 0 and beyond // step > 0):
            placed.add(n)
    return placed
