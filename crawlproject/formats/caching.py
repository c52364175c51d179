"""Validators (RFC 9110, 8.8) and freshness lifetimes (RFC 9111, 4.2.1)."""

import re

from crawlproject.formats.retry_after import http_date

MAX_ETAG = 1024
MAX_LIFETIME = 365 * 86_400.0
FUTURE = 120.0  # seconds by which two clocks may differ

# Many servers leave out the quotes, and expect their tag back as it was.
_ETAG = re.compile(r"[!-~][ -~]*")
_MAX_AGE = re.compile(r"(?:^|[\s,])max-age\s*=\s*\"?([0-9]{1,12})", re.IGNORECASE)
_NOT_CACHED = re.compile(r"no-store|no-cache(?!=)", re.IGNORECASE)


def etag(value: str) -> str:
    """Return the ETag to send in If-None-Match, or "" if it cannot tell two versions apart."""
    value = value.strip()
    is_vague = value.removeprefix("W/").strip('"') in ("", "*")
    return value if len(value) <= MAX_ETAG and _ETAG.fullmatch(value) and not is_vague else ""


def last_modified(value: str, date: str, now: float) -> str:
    """Return the date to send in If-Modified-Since, or "". A future date would hide every later edit."""
    value = value.strip()
    moment = http_date(value) if len(value) < 100 and value.isascii() else None
    # Reproducible builds give every file a date in 1970 or 1980, whatever it holds.
    return value if moment is not None and 631_152_000 < moment <= min(http_date(date) or now, now) + FUTURE else ""


def lifetime(cache_control: str, expires: str, date: str) -> float:
    """For how many seconds the server expects a response to stay as it is."""
    if _NOT_CACHED.search(cache_control):
        return 0.0
    if match := _MAX_AGE.search(cache_control):
        return min(float(match[1]), MAX_LIFETIME)
    end, start = (http_date(expires), http_date(date)) if expires else (None, None)
    return 0.0 if end is None or start is None else min(max(end - start, 0.0), MAX_LIFETIME)
