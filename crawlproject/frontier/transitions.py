"""The changes that other packages may make to a URL's row. They read the table, but never write to it."""

import numpy as np

from crawlproject.frontier.hosts import Site
from crawlproject.frontier.intake import MAX_PRIORITY
from crawlproject.frontier.queues import Queues
from crawlproject.frontier.table import UrlTable
from crawlproject.model import NO_PARENT, TIERS, Flag, Kind, Reason, State, Tier
from strategies.contract import Ids


class Transitions:
    def __init__(self, table: UrlTable, queues: Queues) -> None:
        self._table = table
        self._queues = queues

    def requeue(self, url_id: int) -> None:
        """Queue a withheld URL again."""
        self._table.tier[url_id] = Tier.PAGE
        self.set_original(url_id, None)
        self._queues.add(url_id)

    def skip_site(self, site: Site, reason: Reason) -> bool:
        """Skip all that waits for a site, except its pages. Return whether anything did."""
        table, size = self._table, self._table.size
        is_waiting = np.isin(table.state[:size], (State.QUEUED, State.DEFERRED)) & (table.kind[:size] != Kind.PAGE)
        ids = np.flatnonzero(is_waiting & (table.site[:size] == site.id)).astype(np.int32)
        if len(ids):
            self._queues.remove(ids)
        for url_id in ids.tolist():
            table.set_state(url_id, State.SKIPPED, reason)
        return bool(len(ids))

    def postpone(self, ids: Ids) -> None:
        """Take queued URLs out of the queues until the next run."""
        if len(ids):
            self._queues.remove(ids)
            self._table.state[ids] = State.ELSEWHERE

    def take_up(self, url_id: int) -> None:
        """Queue a URL again if it has been postponed."""
        if self._table.state.item(url_id) == State.ELSEWHERE:
            self._queues.add(url_id)

    def restore_score(self, url_id: int, score: float) -> None:
        """Give a URL the score that it had before it was kept outside the frontier."""
        # A negative score is a place in line, which the order of loading keeps.
        self._table.score[url_id] = score if score >= 0 else min(self._table.score[url_id], 0)

    def lower_priority(self, url_id: int) -> None:
        """Lower the priority of a URL that is in no queue."""
        self._table.priority[url_id] = max(self._table.priority.item(url_id) - 1, -MAX_PRIORITY)
        self._table.touch(url_id)

    def mark_listing(self, url_id: int) -> None:
        self._table.mark(url_id, Flag.LISTING)

    # Doubted answers.

    def undo_visit(self, url_id: int) -> None:
        """Make a URL count as never fetched. The caller then queues or drops it."""
        self._table.unmark(url_id, Flag.VISITED | Flag.LINKS_SCORED | Flag.COUNTED | Flag.NO_NEW_CONTENT)
        self._table.set_state(url_id, State.SKIPPED, Reason.DOUBTED)
        self.set_original(url_id, None)

    def fetch_again(self, url_id: int) -> None:
        """Queue a URL that is at rest. If its request was only in memory, queue the page that made that."""
        table = self._table
        while table.has(url_id, Flag.MEMORY_REQUEST):
            table.set_state(url_id, State.SKIPPED, Reason.REQUEST_NOT_STORED)
            url_id = table.parent.item(url_id)
            if url_id == NO_PARENT or table.state.item(url_id) not in (State.DONE, State.AWAITING):
                return
        if table.state.item(url_id) in (State.DONE, State.AWAITING, State.SKIPPED):
            table.tier[url_id] = TIERS[table.kind.item(url_id)]
            self._queues.add(url_id)

    def drop(self, url_id: int) -> None:
        """Skip an unfetched URL that only a doubted answer has led to, until something else refers to it."""
        table, state = self._table, self._table.state.item(url_id)
        if table.has(url_id, Flag.VISITED) or state in (State.LEASED, State.ELSEWHERE):
            return
        if state in (State.QUEUED, State.DEFERRED):
            self._queues.remove(np.array([url_id], np.int32))
        table.set_state(url_id, State.SKIPPED, Reason.DOUBTED)
        table.unmark(url_id, Flag.SEED)
        if not table.has(url_id, Flag.STORED_REQUEST | Flag.MEMORY_REQUEST):
            table.kind[url_id] = Kind.UNWANTED

    # A spider's own requests.

    def exempt(self, url_id: int) -> None:
        self._table.mark(url_id, Flag.EXEMPT)

    def mark_login_step(self, url_id: int) -> None:
        self._table.mark(url_id, Flag.LOGIN)

    def attach_request(self, url_id: int, *, is_stored: bool) -> None:
        """Note that a URL has a request of its own, in the store or else in memory."""
        self._table.unmark(url_id, Flag.STORED_REQUEST | Flag.MEMORY_REQUEST)
        self._table.mark(url_id, Flag.STORED_REQUEST if is_stored else Flag.MEMORY_REQUEST)

    def await_requests(self, url_id: int) -> int:
        """Keep a fetched page unfinished while its requests are in memory. Return the state that it had."""
        state: int = self._table.state.item(url_id)
        self._table.set_state(url_id, State.AWAITING, self._table.reason.item(url_id))
        return state

    def stop_awaiting(self, url_id: int, state: int) -> None:
        self._table.set_state(url_id, state, self._table.reason.item(url_id))

    # Duplicates and traps.

    def set_original(self, url_id: int, original: int | None) -> None:
        """Note which page a URL duplicates, if any."""
        self._table.original[url_id] = 0 if original is None else original + 1
        self._table.touch(url_id)

    def detach_duplicates(self, url_id: int, original: int | None) -> None:
        """Free the fetched duplicates of a page that has changed. Withheld ones follow it, or its new ``original``."""
        table = self._table
        duplicates = np.flatnonzero(table.original[: table.size] == url_id + 1).astype(np.int32)
        is_withheld = table.reason[duplicates] == Reason.URL_RULE
        table.original[duplicates] = np.where(is_withheld, (url_id if original is None else original) + 1, 0)
        table.touch(duplicates)

    def mark_no_new_content(self, url_id: int) -> None:
        self._table.mark(url_id, Flag.NO_NEW_CONTENT)

    def mark_new_content(self, url_id: int) -> None:
        self._table.unmark(url_id, Flag.NO_NEW_CONTENT)

    def set_lineage(self, ids: Ids, lineage: int, ancestors: int) -> None:
        """Note that a row of ``ancestors`` pages without new content led to these URLs."""
        self._table.lineage[ids], self._table.ancestors[ids] = lineage, ancestors
        self._table.touch(ids)

    def exempt_from_traps(self, ids: Ids) -> None:
        self._table.flags[ids] |= np.uint16(Flag.TRAP_EXEMPT)
        self._table.touch(ids)
