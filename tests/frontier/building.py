"""Builds a frontier with its features, as a crawl does, from flat keyword settings."""

from random import Random

from crawlproject.dedup.deduplicator import DedupSettings
from crawlproject.distributed.sender import Sender
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.parts import FrontierSettings, LoadedState, Parts
from crawlproject.revisit.settings import RevisitSettings
from crawlproject.runtime.features import build_dedup, build_revisits
from strategies import Context
from strategies.selection import STRATEGIES


def build_frontier(
    store,
    strategy,
    clock,
    executor=None,
    shared_run=None,
    duplicates=None,
    revisits=None,
    stored_pages=None,
    **settings,
):
    """Return the frontier, and for a worker (one with a `shared_run`) its sender."""
    state = LoadedState(store, FrontierSettings(max_wait=120, **settings), clock, shared_run)
    strategy = STRATEGIES.get(strategy, strategy)(Context(random=Random(0)))
    sender = Sender(state.table, state.hosts, store, state.settings.scope) if shared_run else None
    parts = Parts(state, strategy, sender and sender.scope, sender, executor)
    dedup = build_dedup(duplicates or DedupSettings(), parts, store, stored_pages)
    return Frontier(parts, [dedup], build_revisits(revisits or RevisitSettings(), parts, store, executor)), sender
