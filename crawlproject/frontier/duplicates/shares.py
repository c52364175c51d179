"""Each domain's share of the crawl."""

from collections.abc import Iterable

from crawlproject.frontier.ledger import Ledger
from strategies.duplicates.signatures import digest
from strategies.duplicates.traps import Share

_TOTAL = digest("all domains")


class Shares:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @property
    def total(self) -> Share:
        """Of the domains that have had a page fetched."""
        return self._ledger.get(_TOTAL, Share) or Share(weight=0)

    def fetched(self, domain: str, linked: Iterable[str], *, is_seed: bool) -> None:
        ledger, total, key = self._ledger, self.total, digest("share", domain)
        share = ledger.get(key, Share) or Share()
        total.weight += 0 if share.pages else share.weight
        total.pages += 1
        share.pages += 1
        ledger.put(key, share)
        if is_seed:
            ledger.put(digest("seeded", domain), True)
        for other in linked:
            if other != domain and ledger.file(digest("refers", domain, other)):
                key = digest("share", other)
                share = ledger.get(key, Share) or Share()
                share.weight += 1
                total.weight += share.pages > 0
                ledger.put(key, share)
        ledger.put(_TOTAL, total)

    def is_spent(self, domain: str) -> bool:
        """A seed's domain is what the user asked for, and has no limit."""
        if self._ledger.get(digest("seeded", domain)):
            return False
        share = self._ledger.get(digest("share", domain), Share)
        return share is not None and bool(share.pages) and bool(share.is_spent(self.total))
