"""The part of a page's text that shows why it was found, in the page's own spelling."""

import re
from collections.abc import Sequence

from crawlproject.results.search.query import Term
from crawlproject.results.search.words import MARKS, tokens, variants

# A line ends at a space if it can, and never between a letter and its marks.
_LINE = re.compile(rf".{{20,50}}(?: |$)|.{{1,40}}[{MARKS}]{{0,8}}")
_LEAD = 6
"""The tokens by which a phrase is found: all of a long one would not fit in two lines."""
_BLOCK = 60
"""Lines that are first looked at together, since most of a long page has none of the words."""


def snippet(text: str, terms: Sequence[Term]) -> str:
    """Return three lines of the text, from the first two that have the most terms, or else from its beginning."""
    lines = _LINE.findall(" ".join(text.split()))
    needles = {f" {' '.join(term.tokens[:_LEAD])}{'' if term.is_prefix else ' '}" for term in terms}

    def count(start: int, size: int) -> int:
        part = "".join(lines[start : start + size])
        words = f" {' '.join(tokens(part) + variants(part))} "
        return sum(needle in words for needle in needles)

    best = most = 0
    for block in range(0, len(lines), _BLOCK):
        possible = count(block, _BLOCK + 2)
        for start in range(block, min(block + _BLOCK, len(lines))):
            if most >= possible:
                break
            if (found := count(start, 2)) > most:
                best, most = start, found
        if most == len(needles):
            break
    return f"{'…' * (best > 0)}{''.join(lines[best : best + 3]).strip()}{'…' * (best + 3 < len(lines))}"
