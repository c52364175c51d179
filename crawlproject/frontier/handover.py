"""The changes that other workers cause in a frontier: URLs that they offer, and hosts that come and go."""

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier import resuming
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.table import UrlTable
from crawlproject.model import NO_PARENT, SCOPE_REASONS, Flag, State, Tier
from strategies.contract import Ids

UNKNOWN_DEPTH = 2**20
"""Of a page that is known only as another's parent. Too low a guess would pass for a shorter path."""


def take_over(frontier: Frontier, ids: Ids, *, new_run: bool) -> None:
    """Go on with URLs whose rows have just been loaded, as a resumed crawl would."""
    table = frontier.table
    frontier.scoring.taken_over(ids)
    resuming.requeue(table, ids, frontier.revisits, new_run=new_run)
    frontier.queues.extend(ids[table.state[ids] == State.QUEUED])
    frontier.intake.depths.resume(ids)
    frontier.intake.judge_again(ids[np.isin(table.reason[ids], SCOPE_REASONS)])  # the scope may have been narrower
    frontier.hosts_moved()


def hand_over(frontier: Frontier, ids: Ids) -> None:
    """Take URLs out of the queues for another worker. None may be leased. Requests that are only in memory stay."""
    table = frontier.table
    ids = ids[np.isin(table.state[ids], (State.QUEUED, State.DEFERRED)) & (table.flags[ids] & Flag.MEMORY_REQUEST == 0)]
    frontier.queues.remove(ids)
    if frontier.budget.used > frontier.budget.spent:
        for url_id in ids.tolist():
            frontier.budget.release(url_id, spend=False)
    table.state[ids] = State.ELSEWHERE
    table.end_revisits(ids[table.flags[ids] & Flag.REVISIT != 0])
    frontier.hosts_moved()


def void_leases(frontier: Frontier) -> None:
    """Drop what is in flight when a worker loses its hosts, since another worker may be fetching it too."""
    for lease in list(frontier.leases):
        if not frontier.table.has(lease.id, Flag.MEMORY_REQUEST):
            frontier.cancel(lease)
            frontier.budget.release(lease.id, spend=False)
            frontier.table.state[lease.id] = State.ELSEWHERE


def fetch_again(frontier: Frontier, url_id: int, *, is_counted: bool) -> None:
    """Queue a URL whose visit a folder has lost, before other pages. One that this run ``is_counted`` for is free."""
    table, queues = frontier.table, frontier.queues
    if table.has(url_id, Flag.REVISIT) and table.state.item(url_id) != State.LEASED:
        queues.withdraw(np.array([url_id], np.int32))
    if table.state.item(url_id) not in (State.DONE, State.FAILED):
        return
    if not is_counted:
        table.unmark(url_id, Flag.COUNTED)
    is_free = frontier.budget.is_free(url_id)
    table.tier[url_id] = Tier.CONTINUED if is_free else Tier.SEED  # only the second waits for a grant
    queues.add(url_id)


def load_rows(table: UrlTable, ids: Ids, rows: NDArray[np.void], originals: Ids) -> None:
    """Replace rows with those of their last owner. ``originals`` are ids in this table, or -1."""
    for name in set(rows.dtype.names or ()) - {"original"}:
        table.columns[name][ids] = rows[name]
    table.original[ids] = originals + 1
    table.touch(ids)


def admit_offered(frontier: Frontier, url_id: int, url: str, flags: int, priority: int) -> None:
    """Judge a new row that another worker has offered."""
    frontier.table.mark(url_id, flags)
    frontier.intake.judge(url_id, url)
    frontier.intake.raise_priority(url_id, priority, first=True)


def mark_done_elsewhere(frontier: Frontier, url_id: int, url: str) -> None:
    """Note that a new row is another worker's page, and let the strategy know it."""
    frontier.table.set_state(url_id, State.DONE)
    frontier.intake.include(url_id, url)


def mark_visited_elsewhere(table: UrlTable, url_id: int, depth: int) -> None:
    table.flags[url_id] |= Flag.VISITED
    if table.depth.item(url_id) == UNKNOWN_DEPTH:
        table.depth[url_id] = depth


def adopt_parent(table: UrlTable, url_id: int, parent: int) -> None:
    """Give a URL the parent that another worker has for it, unless that would close a loop."""
    above = parent
    while above not in (NO_PARENT, url_id):  # each worker has its own idea of who found whom
        above = table.parent.item(above)
    if above == NO_PARENT:
        table.parent[url_id] = parent
