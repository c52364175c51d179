"""Finds a topic's words in text of any script, with no dictionary and no knowledge of the language."""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from urllib.parse import unquote

from strategies.spelling import HAN, fold

_ALPHABETS = "a-z\xdf-\xf6\xf8-\u052f"  # Latin, Greek and Cyrillic, which begin each word after a space
_WORD = re.compile(rf"[{HAN}]+|[^{HAN}\s,;:!?()\"«»“”「」、。،؛_/|-]+")
_ARABIC_ARTICLE = re.compile(r"^ال(?=...)")
_PUNYCODE = re.compile(r"\bxn--([a-z0-9-]+)")
_HIRAGANA_PARTICLE = re.compile("[\u3041-\u309f]")

ENOUGH = 10
"""Cho et al. call a page hot from this many mentions on."""


class Topic:
    """Scores texts and URLs by a topic's words, from 0 for none of the words to 1 for all of them."""

    def __init__(self, text: str) -> None:
        words = list(dict.fromkeys(filter(None, (word.strip(".'") for word in _WORD.findall(fold(text))))))
        words = [word for word in words if not _HIRAGANA_PARTICLE.fullmatch(word)] or words
        self._terms = [
            (piece, _pattern(piece), 1 / len(words) / len(pieces)) for pieces in map(_pieces, words) for piece in pieces
        ]
        self.in_label = lru_cache(4096)(self._in_label)  # menus repeat on every page

    def __bool__(self) -> bool:
        return bool(self._terms)

    def _in_label(self, label: str) -> float:
        text = fold(label)
        return sum(weight for piece, pattern, weight in self._terms if piece in text and pattern.search(text))

    def in_url(self, url: str) -> float:
        return self._in_label(unquote(_PUNYCODE.sub(_unicode_label, url.partition("://")[2])))

    def in_text(self, text: str) -> float:
        """Score a page's text. A word counts for more the more often it occurs, as one mention may be a menu's."""
        text, total = fold(text), 0.0
        for piece, pattern, weight in self._terms:
            if piece in text:
                total += weight * (len(list(islice(pattern.finditer(text), ENOUGH))) / ENOUGH) ** 0.5
        return total


def _pieces(word: str) -> list[str]:
    """Split a word into search terms. A run of Chinese has no spaces, so it becomes its pairs of characters."""
    if len(word) > 2 and re.match(f"[{HAN}]", word):
        return [word[i : i + 2] for i in range(len(word) - 1)]
    return [_ARABIC_ARTICLE.sub("", word)]


def _pattern(piece: str) -> re.Pattern[str]:
    """Return the pattern for a term. In an alphabet, "crawl" finds "crawling" but not "scrawl"."""
    word = re.escape(piece)
    if piece.isdigit():
        return re.compile(rf"(?<!\d){word}(?!\d)")
    if not re.match(f"[{_ALPHABETS}]", piece):
        return re.compile(word)
    end = f"s?(?![{_ALPHABETS}])" if len(piece) <= 3 else ""  # "art" is not about articles
    return re.compile(f"{word}(?<![{_ALPHABETS}]{word}){end}")  # the word first, which the engine finds fast


def _unicode_label(match: re.Match[str]) -> str:
    with suppress(UnicodeError):
        return match[1][:63].encode().decode("punycode")
    return match[0]
