"""Decides when a URL rule is applied, and how often it is verified (after DUST: Bar-Yossef et al. 2007).

A rule says that a parameter makes no difference on one shape of path, or that two beginnings or endings of an address
may be swapped. It is suspected when two pages turn out the same, and hides URLs once it has held on several different
pages. From then on a falling share of its URLs is still fetched, and one pair that differs withdraws it for good. So a
parameter that matters on only a few pages in a hundred can lose their variants.
"""

from dataclasses import dataclass, field
from math import ceil, log

MIN_CONTENTS = 4
"""Different pages on which a rule must hold. One page at many addresses may be a shell that scripts fill."""
MAX_VALUES = 8
OTHER_VALUES = "&&"
"""Stands for all further values of a parameter that has very many, such as a token."""


@dataclass(slots=True)
class Rule:
    """The evidence that one difference between URLs, such as a parameter, does not change the page."""

    text: str
    contents: int = 0
    """On how many different pages it has held."""
    met: int = 0
    """To how many it could have been applied."""
    other_values: int = 0
    """How many values it has met beyond the first few."""
    pairs: dict[str, int] = field(default_factory=dict)
    """How many pairs agreed, by the parameter's value."""
    cosmetic: bool = False
    """The parameter has been seen to reorder a list or resize its pictures, which explains what it is for."""
    combined: bool = False
    """It has held while another parameter changed too."""
    doubted: bool = False
    """A pair differed, but in other parameters too."""
    refuted: bool = False
    example: list[str] = field(default_factory=list)
    """Two URLs that agreed; or the two that refuted it."""

    @property
    def holds(self) -> bool:
        return self.contents >= MIN_CONTENTS and not self.doubted and not self.refuted

    def group(self, value: str) -> str:
        return value if value in self.pairs or len(self.pairs) < MAX_VALUES else OTHER_VALUES

    def wants_sample(self, value: str, under_way: list[str], *, among_switches: bool) -> bool:
        """Return whether to fetch a URL that the rule would skip, in order to verify the rule.

        ``under_way`` are the values being fetched for it now. A parameter with no effect so far may have one on other
        pages. So it is checked on each of the first 20, and then on a share that falls slowly. That misses one that
        matters on a fifth of them less than once in a thousand times.
        """
        value = self.group(value)
        done = self.pairs.get(value, 0) + under_way.count(value)
        if not done:
            return True
        values = len(self.pairs.keys() | under_way)
        quota = _quota(self.met, 4, 0.75) if self.cosmetic else _quota(self.met, 20, 0.125)
        if not self.cosmetic and not among_switches:
            quota *= min(values, 2)  # one of the values may be the default, which proves nothing
        quota += self.other_values.bit_length()  # endless values on a few pages need checking too
        if sum(self.pairs.values()) + len(under_way) >= quota:
            return False
        return value == OTHER_VALUES or done < ceil(quota / values)


def _quota(met: int, first: int, growth: float) -> int:
    """Return how many of ``met`` pages to verify: the ``first`` ones, then one more per ``growth`` in their number."""
    return met if met <= first else first + int(log(met / first) / log(1 + growth))
