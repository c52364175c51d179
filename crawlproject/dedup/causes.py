"""Why URLs are withheld, in words."""

from collections.abc import Iterator
from dataclasses import dataclass

from crawlproject.storage.dedup_tables import DedupTables
from strategies.duplicates.parking import Tally
from strategies.duplicates.rules import Rule
from strategies.duplicates.traps import Family


@dataclass(frozen=True)
class Finding:
    """A learned rule, or a family or kind of URLs that is parked."""

    kind: str
    """``rule``, ``trap``, or ``parked`` for a kind of URL that yields nothing."""
    text: str
    evidence: str
    saved: int
    """How many known URLs it keeps from being fetched. One URL may count for several rules."""
    example: tuple[str, ...] = ()
    """Two URLs that showed the same page."""


def findings(dedup_tables: DedupTables, url_id: int | None = None) -> Iterator[Finding]:
    """Return the rules and traps that withhold any URL, or this one. The largest come first."""
    for key, saved in dedup_tables.causes(url_id):
        state = dedup_tables.state(key)
        if "pairs" in state:
            rule = Rule(**state)
            evidence = f"{sum(rule.pairs.values()):,} pairs agreed, on {rule.contents:,} different pages"
            yield Finding("rule", rule.text, evidence, saved, tuple(rule.example))
        elif "template" in state:
            tally = Tally(**state)
            evidence = f"{tally.streak:,} fetches in a row yielded nothing; the last {tally.sign}"
            yield Finding("parked", f"URLs like {tally.template}", evidence, saved)
        else:
            family = Family(**state)
            evidence = f"{family.barren:,} fetches showed nothing new, and {family.novel:,} did"
            yield Finding("trap", family.text, evidence, saved)
