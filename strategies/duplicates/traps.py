"""Budgets for URLs that only barren pages link to, and for domains (after IRLbot: Lee et al. 2008).

A page is *barren* if it shows nothing new. A URL that a novel page links to needs no budget, so a chain of real
pages is never cut. Any other is charged to two families: the URLs of its *shape*, and its *lineage*, which is all
that was reached through barren pages from pages that look alike.
"""

from dataclasses import dataclass

from strategies.duplicates.addresses import Address

MAX_ANCESTORS = 24
"""Barren pages in a row along one path of links: two empty years of a calendar."""
INDEX_LEVELS = 4
SHAPE_PATIENCE = 40
LINEAGE_PATIENCE = 40
FACET_PATIENCE = 6
"""For a shape that combines parameters, each combination being a shape. It earns more by being useful."""
FACET_LINEAGE_PATIENCE = 24
SLOW_AFTER = 3
FIRST_TRIES = 2

FREE_PAGES = 30
SHARE_MARGIN = 2


@dataclass(slots=True)
class Family:
    text: str
    streak: int = 0
    """Barren fetches since the last novel one."""
    barren: int = 0
    novel: int = 0
    refused: int = 0
    """URLs that came up for parking since the last novel fetch."""

    def record(self, *, novel: bool) -> None:
        if novel:
            self.streak, self.refused, self.novel = 0, 0, self.novel + 1
        else:
            self.streak, self.barren = self.streak + 1, self.barren + 1

    def wants_sample(self) -> bool:
        """Count a URL that is to be parked. The 4th, 8th, 16th and so on are fetched all the same."""
        self.refused += 1
        return self.refused >= 4 and self.refused.bit_count() == 1


def may_scout(lineage: Family, ancestors: int) -> bool:
    """Whether a barren page's first link downwards goes ahead of the budgets.

    A tree of indexes such as /2015/01/15/ has all its content in its leaves, and its upper levels would use them up.
    """
    return ancestors <= INDEX_LEVELS and lineage.streak < LINEAGE_PATIENCE + 2 * INDEX_LEVELS


def is_below(address: Address, parent: Address) -> bool:
    folder = parent.base.rstrip("/") + "/"
    return not address.parameters and len(address.base) > len(folder) and address.base.startswith(folder)


def exhausted(shape: Family, lineage: Family, ancestors: int, facets: int) -> Family | None:
    """The family that has no budget left for a URL with this many barren ancestors and changed parameters."""
    if ancestors >= MAX_ANCESTORS:
        return lineage
    combined = facets > 1
    if not combined and lineage.barren < SLOW_AFTER:  # a list of dull pages that lead nowhere has an end
        return None
    if shape.streak >= (min(FACET_PATIENCE + 2 * shape.novel, SHAPE_PATIENCE) if combined else SHAPE_PATIENCE):
        return shape
    # Useless relatives must not stop a shape that has been of use, nor one that a novel page has just led to.
    if shape.novel > 1 or (not ancestors and shape.barren < FIRST_TRIES):
        return None
    return lineage if lineage.streak >= (FACET_LINEAGE_PATIENCE if combined else LINEAGE_PATIENCE) else None


def is_suspect(shape: Family, lineage: Family, facets: int) -> bool:
    """Whether a URL should wait for all others. Filters wait from the start: the plain list has all that they show."""
    return max(shape.streak, lineage.streak) >= SLOW_AFTER or facets > 1


@dataclass(slots=True)
class Share:
    """A domain's standing, or the sum of all. Links within a domain add nothing, so a link farm cannot raise it."""

    pages: int = 0
    weight: int = 1
    """One, and one more for each other domain that links to it."""

    def is_spent(self, total: "Share") -> bool:
        return self.pages >= max(FREE_PAGES, SHARE_MARGIN * total.pages * self.weight / total.weight)
