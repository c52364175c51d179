"""Each domain's share of the crawl."""

from collections.abc import Iterable

from crawlproject.storage.dedup_tables import DedupTables
from strategies.duplicates.signatures import digest
from strategies.duplicates.traps import Share

_TOTAL = digest("all domains")


class Shares:
    def __init__(self, dedup_tables: DedupTables) -> None:
        self._tables = dedup_tables

    @property
    def total(self) -> Share:
        """Of the domains that have had a page fetched."""
        return self._tables.get(_TOTAL, Share) or Share(weight=0)

    def fetched(self, domain: str, linked: Iterable[str], *, is_seed: bool) -> None:
        dedup_tables, total, key = self._tables, self.total, digest("share", domain)
        share = dedup_tables.get(key, Share) or Share()
        total.weight += 0 if share.pages else share.weight
        total.pages += 1
        share.pages += 1
        dedup_tables.put(key, share)
        if is_seed:
            dedup_tables.put(digest("seeded", domain), True)
        for other in linked:
            if other != domain and dedup_tables.file(digest("refers", domain, other)):
                key = digest("share", other)
                share = dedup_tables.get(key, Share) or Share()
                share.weight += 1
                total.weight += share.pages > 0
                dedup_tables.put(key, share)
        dedup_tables.put(_TOTAL, total)

    def is_spent(self, domain: str) -> bool:
        """Return whether a domain has used its share. A seed's domain is what the user asked for, and has no limit."""
        if self._tables.get(digest("seeded", domain)):
            return False
        share = self._tables.get(digest("share", domain), Share)
        return share is not None and bool(share.pages) and bool(share.is_spent(self.total))
