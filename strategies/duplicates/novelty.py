"""Does a page show anything that its domain has not shown before?"""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import unescape
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote_plus

import numpy as np
from numpy.typing import NDArray

from strategies.duplicates.addresses import TOKEN, Address, parse
from strategies.duplicates.signatures import Content, digest

Hashes = NDArray[np.uint64]

ENOUGH = 4
"""Masking is slow, so it stops once this many blocks of a page have proved new."""
MAX_MASKED = 2000
"""Bytes of a block that is still masked. No page says so much about its own address."""
SUMMARY_BLOCKS, SUMMARY_BYTES = 2, 100
FRAME_PAGES = 3
"""A block on this many pages belongs to the site's frame."""
NEAR_SHARE, NEAR_BYTES = 0.85, 200

_YEAR = r"(?:19|2[01])\d\d(?!\d)"
_PASSING = re.compile(
    rf"(?<![A-Za-z0-9])(?:\d\d?:\d\d(?::\d\d(?:\.\d+)?)?|\d+\.\d+ ?m?s\b"  # a clock, a stopwatch
    rf"|{_YEAR}(?:[-/.年] ?\d\d?(?!\d)){{0,2}}T?|(?:\d\d?[-/.]){{1,2}}{_YEAR}"
    rf"|(?:\d\d?\.? )?[^\W\d]{{1,12}}+\.? (?:\d\d?, )?{_YEAR}"  # the word beside a year is a month, in any language
    rf"|{TOKEN})"
)
_WORD = re.compile(r"\d+|[^\W\d_]+")
_NUMBER = re.compile(r"\d{1,18}")
_FILE_QUERY = re.compile(r"(?<=\.gif|\.png|\.jpg|\.svg)\?.*")


class Seen(NamedTuple):
    new: NDArray[np.bool_]
    owners: NDArray[np.int32]
    """The page that showed each first; -1 for one that is new, or part of a frame."""


class Sightings:
    """The latest million or so hashes, in a fixed table. What it forgets seems new, which costs only fetches."""

    def __init__(self, slots: int = 1 << 21) -> None:
        self.slots = slots
        self._checks = np.zeros(slots, np.uint32)
        self._owners = np.zeros(slots, np.int32)
        self._counts = np.zeros(slots, np.uint8)

    def see(self, hashes: Hashes, page: int) -> Seen:
        checks = (hashes >> np.uint64(32)).astype(np.uint32) | np.uint32(1)
        first = (hashes & np.uint64(self.slots - 1)).astype(np.intp)
        # Two places for each, or two blocks of one frame could push each other out for ever.
        second = first ^ 1
        in_first, in_second = self._checks[first] == checks, self._checks[second] == checks
        new = ~(in_first | in_second)
        older = self._owners[second] < self._owners[first]
        at = np.where(in_second | (new & older), second, first)
        counts = self._counts[at] * ~new
        owners = np.where(new | (counts >= FRAME_PAGES), -1, self._owners[at] - 1)
        self._checks[at], self._counts[at] = checks, np.minimum(counts + 1, FRAME_PAGES)
        self._owners[at[new]] = page + 1
        return Seen(new, owners)

    def restore(self, hashes: Hashes) -> None:
        """Who showed them is not kept, so they count as a frame's."""
        for part in np.array_split(hashes, 8):  # in one go, those that share a place would not find the other
            self.see(part, 0)
        self._counts[self._checks != 0] = FRAME_PAGES


class Novelty:
    """One page's look at the sightings of its domain."""

    def __init__(self, sightings: Sightings, domain: str, page: int, address: Address) -> None:
        self._sightings = sightings
        self._salt = np.uint64(digest(domain))
        self._page = page
        self._address = address
        self._own = set(_WORD.findall(unquote_plus(address.url).lower()))
        self._own |= {word.lstrip("0") for word in self._own}
        self.added: list[Hashes] = []
        """The hashes that were new, to be stored."""
        self.near: int | None = None
        """A page that has nearly all of this one's own text."""

    def _see(self, hashes: Sequence[int]) -> Seen:
        salted = np.array(hashes, np.uint64) ^ self._salt
        seen = self._sightings.see(salted, self._page)
        self.added.append(salted[seen.new])
        return seen

    def _any_new(self, texts: Iterable[str]) -> bool:
        hashes = [digest(text) for text in texts if text]
        return bool(hashes) and bool(self._see(hashes).new.any())

    def in_content(self, content: Content, links: Sequence[str]) -> bool:
        texts = [*content.prose, *content.scripts]
        extras = [*content.scripts, *map(_picture, content.pictures)]
        seen = self._see([*content.hashes, *map(digest, extras)])
        self.near = _near(content.prose, seen)
        unseen = [texts[i] for i in seen.new[: len(texts)].nonzero()[0].tolist()]
        # "41-60 of 137 results" is about the list, not in it.
        is_short = 0 < len(unseen) <= SUMMARY_BLOCKS and all(len(text) <= SUMMARY_BYTES for text in unseen)
        is_summary = is_short and (has_facets(self._address, links) or _has_path_facets(self._address, links))
        for start in range(0, len(unseen), ENOUGH):
            blocks = unseen[start : start + ENOUGH]
            if any(len(block) > MAX_MASKED for block in blocks if block not in content.scripts):
                return True
            if self._any_new(self.masked(block.decode(errors="replace"), is_summary) for block in blocks):
                return True
        return bool(seen.new[len(texts) :].any())

    def in_links(self, links: Iterable[tuple[str, str]], domain: str) -> bool:
        """For the links that the page was the first to show, with their text. A list of things is content."""
        return self._any_new(self._listed(links, domain))

    def _listed(self, links: Iterable[tuple[str, str]], domain: str) -> Iterator[str]:
        for url, anchor in links:
            link = parse(url)
            if not link.origin.endswith(domain):
                if domain.partition(":")[0] not in url.partition("?")[2]:  # else it shares this very page
                    yield url
            elif not _is_kin(self._address, link) and not (len(anchor) < 3 and anchor.isdecimal()):  # as of a day
                yield self.masked(anchor)

    def masked(self, text: str, without_numbers: bool = False) -> str:
        """The words that are neither the address's own, nor times, dates or tokens."""
        text = unescape(text)
        words = _WORD.findall((_PASSING.sub(" ", text) if _NUMBER.search(text) else text).lower())
        if len(words) > 1 and all(word.isdecimal() and len(word) < 3 for word in words):
            steps = [int(after) - int(before) for before, after in pairwise(words)]
            if len(steps) - steps.count(1) <= (len(steps) > 3):  # a week's row, which may run into the next month
                return ""
        own = self._own
        return " ".join(
            w for w in words if w not in own and not (w.isdecimal() and (without_numbers or w.lstrip("0") in own))
        )


def has_facets(page: Address, links: Sequence[str]) -> bool:
    """Whether a page is one of many filtered views of a list."""
    if not page.parameters:
        return False
    start = f"{page.base}?"
    return len({tuple(page.differences(parse(link))) for link in links if link.startswith(start)}) > 2


def _has_path_facets(page: Address, links: Sequence[str]) -> bool:
    own = {*page.base.split("/"), ""}
    return sum(len(own ^ {*link.split("/"), ""}) == 1 for link in links) > 3


def _picture(address: str) -> str:
    """A counter's cache-breaker is no new picture; nor is a relative one under a path that repeats itself."""
    parts = _FILE_QUERY.sub("", address).split("/")
    words = {part for part in parts if not part.isdecimal()}
    return "/".join([*sorted(words), *filter(str.isdecimal, parts)])


def _is_kin(page: Address, link: Address) -> bool:
    """Whether a link leads on through the page's own family, so that its text says only where: "April", "7"."""
    if link.shape == page.shape or (link.path.startswith(page.path) and len(page.path) > 1):
        return True
    same_folder = link.shape.rpartition("/")[0] == page.shape.rpartition("/")[0]
    return same_folder and "#" not in link.shape and not link.parameters


def _near(prose: Sequence[bytes], seen: Seen) -> int | None:
    owners, new = seen.owners[: len(prose)], seen.new[: len(prose)]
    if owners.max(initial=-1) < 0:
        return None
    sizes = np.fromiter(map(len, prose), np.int64, len(prose))
    known = owners >= 0
    owner = int(owners[np.argmax(sizes * known)])
    shared = int(sizes[owners == owner].sum())
    return owner if shared >= max(NEAR_BYTES, NEAR_SHARE * int(sizes[known | new].sum())) else None


def step(page: Address, link: Address) -> int | None:
    """Between two pages of one kind that are named by a single number: how far apart they are."""
    if (link.origin, link.shape, link.parameters.keys()) != (page.origin, page.shape, page.parameters.keys()):
        return None
    ours, theirs = (_NUMBER.findall(address.url, len(address.origin)) for address in (page, link))
    if len(ours) != 1 or len(theirs) != 1 or len(page.parameters) > 1:
        return None
    return int(theirs[0]) - int(ours[0])
