"""Finds the files that a style sheet refers to (CSS Syntax Level 3)."""

import re
import sys
from collections.abc import Iterator

from crawlproject.formats import urls

MAX_REFERENCES = 50_000

# Each token also ends at the end of the text, so nothing is read twice.
_TOKEN = re.compile(
    r"""
      /\* .*? (?:\*/|\Z)
    | " (?P<double> (?:(?>[^"\\\n]++|\\\r\n|\\.))*+ ) (?P<double_cut>\n)? (?(double_cut)|"?)
    | ' (?P<single> (?:(?>[^'\\\n]++|\\\r\n|\\.))*+ ) (?P<single_cut>\n)? (?(single_cut)|'?)
    | (?<![\w-]) url\( \s*+ (?!["']) (?P<bare> (?:(?>[^)\\]++|\\.))*+ ) \)?
    | (?P<mark> @import | @namespace | (?<![\w-]) (?:url|(?:-webkit-)?image-set)\( | [();{}] )
    | \\.
    """,
    re.ASCII | re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:([0-9A-Fa-f]{1,6})(?:\r\n|[ \t\n\f\r])?|\r\n|[\n\f\r]|(.))")


def references(sheet: str, url: str) -> list[str]:
    """Return the addresses in url(), @import and image-set(), in order and without repeats."""
    found: dict[str, None] = {}
    for href in hrefs(sheet):
        if address := urls.link(href, url):
            found[address] = None
            if len(found) == MAX_REFERENCES:
                break
    return list(found)


def hrefs(css: str) -> Iterator[str]:
    """Yield the unresolved references of a style sheet or a style attribute."""
    rule = ""  # "@import" just before its URL, or "@namespace", whose URL is only a name
    functions: list[str] = []
    for token in _TOKEN.finditer(css):
        kind = token.lastgroup
        if kind == "mark":
            mark = token[kind].lower()
            if mark[-1] == "(":
                functions.append(mark)
            elif mark == ")":
                del functions[-1:]
            else:
                rule = mark
                functions.clear()
        elif kind in ("bare", "double", "single") and rule != "@namespace":
            if kind == "bare" or (functions[-1] != "(" if functions else rule == "@import"):
                href = _ESCAPE.sub(_unescape, token[kind]).strip(" \t\n\f\r")
                if href and href[0] != "#" and href[:5].lower() != "data:":
                    yield href
            rule = ""


def _unescape(match: re.Match[str]) -> str:
    if match[1] is None:
        return match[2] or ""
    code = int(match[1], 16)
    return chr(code) if 0 < code <= sys.maxunicode and not 0xD800 <= code <= 0xDFFF else "\ufffd"
