"""HTML's tags, comments and attributes (HTML §13.2.5) as regular expressions, for finding where a fault is written.

Every repeat is possessive, and every construct also ends at the end of the text. So no match fails far from where it
began, and the time is linear.
"""

import re
from html import unescape as _unescape_text
from html.entities import html5 as _ENTITIES


def _many(*choices: str) -> str:
    # Before Python 3.11.5, a possessive group loses its place unless its body is atomic.
    return f"(?:(?>{'|'.join(choices)}))*+"


def _named(name: str) -> str:
    return rf"(?ai:{name})(?=[{_SPACE}/>])"


_SPACE = r" \t\n\f\r"
NAME_PATTERN = rf"[A-Za-z][^{_SPACE}/>]*+"
_VALUE = rf"""(?>"[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+)"""
_ATTRIBUTE_NAME = rf"[^{_SPACE}/>][^{_SPACE}/>=]*+"
_EQUALS = rf"[{_SPACE}]*+=[{_SPACE}]*+"
ATTRIBUTES = "[^>=]*+" + _many(rf"=[{_SPACE}]*+{_VALUE}[^>=]*+")
# It follows a "<".
COMMENT_PATTERN = r"!--(?:-?>|" + _many("[^-]++", "-(?!-!?>)") + r"(?:--!?>)?)|[!?][^>]*+>?"
ATTRIBUTE = re.compile(rf"({_ATTRIBUTE_NAME})(?:{_EQUALS}({_VALUE}))?")
_REFERENCE = re.compile(r"&(?:#[0-9]++;?|#[xX][0-9A-Fa-f]++;?|([A-Za-z0-9]++[;=]?))")
_LONG_NUMBER = re.compile(r"&#(?=[0-9]{9})0*+([0-9]*+)")


def raw_text(name: str) -> str:
    """Return the pattern of a raw text element's content."""
    if name == "plaintext":
        return "(?s:.*+)"
    end = _named(f"/{name}")
    if name != "script":
        return _many("[^<]++", f"<(?!{end})")
    # Inside "<!--", a "<script>" hides the next "</script>" (the "double escaped" states).
    plain = ("[^<-]++", "-(?!->)", f"<(?!{end})")
    escaped = _many(f"<{_named(name)}{_many(*plain)}(?:<{end})?", *plain)
    return _many("[^<]++", f"<!(?=--){escaped}", f"<(?!{end})")


def attributes(written: str) -> dict[str, str]:
    """Return a tag's attribute values by lower-case name. Of two with one name, the first counts."""
    return {name.lower(): value(raw) for name, raw in reversed(ATTRIBUTE.findall(written))}


def value(written: str) -> str:
    """Return an attribute's value without its quotes and character references."""
    if written and written[0] in "\"'":
        written = written[1:-1]
    return _REFERENCE.sub(_attribute_reference, written) if "&" in written else written


def _attribute_reference(match: re.Match[str]) -> str:
    # Unlike in text, a name must be whole and not be followed by "=": "?a&copy=1" holds no "©".
    return _ENTITIES.get(match[1], match[0]) if match[1] else unescape(match[0])


def unescape(text: str) -> str:
    """Replace the character references in text."""
    if "&" not in text:
        return text
    # int() refuses thousands of digits, and eight are already beyond Unicode.
    return _unescape_text(_LONG_NUMBER.sub(lambda match: f"&#{match[1][:8] or 0}", text))
