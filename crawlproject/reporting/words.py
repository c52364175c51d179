"""Formats the figures in progress lines and summaries."""

from crawlproject.model import Mode
from crawlproject.runtime.crawl import Crawl


def rate(per_second: float) -> str:
    units = {"a second": 1, "a minute": 60, "an hour": 3600, "a day": 86_400}
    unit = next((unit for unit, seconds in units.items() if per_second * seconds >= 1), "a day")
    return f"up to {per_second * units[unit]:.4g} {unit}"


def duration(seconds: float, *, exact: bool = True) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s" if exact else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def queued(crawl: Crawl) -> str:
    what = "to retry" if crawl.frontier.run.mode == Mode.RETRY else "queued"
    return f"{crawl.frontier.pending:,} {what}" + (" on this worker's hosts" if crawl.coordinator.shared_as else "")


def by_all(crawl: Crawl) -> str:
    budget = crawl.frontier.budget
    return f" ({budget.spent + budget.elsewhere:,} by all workers in this run)" if crawl.coordinator.shared_as else ""
