"""The known URLs that somebody may have meant."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from heapq import nlargest

SHORTLIST = 200
MAX_LENGTH = 300


def nearest(url: str, known: Iterable[str], count: int) -> list[str]:
    """Shared runs of three characters make a shortlist in one pass, and only that is compared closely."""
    wanted = url.lower()[:MAX_LENGTH]
    runs = _runs(wanted)

    def overlap(text: str) -> float:
        others = _runs(text.lower()[:MAX_LENGTH])
        return len(runs & others) / (len(runs | others) or 1)

    def likeness(text: str) -> float:
        return SequenceMatcher(None, wanted, text.lower()[:MAX_LENGTH], autojunk=False).ratio()

    return nlargest(count, dict.fromkeys(nlargest(SHORTLIST, known, overlap)), likeness)


def _runs(text: str) -> set[tuple[str, str, str]]:
    return set(zip(text, text[1:], text[2:], strict=False))
