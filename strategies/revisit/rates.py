"""How often a page changes, from visits that only show whether it did (Cho and Garcia-Molina 2003)."""

import math
from collections.abc import Sequence

import numpy as np

from strategies.contract import Floats

SECOND = 1 / 86_400
UNKNOWN = 0.0
"""In place of a rate, for a page of which too little has been seen."""


def estimate(gaps: Sequence[float], changed: Sequence[bool]) -> float:
    """Return the maximum-likelihood rate L of a page's changes.

    At L, the sum of t / (e^Lt - 1) over the changed gaps equals the sum of the unchanged gaps. Half an average gap is
    added to the unchanged ones. That keeps L finite when every visit saw a change, and for n even gaps I with X changes
    it gives the paper's -ln((n - X + 0.5) / (n + 0.5)) / I.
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


def learned(gaps: Sequence[float], changed: Sequence[bool]) -> float:
    """Return the estimate, or ``UNKNOWN``. A page that never changed counts half a change, so it is still visited."""
    if too_little(gaps, changed):
        return UNKNOWN
    return estimate(gaps, changed) or 0.5 / max(sum(gaps) * (1 + 1 / len(gaps)), SECOND)


def too_little(gaps: Sequence[float], changed: Sequence[bool]) -> bool:
    """Return whether a history is too short for an estimate: a few visits within an hour, and no change."""
    return len(gaps) < 8 and sum(gaps) < 1 / 24 and not any(changed)


def filled(rate: Floats, waited: Floats) -> Floats:
    """Replace each ``UNKNOWN`` by one change in two rounds. A guess in days would starve new pages in a fast watch."""
    interval = max(2 * float(waited.mean()), SECOND)  # the average page is halfway to its next visit
    return np.where(rate == UNKNOWN, 0.5 / interval, rate)
