"""Finds the times and dates in a page that only show when it was fetched.

The site's zone is unknown, so 9:00 may be a clock or an opening hour. It is a clock if it agrees with the time of the
fetch in some zone, and what stands in its place after another fetch agrees in the same zone.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from xxhash import xxh32_intdigest

SLACK = 90
"""Seconds for a slow answer, a short cache, and clocks that disagree."""
MAX_LINES = 256
MAX_STAMPS = 32  # of a line; more make a timetable
NO_ZONE = 127

_QUARTER, _DAY, _QUARTERS = 900, 86_400, 96
_MONTHS = b"jan feb mar apr may jun jul aug sep oct nov dec".split()
_WEEKDAYS = b"thu fri sat sun mon tue wed".split()  # from 1 January 1970
_MONTH = rb"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}+\.?"
_NTH = rb"\d\d?(?:st|nd|rd|th)?"
_STAMP = re.compile(
    rb"(?<!\d)(?P<hour>[012]?\d):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d)(?:[.,]\d{1,9})?)?(?!\d)"
    rb"(?: ?(?P<half>[ap])\.?m\b\.?)?(?:Z| ?[+-][01]\d:?[034][05]| (?-i:UTC|[A-Z]{2,3}T)\b)?(?(second)(?: 20\d\d\b)?)"
    rb"|(?<![\w.])(?P<unix>\d{10})(?:\d{3}|\d{6}|\.\d{1,9})?(?!\w)"
    rb"|(?<!\d)(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?!\d)|\d{4}\xe5\xb9\xb4\d\d?\xe6\x9c\x88\d\d?"
    rb"|" + _NTH + rb"\.?[ /-](?:of |de )?(?:[a-z\x80-\xff]{3,20}+\.?,?[ /-](?:de )?\d{4}|" + _MONTH + rb"))"
    rb"|\b(?:" + _MONTH + rb" {1,2}" + _NTH + rb"\b(?:,? \d{4}\b)?"
    rb"|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b)",
    re.IGNORECASE,
)
_MINUTES = re.compile(rb":(?<=\d:)([0-5]\d)")
_PARTS = re.compile(rb"\d+|[a-z]{3,}")


class Stamp(NamedTuple):
    """A time, a date or a weekday."""

    hash: int
    zone: int
    """Quarters of an hour east of UTC, modulo a day, at which it tells the time of the fetch; or ``NO_ZONE``."""
    precise: bool
    """Whether it goes with a time so odd that it cannot be right by chance."""

    def follows(self, earlier: "Stamp") -> bool:
        """Return whether this stamp is ``earlier`` unchanged, or the same clock at a later time."""
        if self.hash == earlier.hash or self.zone == earlier.zone != NO_ZONE:
            return True
        # Summer time, or a clock of twelve hours that doesn't say which half.
        return self.precise and earlier.precise and (self.zone - earlier.zone) % 48 in (0, 4, 44)


class Dial(NamedTuple):
    """A line with a time stamp that may show the time of its fetch."""

    line: int
    rest: int
    """The hashes of the line, and of the line without its stamps."""
    stamps: Sequence[Stamp]


def dials(lines: Sequence[bytes], time: float) -> dict[int, Dial]:
    """Return the lines that may show ``time``, by line number.

    A date counts only in the line of a clock or next to it: alone, a new date is a change.
    """
    if not 0 <= time < 1e10:
        return {}
    minutes = {b"%02d" % minute for minute in range(60) if _skew(minute * 60 + 30, time) is not None}
    unix = re.compile(b"%d|%d" % ((time - SLACK) // 1000, (time + SLACK) // 1000))
    likely = [n for n, line in enumerate(lines) if not minutes.isdisjoint(_MINUTES.findall(line)) or unix.search(line)]
    if len(likely) > MAX_LINES:  # a page's own clock is near one of its ends
        del likely[MAX_LINES // 2 : -MAX_LINES // 2]
    near = sorted({n + step for n in likely for step in (-1, 0, 1) if 0 <= n + step < len(lines)})
    found = {n: matches for n in near if len(matches := list(_STAMP.finditer(lines[n]))) <= MAX_STAMPS}
    clocks = {n: [clock for match in matches if (clock := _clock(match, time))] for n, matches in found.items()}
    result = {}
    for n, matches in found.items():
        beside = clocks[n] or clocks.get(n + 1) or clocks.get(n - 1) or []
        stamps = [_stamp(match, beside, time) for match in matches]
        if any(stamp.zone != NO_ZONE for stamp in stamps):
            result[n] = Dial(xxh32_intdigest(lines[n]), xxh32_intdigest(without_stamps(lines[n])), stamps)
    return result


def stamps(line: bytes) -> set[bytes]:
    return {match[0] for match in _STAMP.finditer(line)}


def without_stamps(line: bytes) -> bytes:
    return _STAMP.sub(b"\0", line)


def masked(line: bytes, dial: Dial, fixed: set[bytes]) -> bytes:
    """Return the line with a zone in place of each stamp that shows the time, unless it is in ``fixed``."""
    zones = (stamp.zone for stamp in dial.stamps)
    return _STAMP.sub(lambda m: m[0] if (zone := next(zones)) == NO_ZONE or m[0] in fixed else b"\0%d" % zone, line)


class _Clock(NamedTuple):
    position: int
    skew: int
    """Quarters of an hour ahead of UTC's time of day."""
    precise: bool


def _skew(shown: int, time: float) -> int | None:
    skew = round((shown - time % _DAY) / _QUARTER)
    return skew if abs(shown - time % _DAY - skew * _QUARTER) <= SLACK else None


def _clock(match: re.Match[bytes], time: float) -> _Clock | None:
    if match["unix"]:
        return _Clock(match.start(), 0, True) if abs(int(match["unix"]) - time) <= SLACK else None
    if not match["hour"]:
        return None
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] in b"pP")
    skew = _skew(hour * 3600 + int(match["minute"]) * 60 + int(match["second"] or 30), time)
    return None if skew is None else _Clock(match.start(), skew, match["second"] not in (None, b"00"))


def _stamp(match: re.Match[bytes], beside: Sequence[_Clock], time: float) -> Stamp:
    digest = xxh32_intdigest(match[0])
    if match["hour"] or match["unix"]:
        if clock := _clock(match, time):
            return Stamp(digest, clock.skew % _QUARTERS, clock.precise)
    elif beside:
        clock = min(beside, key=lambda clock: (not clock.precise, abs(clock.position - match.start())))
        for days in (-1, 0, 1):
            zone = clock.skew + days * _QUARTERS
            if -48 <= zone <= 56 and _is_day(match[0], int(time // _DAY) + days):
                return Stamp(digest, zone, clock.precise)  # not modulo a day, so that it must roll over with its clock
    return Stamp(digest, NO_ZONE, False)


def _is_day(text: bytes, days: int) -> bool:
    year, month, day = np.datetime64(days, "D").item().timetuple()[:3]
    parts = _PARTS.findall(text.lower())
    numbers = sorted(int(part) for part in parts if part.isdigit())
    names = {part[:3] for part in parts if not part.isdigit()}
    if not numbers:
        return names == {_WEEKDAYS[days % 7]}
    forms = ([day], [day, year], [day, month, year], [day, month, year % 100])
    return numbers in map(sorted, forms) and names.intersection(_MONTHS) <= {_MONTHS[month - 1]}
