"""Formats the figures in progress lines and summaries."""

from collections.abc import Iterator

from crawlproject.model import Mode


def rate(per_second: float) -> str:
    units = {"a second": 1, "a minute": 60, "an hour": 3600, "a day": 86_400}
    unit = next((unit for unit, seconds in units.items() if per_second * seconds >= 1), "a day")
    return f"up to {per_second * units[unit]:.4g} {unit}"


def duration(seconds: float, *, exact: bool = True) -> str:
    """Format how long a run takes or waits. Unlike ``wording.duration``, it has no milliseconds."""
    if seconds < 120:
        return f"{seconds:.1f} s" if exact else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def and_more(count: int, shown: int, what: str = "") -> Iterator[str]:
    """Yield the summary's line that ends a list, if more than ``shown`` belong in it. ``what`` follows "more"."""
    if count > shown:
        yield f"         and {count - shown:,} more{what}"


def queued(count: int, mode: Mode, *, is_partial: bool) -> str:
    """Return how many URLs wait. The count ``is_partial`` if it is that of one worker."""
    what = "to retry" if mode == Mode.RETRY else "queued"
    return f"{count:,} {what}" + (" on this worker's hosts" if is_partial else "")


def by_all(pages: int) -> str:
    return f" ({pages:,} by all workers in this run)"
