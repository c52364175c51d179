"""Finds the pages that Redis calls done, although the folder that held them has gone back to an earlier commit."""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from crawlproject.distributed import wire
from crawlproject.distributed.server import Server
from crawlproject.model import PageState, Presence
from strategies.parallel import PARTITIONS

_NO_DIGEST = -1  # no body has it


class VisitCounter:
    """Numbers a folder's visits. Redis keeps the latest number, and each page's with its state.

    The name is made once and stays in the folder, so a backup is recognised on any machine.
    """

    def __init__(self, meta: Mapping[str, Any]) -> None:
        self.folder: str
        self.visits: int
        self.folder, self.visits = meta.get("visit_counter") or (uuid.uuid4().hex[:12], 0)
        self.committed = self.visits

    def count(self) -> wire.Stamp:
        self.visits += 1
        return wire.Stamp(self.folder, self.visits)

    def commit(self) -> dict[str, Any]:
        """Return what the folder's commit must hold."""
        self.committed = self.visits
        return {"visit_counter": [self.folder, self.visits]}


@dataclass(frozen=True)
class Loss:
    """What a folder lacks of all that it has reported to Redis."""

    visits: int = 0
    keys: dict[int, list[int]] = field(default_factory=dict)
    """By partition, the URLs whose latest visits are among those."""

    @property
    def urls(self) -> int:
        return sum(map(len, self.keys.values()))


def find(server: Server, counter: VisitCounter) -> Loss:
    """Compare a folder with Redis. Only if it is behind are all page states read."""
    missing = server.reported_visits(counter.folder) - counter.committed
    if missing <= 0:
        return Loss()
    keys: dict[int, list[int]] = {}
    for partition in range(PARTITIONS):
        found = set()  # a scan may return a field twice
        for name, data in server.page_states(partition):
            with suppress(wire.Garbage), wire.checked():  # the partition's owner sets it aside
                stamp = wire.stamp(data)
                if stamp and stamp.folder == counter.folder and stamp.visit > counter.committed:
                    found.add(int(name[1:]))
        if found:
            keys[partition] = sorted(found)
    return Loss(missing, keys)


def without_last_visit(state: PageState) -> PageState:
    """Return a page state against which the next visit is a whole download, and is reported.

    The lost visit may have found a change. So a page is reported as new if that was its first, and else as changed
    or gone.
    """
    was_page_before = bool(state.gaps and state.digest)
    return replace(
        state,
        standing=Presence.PRESENT if was_page_before else Presence.ABSENT,
        digest=_NO_DIGEST if state.digest else 0,
        seen=0.0,  # so that it teaches nothing about the page's rate of change
        fingerprint=b"",
        visit=None,
        payload=None,
    )
