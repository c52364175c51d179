"""The Retry-After header (RFC 9110, section 10.2.3)."""

import re

from crawlproject.formats.http_dates import http_date

MAX_SECONDS = 86_400.0

# Fractions are not in the RFC, but rate limiters send them. A header set twice arrives as "5, 5".
_SECONDS = re.compile(r"[0-9]+(?:\.[0-9]+)?")


def seconds(value: str, now: float, date: str = "") -> float | None:
    """Return how long the server asks us to wait, up to ``MAX_SECONDS``, or None if ``value`` is malformed.

    A date is measured from the response's Date header, ``date``, so that a wrong clock on either side does
    no harm. Without one it is measured from ``now``, a Unix time.
    """
    parts = [part.strip() for part in value.split(",")]
    if all(_SECONDS.fullmatch(part) for part in parts):
        return min(max(map(float, parts)), MAX_SECONDS)
    until = http_date(value)
    if until is None:
        return None
    sent = http_date(date)
    return min(max(until - (now if sent is None else sent), 0.0), MAX_SECONDS)
