"""Points in time, as people type them."""

import argparse
import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from email.utils import parsedate_to_datetime
from itertools import product

from crawlproject.formats import durations

_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_TIMES = ("", " %H:%M", " %H:%M:%S")


def moment(text: str) -> datetime:
    """Parse a date, a time or a duration before now, for argparse. A time without a zone is local."""
    try:
        return _parse(" ".join(text.replace(",", " ").split())).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        examples = "2027-01-31, '2027-01-31 18:00', 2027-01-31T18:00Z, yesterday or 7d"
        raise argparse.ArgumentTypeError(f"{text!r} is no date, time or duration such as {examples}") from None


def shown(at: datetime) -> str:
    """Format a time in the local zone, in a form that :func:`moment` reads."""
    return f"{at.astimezone():%Y-%m-%d %H:%M:%S}"


def _parse(text: str) -> datetime:
    now, lower = datetime.now(), text.lower()
    if match := re.fullmatch(r"(today|yesterday)?(?: ?(\d\d?):(\d\d)(?::(\d\d))?)?", lower or "?"):
        day = now - timedelta(days=match[1] == "yesterday")
        return datetime.combine(day, time(int(match[2] or 0), int(match[3] or 0), int(match[4] or 0)))
    if re.fullmatch(r"@?\d{9,10}(?:\.\d+)?", text):
        return datetime.fromtimestamp(float(text.removeprefix("@")), UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(re.sub(r" ?(?:UTC|GMT)$", "Z", text.upper()))
    for date, hour in product(_DATES, _TIMES):
        with suppress(ValueError):
            return datetime.strptime(text, date + hour)
    if lower[-1:].isalpha():  # a bare number could be a year, or days, or a run
        with suppress(ValueError):
            return now.astimezone(UTC) - timedelta(seconds=durations.seconds(lower.removesuffix(" ago")))
    return parsedate_to_datetime(text)
