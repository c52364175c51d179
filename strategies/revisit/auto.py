"""The default policy."""

from __future__ import annotations

from strategies.revisit.classic import Optimal
from strategies.revisit.contract import History


class Auto(Optimal):
    """Cho's priority, with a rate that favours recent visits, as changes come in bursts."""

    patience = 6.0

    def rate(self, history: History) -> float:
        changes = watched = 0.0
        for gap, changed in zip(history.gaps, history.changed, strict=True):
            changes = changes * 0.95 + changed
            watched = watched * 0.95 + (gap / 2 if changed else gap)
        return (changes + 0.2) / (watched + 10)
