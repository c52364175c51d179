"""Decides when a kind of URL has yielded nothing for so long that its other URLs are parked.

A kind is a template of :mod:`strategies.templates`. Trap budgets end families that grow without end. This ends those
that are finite but worthless, such as an edit form for each article, even though pages with new content link to them.
"""

from dataclasses import dataclass, field

import numpy as np
from xxhash import xxh3_64_intdigest

from strategies.duplicates.novelty import without_time_stamp
from strategies.duplicates.signatures import Content, digest
from strategies.duplicates.traps import FetchCounts

BUDGET = 8
"""Fetches in a row that yield nothing. Samples add about log₂ of the number of URLs."""
FOLDER_BUDGET = 24
"""The same for a kind without a query. A folder mixes sorts of page more often than one view of a program does."""
BUDGET_PER_YIELD = 4
SIGNS_BEFORE_ERRORS = 3
"""Errors count only in a kind that has given other signs. Broken links say nothing of the pages beside them."""
PROVEN_PAGES = 2
"""A kind with so many indexable pages is never parked. One is too few: "Added to your cart" is new the first time."""
INDEXABLE_PAGES = 3
"""A site with fewer indexable pages uses ``noindex`` to keep search engines out, and not to mark its junk."""
LISTED_PAGES = 3
"""A page that links to so many pages of proven kinds, beyond those that its parent links to, is a list of them."""
MAX_NAMES = 4
"""A kind whose paths end in so many different names has its content named there, and not its views."""


@dataclass(slots=True)
class Tally(FetchCounts):
    """What the fetches of one kind of URL have yielded."""

    template: str
    pages: int = 0
    """Indexable pages with content of their own, counted until the kind is proven."""
    yields: int = 0
    """Fetches that showed content, or led to some."""
    sign: str = ""
    """What was wrong with the latest fetch that yielded nothing, in words."""
    names: list[str] = field(default_factory=list)
    """How the paths ended that yielded nothing, up to ``MAX_NAMES``."""

    @property
    def is_proven(self) -> bool:
        return self.pages >= PROVEN_PAGES

    @property
    def is_parked(self) -> bool:
        budget = BUDGET if "?" in self.template else FOLDER_BUDGET
        return not self.is_proven and self.streak >= budget + BUDGET_PER_YIELD * self.yields

    def applies_to(self, name: str) -> bool:
        """Return whether the evidence covers a path that ends so. ``/reply?id=1`` says nothing of ``/item?id=1``."""
        return name in self.names or len(self.names) >= MAX_NAMES

    def record_yield(self) -> None:
        self.yields += 1
        self._end_streak()

    def record_nothing(self, sign: str, name: str) -> None:
        self.sign = sign
        self._extend_streak()
        if not self.applies_to(name):
            self.names.append(name)


def sketch(content: Content) -> bytes:
    """Return two bytes for each piece of text and each picture of a page, for :func:`is_part_of`."""
    pictures = (digest(without_time_stamp(picture)) for picture in content.pictures)
    hashes = [*content.hashes, *map(xxh3_64_intdigest, content.anchors), *pictures]
    return np.array(hashes, np.uint64).astype("<u2").tobytes()


def is_part_of(part: bytes, whole: bytes) -> bool:
    """Return whether a page shows nothing that another does not, as a print view does. Both are sketches."""
    return set(memoryview(part).cast("H")) <= set(memoryview(whole).cast("H"))
