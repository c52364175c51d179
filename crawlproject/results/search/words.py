"""Splits text into the index's tokens. Pages and queries pass through the same functions, so they agree."""

import re
import unicodedata
from functools import lru_cache

from strategies.spelling import HAN, fold

# Where spaces don't part words, each character is a token, and a word is a phrase of them. Korean has spaces, but
# joins particles to its words.
SYLLABLES = f"{HAN}\u3005-\u3007\u3041-\u30ff\u31f0-\u31ff\uac00-\ud7a3"
"""Chinese, Japanese and Korean."""
UNSPACED = f"{SYLLABLES}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
"""Those, and Thai, Lao, Burmese and Khmer."""
MARKS = "".join(c for c in map(chr, range(0x300, 0xAC00)) if unicodedata.category(c)[0] == "M")

_ARABIC = "\u0621-\u064a\u066e-\u06d3\u06fa-\u06fc\u0750-\u077f"
_SYMBOLS = r"[a-z](?:\+\+|#)(?![a-z])"  # C++ and C# are not C
_LETTER = rf"[^\W_{UNSPACED}{_ARABIC}]"
_TOKEN = re.compile(rf"{_SYMBOLS}|{_LETTER}+(?:[{MARKS}]+{_LETTER}*)*|[{_ARABIC}]+|(?=\w)[{UNSPACED}][{MARKS}]*")
_ASCII_TOKEN = re.compile(f"{_SYMBOLS}|[a-z0-9]+")
# The article, alone or after "and", "with", "like" or "for". It repeats, since a word may begin with the same letters
# and must come out the same with and without one. Two letters have to remain, and "Allah" is not "the" + "to him".
_ARTICLE = re.compile(rf"(?<![{_ARABIC}])(?:[وف]?(?:[بك]?ال|لل)(?=[{_ARABIC}]{{2}})(?!له\b))+")
_HALF_SPACE = "\u200c"
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_HAS_VARIANT = re.compile(rf"[-'’·äöüÄÖÜ{_HALF_SPACE}](?:(?<![-'’·])|(?<=[^\W\d].)[^\W\d])")
_PUNCTUATION = re.compile(rf"[^\w{MARKS}]|_")
_LONGEST_VARIANT = 60


def tokens(text: str) -> list[str]:
    """Return a text's words without their case, accents and Arabic articles."""
    text = fold(text)
    if text.isascii():
        return _ASCII_TOKEN.findall(text)
    return _TOKEN.findall(_ARTICLE.sub("", text) if "ل" in text else text)


def variants(text: str, *, thorough: bool = False) -> list[str]:
    """Return other ways to type a text's words: "email" for "e-mail", "mueller" for "Müller", Persian with a space.

    ``thorough`` leaves out any punctuation, as in "nodejs", which would double the tokens of a page's text.
    """
    if not thorough and not _HAS_VARIANT.search(text):
        return []
    found: list[str] = []
    for word in dict.fromkeys(text.split()):
        if len(word) <= _LONGEST_VARIANT and (thorough or _HAS_VARIANT.search(word)):
            found += _respelled(word)
    return found


@lru_cache(1 << 15)
def _respelled(word: str) -> tuple[str, ...]:
    plain = tokens(word)
    spellings = (word.replace(_HALF_SPACE, " "), word.lower().translate(_UMLAUTS), _PUNCTUATION.sub("", word))
    return tuple(token for other in map(tokens, spellings) if other != plain for token in other)
