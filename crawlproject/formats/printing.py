"""Makes untrusted text safe to print and to store."""

import re
from collections.abc import Callable

UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Control characters, line separators, the marks that reverse the text after them, and halves of a character."""


def escape(char: str) -> str:
    return ascii(char)[1:-1]


def printable(text: str, spell: Callable[[str], str] = lambda char: " ") -> str:
    """Return ``text`` with each unprintable character replaced by a space, or by ``spell(char)``."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else spell(char) for char in text)


def one_line(text: str) -> str:
    """Escape line breaks and terminal controls, but keep the joiners and special spaces that a page's words need."""
    return UNSAFE.sub(lambda match: " " if match[0] in "\t\r\n" else escape(match[0]), text)
