"""Fetch budgets that stop crawler traps and link farms (after IRLbot: Lee et al. 2008).

A URL that a page with new content links to needs no budget, so a chain of real pages is never cut. Any other URL is
charged to two families. Its *shape* is the URLs with the same path once numbers are masked. Its *lineage* is the URLs
that were reached from similar pages through pages with no new content.
"""

from dataclasses import dataclass

from strategies.duplicates.addresses import Address

MAX_ANCESTORS = 24
"""Pages with no new content in a row along one path of links: two empty years of a calendar."""
INDEX_LEVELS = 4
SHAPE_BUDGET = 40
LINEAGE_BUDGET = 40
FACET_BUDGET = 6
"""For a shape that combines parameters, each combination being a shape. Each page with new content adds two."""
FACET_LINEAGE_BUDGET = 24
SLOW_AFTER = 3
FIRST_TRIES = 2

FREE_PAGES = 30
SHARE_MARGIN = 2


@dataclass(slots=True, kw_only=True)
class FetchCounts:
    """Counts the fetches of a group of URLs that brought nothing. The field names are stored, also in subclasses."""

    barren: int = 0
    """Fetches that brought nothing."""
    streak: int = 0
    """Those of them since the last fetch that brought something."""
    refused: int = 0
    """URLs that were over budget since then."""

    def _extend_streak(self) -> None:
        self.barren += 1
        self.streak += 1

    def _end_streak(self) -> None:
        self.streak = self.refused = 0

    def wants_sample(self) -> bool:
        """Count a URL that is over budget, and return whether to fetch it anyway: the 4th, 8th, 16th and so on."""
        self.refused += 1
        return self.refused >= 4 and self.refused.bit_count() == 1


@dataclass(slots=True)
class Family(FetchCounts):
    """The fetches of one shape or one lineage. Only new content counts as something."""

    text: str
    novel: int = 0
    """Fetches with new content."""

    def record(self, *, novel: bool) -> None:
        if novel:
            self.novel += 1
            self._end_streak()
        else:
            self._extend_streak()


def may_descend(lineage: Family, ancestors: int) -> bool:
    """Return whether the first link into a subfolder is followed, whatever the budgets say.

    A tree of indexes such as /2015/01/15/ has all its content at the bottom, and its upper levels would use the budgets
    up.
    """
    return ancestors <= INDEX_LEVELS and lineage.streak < LINEAGE_BUDGET + 2 * INDEX_LEVELS


def is_below(address: Address, parent: Address) -> bool:
    folder = parent.base.rstrip("/") + "/"
    return not address.parameters and len(address.base) > len(folder) and address.base.startswith(folder)


def exhausted(shape: Family, lineage: Family, ancestors: int, facets: int) -> Family | None:
    """Return the family whose budget a URL would exceed, or None.

    ``ancestors`` counts the pages with no new content on the way to it, and ``facets`` the parameters that it changes.
    """
    if ancestors >= MAX_ANCESTORS:
        return lineage
    combined = facets > 1
    if not combined and lineage.barren < SLOW_AFTER:  # a list of pages with no new content that lead nowhere has an end
        return None
    shape_budget = min(FACET_BUDGET + 2 * shape.novel, SHAPE_BUDGET) if combined else SHAPE_BUDGET
    if shape.streak >= shape_budget:
        return shape
    # The lineage must not stop a shape that has had new content, nor one that new content has just led to.
    if shape.novel > 1 or (not ancestors and shape.barren < FIRST_TRIES):
        return None
    lineage_budget = FACET_LINEAGE_BUDGET if combined else LINEAGE_BUDGET
    return lineage if lineage.streak >= lineage_budget else None


def is_suspect(shape: Family, lineage: Family, facets: int) -> bool:
    """Return whether a URL should be fetched after all others.

    A list with several filters always is, as the unfiltered list has all that it shows.
    """
    return max(shape.streak, lineage.streak) >= SLOW_AFTER or facets > 1


@dataclass(slots=True)
class Share:
    """The pages fetched from a domain and its weight, or the sum over all domains.

    Links within a domain add no weight, so a link farm cannot raise its own share.
    """

    pages: int = 0
    weight: int = 1
    """One, and one more for each other domain that links to it."""

    def is_spent(self, total: "Share") -> bool:
        return self.pages >= max(FREE_PAGES, SHARE_MARGIN * total.pages * self.weight / total.weight)
