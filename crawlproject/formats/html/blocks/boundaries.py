"""Decides whether two texts with only inline tags between them are one word or two.

Style sheets often set elements apart where the HTML has no space. We don't read them, so the tags and the text decide.
"""

import re
from collections.abc import Sequence

from turbohtml import Element

from crawlproject.formats.html.blocks.tags import names
from crawlproject.formats.markdown.inline import UNSPACED

CONTEXT = 4
"""The rules look at this many characters on each side."""

_FORMATTING = names("b big del em font i ins mark nobr s strike strong tt u var wbr")
INLINE = _FORMATTING | names("a abbr acronym bdi bdo cite code data dfn kbd q rb ruby samp small span sub sup time")
"""The elements that may hold part of a word. Any other, such as a button, holds whole words."""

_CLOSING, _OPENING = ".,:;!?)]%…»”€", "([#@$€£¥«“"
_SPACING_STYLE = re.compile(r"margin|padding|display|float", re.IGNORECASE)
_ORDINAL = re.compile(r"(?:st|nd|rd|th|d|e|er|re|ère|[eè]me|nde|de|ste|[oa]s?|[ºª])\b", re.IGNORECASE)
# These match the two texts with a line break between them.
_DECIMALS = re.compile(r"\d[.,:]\n\d")
_CENTS = re.compile(r"\d[.,]\n\d\d(?!\d)")
_TWO_NUMBERS = re.compile(r"\d\n[-−+]?\d")


def are_apart(before: str, after: str, closed: Sequence[Element], opened: Sequence[Element], *, lone: bool) -> bool:
    """Tell whether a space belongs between two texts, given the elements that end and start between them.

    ``lone`` says that the first text's last character had an element to itself, as a drop cap has.
    """
    last, first = before[-1], after[0]
    if not (last.isalnum() or last in _CLOSING) or not (first.isalnum() or first in _OPENING):
        return _has(opened, "sup") and bool(_TWO_NUMBERS.search(f"{last}\n{after[:CONTEXT]}"))
    if any(element.tag not in INLINE for element in (*closed, *opened)):
        return True
    if _has(closed, "a") and _has(opened, "a"):
        return True
    if not first.isalnum() and first in "([":  # a call, or a footnote's mark
        return False
    joint = f"{before}\n{after[:CONTEXT]}"
    if _has(opened, "sup"):
        return _is_raised_apart(before, after, joint, is_link=_has(opened, "a"))
    if _has(closed, "sup"):  # a footnote's text, but not the C of carbon-14
        return first.isdigit() or (len(after) > 1 and after[:2].isalpha() and not UNSPACED.match(first))
    if _has(opened, "sub") or _has(closed, "sub"):
        return last.isdigit() and first.isdigit()
    if UNSPACED.match(last) or UNSPACED.match(first) or _DECIMALS.search(joint):
        return False
    if not last.isalnum():  # "Note:" and a sentence end, but not the dot of "os.path"
        return last != "." or first.isupper()
    if all(map(_only_formats, (*closed, *opened))):
        return False
    if closed and opened:
        return _are_neighbours_apart(last, after, [*closed, *opened], lone=lone)
    return _starts_anew(before, after)


def _has(elements: Sequence[Element], tag: str) -> bool:
    return any(element.tag == tag for element in elements)


def _is_raised_apart(before: str, after: str, joint: str, *, is_link: bool) -> bool:
    """Tell a footnote's mark, cents or a power of a number from the end of "1st", "m2" or "Mme"."""
    if is_link:
        return True
    if before[-1].isdigit():
        return not _ORDINAL.match(after)
    if not before[-1].isalpha():
        return not _CENTS.search(joint)
    follows_word = len(before) >= 3 and before[-3:].isalpha()
    return follows_word and not (before.isupper() and _ORDINAL.match(after))  # a century, in French


def _only_formats(element: Element) -> bool:
    """Tell whether an element only changes the type. Word processors cut words into such spans at random."""
    style = element.attr("style")
    if style and _SPACING_STYLE.search(style):
        return False
    if element.tag == "span":
        return bool(style or element.attr("lang"))
    return element.tag in _FORMATTING and (element.tag == "mark" or not element.attr("class"))


def _are_neighbours_apart(last: str, after: str, elements: Sequence[Element], *, lone: bool) -> bool:
    """Tell two tags or labels from a drop cap, or from letters that each have an element."""
    if not lone or _has(elements, "a"):
        return True
    if len(after.rstrip()) == 1:
        return False
    return not (last.isalpha() and (after[0].islower() or after[:2].isupper()))


def _starts_anew(before: str, after: str) -> bool:
    """Tell whether the text itself shows a new word where an element starts or ends, as in "Reviews12"."""
    last, first = before[-1], after[0]
    if last.isdigit():
        return first.isdigit() or (first.isupper() and after[1:2].islower())
    ends_word = len(before) >= 3 and before[-3:].isalpha() and last.islower()
    return ends_word and not first.islower()
