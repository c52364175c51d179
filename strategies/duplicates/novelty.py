"""Decides whether a page has any content that its domain has not shown before."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import unescape
from itertools import islice, pairwise
from typing import NamedTuple
from urllib.parse import unquote_plus

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from strategies.duplicates.addresses import TOKEN, Address, parse
from strategies.duplicates.signatures import Content, digest

Hashes = NDArray[np.uint64]

MASK_BATCH = 3
"""Masking is slow, so it takes this many blocks at a time, and stops at the first that proves new."""
MAX_BLOCKS, MAX_MASKED, MAX_MASKED_SCRIPT = 300, 2000, 100_000
"""More unseen blocks, or one of more bytes, are new without masking. No page says so much about its own address."""
SUMMARY_BLOCKS, SUMMARY_BYTES = 2, 100
DATA_BLOCKS = 5
"""So many unseen blocks with a time or a token are content: a timetable, a list of checksums."""
BOILERPLATE_PAGES = 3
"""A block on this many pages is boilerplate. It is also the most that a count's two bits hold."""
NEAR_SHARE, NEAR_BYTES = 0.85, 200
OWN_BYTES = 40
"""A shorter block, such as "See also", may be on two pages by chance."""
MAX_RAW_TEXT = 1 << 20

_REST = (1 << 34) - 1
_CHECK = ((1 << 63) - 1) ^ _REST
_YEAR = r"(?:19|2[01])\d\d(?!\d)"
_VOLATILE = re.compile(
    rf"(?<![A-Za-z0-9])(?:\d\d?:\d\d(?::\d\d(?:\.\d+)?)?|\d+\.\d+ ?m?s\b"  # a clock, a stopwatch
    rf"|{_YEAR}(?:[-/.年] ?\d\d?(?!\d)){{0,2}}T?|(?:\d\d?[-/.]){{1,2}}{_YEAR}"
    rf"|(?:\d\d?\.? )?[^\W\d]{{1,12}}+\.? (?:\d\d?, )?{_YEAR}"  # the word beside a year is a month, in any language
    rf"|{TOKEN})"
)
_DATUM = re.compile(rf"(?<![A-Za-z0-9])(?:\d\d?:\d\d|{TOKEN})")
_DATED = re.compile(rf"(?<![A-Za-z0-9]){_YEAR}")
_LONE_DAYS = ("1", "28", "29", "30", "31")  # those that can have a week's row to themselves
_WORD = re.compile(r"\d+|[^\W\d_]+|[\U0001f300-\U0001faff]")  # an emoji is a word too
_NUMBER = re.compile(r"\d{1,18}")
_FILE_QUERY = re.compile(r"(?<=\.gif|\.png|\.jpg|\.svg)\?.*")
_TIME_STAMP = re.compile(r"(?:&|[?&](?:_|t|ts|time)=)[12]\d{9}(?:\d{3})?$")


class Seen(NamedTuple):
    new: NDArray[np.bool_]
    owners: NDArray[np.int64]
    """The page that showed each first; -1 for one that is new, or boilerplate."""


class Sightings:
    """A fixed-size hash table of the latest million or so text blocks that were seen.

    A block that it forgets seems new, which costs only fetches. An entry holds 29 bits of the hash, its first page and
    a count. A hash may be in either of two adjacent entries, or two blocks of one template could evict each other for
    ever.
    """

    def __init__(self, slots: int = 1 << 20) -> None:
        self.slots = slots
        self._entries = np.zeros(slots, np.int64)
        self._view = self._entries.data

    def see(self, hashes: Hashes, page: int) -> Seen:
        """Record the hashes of a page's blocks, and return which were new and where the others were first seen."""
        values = hashes.view(np.int64)
        first, checks = values & (self.slots - 1), values & _CHECK
        one, other = self._entries[first], self._entries[first ^ 1]
        in_other = (other & _CHECK) == checks
        new = ~in_other & ((one & _CHECK) != checks)
        takes_other = in_other | (new & ((other & _REST) < (one & _REST)))  # the older page's makes room
        found = np.where(takes_other, other, one)
        is_counted = (found & BOILERPLATE_PAGES) != BOILERPLATE_PAGES
        owners = (found & _REST) >> 2
        counted = found + (is_counted & (owners != page))  # a skimmed page that is read again counts once
        self._entries[first ^ takes_other] = np.where(new, checks | (page << 2 | 1), counted)
        return Seen(new, np.where(is_counted & ~new, owners, -1))

    def has(self, value: int) -> bool:
        """Return whether a hash has been seen, without recording it."""
        at = value & (self.slots - 1)
        return value & _CHECK in (self._view[at] & _CHECK, self._view[at ^ 1] & _CHECK)

    def owners(self, hashes: Hashes) -> set[int]:
        """Return the pages that were the only ones to show any of these hashes, without recording them."""
        values = hashes.view(np.int64)
        first, checks = values & (self.slots - 1), values & _CHECK
        entries = self._entries[np.stack([first, first ^ 1])]
        is_single = (entries & (_CHECK | BOILERPLATE_PAGES)) == (checks | 1)
        return set(((entries[is_single] & _REST) >> 2).tolist())

    def see_one(self, value: int, page: int, count: int = BOILERPLATE_PAGES) -> bool:
        """Record one hash, and return whether it was new. For a few hashes, this is faster than numpy."""
        entries, at, check = self._view, value & (self.slots - 1), value & _CHECK
        if check in (entries[at] & _CHECK, entries[at ^ 1] & _CHECK):
            return False
        entries[at ^ (entries[at ^ 1] & _REST < entries[at] & _REST)] = check | page << 2 | count
        return True

    def restore(self, hashes: Hashes) -> None:
        """Load stored hashes. Their first pages are not stored, so they count as boilerplate."""
        for _ in range(2):  # of those that want the same entry at once, only one gets it
            self.see(hashes, 0)
        self._entries[self._entries != 0] |= BOILERPLATE_PAGES


class Novelty:
    """Compares one page with the blocks already seen on its domain, and records the page's own."""

    def __init__(self, sightings: Sightings, domain: str, page: int, address: Address) -> None:
        self._sightings = sightings
        self._salt = digest(domain)
        self._page = page
        self._address = address
        self._own = set(_WORD.findall(unquote_plus(address.url).lower()))
        self._own |= {word.lstrip("0") for word in self._own}
        self.added = bytearray()
        """The hashes that were new, to be stored."""
        self._seen: Seen | None = None

    def _see(self, hashes: Sequence[int]) -> Seen:
        salted = np.array(hashes, np.uint64) ^ np.uint64(self._salt)
        seen = self._sightings.see(salted, self._page)
        self.added += salted[seen.new].astype("<u8", copy=False).tobytes()
        return seen

    def _any_new(self, texts: Iterable[str]) -> bool:
        hashes = (digest("masked", text) ^ self._salt for text in texts if text)
        new = [value for value in hashes if self._sightings.see_one(value, self._page)]
        self.added += b"".join(value.to_bytes(8, "little") for value in new)
        return bool(new)

    def in_content(self, content: Content, links: Sequence[str]) -> bool:
        """Return whether the page's text, scripts or pictures have anything new."""
        texts = [*content.prose, *content.scripts]
        extras = [*content.scripts, *(_picture(picture, self._own) for picture in content.pictures)]
        seen = self._see([*content.hashes, *map(digest, extras)])
        self._seen = seen
        unseen = [texts[i] for i in seen.new[: len(texts)].nonzero()[0].tolist()]
        # "41-60 of 137 results" is about the list, not in it.
        is_short = 0 < len(unseen) <= SUMMARY_BLOCKS and all(len(text) <= SUMMARY_BYTES for text in unseen)
        is_summary = is_short and (has_facets(self._address, links) or _has_path_facets(self._address, links))
        if is_short:
            self._own.update(map(str, _positions(self._address, links)))
        for start in range(0, len(unseen), MASK_BATCH):
            blocks = unseen[start : start + MASK_BATCH]
            limits = (MAX_MASKED_SCRIPT if block in content.scripts else MAX_MASKED for block in blocks)
            if start >= MAX_BLOCKS or any(len(block) > limit for block, limit in zip(blocks, limits, strict=True)):
                return True
            if self._any_new(self.masked(block.decode(errors="replace"), is_summary) for block in blocks):
                return True
            if not start and sum(map(_is_data, unseen[:MAX_BLOCKS])) >= DATA_BLOCKS:  # most pages never get here
                return True
        return bool(seen.new[len(texts) :].any())

    def in_excerpt(self, excerpt: Content) -> bool:
        """Return whether a few of the page's blocks prove that :meth:`in_content` would find something new.

        If so, they are recorded, so that a page which repeats them leads to this one.
        """
        blocks = zip((value ^ self._salt for value in excerpt.hashes), excerpt.prose, strict=True)
        unseen = {value: block for value, block in blocks if not self._sightings.has(value)}
        # Short blocks are masked together, or a trap's pages would each spend one of those that echo their address.
        short = [block for block in unseen.values() if len(block) <= SUMMARY_BYTES][:MASK_BATCH]
        batches = [short, *([block] for block in unseen.values() if block not in short)]
        if not any(map(self._has_new_words, batches)):
            return False
        for value, block in unseen.items():
            if len(block) >= OWN_BYTES:
                self._sightings.see_one(value, self._page, count=1)
                self.added += value.to_bytes(8, "little")
        return True

    def _has_new_words(self, unseen: list[bytes]) -> bool:
        """Return whether blocks have new words. New numbers are not enough: "Page 6" may only sum up a list."""
        if any(len(block) > MAX_MASKED for block in unseen):
            return True
        return self._any_new(self.masked(block.decode(errors="replace"), without_numbers=True) for block in unseen)

    def owners(self, content: Content) -> set[int]:
        """Return the pages that alone have shown one of this page's blocks."""
        return self._sightings.owners(np.array(content.hashes, np.uint64) ^ np.uint64(self._salt))

    def has_new_picture(self, content: Content) -> bool:
        """Return whether the page is the first to show one of its pictures. Call :meth:`in_content` first."""
        return self._seen is not None and bool(self._seen.new[len(content.prose) + len(content.scripts) :].any())

    def is_raw_copy(self, text: bytes) -> bool:
        """Return whether a page has shown all of a text file as one block, as a code browser does."""
        if len(text) > MAX_RAW_TEXT:
            return False
        return self._sightings.has(xxh3_64_intdigest(b" ".join(text.split())) ^ self._salt)

    def near(self, content: Content) -> int | None:
        """Return the page that has nearly all of this page's text, or None. Call :meth:`in_content` first."""
        return self._seen and _near(content.prose, self._seen)

    def in_links(self, links: Iterable[tuple[str, str]], domain: str) -> bool:
        """Return whether the URLs that the page discovered, given with their anchor texts, are new content."""
        return self._any_new(self._listed(links, domain))

    def _listed(self, links: Iterable[tuple[str, str]], domain: str) -> Iterator[str]:
        for url, anchor in links:
            link = parse(url)
            if not link.origin.endswith(domain):
                if domain.partition(":")[0] not in url.partition("?")[2]:  # else it shares this very page
                    yield url
            elif not _is_navigation(self._address, link) and not (
                len(anchor) < 3 and anchor.isdecimal()
            ):  # as of a day
                yield self.masked(anchor)

    def masked(self, text: str, without_numbers: bool = False) -> str:
        """Return the words of ``text`` without times, dates, tokens and the words of the page's URL."""
        text = unescape(text)
        words = _WORD.findall((_VOLATILE.sub(" ", text) if _NUMBER.search(text) else text).lower())
        if (len(words) > 1 or text in _LONE_DAYS) and all(word.isdecimal() and len(word) < 3 for word in words):
            steps = [int(after) - int(before) for before, after in pairwise(words)]
            if len(steps) - steps.count(1) <= (len(steps) > 3):  # a week's row, which may run into the next month
                return ""
        own = self._own
        return " ".join(
            w for w in words if w not in own and not (w.isdecimal() and (without_numbers or w.lstrip("0") in own))
        )


def _is_data(block: bytes) -> bool:
    text = block[:SUMMARY_BYTES].decode(errors="replace")
    return _DATUM.search(text) is not None and not _DATED.search(text)  # a day's empty hours may repeat its date


def has_facets(page: Address, links: Sequence[str]) -> bool:
    """Return whether a page is one of many filtered views of a list."""
    if not page.parameters:
        return False
    start = f"{page.base}?"
    return len({tuple(page.differences(parse(link))) for link in links if link.startswith(start)}) > 2


def _positions(page: Address, links: Sequence[str]) -> Iterator[int]:
    """Yield the numbers that a paged list shows: at ``?start=100``, those of "Page 6" and "101 to 120"."""
    start = f"{page.base}?"
    views = [parse(link) for link in links if link.startswith(start)]
    for name, value in islice(page.parameters.items(), 20):
        if _NUMBER.fullmatch(value):
            others = {int(other) for view in views if _NUMBER.fullmatch(other := view.parameters.get(name, ""))}
            offset = int(value)
            if (size := min((abs(other - offset) for other in others - {offset}), default=0)) > 1:
                yield from (offset // size + 1, offset + 1, offset + size)


def _has_path_facets(page: Address, links: Sequence[str]) -> bool:
    return sum(_is_one_segment_apart(page.base, link) for link in links) > 3


def _is_one_segment_apart(one: str, other: str) -> bool:
    return len({*one.split("/"), ""} ^ {*other.split("/"), ""}) == 1


def without_time_stamp(address: str) -> str:
    """Return a picture's URL without the Unix time that a page appends to get past caches, as for a counter."""
    return _TIME_STAMP.sub("", address)


def _picture(address: str, own: set[str]) -> str:
    """Return a picture's URL without its cache-busting query and repeated path segments.

    A parameter that holds a number from the page's URL, as in ``photo.jpg?id=7``, chooses the picture and stays.
    """
    address = without_time_stamp(address)
    plain = _FILE_QUERY.sub("", address)
    values = [part.partition("=")[2] for part in address[len(plain) + 1 :].split("&")]
    parts = plain.split("/") + [value for value in values if value.isdecimal() and value in own]
    words = {part for part in parts if not part.isdecimal()}
    return "/".join([*sorted(words), *filter(str.isdecimal, parts)])


def _is_navigation(page: Address, link: Address) -> bool:
    """Return whether a link leads to a page of the same kind, so that its text is navigation: "April", "7"."""
    if link.shape == page.shape or (link.path.startswith(page.path) and len(page.path) > 1):
        return True
    if len(page.path) > 1 and _is_one_segment_apart(page.base, link.base):
        return True
    same_folder = link.shape.rpartition("/")[0] == page.shape.rpartition("/")[0]
    return same_folder and "#" not in link.shape and not link.parameters


def _near(prose: Sequence[bytes], seen: Seen) -> int | None:
    owners, new = seen.owners[: len(prose)], seen.new[: len(prose)]
    if np.count_nonzero(owners >= 0) <= np.count_nonzero(new) // 2:
        return None
    sizes = np.fromiter(map(len, prose), np.int64, len(prose))
    known = owners >= 0
    pages, which = np.unique(owners[known], return_inverse=True)
    totals = np.bincount(which, sizes[known])
    owner, shared = int(pages[totals.argmax()]), int(totals.max())
    return owner if shared >= max(NEAR_BYTES, NEAR_SHARE * (shared + int(sizes[new].sum()))) else None


def step(page: Address, link: Address) -> int | None:
    """Return the difference between two URLs that differ only in their one number, or else None."""
    if (link.origin, link.shape, link.parameters.keys()) != (page.origin, page.shape, page.parameters.keys()):
        return None
    ours, theirs = (_NUMBER.findall(address.url, len(address.origin)) for address in (page, link))
    if len(ours) != 1 or len(theirs) != 1 or len(page.parameters) > 1:
        return None
    return abs(int(theirs[0]) - int(ours[0]))
