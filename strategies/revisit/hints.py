"""How far a site's own word about its changes can be trusted.

A hint says either "changed" (a new date in a sitemap or feed; cache headers that have expired) or "unchanged".
"""

from collections.abc import Sequence
from typing import NamedTuple

MEMORY = 0.98
"""Old evidence fades, so that a site which mends or breaks its sitemap is judged anew."""
MOST_RELIEF = 0.99
"""Even a site that has never been wrong has its "unchanged" pages checked, at a tenth of the rate or so."""


class Record(NamedTuple):
    """One kind of hint on one site, against what visits found."""

    announced: float = 0.0
    missed: float = 0.0
    false_alarms: float = 0.0

    def after(self, *, said: bool, changed: bool) -> "Record":
        if not said and not changed:  # on a site that never changes, that would prove nothing
            return self
        news = said and changed, changed and not said, said and not changed
        return Record(*(MEMORY * count + new for count, new in zip(self, news, strict=True)))

    @property
    def heeds_alarms(self) -> bool:
        """Whether "changed" puts a page first. A site starts with the benefit of the doubt, and may lose it."""
        return self.false_alarms < 2 * (self.announced + 1)

    @property
    def relief(self) -> float:
        """The share of a page's importance that "unchanged" takes away: as much as it has told of all changes."""
        told = self.announced / (self.announced + self.missed + 1)
        return MOST_RELIEF * told if self.heeds_alarms else 0.0


def record(stored: Sequence[float] | None) -> Record:
    return Record(*stored or ())
