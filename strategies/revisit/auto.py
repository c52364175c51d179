"""The default policy.

Its numbers were chosen with ``scrapy simulate revisit --every 7d``, on six generated histories and on every second host
of a history of 602 legal pages (Open Terms Archive contributors, ODC-By 1.0). The other hosts were measured only
afterwards.
"""

from strategies.contract import Floats
from strategies.revisit import rates
from strategies.revisit.contract import Copies, History, RevisitPolicy


class Auto(RevisitPolicy):
    """Cho's priority, for rates that are uncertain and changes that come in bursts.

    Its numbers count visits and gaps, not days, so it does as well with a round of minutes as with one of weeks.
    """

    patience = 4.0

    def rate(self, history: History) -> float:
        """Return changes per unchanged day: three parts from about the last 20 visits, and one from the last two.

        A gap that held a change counts as no time. So a page that is never found unchanged gets a very high rate, and
        few visits are wasted on it.
        """
        if rates.too_little(history.gaps, history.changed):
            return rates.UNKNOWN
        changes = quiet = recent_changes = recent_quiet = 0.0
        for gap, changed in zip(history.gaps, history.changed, strict=True):
            time = 0.0 if changed else gap
            changes, quiet = 0.95 * changes + changed, 0.95 * quiet + time
            recent_changes, recent_quiet = 0.4 * recent_changes + changed, 0.4 * recent_quiet + time
        gap = max(sum(history.gaps) / len(history.gaps), rates.SECOND)
        return 0.75 * (changes + 0.4) / (quiet + 0.7 * gap) + 0.25 * recent_changes / (recent_quiet + 0.3 * gap)

    def urgency(self, copies: Copies) -> Floats:
        """Return wLt² / (1 + Lt/3)², which is Cho's priority averaged over gamma-distributed rates, up to scale."""
        changes = rates.filled(copies.rate, copies.waited) * copies.waited
        return copies.importance * copies.waited * changes / (1 + changes / 3) ** 2
