"""Lengths of time and rates, as people write them."""

from datetime import timedelta

import pytest

from crawlproject.formats.durations import per_second, seconds

LENGTHS = {
    "7d": 604_800, "12h": 43_200, "30m": 1800, "30min": 1800, "45s": 45, "2w": 1_209_600, "1.5 days": 129_600,
    "1h30m": 5400, " 1 Hour 30 min ": 5400, "250ms": 0.25, "90": 90, 90: 90, 0.5: 0.5, 0: 0, timedelta(hours=1): 3600,
}  # fmt: skip
RATES = {
    "1000/d": 1000 / 86_400, "2/s": 2, "600 per hour": 1 / 6, "100/10m": 1 / 6, "0.5 / S": 0.5,
    "86,400 pages a day": 1, "1 every 4s": 0.25,
}  # fmt: skip


@pytest.mark.parametrize(("value", "expected"), LENGTHS.items())
def test_lengths(value, expected):
    assert seconds(value) == expected


@pytest.mark.parametrize("value", ["", "d", "-1d", -1, "1h30", "1,5d", "3 eons", "nan", "inf", True, None, [1]])
def test_no_length(value):
    with pytest.raises(ValueError, match=r"^but must be a length"):
        seconds(value)


@pytest.mark.parametrize(("value", "expected"), RATES.items())
def test_rates(value, expected):
    assert per_second(value) == pytest.approx(expected)


@pytest.mark.parametrize("value", [1000, "1000", "7d", "0/d", "-1/d", "5/0s", "5/", "5/10", "1,5/s", "1/eon", None])
def test_no_rate(value):
    with pytest.raises(ValueError, match=r"^but must be a rate"):
        per_second(value)
