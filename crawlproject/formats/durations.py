"""Lengths of time and rates as people write them. An error's message completes "CRAWL_X is 'foo', ..."."""

import math
import re
from datetime import timedelta

DAY = 86_400.0

_UNITS = {
    name: length
    for length, names in {
        0.001: "ms",
        1.0: "s sec secs second seconds",
        60.0: "m min mins minute minutes",
        3600.0: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w wk week weeks",
        30 * DAY: "mo month months",
        365 * DAY: "y yr year years",
    }.items()
    for name in names.split()
}
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")
_RATE = re.compile(r"(\d{1,3}(?:[,_]\d{3})+|[\d.]+)\s*(?:pages?|visits?|requests?)?\s*(?:/|per\b|every\b|an?\b)\s*(.+)")


def seconds(value: object) -> float:
    """Return the length of ``7d``, ``1.5 days``, ``1h30m``, a timedelta, or a bare number of seconds. It may be 0."""
    length = value.total_seconds() if isinstance(value, timedelta) else _length(str(value).strip().lower())
    if not 0 <= length < math.inf:
        raise ValueError("but must be a length of time, such as 45s, 30min, 12h, 7d or 2w")
    return length


def per_second(value: object) -> float:
    """Return the rate of ``1000/d``, ``600 per hour`` or ``100/10m``. A bare number is ambiguous, and refused."""
    if match := _RATE.fullmatch(str(value).strip().lower()):
        count, period = _number(match[1].replace(",", "")), match[2]
        length = _UNITS.get(period) or (_length(period) if period[-1].isalpha() else math.nan)
        if length > 0 and 0 < count / length < math.inf:
            return count / length
    raise ValueError("but must be a rate above 0 with its unit, such as 1000/d, 600/h or 2/s")


def _length(text: str) -> float:
    """Return the seconds that a text means, or NaN if it is no length of time."""
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text):
        return _number(text)
    return sum(float(number) * _UNITS.get(unit, math.nan) for number, unit in parts)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
