"""Reads the dates in HTTP headers (RFC 9110, section 5.6.7)."""

from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import lru_cache


def http_date(text: str) -> float | None:
    """Return the Unix time of a date in any of HTTP's forms, or in e-mail's. Without a zone it is in UTC."""
    return _http_date(text) if len(text) <= 200 else None


@lru_cache(256)  # all responses of one second have the same Date
def _http_date(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError, IndexError):
        return None
