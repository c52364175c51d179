"""Keeps a huge page from nesting deeply, as it does when a template forgets an end tag in a loop.

The parser builds no tree deeper than 512 levels, and its time grows with the square of the elements at that depth.
"""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

MAX_OPEN = 100  # elements of one name
MANY_TAGS = 20_000  # With fewer, the parser needs under half a second however they nest.

_TAG = re.compile(
    rb"<!--.*?(?:-->|\Z)|<(?P<raw>script|style|textarea)\b.*?(?:</(?P=raw)|\Z)|<(?P<end>/?)(?P<name>[a-z][\w:-]*+)",
    re.IGNORECASE | re.DOTALL,
)
_CODE = np.array([int.from_bytes(name, "little") for name in (b"script", b"style", b"textarea")], np.uint64)
_NAME_BYTES = np.frombuffer(re.sub(rb"[^\w:-]", b"\0", bytes(range(256))).lower(), np.uint8)
# These have no content, or end where the next one starts.
_NEVER_NESTED = re.compile(rb"area|br|col|hr|img|input|link|meta|source|wbr|a|p|li|d[dt]|t[dhr]|option")


def limit(body: bytes) -> bytes:
    """Return a page in which an element that is nested too deeply follows the one before as its sibling."""
    if len(body) < 3 * MANY_TAGS or _count_tags(body) < MANY_TAGS or not _may_nest_deeply(body):
        return body
    still_open = Counter[bytes]()

    def close_before(tag: re.Match[bytes]) -> bytes:
        name = (tag["name"] or b"").lower()
        if not name or _NEVER_NESTED.fullmatch(name):
            return tag[0]
        if tag["end"]:
            still_open[name] = max(still_open[name] - 1, 0)
        elif still_open[name] < MAX_OPEN:
            still_open[name] += 1
        else:
            return b"</%b>%b" % (name, tag[0])
        return tag[0]

    return _TAG.sub(close_before, body)


def _count_tags(body: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord("<")))


def _may_nest_deeply(body: bytes) -> bool:
    """Return whether too many elements of one name are ever open. It is much quicker than mending them."""
    names, is_end = _tags(body)
    order = names.argsort(kind="stable")
    for tags in np.split(order, np.flatnonzero(np.diff(names[order])) + 1):
        if len(tags) > MAX_OPEN:
            name = int(names[tags[0]]).to_bytes(8, "little").rstrip(b"\0")
            balance = np.cumsum(np.where(is_end[tags], -1, 1))
            still_open = balance - np.minimum.accumulate(np.minimum(balance, 0))  # a stray end tag closes nothing
            if name and still_open.max() > MAX_OPEN and not _NEVER_NESTED.fullmatch(name):
                return True
    return False


def _tags(body: bytes) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
    """Return each tag's first eight letters as a number, and whether it is an end tag. Comments and code have none."""
    data = np.frombuffer(body + bytes(10), np.uint8)
    starts = np.flatnonzero(data == ord("<"))
    is_end = data[starts + 1] == ord("/")
    names, is_in_name = np.zeros(len(starts), np.uint64), np.ones(len(starts), np.bool_)
    for place in range(8):
        letters = _NAME_BYTES.take(data.take(starts + is_end + (1 + place)))
        is_in_name &= letters != 0
        names |= (letters * is_in_name).astype(np.uint64) << np.uint64(8 * place)

    is_markup, end = np.ones(len(starts), np.bool_), 0
    for start in starts[(data[starts + 1] == ord("!")) | np.isin(names, _CODE)].tolist():
        if start >= end and (skipped := _TAG.match(body, start)):
            end = skipped.end()
            is_markup[starts.searchsorted(start) : starts.searchsorted(end)] = False
    return names[is_markup], is_end[is_markup]
