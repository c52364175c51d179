"""Chooses which of a URL's visits a prune keeps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

from crawlproject.formats import durations
from crawlproject.model import Change, Reason


@dataclass(frozen=True)
class Keep:
    """What stays of a page's history, beside its current version. One of the two is set."""

    seconds: float = 0.0
    versions: int = 0

    @classmethod
    def parse(cls, value: object) -> Self:
        """Read an age such as ``90d``, or a count. An error's message completes "CRAWL_KEEP is 'foo', ..."."""
        problem = ValueError("but must be an age such as 90d, or a number of versions of at least 1")
        count = str(value).strip().lower().removesuffix("s").removesuffix("version").strip()
        has_unit = str(value).strip()[-1:].isalpha()
        if count.isdecimal() and (not has_unit or "version" in str(value).lower()):
            if not int(count):
                raise problem
            return cls(versions=int(count))
        if not has_unit and ":" not in str(value):  # such as 1.5; a timedelta has colons
            raise problem
        try:
            return cls(seconds=durations.seconds(value))
        except ValueError:
            raise problem from None


class StoredVisit(NamedTuple):
    id: int
    run: int
    time: float
    reason: int
    robots: str
    change: int
    detail: str
    record: int | None
    body: int | None
    """The number of the record that holds its body."""
    shows_page: bool
    ends_page: bool

    @property
    def is_change(self) -> bool:
        return Change.NEW <= self.change <= Change.GONE


class Choice(NamedTuple):
    whole: set[int]
    """The ids of the visits that stay as they are."""
    bare: set[int]
    """Those that stay without their content. They tell marks when the page came and went."""
    versions: int
    """How many versions lose their content."""


def choose(
    visits: Sequence[StoredVisit],
    count: int,
    is_recent: Callable[[StoredVisit], bool],
    denials_before: Callable[[StoredVisit], int],
) -> Choice:
    """Keep recent visits, the ``count`` latest versions, and each version that a recent visit replaced."""
    versions = _versions(visits)
    whole = {visit.id for visit in visits if is_recent(visit)}
    lost = 0
    for age, version in enumerate(reversed(versions)):
        if age < max(count, 1) or is_recent(versions[-age][0]):
            whole.update(_ends_and_copies(version))
        else:
            lost += version[0].record is not None and version[0].id not in whole
    latest = (
        lambda visit: True,
        lambda visit: visit.record is not None,
        lambda visit: visit.reason != Reason.ROBOTS_TXT,  # for --visited-since
        lambda visit: visit.shows_page or visit.ends_page,
    )
    for test in latest:
        whole.update([visit.id for visit in visits if test(visit)][-1:])
    # An export takes a visit that was compared with nothing for a change.
    bare = set([visit.id for visit in visits if visit.change == Change.NONE and visit.shows_page][-1:])
    bare.update([visit.id for visit in visits if visit.is_change][-1:])
    before = None
    for visit in visits:
        if visit.shows_page or visit.ends_page:
            now = visit.shows_page, "noindex" in visit.robots.split(), denials_before(visit)
            if now != before or visit.change == Change.NEW:
                bare.add(visit.id)
            before = now
    return Choice(whole, bare - whole, lost)


def _versions(visits: Sequence[StoredVisit]) -> list[list[StoredVisit]]:
    """Group the visits that found a page, or its end, by version."""
    found: list[list[StoredVisit]] = []
    for visit in visits:
        if not (visit.is_change or visit.shows_page or visit.ends_page):
            continue
        # An asset's visits name no change, so its bodies have to tell.
        is_uncompared = visit.change == Change.NONE and visit.shows_page
        if not found or visit.is_change or (is_uncompared and visit.body != found[-1][-1].body):
            found.append([])
        found[-1].append(visit)
    return found


def _ends_and_copies(version: Sequence[StoredVisit]) -> list[int]:
    """Return a version's first and last visit, and the latest that archived it again because its copy was lost."""
    again = [later.id for earlier, later in pairwise(version) if later.shows_page and later.body != earlier.body]
    return [version[0].id, version[-1].id, *again[-1:]]
