"""Finds the faults that are no matter of syntax: duplicate ids, titles and alt texts."""

import re
from collections.abc import Iterator

from crawlproject.formats.markup import syntax
from crawlproject.formats.markup.tokens import COMMENT, RAW, TEXT, Problem, Token

_MAY_HAVE_ID = re.compile(r"(?<![\w-])id\s*+=", re.IGNORECASE).search
# HTML §4.8.4.4, and ARIA's names
_INSTEAD_OF_ALT = ("title", "aria-label", "aria-labelledby")


def problems(tokens: list[Token], is_whole: bool) -> Iterator[Problem]:
    yield from _ids(tokens)
    yield from _alt_texts(tokens)
    if is_whole:
        yield from _title(tokens)


def _ids(tokens: list[Token]) -> Iterator[Problem]:
    seen: set[tuple[Token | None, str]] = set()
    for token in tokens:
        if token.attributes and _MAY_HAVE_ID(token.attributes) and token.name[0] != "/":
            name = syntax.attributes(token.attributes).get("id", "")
            key = (token.parent and token.parent.template, name)  # A template's content is a tree of its own.
            if name and key in seen:
                yield Problem(token.offset, "duplicate-id", name, token)
            seen.add(key)


def _alt_texts(tokens: list[Token]) -> Iterator[Problem]:
    captioned = {_figure(token) for token in tokens if token.name == "figcaption"} - {None}
    for token in tokens:
        if token.name not in ("img", "area", "input") or token.template:  # A script fills a template in.
            continue
        given = syntax.attributes(token.attributes)
        if "alt" in given or any(given.get(name) for name in _INSTEAD_OF_ALT):
            continue
        if token.name == "img":
            needed = _figure(token) not in captioned
        else:
            needed = "href" in given if token.name == "area" else given.get("type", "").lower() == "image"
        if needed:
            yield Problem(token.offset, "missing-alt", token=token)


def _figure(token: Token) -> Token | None:
    element = token.parent
    while element and element.name != "figure":
        element = element.parent
    return element


def _title(tokens: list[Token]) -> Iterator[Problem]:
    for n, token in enumerate(tokens):
        if token.name.rpartition(":")[2] == "title" and not token.foreign and not token.template:
            inside = (each for each in tokens[n + 1 : n + 10] if each.parent is token and each.name != COMMENT)
            if not any(each.name in (RAW, TEXT) and syntax.unescape(each.source).strip(" \t\n\f") for each in inside):
                yield Problem(token.offset, "empty-title")
            return
    yield Problem(next((token.offset for token in tokens if token.name == "head"), 0), "missing-title")
