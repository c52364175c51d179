"""Cuts a page into tags, comments and text, each with the element that it is in.

The nesting is an estimate. It names the element in a message; whether the syntax is at fault is the parser's to say.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from crawlproject.formats.markup.syntax import ATTRIBUTES, COMMENT_PATTERN, NAME_PATTERN, raw_text

MAX_DEPTH = 512  # as in Chromium
MAX_TOKENS = 300_000
MAX_WORK = 12_000_000  # the sum of the tokens' depths, since each may look through all that is open
MAX_ATTRIBUTES = 500  # The parser compares each with all before it.
TANGLED = "it is too tangled to parse in time"
TEXT, COMMENT, RAW = "#text", "#comment", "#raw"


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


VOID = _names("area base basefont bgsound br col embed frame hr img input keygen link meta param source track wbr")
OPTIONAL_END = _names(
    "html head body p li dt dd option optgroup rb rt rtc rp caption colgroup thead tbody tfoot tr td th"
)
_HOLDS_HTML = _names("foreignobject desc title mi mo mn ms mtext annotation-xml")
_SCOPES = _names("table td th caption template object button foreignobject")
_BLOCKS = _names(
    "address article aside blockquote center details dialog div dl fieldset figcaption figure footer form "
    "h1 h2 h3 h4 h5 h6 header hgroup hr main menu nav ol p pre search section table ul"
)
# A start tag, to the open elements that it ends and those that shield them.
_ENDS = {
    name: (_names(ended), _SCOPES - _names(ended) - _names(passed) | _names(shields))
    for names, ended, passed, shields in [
        (" ".join(_BLOCKS), "p", "", " ".join(_BLOCKS - {"p"})),
        ("li", "li", "", "ul ol menu"),
        ("dt dd", "dt dd", "", "dl"),
        ("td th", "td th", "", "tr"),
        ("tr", "tr", "td th", ""),
        ("thead tbody tfoot", "thead tbody tfoot caption colgroup", "td th", ""),
        ("option", "option", "", "select datalist optgroup"),
        ("optgroup", "optgroup", "", "select"),
        ("rb rt rp", "rb rt rp", "", "ruby"),
        ("body", "head", "", ""),
    ]
    for name in names.split()
}
_TOKEN = re.compile(rf"<(?:(/?{NAME_PATTERN})({ATTRIBUTES})>?|({COMMENT_PATTERN}|/[^>]*+>?))|[^<]++|<")
_CDATA = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)", re.DOTALL)
_RAW_NAMES = _names("script style title textarea xmp plaintext iframe noembed noframes")
_RAW_TEXT = {name: re.compile(raw_text(name)) for name in _RAW_NAMES}
_ATTRIBUTE_START = re.compile(r"""(?:[\s/"']++[^\s/"'=]*+(?:=(?:"[^"]*+|'[^']*+|[^\s]*+))?)""")


@dataclass(slots=True, eq=False)
class Token:
    offset: int
    source: str
    name: str
    """In lower case, and ``/name`` for an end tag; or TEXT, COMMENT or RAW."""
    attributes: str
    """As written."""
    parent: Token | None
    """The innermost element that is open before it."""
    foreign: bool = False
    """An element of SVG or MathML."""
    template: Token | None = None
    """The <template> that it is in, or that it starts."""
    depth: int = 0


class Problem(NamedTuple):
    """A fault before it has words and a line."""

    offset: int
    code: str
    subject: str = ""
    token: Token | None = None


def tokenize(text: str, is_xml: bool, limit: int) -> tuple[list[Token], Problem | None]:
    """Return the tokens, and the limit that ended them early, if one did."""
    tokens: list[Token] = []
    top: Token | None = None
    position = work = 0
    while match := _TOKEN.match(text, position, limit + 1):
        tag, attributes, comment = match.groups("")
        in_foreign = top is not None and top.foreign and top.name not in _HOLDS_HTML
        if comment and (is_xml or (top and top.foreign)) and (data := _CDATA.match(text, position)):
            token = Token(position, data[0], RAW, "", top)
        else:
            token = Token(position, match[0], tag.lower() or (COMMENT if comment else TEXT), attributes, top)
        name, end, raw = token.name, position + len(token.source), None
        if tag and name[0] == "/":
            top = closed.parent if (closed := _open_element(top, name[1:])) else top
        elif tag:
            token.foreign = in_foreign or name in ("svg", "math")
            token.template = token if name == "template" else top and top.template
            if name in _ENDS and not is_xml:
                top = _after_start(top, *_ENDS[name])
            if not (attributes.endswith("/") if is_xml or token.foreign else name in VOID):
                token.depth = top.depth + 1 if top else 1
                # The tag itself is read inside `parent`, but its content is not inside what it has ended.
                top = token if top is token.parent else replace(token, parent=top)
                if name in _RAW_TEXT and not is_xml and not token.foreign:
                    raw = _RAW_TEXT[name].match(text, end, limit + 1)
        if (raw.end() if raw else end) > limit or len(tokens) >= MAX_TOKENS:
            return tokens, Problem(position, "not-checked", "it is too long")
        if token.depth > MAX_DEPTH:
            return tokens, Problem(position, "not-checked", f"elements are nested more than {MAX_DEPTH} deep")
        if len(attributes) > MAX_ATTRIBUTES and len(_ATTRIBUTE_START.findall(attributes)) > MAX_ATTRIBUTES:
            return tokens, Problem(position, "not-checked", "a tag has too many attributes")
        if (work := work + (top.depth if top else 0)) > MAX_WORK:
            return tokens, Problem(position, "not-checked", TANGLED)
        tokens.append(token)
        position = end
        if raw and raw[0]:
            tokens.append(Token(end, raw[0], RAW, "", top))
            position = raw.end()
    return tokens, None


def _open_element(element: Token | None, name: str) -> Token | None:
    while element and element.name != name:
        if element.name in ("table", "template"):
            return None
        element = element.parent
    return element


def _after_start(top: Token | None, ended: frozenset[str], shields: frozenset[str]) -> Token | None:
    element = top
    while element and element.name not in shields:
        if element.name in ended:
            return element.parent
        element = element.parent
    return top
