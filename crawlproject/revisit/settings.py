"""The user's settings for coming back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from crawlproject.frontier.scope import matches
from strategies import RevisitPolicy
from strategies.revisit import DEFAULT, POLICIES

DAY = 86_400.0

Intervals = Mapping[re.Pattern[str], float]
"""Seconds by URL pattern. The first that matches counts."""


@dataclass(frozen=True, kw_only=True)
class RevisitSettings:
    policy: type[RevisitPolicy] = POLICIES[DEFAULT]
    least: Intervals = field(default_factory=dict)
    greatest: Intervals = field(default_factory=dict)
    by_importance: bool = True
    rate: float = 1.0
    """Pages a second, for a watch."""
    ignore: Sequence[str] = ()
    """CSS selectors of the parts of a page whose changes don't count."""
    retry_only: Sequence[re.Pattern[str]] = ()
    """A retry takes only the URLs that match one of these, if there are any."""
    is_archive_moved: bool = False
    """Whether the user moves finished archive files away, so that a missing one is no damage."""

    @property
    def reads_urls(self) -> bool:
        return any(pattern.pattern for pattern in (*self.least, *self.greatest))

    def intervals(self, url: str) -> tuple[float, float]:
        """Return a URL's least and greatest interval, in days. Where they cross, the greatest wins."""
        greatest = _first(self.greatest, url, inf)
        return min(_first(self.least, url, 0.0), greatest) / DAY, greatest / DAY


def _first(intervals: Intervals, url: str, default: float) -> float:
    return next((seconds for pattern, seconds in intervals.items() if matches(pattern, url)), default)
