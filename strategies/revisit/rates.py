"""How often a page changes, from visits that only show whether it did (Cho and Garcia-Molina 2003)."""

from __future__ import annotations

import math
from collections.abc import Sequence

SECOND = 1 / 86_400
UNKNOWN = 1 / 30
"""The rate of a page that has not been revisited."""


def estimate(gaps: Sequence[float], changed: Sequence[bool]) -> float:
    """The likeliest rate L: the sum of t / (e^Lt - 1) over the changed gaps equals the sum of the unchanged gaps.

    Half an average gap is added to the unchanged ones. That keeps L finite when every visit saw a change, and for n
    even gaps I with X changes it gives the paper's -ln((n - X + 0.5) / (n + 0.5)) / I.
    """
    gaps = [max(gap, SECOND) for gap in gaps]
    busy = [gap for gap, change in zip(gaps, changed, strict=True) if change]
    if not busy:
        return 0.0
    watched, busy_time = sum(gaps), sum(busy)
    quiet = watched - busy_time + watched / len(gaps) / 2
    # This start is below the root, and the sum is convex in L, so Newton's method climbs to it without overshooting.
    rate = math.log1p(busy_time / quiet) * len(busy) / busy_time
    for _ in range(50):
        terms = [gap / math.expm1(min(rate * gap, 300)) for gap in busy]
        step = (sum(terms) - quiet) / sum(term * (term + gap) for term, gap in zip(terms, busy, strict=True))
        rate += step
        if step < rate * 1e-6:
            break
    return rate


def positive_estimate(gaps: Sequence[float], changed: Sequence[bool]) -> float:
    """Never 0, which would be the end of a page's visits: one that has not changed yet counts half a change."""
    return estimate(gaps, changed) or 0.5 / (sum(gaps) + 0.5 / UNKNOWN)
