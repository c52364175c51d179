"""Reads what a page asks of crawlers in its robots <meta> elements and X-Robots-Tag headers."""

import re
from collections.abc import Iterable, Iterator

from crawlproject.formats.robots import product_token

_MEANINGS = {
    "noindex": ("noindex",),
    "nofollow": ("nofollow",),
    "noarchive": ("noarchive",),
    "none": ("noindex", "nofollow"),
}
# These are followed by a colon and a value, and so look like the name of a crawler.
_VALUED = {"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"}
# The value is skipped, since "max-image-preview: none" is not "none".
_SETTING = re.compile(rf"(?:{'|'.join(sorted(_VALUED))})\s*:\s*[^\s,;]*")
# A name begins with a letter, unlike the hour in a date.
_AGENT = re.compile(r"\s*([a-z*][\w./-]*)\s*:")


def directives(meta: Iterable[tuple[str, str]], headers: Iterable[str], user_agent: str) -> frozenset[str]:
    """Return those of ``noindex``, ``nofollow`` and ``noarchive`` that apply to ``user_agent``.

    ``meta`` holds the (name, content) of <meta> elements, and ``headers`` the value of each X-Robots-Tag.
    Restrictions add up: ``index`` or ``all`` in one place lifts nothing said in another.
    """
    contents = [(name.strip().lower(), content) for name, content in meta]
    for header in headers:
        contents.extend(_by_agent(header))
    if not contents:
        return frozenset()
    ours = {"robots", "*", product_token(user_agent).lower() or "*"}
    found: set[str] = set()
    for agent, content in contents:
        if agent in ours:
            for word in re.findall(r"[\w-]+", _SETTING.sub("", content.lower())):
                found.update(_MEANINGS.get(word, ()))
    return frozenset(found)


def _by_agent(header: str) -> Iterator[tuple[str, str]]:
    """Split ``a: noindex, nofollow, b: none``. A name holds until the next one, or the header's end."""
    agent = "*"
    for part in re.split(r"[,;]", header.lower()):
        match = _AGENT.match(part)
        if match and match[1] not in _VALUED and not match[1].startswith("max-"):
            agent, part = match[1].partition("/")[0], part[match.end() :]
        yield agent, part
