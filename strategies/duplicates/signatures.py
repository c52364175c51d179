"""Decides whether a page is a duplicate of another.

It compares exact hashes of their blocks. Simhash and minhash take two short pages in one large frame for the same.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from strategies.duplicates.addresses import Address, parse

READER = 1
"""The version of the code that turns a page into :class:`Content`. The first release's signatures hold none."""
MIN_RESIZED = 3
"""Fewer pictures that change are the point of the page, as in a shirt's colours."""
SHELL_TEXT = 200
MAX_PICTURES = 1024
_BITS = (1 << 63) - 1  # what a store's integers hold
_SKIMMED = bytes([0])  # in the place of READER
_HALF = (1 << 31) - 1
_PICTURE = re.compile(r"\.(?:jpe?g|png|gif|webp|avif|svg|bmp|tiff?)$", re.IGNORECASE)


@dataclass(slots=True)
class Content:
    """What a page shows, without its markup. Text is UTF-8."""

    blocks: Sequence[bytes] = ()
    """Its text in page order, split at block-level tags. A table's row is one block."""
    prose: Sequence[bytes] = ()
    """The same text without that of its links, and split at them too."""
    anchors: Sequence[bytes] = ()
    """The text of its links, except those that switch the page's own parameters."""
    pictures: Sequence[str] = ()
    """The addresses of its images, videos and other embedded files."""
    captions: int = 0
    """How many different captions they have."""
    scripts: Sequence[bytes] = ()
    title: bytes = b""
    canonical: str | None = None
    is_file: bool = False
    """It is no HTML page."""
    hashes: list[int] = field(init=False)
    """Of the prose."""

    def __post_init__(self) -> None:
        self.hashes = list(map(xxh3_64_intdigest, self.prose))


class Signature(NamedTuple):
    """Sums of hashes, so that the order of a list's items doesn't matter."""

    text: int
    pieces: int
    """Like ``text``, but blind to the order of links within a block, and to the labels of switches."""
    order: int
    """Of the blocks in its high half, and of the pieces in its low half."""
    title: int
    pictures: bytes
    """Four bytes for each, sorted, and then one for READER."""
    captions: int
    identity: int
    """Equal for a page and all that have been found to repeat it."""
    is_shell: bool
    """Scripts and hardly anything else: what a browser shows may depend on the address."""

    @property
    def is_current(self) -> bool:
        """Whether this release's reader made it. If not, it shows neither that two pages differ nor that they agree."""
        return len(self.pictures) % 4 == 1 and self.pictures[-1] == READER

    @property
    def is_skimmed(self) -> bool:
        """Whether only its title is known. :func:`sign_title` makes such a signature."""
        return self.pictures == _SKIMMED

    @property
    def key(self) -> int:
        """Equal for pages that are worth comparing."""
        return xxh3_64_intdigest(self.pictures, self.pieces) & _BITS


class Likeness(IntEnum):
    DIFFERENT = 0
    RESIZED = 1
    """The same text, and the same captioned pictures at other addresses."""
    REORDERED = 2
    SAME = 3


def digest(*parts: object) -> int:
    """Return a hash of these values that fits a stored integer."""
    return xxh3_64_intdigest("\0".join(map(str, parts)).encode("utf-8", "replace")) & _BITS


def sign(content: Content) -> Signature:
    """Return the hashes by which a page is compared with others."""
    scripts = sum(map(xxh3_64_intdigest, content.scripts))
    pictures = sorted({digest(picture) & 0xFFFF_FFFF for picture in content.pictures})
    if len(pictures) > MAX_PICTURES:
        pictures[MAX_PICTURES:] = [sum(pictures[MAX_PICTURES:]) & 0xFFFF_FFFF]
    text = (scripts + sum(map(xxh3_64_intdigest, content.blocks))) & _BITS
    return Signature(
        text=text,
        pieces=(scripts + sum(content.hashes) + sum(map(xxh3_64_intdigest, content.anchors))) & _BITS,
        order=_order(content.blocks) << 31 | _order([*content.prose, *content.anchors]),
        title=xxh3_64_intdigest(content.title) & _BITS,
        pictures=b"".join([picture.to_bytes(4) for picture in pictures]) + bytes([READER]),
        captions=content.captions,
        identity=text,
        is_shell=bool(content.scripts) and len(pictures) < MIN_RESIZED and sum(map(len, content.prose)) < SHELL_TEXT,
    )


def sign_title(title: bytes) -> Signature:
    """Return the signature of a page whose text has not been read."""
    return Signature(0, 0, 0, xxh3_64_intdigest(title) & _BITS, _SKIMMED, captions=0, identity=0, is_shell=False)


def _order(blocks: Sequence[bytes]) -> int:
    return xxh3_64_intdigest(b"\0".join(blocks)) & _HALF


def compare(one: Signature, other: Signature) -> Likeness:
    """Compare two current signatures by text, scripts and pictures. Links are left to :func:`same_links`."""
    if one.text != other.text and one.pieces != other.pieces:
        return Likeness.DIFFERENT
    if one.pictures == other.pictures:
        moves = one.order ^ other.order
        return Likeness.REORDERED if (moves >> 31 if one.text == other.text else moves & _HALF) else Likeness.SAME
    if len(one.pictures) != len(other.pictures):
        return Likeness.DIFFERENT
    moved = len(set(memoryview(one.pictures)[:-1].cast("I")) - set(memoryview(other.pictures)[:-1].cast("I")))
    captions = min(one.captions, other.captions)
    # Where captions stand above their pictures, the last picture seems to have none.
    return Likeness.RESIZED if MIN_RESIZED <= moved <= captions + 1 and captions > 1 else Likeness.DIFFERENT


def same_links(one: Address, links: Iterable[str], other: Address, others: Iterable[str], *, resized: bool) -> bool:
    """Return whether two pages lead to the same places, apart from parameters of their own addresses."""
    ours, theirs = set(links), set(others)
    if ours == theirs:
        return True
    names = one.differences(other) if one.base == other.base else ()
    selves = _places(one, [one.url], names, False) | _places(other, [other.url], names, False)
    if not names:  # a quick way out for translations and versions, whose links stay within their own tree
        ours, theirs = ours - theirs, theirs - ours
        bases = ({link.partition("?")[0] for link in found} - {one.base, other.base} for found in (ours, theirs))
        if one.origin == other.origin and not resized and next(bases) != next(bases):
            return False
    return _places(one, ours, names, resized) - selves == _places(other, theirs, names, resized) - selves


def _places(page: Address, links: Iterable[str], names: Collection[str], resized: bool) -> set[object]:
    echoes = (page.path, page.path.replace("/", "%2F")) if len(page.path) > 1 else ()
    places: set[object] = set()
    for link in map(parse, links):
        if not (resized and _PICTURE.search(link.path)):
            # A login or a "share" link holds the address of the page that it is on.
            kept = (item for item in link.without(names).items() if not any(echo in item[1] for echo in echoes))
            places.add(("" if link.origin == page.origin else link.origin, link.path, frozenset(kept)))
    return places
