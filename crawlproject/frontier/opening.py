"""How a frontier goes on from what its store holds, under settings that may have changed since."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from crawlproject.frontier import resuming
from crawlproject.model import Mode

if TYPE_CHECKING:
    from crawlproject.frontier.core import Frontier


def saved_settings(frontier: Frontier) -> dict[str, Any]:
    """What :func:`resume` needs in the store's ``meta``."""
    return {
        "spent": frontier.budget.spent,
        "scope": frontier.scope.rules.fingerprint(),
        "duplicates": frontier.sieve.settings.fingerprint(),
        "judged": frontier.intake.is_judged,
        "seed_addresses": sorted(frontier.scope.seed_addresses),
        "strategy": frontier.scoring.save(),
    }


def resume(frontier: Frontier, meta: Mapping[str, Any]) -> None:
    table, intake, queues = frontier.table, frontier.intake, frontier.queues
    for address in meta["seed_addresses"]:
        frontier.scope.add_address(address)
    intake.restore_seeds(judged=meta["judged"])
    if frontier.new_run:
        for host in frontier.hosts.hosts:
            frontier.hosts.forget_spent(host)
    else:
        frontier.budget.spent = meta["spent"]
    if frontier.peers:  # it owns nothing yet, and will read from them what has become of the rest
        resuming.disown(table)
    else:
        copies = None if frontier.mode == Mode.CONTINUE else frontier.store.copies
        resuming.requeue(table, resuming.unsettled(table), new_run=frontier.new_run, revisited=copies)
    same_strategy = frontier.scoring.restore(meta["strategy"])
    queues.load()
    if meta["duplicates"] != frontier.sieve.settings.fingerprint():
        frontier.sieve.release_all()
    widened = False
    if meta["scope"] != frontier.scope.rules.fingerprint():
        intake.boost_queued()
        widened = intake.judge_skipped() > 0  # links to them counted for nothing so far
        queues.reorder_all()
    if (widened or not same_strategy) and not frontier.peers:
        frontier.scoring.replay()
        queues.reorder_all()
