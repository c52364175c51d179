"""What becomes of unfinished URLs when a crawl, or a part of it, is taken up again."""

import numpy as np

from crawlproject.frontier.table import UrlTable
from crawlproject.model import PASSING_REASONS, Flag, Reason, State, Tier
from crawlproject.storage.page_states import PageStateTable
from strategies.contract import Ids

_UNFINISHED = (State.LEASED, State.DEFERRED, State.AWAITING, State.ELSEWHERE)


def unsettled(table: UrlTable) -> Ids:
    """The URLs that :func:`requeue` may change. Leaving out the rest spares memory."""
    size = table.size
    is_plain = (table.state[:size] == State.QUEUED) & (table.tier[:size] <= Tier.SEED)
    is_plain &= ~table.flagged(Flag.MEMORY_REQUEST)
    is_over = (table.state[:size] == State.DONE) & (table.tier[:size] != Tier.LOGIN)
    return np.flatnonzero(~is_plain & ~is_over).astype(np.int32)


def disown(table: UrlTable) -> None:
    state = table.state[: table.size]
    state[np.isin(state, (State.QUEUED, *_UNFINISHED))] = State.ELSEWHERE


def requeue(table: UrlTable, ids: Ids, *, new_run: bool, revisited: PageStateTable | None) -> None:
    """Give these URLs the state in which they are to go on. ``revisited`` is given in a refresh or a watch."""
    table.end_revisits(ids[table.flags[ids] & Flag.REVISIT != 0])
    state, reason, tier, flags = table.state[ids], table.reason[ids], table.tier[ids], table.flags[ids]
    unfinished = np.isin(state, _UNFINISHED)
    tier[state == State.AWAITING] = Tier.CONTINUED
    if new_run:
        again = np.isin(reason, PASSING_REASONS)
        if revisited:  # those take their turns as revisits, unless only their spider can make them
            known = np.isin(ids, revisited.summaries(ids[again].tolist())["id"])
            again &= ~known | (flags & (Flag.MEMORY_REQUEST | Flag.LOGIN) != 0)
        flags[again] &= ~np.uint16(Flag.COUNTED)
        tier[again & (tier == Tier.CONTINUED)] = Tier.PAGE
        unfinished |= again
    tier[tier == Tier.LOGIN] = Tier.PAGE
    tier[tier == Tier.DUE] = Tier.SITEMAP  # the other URLs of that lane were revisits
    state[unfinished], reason[unfinished] = State.QUEUED, int(Reason.NONE)
    lost = (state == State.QUEUED) & (flags & Flag.MEMORY_REQUEST != 0)
    state[lost], reason[lost] = State.SKIPPED, int(Reason.REQUEST_NOT_STORED)
    table.state[ids], table.reason[ids], table.tier[ids], table.flags[ids] = state, reason, tier, flags
    table.touch(ids[unfinished | lost])
