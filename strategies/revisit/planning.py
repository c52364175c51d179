"""Which pages to visit next: a policy's choice, within the least and greatest intervals. All times are in days."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from strategies.contract import Floats, Mask
from strategies.revisit.contract import Copies, RevisitPolicy

Positions: TypeAlias = NDArray[np.intp]

FASTEST = 1e12
"""Visits a day. An infinite rate counts as this."""


def batch_size(pages: int, visits_per_day: float = math.inf, shortest: float = math.inf) -> int:
    """Return how many visits one plan covers. A plan reads every page, so a fixed share keeps a visit's cost constant.

    A plan names a page only once. So give the ``shortest`` of the greatest intervals, and it ends well within that.
    """
    return max(1, int(min(pages / 100, visits_per_day * shortest / 4)))


def plan(
    policy: RevisitPolicy,
    copies: Copies,
    least: Floats,
    greatest: Floats,
    *,
    count: int,
    visits_per_day: float,
    interval: float,
) -> Positions:
    """Return the positions of at most ``count`` pages to visit, best first, ties by position.

    None has waited less than its ``least``. Pages that a later plan could not reach within their ``greatest`` go first.
    Where that is infinite, the policy's patience times the average ``interval`` takes its place.
    """
    if count <= 0 or not len(copies.waited):
        return np.zeros(0, np.intp)
    urgency = _urgency(policy, copies)
    ready = copies.waited >= least
    if policy.patience < math.inf:
        greatest = np.where(np.isinf(greatest), policy.patience * interval, greatest)
    due = _due(copies.waited, np.maximum(greatest, least), ready, count, min(visits_per_day, FASTEST))
    ready[due] = False
    others = np.flatnonzero(ready)
    return np.concatenate([due, others[_lowest(-urgency[others], count - len(due))]])


def _urgency(policy: RevisitPolicy, copies: Copies) -> Floats:
    answer = policy.urgency(copies)
    fault = f"{type(policy).__name__}.urgency() must return one number for each of the {len(copies.waited):,} pages"
    try:
        urgency = np.asarray(answer, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{fault}, but returned a {type(answer).__name__} that holds something else") from None
    if urgency.shape != copies.waited.shape:
        got = "None" if answer is None else f"the shape {urgency.shape}"
        raise ValueError(f"{fault}, but returned {got}")
    if np.isnan(urgency).any():
        raise ValueError(f"{fault}, but returned NaN for {np.isnan(urgency).sum():,}")
    return urgency


def _due(waited: Floats, greatest: Floats, ready: Mask, count: int, speed: float) -> Positions:
    """Return the pages that cannot be left to later plans, earliest deadline first.

    Pages with like intervals form a group, which looks ahead with its own share of the visits. In a single queue,
    hourly pages would always be ahead of monthly ones, and use up the visits that were brought forward for those.
    """
    bounded = np.flatnonzero(greatest < math.inf)
    if not len(bounded):
        return bounded
    slack = greatest - waited
    periods = np.maximum(greatest[bounded], 1 / FASTEST)
    if periods.min() == periods.max():
        groups = [(bounded, 1.0)]
    else:
        kinds = (8 * np.log2(periods / periods.min())).astype(np.intp)
        needs = np.bincount(kinds, 1 / periods)
        groups = [(bounded[kinds == kind], needs[kind] / needs.sum()) for kind in np.flatnonzero(needs)]
    later = (count + len(groups)) / speed if speed > 0 else 0.0  # when the next plan has served each group once
    chosen = []
    for pages, share in groups:
        room = (slack[pages] - later) * (speed * share)  # how many of the group could then go before each page
        tight = np.sort(room[room < len(pages)])
        ahead = np.arange(len(tight))
        excess = math.ceil(np.minimum(ahead - tight, ahead + 1).max(initial=0))
        if excess:
            pressed = pages[ready[pages] & (room < len(pages))]
            chosen.append(pressed[_lowest(slack[pressed], min(excess, count))])
    due = np.sort(np.concatenate(chosen)) if chosen else bounded[:0]
    return due[_lowest(slack[due], count)]


def _lowest(values: Floats, count: int) -> Positions:
    """Like a stable ``argsort(values)[:count]``, without sorting the rest."""
    if count <= 0:
        return np.zeros(0, np.intp)
    if count >= len(values):
        return np.argsort(values, kind="stable")
    limit = np.partition(values, count - 1)[count - 1]
    below = np.flatnonzero(values < limit)
    ties = np.flatnonzero(values == limit)[: count - len(below)]
    return np.concatenate([below[np.argsort(values[below], kind="stable")], ties])
