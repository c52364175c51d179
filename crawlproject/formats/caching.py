"""Validators (RFC 9110, 8.8) and freshness lifetimes (RFC 9111, 4.2.1)."""

import re
from typing import NamedTuple

from crawlproject.formats.http_dates import http_date

MAX_ETAG = 1024
MAX_LIFETIME = 365 * 86_400.0
FUTURE = 120.0  # seconds by which two clocks may differ
EARLIEST = 631_152_000  # 1990. Reproducible builds give every file a date in 1970 or 1980, whatever it holds.

REVALIDATE = "max-age=0"
"""A request's Cache-Control that has a cache check its copy with the server (RFC 9111, 5.2.1.1)."""
RELOAD = "no-cache, max-age=0"
"""The same, for a cache not to use its copy at all (5.2.1.4)."""

# Many servers leave out the quotes, and expect their tag back as it was.
_ETAG = re.compile(r"[!-~][ -~]*")
_MAX_AGE = re.compile(r"(?:^|[\s,])max-age\s*=\s*\"?([0-9]{1,12})", re.IGNORECASE)
_NOT_CACHED = re.compile(r"no-store|no-cache(?!=)", re.IGNORECASE)
# What compressing servers and proxies add to a tag: Apache, Caddy, Jetty, Traffic Server and others.
_CODING = re.compile(r'(?:(?:--|[-;:+_.])(?:gzip|br|zstd|deflate|df)){1,3}(?="?$)', re.IGNORECASE)
_AGE = re.compile(r"\s*([0-9]{1,12})")


class Validators(NamedTuple):
    """A response's ETag and Last-Modified. Either may be empty."""

    etag: str
    modified: str


def validators(tag: str, modified: str, date: str, now: float) -> Validators:
    """Return those of a response's validators that would show any later edit. ``date`` is its Date header."""
    tag, moment = etag(tag), http_date(modified)
    if moment is None:
        return Validators(tag, "")
    sent = http_date(date) or now
    # Another edit within the same second would get the same date (RFC 9110, 8.8.2.2).
    is_weak = int(sent) <= moment <= sent + FUTURE
    if (is_weak or moment <= EARLIEST) and _is_made_from(tag, int(moment)):
        tag = ""
    return Validators(tag, "" if is_weak else last_modified(modified, date, now))


def _is_made_from(tag: str, moment: int) -> bool:
    """Return whether a tag is a file's size and its date in whole seconds, as nginx, Express or Apache spell them."""
    return any(f"{moment * unit:x}" in _opaque(tag).split("-") for unit in (1, 1000, 1_000_000))


def without_coding(tag: str) -> str:
    """Return a tag as it was before compression added a suffix. Apache sends ``"x-gzip"``, but matches only ``"x"``."""
    return etag(_CODING.sub("", tag)) or tag


def is_same_tag(one: str, other: str) -> bool:
    """Compare two tags weakly (RFC 9110, 8.8.3.2), whatever their content codings."""
    return _opaque(one) == _opaque(other)


def _opaque(tag: str) -> str:
    return without_coding(tag).removeprefix("W/").strip('"')


def etag(value: str) -> str:
    """Return the ETag to send in If-None-Match, or "" if it cannot tell two versions apart."""
    value = value.strip()
    is_vague = value.removeprefix("W/").strip('"') in ("", "*")
    return value if len(value) <= MAX_ETAG and _ETAG.fullmatch(value) and not is_vague else ""


def last_modified(value: str, date: str, now: float) -> str:
    """Return the date to send in If-Modified-Since, or "". A future date would hide every later edit."""
    value = value.strip()
    moment = http_date(value) if len(value) < 100 and value.isascii() else None
    return value if moment is not None and EARLIEST < moment <= min(http_date(date) or now, now) + FUTURE else ""


def age(value: str) -> float:
    """Return for how many seconds a cache has held a response, by its Age header (RFC 9111, 5.1)."""
    match = _AGE.match(value)
    return float(match[1]) if match else 0.0


def lifetime(cache_control: str, expires: str, date: str) -> float:
    """Return for how many seconds the server expects a response to stay as it is."""
    if _NOT_CACHED.search(cache_control):
        return 0.0
    if match := _MAX_AGE.search(cache_control):
        return min(float(match[1]), MAX_LIFETIME)
    end, start = (http_date(expires), http_date(date)) if expires else (None, None)
    return 0.0 if end is None or start is None else min(max(end - start, 0.0), MAX_LIFETIME)
