"""The kinds of order. To add one, subclass :class:`Order` and put it into ``KINDS``."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from crawlproject.formats import urls
from crawlproject.frontier.hosts import MAX_PAUSE
from crawlproject.steering.controls import Controls, Refused
from crawlproject.storage import versions
from crawlproject.wording import counted

FORMAT = 1
MAX_SEEDS = 100_000


@dataclass(frozen=True)
class Order:
    """A change to a running crawl. Its fields are JSON values, and its constructor raises ``Refused`` for bad ones."""

    kind: ClassVar[str]
    stands: ClassVar[bool] = True
    """Whether it stays in force, to be applied again at each start. If not, it is removed once it is done."""

    def describe(self) -> str:
        raise NotImplementedError

    def apply(self, controls: Controls) -> str:
        """Change the crawl, and return a remark for the user or "". After a kill it may be called a second time."""
        raise NotImplementedError

    def undo(self, controls: Controls) -> None:
        """Take back a standing order."""

    def subject(self, controls: Controls) -> Hashable:
        """Return what a standing order is about. It replaces an earlier one of its kind with the same subject."""
        return self

    def outlasts_run(self, controls: Controls) -> bool:
        """Return whether a standing order also holds in a later run."""
        return False

    def values(self) -> dict[str, Any]:
        return versions.stamped({"kind": self.kind, **asdict(self)}, FORMAT)


@dataclass(frozen=True)
class AddSeeds(Order):
    kind = "seed"
    stands = False
    seeds: Sequence[str]

    def __post_init__(self) -> None:
        if not 0 < len(self.seeds) <= MAX_SEEDS:
            raise Refused(f"An order takes from 1 to {MAX_SEEDS:,} seeds.")
        for seed in self.seeds:
            _check_address(seed)

    def describe(self) -> str:
        return f"add the seed {self.seeds[0]}" if len(self.seeds) == 1 else f"add {counted(len(self.seeds), 'seed')}"

    def apply(self, controls: Controls) -> str:
        controls.add_seeds(self.seeds)
        return ""


@dataclass(frozen=True)
class Deny(Order):
    kind = "deny"
    pattern: str

    def __post_init__(self) -> None:
        if not self.pattern.strip():  # most likely a variable that is not set, and it would remove every page
            raise Refused("The pattern is empty.")
        try:
            re.compile(self.pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise Refused(f"{self.pattern!r} is not a regular expression: {error}.") from None

    def describe(self) -> str:
        return f"deny {self.pattern}"

    def apply(self, controls: Controls) -> str:
        controls.deny(re.compile(self.pattern))
        return ""

    def undo(self, controls: Controls) -> None:
        controls.lift_denial(re.compile(self.pattern))

    def outlasts_run(self, controls: Controls) -> bool:
        return True


@dataclass(frozen=True)
class SetDelay(Order):
    kind = "delay"
    seconds: float
    site: str = ""
    """An address on it. Empty for the whole crawl."""

    def __post_init__(self) -> None:
        if not 0 <= self.seconds <= MAX_PAUSE:
            raise Refused("A delay must be from 0 to one day.")
        if self.site != "":
            _check_address(self.site)

    def describe(self) -> str:
        return f"delay {self.seconds:g} s for {self.site or 'the whole crawl'}"

    def apply(self, controls: Controls) -> str:
        return controls.set_delay(self.site, self.seconds)

    def undo(self, controls: Controls) -> None:
        controls.set_delay(self.site, None)

    def subject(self, controls: Controls) -> Hashable:
        return controls.site_name(self.site)

    def outlasts_run(self, controls: Controls) -> bool:
        # A site's owner may have asked for it. But no later run is to be faster than its own settings say.
        return self.seconds >= controls.given_delay(self.site)


@dataclass(frozen=True)
class SetBudget(Order):
    kind = "budget"
    pages: int
    """For the whole run, with those that it has fetched already. 0 is no limit."""
    site: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.pages, int) or not 0 <= self.pages < 10**12:
            raise Refused("A budget must be a whole number of pages, below a million millions.")
        if self.site != "":
            _check_address(self.site)

    def describe(self) -> str:
        budget = f"a budget of {counted(self.pages, 'page')}" if self.pages else "no budget"
        return f"{budget} for {self.site or 'the whole crawl'}"

    def apply(self, controls: Controls) -> str:
        return controls.set_budget(self.site, self.pages)

    def undo(self, controls: Controls) -> None:
        controls.set_budget(self.site, None)

    def subject(self, controls: Controls) -> Hashable:
        return controls.site_name(self.site)


KINDS: dict[str, type[Order]] = {kind.kind: kind for kind in (AddSeeds, Deny, SetDelay, SetBudget)}


def load(data: bytes) -> Order:
    """Return the order in a file's JSON. Raise :class:`Refused` if there is no valid one, or ``NewerFormat``."""
    try:
        values = versions.load_json("An order", data, FORMAT)
        if (kind := values.pop("kind")) not in KINDS:
            raise Refused(f"This version knows no order {kind!r}.")
        return KINDS[kind](**values)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise Refused(f"Its file is damaged ({type(error).__name__}: {error}).") from None


def _check_address(url: str) -> None:
    if urls.credentials(url):
        raise Refused("An address holds a user name or a password, which a crawl's folder must not keep.")
    if not urls.link(url) or not urls.can_exist(urls.origin(url)):
        raise Refused(f"{url!r} is not a web address.")
