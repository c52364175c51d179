"""Measures how reliable a site's hints about its changes are.

A hint says either "changed" (a new date in a sitemap or feed; cache headers that have expired) or "unchanged".
"""

from collections.abc import Sequence
from typing import NamedTuple

DECAY = 0.98
"""Old evidence fades, so that a site which mends or breaks its sitemap is judged anew."""
MAX_DISCOUNT = 0.99
"""Even a site that has never been wrong has its "unchanged" pages checked, at a tenth of the rate or so."""


class Record(NamedTuple):
    """Counts how often one kind of hint on one site agreed with what visits found."""

    announced: float = 0.0
    missed: float = 0.0
    false_alarms: float = 0.0

    def after(self, *, said: bool, changed: bool) -> "Record":
        if not said and not changed:  # on a site that never changes, that would prove nothing
            return self
        news = said and changed, changed and not said, said and not changed
        return Record(*(DECAY * count + new for count, new in zip(self, news, strict=True)))

    @property
    def is_trusted(self) -> bool:
        """Whether a "changed" hint puts a page first. It does until the site has given too many false alarms."""
        return self.false_alarms < 2 * (self.announced + 1)

    @property
    def discount(self) -> float:
        """The share of a page's importance that an "unchanged" hint removes: about the share of changes announced."""
        told = self.announced / (self.announced + self.missed + 1)
        return MAX_DISCOUNT * told if self.is_trusted else 0.0


def record(stored: Sequence[float] | None) -> Record:
    return Record(*stored or ())
