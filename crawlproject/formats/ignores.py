"""A check's ignore list: URLs, wildcards and regular expressions, as people mix them."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from crawlproject.formats import urls
from crawlproject.formats.textfiles import unwrap

_REGULAR = re.compile(r"\.[*+]|[\\^$|]|\(\?|[\])][*+?{]")
_COMMENT = re.compile(r"(?:^|\s)#(?:\s|$).*|^#.*")


class IgnoreList:
    """Tests URLs against the entries of an ignore list. A bad entry raises ``ValueError``."""

    def __init__(self, entries: Iterable[str] = ()) -> None:
        self._patterns = [_pattern(entry) for entry in entries]

    def __contains__(self, url: str) -> bool:
        return any(pattern.search(url) or pattern.search(unquote(url)) for pattern in self._patterns)


def entries(text: str) -> Iterator[tuple[int, str]]:
    """Yield the entries of an ignore file, with their line numbers."""
    for number, line in enumerate(text.splitlines(), 1):
        entry = _COMMENT.sub("", line.strip()).strip().rstrip(",;").strip()
        if entry := unwrap(entry):
            yield number, entry


def _pattern(entry: str) -> re.Pattern[str]:
    if not entry:
        raise ValueError("which is empty, and would hide every fault.")
    if not _REGULAR.search(entry):
        if "*" in entry:
            return re.compile(".*".join(map(re.escape, entry.strip("*").split("*"))))
        if entry.lower().startswith(("http://", "https://")) and (address := urls.link(entry)):
            return _whole_url(address, entry.partition("#")[2])
    try:
        re.compile(entry)
    except re.error as error:
        if _REGULAR.search(entry):
            raise ValueError(f"which is not a regular expression: {error}.") from None
        return re.compile(re.escape(entry))
    return re.compile(f"{entry}|{re.escape(entry)}")  # the "?" of "/page?id=3" is meant as itself


def _whole_url(address: str, fragment: str) -> re.Pattern[str]:
    """Return a pattern for exactly this URL, so that /a does not match /about. A folder matches all below it."""
    if fragment:
        return re.compile(f"^(?:{re.escape(address)}|{re.escape(unquote(address))})#{re.escape(unquote(fragment))}$")
    return re.compile(f"^{re.escape(address)}" + ("" if address.endswith("/") else "(?:#|$)"))
