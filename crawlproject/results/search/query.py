"""Turns a typed query into terms for FTS5. Quotes make a phrase; nothing else is an operator."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crawlproject.results.search.words import SYLLABLES, UNSPACED, tokens

MAX_CHARACTERS = 10_000
MAX_TERMS = 32
MAX_TOKENS = 100
SHORTEST_STEM = 4

_QUOTES = '"“”„«»「」『』＂'
_PART = re.compile(rf"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]|([^\s{_QUOTES},;，、。；]+)")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
_IS_SYLLABLE = re.compile(f"[{SYLLABLES}]").match


class Term(NamedTuple):
    """Tokens that have to follow each other."""

    tokens: tuple[str, ...]
    typed: str
    quoted: bool = False
    is_prefix: bool = False

    @property
    def expression(self) -> str:
        """The term in FTS5's syntax. Tokens hold no quotes, so none of them is read as an operator."""
        phrase = f'"{" ".join(self.tokens)}"{"*" * self.is_prefix}'
        if len(self.tokens) > 1 and not self.quoted and not any(map(_IS_UNSPACED, self.tokens)):
            joined = "".join(self.tokens)
            return phrase if joined[0].isdigit() else f'({phrase} OR "{joined}")'  # "e-mail" finds "email"
        return phrase


def parse(text: str) -> list[Term]:
    """Return the words and quoted phrases of a query, as far as the limits allow."""
    terms: list[Term] = []
    room = MAX_TOKENS
    for phrase, word in _PART.findall(text[:MAX_CHARACTERS]):
        if found := tokens(phrase or word)[:room]:
            terms.append(Term(tuple(found), phrase or word, bool(phrase)))
            room -= len(found)
    return terms[:MAX_TERMS]


def loosened(terms: Sequence[Term]) -> list[Term]:
    """Make each word a prefix, without a plural's "s". That needs no knowledge of the language."""
    loose = []
    for term in terms:
        word = term.tokens[0]
        if len(term.tokens) == 1 and not term.quoted and len(word) >= SHORTEST_STEM and not word.isdigit():
            stem = word.removesuffix("s") if len(word) > SHORTEST_STEM else word
            loose.append(term._replace(tokens=(stem,), is_prefix=True))
        else:
            loose.append(term)
    return loose


def pieces(terms: Sequence[Term]) -> list[Term]:
    """Split compounds into their words, and text without spaces into overlapping pieces."""
    found = []
    for term in terms:
        found += [term] if term.quoted else [Term(part, term.typed) for part in _parts(term.tokens)]
    return found[:MAX_TERMS]


def _parts(run: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    start = 0
    for end in range(1, len(run) + 1):
        if end == len(run) or not (_IS_UNSPACED(run[end - 1]) and _IS_UNSPACED(run[end])):
            size = min(end - start, 2 if _IS_SYLLABLE(run[start]) else 3)
            yield from (run[at : at + size] for at in range(start, end - size + 1))
            start = end
