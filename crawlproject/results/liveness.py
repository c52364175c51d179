"""Tells whether a process is crawling into a folder, without taking its lock: that could turn a starting crawl away.

A crawl on another machine, or in a container whose processes are hidden from the reader, shows as killed.
"""

import struct
import sys
from pathlib import Path

from crawlproject.storage import folder

_PROC_LOCKS = Path("/proc/locks")
_READS = 3  # the list is not read atomically, so a line can slip by while other locks come and go


def condition(path: Path) -> str:
    """Return ``running``, ``killed`` or ``closed``; or ``open`` if the system cannot tell the first two apart."""
    was_locked = _is_locked(path / "lock")  # first, or a crawl that has just closed would seem killed
    with folder.reading(path) as store:
        if not store.meta().get("open"):
            return "closed"
    if was_locked is None:
        return "open"
    return "running" if was_locked or _is_locked(path / "lock") else "killed"


def _is_locked(file: Path) -> bool | None:
    try:
        inode = file.stat().st_ino
    except FileNotFoundError:
        return False
    try:
        if sys.platform == "darwin":
            import fcntl

            with file.open("rb") as opened:  # here, unlike on Linux, this query also sees flock's locks
                answer = fcntl.fcntl(opened, fcntl.F_GETLK, struct.pack("qqihh", 0, 0, 0, fcntl.F_WRLCK, 0))
            return bool(struct.unpack("qqihh", answer)[3] != fcntl.F_UNLCK)
        # The device is not compared: btrfs and overlayfs list another one than stat gives.
        lines = (line for _ in range(_READS) for line in _PROC_LOCKS.read_text().splitlines())
        return any("FLOCK" in line and f":{inode} " in line for line in lines)
    except OSError:
        return None
