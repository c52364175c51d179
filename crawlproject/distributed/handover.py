"""The frontier gains and loses URLs as their partitions move."""

import numpy as np

from crawlproject.frontier import resuming
from crawlproject.frontier.core import Frontier
from crawlproject.model import SCOPE_REASONS, Flag, State
from strategies.contract import Ids


def take_over(frontier: Frontier, ids: Ids, *, new_run: bool) -> None:
    """Go on with URLs whose rows have just been loaded, as a resumed crawl would."""
    table = frontier.table
    resuming.requeue(table, ids, new_run=new_run, revisited=frontier.store.copies if frontier.revisits else None)
    frontier.queues.extend(ids[table.state[ids] == State.QUEUED])
    frontier.intake.resume_depths(ids)
    frontier.intake.judge_again(ids[np.isin(table.reason[ids], SCOPE_REASONS)])  # the scope may have been narrower
    frontier.territory_changed()


def hand_over(frontier: Frontier, ids: Ids) -> None:
    """None of them may be leased. Requests that exist only in memory stay."""
    table = frontier.table
    ids = ids[np.isin(table.state[ids], (State.QUEUED, State.DEFERRED)) & (table.flags[ids] & Flag.MEMORY_REQUEST == 0)]
    frontier.queues.remove(ids)
    for url_id in ids.tolist() if frontier.budget.used > frontier.budget.spent else ():
        frontier.budget.release(url_id, spend=False)
    table.state[ids] = State.ELSEWHERE
    table.end_revisits(ids[table.flags[ids] & Flag.REVISIT != 0])
    frontier.territory_changed()


def void_leases(frontier: Frontier) -> None:
    """What is in flight when a term ends counts for nothing, since another worker may be fetching it too."""
    for lease in list(frontier.leases):
        if not frontier.table.has(lease.id, Flag.MEMORY_REQUEST):
            frontier.leases.remove(lease)
            frontier.budget.release(lease.id, spend=False)
            frontier.sieve.dropped(lease.id)
            frontier.table.state[lease.id] = State.ELSEWHERE
