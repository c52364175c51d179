"""The figures for a run's summary that must be read from its folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from crawlproject.dedup.causes import Finding, findings
from crawlproject.results import broken
from crawlproject.results.link_status import BROKEN, UNVERIFIED
from crawlproject.results.news import News, count_news
from crawlproject.results.url_kinds import LargeKind, large_kinds
from crawlproject.storage.folder import Folder
from crawlproject.storage.sqlite import SqliteStore


@dataclass(frozen=True)
class CheckTotals:
    faults: list[broken.BrokenLink]
    counts: Counter[str]
    """By status."""
    has_read: bool
    """Whether any page was read. If none was, to have found no fault means nothing."""
    unverified: Sequence[broken.BrokenLink]
    large_kinds: Sequence[LargeKind]
    suggested_map: str
    """The ``CRAWL_CHECK_MAP`` for the live site that the pages name as their own, if that is not mapped."""


@dataclass(frozen=True)
class Totals:
    """Figures for the summary, read from the store just before it closes."""

    findings: Sequence[Finding] = ()
    news: News = field(default_factory=News)
    check: CheckTotals | None = None


def read_totals(folder: Folder, run: int, *, is_check: bool) -> Totals:
    store = folder.store
    check = _check_totals(store) if is_check else None
    return Totals(list(findings(store.dedup_tables)), count_news(folder.path, store, run), check)


def _check_totals(store: SqliteStore) -> CheckTotals:
    rows = broken.broken(store, (*broken.VERDICTS, broken.IGNORED))
    faults = [row for row in rows if row.verdict == BROKEN]
    has_read = any(store.select("SELECT 1 FROM visits WHERE status BETWEEN 200 AND 299 LIMIT 1"))
    unverified = [row for row in rows if row.verdict == UNVERIFIED]
    counts, suggested_map = Counter(row.verdict for row in rows), store.notes().get("suggested_map", "")
    return CheckTotals(faults, counts, has_read, unverified, large_kinds(store), suggested_map)
