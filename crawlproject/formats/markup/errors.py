"""From the parser's terse errors about a token to what is wrong, and exactly where."""

import re
from collections.abc import Iterator
from html.entities import html5 as _ENTITIES

from crawlproject.formats.markup.syntax import ATTRIBUTE
from crawlproject.formats.markup.tokens import COMMENT, OPTIONAL_END, RAW, TEXT, VOID, Problem, Token

_PLACES = {
    **dict.fromkeys(("InTable", "InTableBody", "InRow", "InColumnGroup"), "in a table outside its cells"),
    **dict.fromkeys(("AfterBody", "AfterAfterBody"), "after </body>"),
    **dict.fromkeys(("InFrameset", "AfterFrameset", "AfterAfterFrameset"), "in a page of frames"),
    "AfterHead": "between </head> and <body>",
}
_LEFT_OPEN = (
    "Unexpected open element",
    "expected to close <td>",
    "Formatting element not current node",
    "Found special tag",
    "Bad open element",
    "Closing wrong heading",
)
_NESTED = ("a", "button", "form", "nobr")
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0e-\x1f\x7f-\x9f\ufdd0-\ufdef\ufffe\uffff]")
_REFERENCE = re.compile(r"&(?:#[xX]([0-9A-Fa-f]*+)|#([0-9]*+)|([A-Za-z0-9]++))([;=]?)")
_SOUND_ATTRIBUTES = re.compile(
    r"""(?:(?>\s++[^\s"'<>/=]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s"'<>=`]++))?))*+""", re.A
)


def explain(token: Token, errors: list[str]) -> Iterator[Problem]:
    references = _bad_references(token)
    forbidden = _FORBIDDEN.finditer(token.source)
    has_tree_error = False  # One tag may set off several.
    for error in errors:
        if error.startswith("Bad character ") or ("\0" in token.source and _is_about_null(error)):
            match = next(forbidden, None)
            if match or error.startswith("Bad character "):
                at, character = (match.start(), match[0]) if match else (0, error[-1])
                yield Problem(token.offset + at, "bad-character", f"U+{ord(character):04X}")
        elif "character reference" in error[:40].lower():
            if reference := next(references, None):
                yield reference
        elif error in ("Bad character", "Attributes on an end tag", "Self-closing end tag"):
            yield _malformed(token)
        elif error == "Duplicate attribute":
            yield from _duplicate_attribute(token)
        elif error == "Unacknowledged self-closing tag":
            yield Problem(token.offset, "self-closing", token=token)
        elif error == "Unexpected EOF":
            yield _cut_off(token)
        elif error.startswith("Bad DOCTYPE"):
            yield Problem(token.offset, "old-doctype")
        elif error.endswith("insertion mode Initial"):
            yield Problem(_first_word(token), "missing-doctype")
        elif error.endswith("at end of body") or error.startswith(("Unexpected token Eof", "Unexpected token EOF")):
            if "Unexpected EOF" not in errors:
                yield from _open_at_end(token)
        elif not has_tree_error:
            has_tree_error = True
            yield from _misplaced(token, error)


def _is_about_null(error: str) -> bool:
    return error == "Bad character" or error.startswith("Unexpected token NullCharacter")


def _first_word(token: Token) -> int:
    return token.offset + len(token.source) - len(token.source.lstrip(" \t\n\f"))


def _bad_references(token: Token) -> Iterator[Problem]:
    for match in _REFERENCE.finditer(token.source):
        hexadecimal, decimal, name, end = match.groups()
        if name is None:
            number = int((hexadecimal or decimal or "").lstrip("0")[:8] or "0", 10 if hexadecimal is None else 16)
            is_character = number <= 0x10FFFF and not 0xD800 <= number <= 0xDFFF and number & 0xFFFE != 0xFFFE
            is_bad = end != ";" or not is_character or number == 13 or bool(_FORBIDDEN.match(chr(number)))
        elif end == ";":
            is_bad = f"{name};" not in _ENTITIES
        elif token.name in (TEXT, RAW):  # Some old names need no semicolon to be read.
            is_bad = any(name[:length] in _ENTITIES for length in range(2, 7))
        else:
            is_bad = not end and name in _ENTITIES
        if is_bad:
            yield Problem(token.offset + match.start(), "bad-reference", match[0].rstrip("="))


def _malformed(token: Token) -> Problem:
    source = token.source
    if token.name == TEXT:
        return Problem(token.offset, "unescaped-less-than")
    if source.startswith(("<?", "<![CDATA[")):
        return Problem(token.offset, "xml-syntax", "<?…?>" if source[1] == "?" else "<![CDATA[…]]>")
    if source[:9].lower() == "<!doctype":
        return Problem(token.offset, "old-doctype")
    if token.name in (COMMENT, RAW):
        return Problem(token.offset, "unescaped-less-than" if source.startswith("</") else "malformed-comment")
    at = len(token.name) + 1
    if token.name[0] == "/":
        return Problem(token.offset + at, "malformed-tag", "an end tag can hold only its name", token)
    at = sound.end() if (sound := _SOUND_ATTRIBUTES.match(source, at)) else at
    rest = source[at:].lstrip()
    if rest.startswith("<"):
        why = "its > is missing"
    elif rest.startswith("/"):
        why = "it has a stray slash"
    elif source[at - 1] in "\"'" and not source[at : at + 1].isspace():
        why = "a space is missing after a value, or a quote before it"
    elif rest.startswith("=") and rest[1:].lstrip().startswith(">"):
        why = "a value is missing after ="
    else:
        why = "a value needs quotes, or has a stray one"
    return Problem(token.offset + len(source) - len(rest), "malformed-tag", why, token)


def _duplicate_attribute(token: Token) -> Iterator[Problem]:
    seen = set()
    for match in ATTRIBUTE.finditer(token.attributes):
        if (name := match[1].lower()) in seen:
            yield Problem(token.offset + len(token.name) + 1 + match.start(), "duplicate-attribute", name, token)
            return
        seen.add(name)


def _cut_off(token: Token) -> Problem:
    if token.name == TEXT:
        return Problem(token.offset, "cut-off", "a tag or a reference")
    what = {COMMENT: "a comment", RAW: "a script or a CDATA section"}.get(
        token.name, "a tag that lacks a quote or its >"
    )
    return Problem(token.offset, "cut-off", what)


def _open_at_end(token: Token) -> Iterator[Problem]:
    if token.name in ("/body", "/html"):
        yield from _left_open(token.parent, token.name[1:], f"<{token.name}>")
    else:
        innermost = token if token.depth else token.parent
        if innermost and token.name == f"/{innermost.name}":
            innermost = innermost.parent
        yield from _left_open(innermost, "", "the end of the page")


def _left_open(element: Token | None, until: str, before: str, limit: int = 20) -> Iterator[Problem]:
    """Yield the elements that need an end tag, from ``element`` outwards."""
    while element and element.name != until and limit:
        if element.name not in OPTIONAL_END:
            limit -= 1
            if not element.attributes.endswith("/"):  # That has a message of its own.
                yield Problem(element.offset, "unclosed-element", before, element)
        element = element.parent


def _around(token: Token, name: str) -> bool:
    element = token.parent
    while element and element.name != name:
        element = element.parent
    return element is not None


def _misplaced(token: Token, error: str) -> Iterator[Problem]:
    name = token.name
    place = _PLACES.get(error.rpartition(" ")[2], _PLACES["InTable"] if "table" in error[-10:] else "here")
    if name in (TEXT, RAW):
        # Text inside a misplaced element is that element's fault.
        if not (place == _PLACES["InTable"] and token.parent and token.parent.name not in OPTIONAL_END | {"table"}):
            yield Problem(_first_word(token), "misplaced-text", place)
    elif name == COMMENT:
        is_doctype = token.source[:9].lower() == "<!doctype"
        yield Problem(token.offset, "syntax", "a doctype belongs at the very start" if is_doctype else error)
    elif name[0] != "/":
        if error.startswith(_LEFT_OPEN) and (found := list(_left_open(token.parent, "", f"<{name}>", 1))):
            yield from found
        else:
            is_nested = name in _NESTED and place == "here" and _around(token, name)
            yield Problem(token.offset, "misplaced-tag", f"inside another <{name}>" if is_nested else place, token)
    elif error == "No <p> tag to close":
        yield Problem(token.offset, "closed-paragraph")
    elif name[1:] in VOID or not _around(token, name[1:]):
        yield Problem(token.offset, "stray-end-tag", token=token)
    elif found := list(_left_open(token.parent, name[1:], f"<{name}>")):
        yield from found
    elif place != _PLACES["InTable"] and not (token.parent and token.parent.attributes.endswith("/")):
        yield Problem(token.offset, "stray-end-tag", token=token)
