"""The policies of the literature. L is a page's rate, t its wait and w its importance."""

import numpy as np

from strategies.contract import Floats
from strategies.revisit import rates
from strategies.revisit.contract import Copies, History, RevisitPolicy


class Uniform(RevisitPolicy):
    """Every page in turn, whatever its rate and importance."""


class _Estimating(RevisitPolicy):
    def rate(self, history: History) -> float:
        return rates.learned(history.gaps, history.changed)


class Proportional(_Estimating):
    """Visits in proportion to wL. It spends them on pages that are stale again at once, and loses to uniform."""

    def urgency(self, copies: Copies) -> Floats:
        return copies.importance * rates.filled(copies.rate, copies.waited) * copies.waited


class Optimal(_Estimating):
    """The most freshness (Cho and Garcia-Molina 2003): visit the largest (w/L)(1 - e^-Lt (1 + Lt)).

    That is what one more visit a day would gain, and the optimum makes it equal for all pages. It never passes w/L,
    so the fastest changers are given up.
    """

    def urgency(self, copies: Copies) -> Floats:
        return copies.importance * gain(rates.filled(copies.rate, copies.waited), copies.waited)


class Harmonic(_Estimating):
    """The least harmonic staleness (Kolobov, Peres, Lu and Horvitz 2019): visit the largest wLt² / (1 + Lt).

    Their optimum makes wL / (f (f + L)) equal for all pages; here f is 1/t. It grows without bound, so no page starves.
    """

    def urgency(self, copies: Copies) -> Floats:
        changes = rates.filled(copies.rate, copies.waited) * copies.waited
        return copies.importance * copies.waited * changes / (1 + changes)


def gain(rate: Floats, waited: Floats) -> Floats:
    """(1 - e^-Lt (1 + Lt)) / L, in a form that rounding never flattens."""
    x = rate * waited
    # Below 1e-4 the subtraction cancels, so its series is used. Above 40 it rounds to 1, so a trace of x is added.
    bounded = np.clip(x, 1e-4, 63)
    exact = (-np.expm1(-bounded) * (1 + bounded) - bounded) / np.maximum(x, 1e-4) + 1e-12
    return waited * np.where(x < 1e-4, x * (1 / 2 - x / 3), exact)
