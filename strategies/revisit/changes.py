"""Has a page changed between two fetches?"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from xxhash import xxh32_digest

_CLOCK = re.compile(rb"(?<![\d:])\d\d?:(\d\d)(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm]\b)?")


class Version(NamedTuple):
    lines: Sequence[bytes]
    time: float


def fingerprint(version: Version) -> bytes:
    def mask(match: re.Match[bytes]) -> bytes:
        return b"\0" if (int(match[1]) - int(version.time // 60) + 1) % 15 <= 2 else match[0]

    return b"".join(xxh32_digest(_CLOCK.sub(mask, line)) for line in version.lines)


def differs(old: Version | bytes, new: Version, noise: bytes = b"") -> bool:
    if isinstance(old, Version) and old.lines == new.lines:
        return False
    return (old if isinstance(old, bytes) else fingerprint(old)) != fingerprint(new)


def confirm(old: Version | bytes, first: Version, second: Version, noise: bytes = b"") -> tuple[bool, bytes]:
    if isinstance(old, Version):
        return any(a != b and b == c for a, b, c in zip(old.lines, first.lines, second.lines, strict=False)) or len(
            old.lines
        ) != len(first.lines), b""
    return differs(old, second), b""
