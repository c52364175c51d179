"""Suggests known URLs for one that may be misspelled."""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from heapq import nlargest
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from crawlproject.formats import urls

SHORTLIST = 100
MAX_LENGTH = 300
CHUNK = 20_000


def nearest(url: str, known: Iterable[str], count: int) -> list[str]:
    """Return the known URLs most like ``url``. Only a shortlist, made by shared trigrams, is compared closely."""
    wanted = (urls.link(url) or url).lower()[:MAX_LENGTH]

    def likeness(text: str) -> float:
        return SequenceMatcher(None, wanted, text.lower()[:MAX_LENGTH], autojunk=False).ratio()

    best = nlargest(max(SHORTLIST, count), _candidates(wanted, iter(known)), lambda pair: pair[0])
    return nlargest(count, dict.fromkeys(text for _, text in best), likeness)


def _candidates(wanted: str, known: Iterator[str]) -> Iterator[tuple[float, str]]:
    """Yield the best URLs of each chunk, with the share of trigrams that they have in common with the wanted one."""
    is_wanted = np.zeros(1 << 16, np.uint8)
    is_wanted[_trigrams(wanted)] = 1
    while texts := list(islice(known, CHUNK)):
        sizes = np.fromiter(map(len, texts), np.intp, len(texts)) + 1
        hits = is_wanted.take(_trigrams("\n".join(texts)))
        shared = np.minimum(np.add.reduceat(hits, sizes.cumsum() - sizes, dtype=np.int32), len(wanted))
        overlap = shared / (sizes + len(wanted) - shared)
        yield from ((overlap.item(n), texts[n]) for n in np.argsort(-overlap, kind="stable")[:SHORTLIST].tolist())


def _trigrams(text: str) -> NDArray[np.uint16]:
    """Return a hash of the three characters that start at each position, and at the end."""
    codes = np.frombuffer(f"{text}\n\n\n".encode("ascii", "replace").lower(), np.uint8).astype(np.uint16)
    return codes[:-2] * np.uint16(1681) + codes[1:-1] * np.uint16(41) + codes[2:]
