from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlproject.formats.retry_after import MAX_SECONDS, seconds

NOW = 784_111_777 - 60  # a minute before the date in RFC 9110's examples
LATER = "Sun, 06 Nov 1994 08:49:37 GMT"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("120", 120),
        (" 0 ", 0),
        ("1.5", 1.5),
        ("5, 30", 30),
        ("9" * 5000, 86_400),
        (LATER, 60),
        ("Sunday, 06-Nov-94 08:49:37 GMT", 60),
        ("Sun Nov  6 08:49:37 1994", 60),
        ("Sun, 06 Nov 1994 09:49:37 +0100", 60),
        ("Thu, 01 Jan 1970 00:00:00 GMT", 0),
        ("Fri, 31 Dec 9999 23:59:59 GMT", 86_400),
        *((value, None) for value in ("", "-5", "soon", "nan", "inf", "1e3", "1_0", "٣", "5,")),
        ("Sun, 31 Nov 1994 08:49:37 GMT", None),
        ("Sun, 06 Nov 99999999999999999999 08:49:37 GMT", None),
    ],
)
def test_values(value, expected):
    assert seconds(value, NOW) == expected


def test_a_date_is_measured_by_the_servers_clock():
    assert seconds(LATER, NOW + 10**6, date="Sun, 06 Nov 1994 08:49:07 GMT") == 30
    assert seconds(LATER, NOW, date="yesterday") == 60
    assert seconds("7", NOW, date=LATER) == 7


@given(st.integers(-(10**5), 10**6))
def test_any_date(wait):
    assert seconds(formatdate(NOW + wait, usegmt=True), NOW) == min(max(wait, 0), MAX_SECONDS)


@given(st.integers(0, len(LATER)), st.integers(0, 5), st.text(" ,:.-+09Z") | st.text())
def test_a_damaged_date_never_raises(at, length, junk):
    value = LATER[:at] + junk + LATER[at + length :]
    assert 0 <= (seconds(value, NOW, value) or 0) <= MAX_SECONDS
