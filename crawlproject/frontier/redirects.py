"""Tells a redirect worth following from a loop."""

from collections.abc import Callable
from typing import NamedTuple

from crawlproject.frontier.index import UNKNOWN
from crawlproject.frontier.store import Store
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Flag, Reason, Via

MAX_RETURNS = 2  # as in /a -> /a;jsessionid=1, which sets a cookie, -> /a


class Chain(NamedTuple):
    hops: tuple[int, ...] = ()
    """Keys, since a chain may pass from one worker to another."""
    cookie: int = -1
    """The position of the latest hop that set a cookie."""


def stored_target(store: Store, url_id: int) -> int:
    """Return where a URL redirected to at its latest visit, or ``UNKNOWN``."""
    return next((ids.item(0) for via, ids, _ in store.links(url_id) if via == Via.REDIRECT), UNKNOWN)


class Redirects:
    """Tracks the redirect chains in progress. Each hop is a URL of its own, fetched once."""

    def __init__(self, table: UrlTable, store: Store, is_stale: Callable[[int], bool]) -> None:
        self._is_stale = is_stale
        self._table = table
        self._store = store
        self._chains: dict[int, Chain] = {}
        self._spellings: dict[int, str] = {}

    def check(self, source: int, target: int, *, sets_cookie: bool, spelling: str, limit: int) -> str:
        """Return why a redirect must not be followed, or "". ``target`` may be ``UNKNOWN``.

        ``spelling`` is the target as the server wrote it, if that has parameters which its address drops.
        """
        chain = self._extended(source, sets_cookie)
        if len(chain.hops) > limit:
            return f"more than {limit} redirects"
        if returns := [position for position, hop in enumerate(chain.hops) if hop == self._key(target)]:
            # Coming back with a new cookie or parameter is how many sites start a session.
            is_new = chain.cookie >= returns[-1] or spelling not in ("", self.spelling(target))
            self._spellings[target] = spelling
            if is_new and len(returns) <= MAX_RETURNS:
                return ""
            del self._spellings[target]
            return "redirect loop"
        for _ in range(limit):  # the loop's other hops may have been fetched on their own
            if target == UNKNOWN or self._table.reason.item(target) != Reason.REDIRECTED or self._is_gate(target):
                break
            if self._is_stale(target):  # the site may have turned its redirect round
                break
            target = stored_target(self._store, target)
            if self._key(target) in chain.hops:
                return "redirect loop"
        return ""

    def spelling(self, url_id: int) -> str:
        """Return the URL as its redirect spelled it, if the server redirects its normal form again. Else ""."""
        return self._spellings.get(url_id, "")

    def hops_to(self, url_id: int) -> tuple[int, ...]:
        """Return the keys of the redirects in progress that have led to a URL."""
        return self._chains.get(url_id, Chain()).hops

    def leave(self, source: int, target: int, *, sets_cookie: bool) -> Chain:
        """Return the chain that goes on to the target."""
        chain = self._extended(source, sets_cookie)
        if sets_cookie:
            self._table.mark(source, Flag.SETS_COOKIE)
        if source != target:
            self.forget(source)
        return chain

    def arrive(self, target: int, chain: Chain) -> bool:
        """Return whether the target must be fetched even if it has been."""
        self._chains[target] = chain
        is_needed = self._key(target) in chain.hops or self._is_gate(target)
        return is_needed and self._table.reason.item(target) == Reason.REDIRECTED

    def forget(self, url_id: int) -> None:
        self._chains.pop(url_id, None)
        self._spellings.pop(url_id, None)

    def _key(self, url_id: int) -> int | None:
        return None if url_id == UNKNOWN else self._table.key.item(url_id)

    def _is_gate(self, url_id: int) -> bool:
        return self._table.has(url_id, Flag.SETS_COOKIE)

    def _extended(self, source: int, sets_cookie: bool) -> Chain:
        chain = self._chains.get(source, Chain())
        return Chain((*chain.hops, self._table.key.item(source)), len(chain.hops) if sets_cookie else chain.cookie)
