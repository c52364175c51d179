"""Fetches last the pages that have closed the spider. Each may do so again, and no run would get beyond it."""

from collections.abc import Sequence
from typing import Any

from crawlproject.frontier.filters import Demote, UrlFilter
from crawlproject.frontier.leases import Lease
from crawlproject.frontier.parts import Parts
from crawlproject.frontier.store import StoredLinks
from crawlproject.frontier.table import UrlTable
from crawlproject.frontier.transitions import Transitions
from crawlproject.model import NO_PARENT, Flag, Reason, State, Tier, Visit

_NOTE = "postponed"


def postpone(table: UrlTable, transitions: Transitions, notes: dict[str, Any], url_id: int) -> None:
    """Have later runs fetch a page last. A redirect's target follows its source at once, so that is what waits."""
    while table.has(url_id, Flag.MEMORY_REQUEST) and (parent := table.parent.item(url_id)) != NO_PARENT:
        if table.reason.item(parent) != Reason.REDIRECTED:
            break
        url_id = parent
    notes.setdefault(_NOTE, {})[str(table.key.item(url_id))] = True
    transitions.lower_priority(url_id)  # so that several such pages take turns


def postponed_pages(parts: Parts) -> UrlFilter | None:
    """Return the filter that holds these pages back, if there are any."""
    return _Postponed(parts) if parts.state.run.notes.get(_NOTE) else None


class _Postponed(UrlFilter):
    def __init__(self, parts: Parts) -> None:
        self._table = parts.state.table
        self._keys: dict[str, bool] = parts.state.run.notes[_NOTE]

    def check(self, url_id: int, url: str) -> Demote | None:
        table = self._table
        if str(table.key.item(url_id)) not in self._keys or table.has(url_id, Flag.LOGIN | Flag.REVISIT):
            return None
        return Demote(Tier.LAST) if Tier.LAST < table.tier.item(url_id) < Tier.LOGIN else None

    def learn(self, lease: Lease, visit: Visit, links: Sequence[StoredLinks]) -> None:
        if visit.state == State.DONE:
            self._keys.pop(str(self._table.key.item(lease.id)), None)
