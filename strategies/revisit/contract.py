"""The interface of a revisit policy: its methods and their arguments. All times are in days.

A policy holds no queue and no state. The frontier keeps each page's visits, asks for its rate after each one, and now
and then asks how urgent all the pages are.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from strategies.contract import Floats
from strategies.revisit import rates

HISTORY = 64
"""How many of a page's latest revisits a policy sees."""


@dataclass(slots=True)
class History:
    """A page's revisits, oldest first. It is empty after the first fetch."""

    gaps: Sequence[float]
    """The days between each visit and the one before. A gap may be 0."""
    changed: Sequence[bool]
    """Whether each visit found a change."""


@dataclass(slots=True)
class Copies:
    """The stored pages. Each array has one value for every page."""

    rate: Floats
    """What :meth:`RevisitPolicy.rate` last answered."""
    waited: Floats
    """The days since the last visit; never negative."""
    importance: Floats
    """About 1 on average, and all 1 for equal weights."""


class RevisitPolicy:
    """The base of every revisit policy. Override either method; with neither, pages are visited in turn."""

    patience: ClassVar[float] = math.inf
    """No page waits longer than this many average intervals, unless the user sets a greatest interval for it."""

    def rate(self, history: History) -> float:
        """Return a page's changes a day. It is asked after each visit, and kept until the next.

        This one is Cho's estimate. It is never 0, and is once a month until there is something to go by.
        """
        return rates.learned(history.gaps, history.changed) or 1 / 30

    def urgency(self, copies: Copies) -> Floats:
        """Return a number for every page. The highest is visited first; only the order counts."""
        return copies.waited
