"""A stranger's text, made safe to print and to store."""

import re
from collections.abc import Callable

#: Control characters, line separators, the marks that reverse the text after them, and halves of a character.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape(char: str) -> str:
    return ascii(char)[1:-1]


def printable(text: str, spell: Callable[[str], str] = lambda char: " ") -> str:
    """For messages: each character that is invisible becomes a space, or is written as `spell` has it."""
    return text if text.isprintable() else "".join(char if char.isprintable() else spell(char) for char in text)


def one_line(text: str) -> str:
    """For a page's own words, which need their joiners and special spaces: escape only what a terminal would obey."""
    return UNSAFE.sub(lambda match: " " if match[0] in "\t\r\n" else escape(match[0]), text)
