"""What a browser does with each element and character, as far as text goes (HTML §15.3)."""

import re


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


UNSEEN = names(
    "annotation annotation-xml audio canvas datalist head iframe noembed script style svg template title video"
)
"""What these hold is not the page's text."""

BLOCKS = names(
    "address article aside blockquote body caption center dd details dialog dir div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hgroup hr html legend li listing main menu nav noframes ol p plaintext pre "
    "search section summary table tbody textarea tfoot thead tr ul xmp"
)

# Control characters that are not white space, the soft hyphen and the byte order mark.
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\ufeff]")


def printable(text: str) -> str:
    """Return a text without the characters that show nothing, and with one kind of line break."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _INVISIBLE.sub("", text)
