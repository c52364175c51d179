"""A worker's session with Redis: joining, its lease, and the round trips."""

from __future__ import annotations

import json
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import Any

from crawlproject import hints
from crawlproject.distributed.server import FORMAT, Server, Unreachable, json_object
from crawlproject.distributed.state import Commit, Reply
from crawlproject.model import CrawlError

Settings = Mapping[str, str]


class Expelled(Exception):
    """The session is over: another worker found the lease expired, or Redis has forgotten a commit."""


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What the workers of a crawl must agree on, by the names of the settings."""

    fixed: Settings
    """For the whole life of the crawl."""
    scope: Settings
    """For a run."""
    mode: str
    budgets: Settings
    """While another worker is running."""
    pages: int


def elapsed() -> float:
    """A clock that also runs while the machine sleeps, where there is one."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if hasattr(time, "CLOCK_BOOTTIME") else time.monotonic()


class Session:
    """Talks to Redis for one worker, and keeps its lease.

    Only Redis's clock ends a lease. A worker measures how long ago it renewed its own, and stops in good time.
    """

    SAFE_SHARE = 0.8
    LOAD_BYTES = 2 << 20
    """Taking over this much holds up a crawl for a fraction of a second."""
    CHECK_SECONDS = 5.0

    def __init__(
        self,
        server: Server,
        worker: str,
        label: str,
        terms: Terms,
        lease: float,
        seeds: str,
        crawl: str,
        run: int,
        *,
        waits_for_seeds: bool = False,
    ) -> None:
        """``crawl`` and ``run`` are those that the worker's folder has last been part of, if any."""
        self.server = server
        self.worker = worker
        self.crawl = crawl
        self.run = run
        self.lease = lease
        self._waits_for_seeds = waits_for_seeds
        self.is_gone = False
        """Whether Redis has lost the crawl, so that starting again would not help."""
        self._has_joined = False
        self._label = label
        self._terms = terms
        self.seeds = seeds
        self._token = self._finish_reason = ""
        self.valid_until = self.heard_at = self._checked_at = self._failed_at = -inf

    def _call(self, fields: Mapping[str, Any], *arguments: Any) -> dict[str, Any]:
        own = {"worker": self.worker, "term": self._token, "crawl": self.crawl, "seeds": self.seeds}
        timing = {"lease": int(self.lease * 1000), "lenient": self._is_lenient()}
        try:
            answer = self.server.call({**own, **timing, "stays": self._waits_for_seeds, **fields}, arguments)
        except Unreachable:
            self._failed_at = elapsed()
            raise
        self.heard_at = elapsed()
        match answer.get("fault"):
            case "expelled":
                raise Expelled
            case "gone":
                self.is_gone = True
                raise CrawlError(
                    f"The crawl {self.server.name!r} is no longer in Redis at {self.server.address}: it was removed, "
                    "the database was emptied, or Redis restarted without persistence. The folders keep what was "
                    "fetched. To start anew, choose another CRAWL_DIR."
                )
            case "format":
                raise CrawlError(
                    f"The crawl {self.server.name!r} in Redis has format {answer['meta'].get('format')!r}, which this "
                    f"version does not read ({FORMAT}). Upgrade scrapy-crawl-strategies."
                )
            case "older":
                raise CrawlError(
                    f"The crawl {self.server.name!r} in Redis still has workers of an earlier release, which cannot "
                    "read what this one writes. Stop them, and start this worker again: it then upgrades the crawl. "
                    "One that was killed counts until its lease has run out."
                )
            case "damaged":
                raise CrawlError(
                    f"The crawl {self.server.name!r} in Redis at {self.server.address} is damaged: something else has "
                    f"overwritten {answer['place']}. Restore it, or remove the crawl with: "
                    f"{hints.command('workers')} remove {self.server.name}"
                )
            case "differs":
                raise CrawlError(self._difference(answer["meta"]))
        return answer

    def _is_lenient(self) -> bool:
        """Return whether this worker has lately failed to reach Redis, in which case the others may have too."""
        if -inf < self.heard_at < elapsed() - self.lease / 2:
            self._failed_at = elapsed()
        return elapsed() - self._failed_at < self.lease

    def join(self, age: float = 0.0, *, may_change_scope: bool = False) -> Joined:
        """Join the crawl under a new fencing token.

        ``age`` is for how many seconds the process has been starting. If it ``may_change_scope``, a worker that is
        alone and has another scope than an unfinished run starts the next run, instead of being refused.
        """
        self.server.check()
        terms, rejoins = self._terms, self._has_joined
        self.valid_until, self._checked_at, self._token = -inf, elapsed(), uuid.uuid4().hex
        agreed = {name: json.dumps(getattr(terms, name), sort_keys=True) for name in ("fixed", "scope", "budgets")}
        own = {"mode": terms.mode, "pages": terms.pages, "age": int(age * 1000), "label": self._label}
        how = {"rejoins": rejoins, "may_change_scope": may_change_scope}
        answer = self._call({"op": "join", "format": str(FORMAT), **how, **agreed, **own})
        is_outrun = rejoins and int(answer["meta"]["run"]) != self.run
        self.crawl, self.run, self._has_joined = answer["meta"]["id"], int(answer["meta"]["run"]), True
        spent = int(answer["meta"].get("spent", 0))
        return Joined(answer["now"] / 1000, json_object(answer["state"]), answer["has_work"], is_outrun, spent)

    def _difference(self, meta: Mapping[str, str]) -> str:
        terms, name = self._terms, self.server.name
        groups = (json_object(meta.get(group, "")) for group in ("fixed", "scope", "budgets"))
        theirs = {key: value for group in groups for key, value in group.items()} | {"CRAWL_MODE": meta.get("mode")}
        ours = {**terms.fixed, **terms.scope, **terms.budgets, "CRAWL_MODE": terms.mode}
        ours = dict.fromkeys(theirs, "") | ours  # some are named only if they are set
        found = [key for key, value in ours.items() if theirs.get(key) != value]
        named = [key for key in found if " " not in key] or found
        lines = "; ".join(
            f"{key} is {ours[key] or 'not set'} here, but {theirs.get(key) or 'not set'} there" for key in named
        )
        return (
            f"This worker contradicts the crawl {name!r} in Redis: {lines}. Use the crawl's settings, or start another "
            f"crawl with CRAWL_NAME, or remove this one with: {hints.command('workers')} remove {name}"
        )

    def exchange(self, commit: Commit, is_loaded: Callable[[int], bool]) -> Reply:
        """Send a commit, and fetch the partitions that have newly fallen to this worker."""
        sent_at = elapsed()
        reply, size = Reply(self._call(commit.fields, *commit.arguments)), 0
        for number in sorted(reply.fields.get("owned", ())):
            if not is_loaded(number) and size < self.LOAD_BYTES:
                stored = reply.loaded[number] = self.server.load(number)
                size += sum(map(len, (*stored.urls, *stored.rows, *stored.facts.values())))
        if elapsed() - self._checked_at > self.CHECK_SECONDS or reply.fields.get("verdict", "") != self._finish_reason:
            self.server.check()  # also before a run is called finished
            self._checked_at, self._finish_reason = elapsed(), reply.fields.get("verdict", "")
        if reply.loaded:  # or they may have been another worker's while they were read
            sent_at = elapsed()
            self._call({"op": "renew"})
        self.valid_until = sent_at + self.SAFE_SHARE * self.lease
        return reply

    def renew(self) -> None:
        """Extend the lease of a worker that is too busy to commit. Errors are left for its next commit to meet."""
        with suppress(CrawlError, Expelled):
            self._call({"op": "renew"})

    def abandon(self) -> None:
        """Leave without a last commit, so that the others need not wait for the lease to run out."""
        with suppress(CrawlError, Expelled):
            self._call({"op": "abandon"})


@dataclass(frozen=True)
class Joined:
    time: float
    """Redis's."""
    state: dict[str, Any]
    has_work: bool
    is_outrun: bool
    """Whether the next run has begun while this worker was away."""
    spent: int
    """The pages that all workers have fetched in this run."""
