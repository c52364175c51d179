"""Mends a local feed that a kill or a full disk has left unfinished."""

import json
import os
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

_BLOCK = 1 << 16
_CHECKED_BYTES = 1024


def size_of(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def checksum(path: Path, size: int) -> int | None:
    """Return a checksum of the last bytes before ``size``, by which to know the file again. ``None`` if it has none."""
    if not path.is_file() or size_of(path) < size:
        return None
    with path.open("rb") as file:
        file.seek(start := max(size - _CHECKED_BYTES, 0))
        return crc32(file.read(size - start))


def cut(path: Path, size: int) -> None:
    """Shorten a file. An empty one is no valid JSON, XML or gzip, so it is removed."""
    if size or path.is_symlink():
        os.truncate(path, size)
    else:
        path.unlink()


def mend_lines(path: Path) -> None:
    """Make a JSON Lines file end in a line break: cut off half an item, and keep any other last line."""
    if not (size := size_of(path)):
        return
    with path.open("rb") as file:
        file.seek(start := _last_line(file, size))
        line = file.read()
    if _is_half_an_item(line):
        os.truncate(path, start)
    else:
        end_line(path, b"\n")


def _last_line(file: BinaryIO, end: int) -> int:
    """Return the offset after the last line break."""
    while end:
        file.seek(start := max(end - _BLOCK, 0))
        if (found := file.read(end - start).rfind(b"\n")) >= 0:
            return start + found + 1
        end = start
    return 0


def _is_half_an_item(line: bytes) -> bool:
    try:
        json.loads(line.decode("latin-1"))
    except (ValueError, RecursionError):
        return line.startswith((b"{", b"\0"))  # a power cut may leave zeros
    return False


def mend_rows(path: Path, start: int) -> None:
    """Cut half a row off a CSV file in which a row begins at ``start``. A line break within quotes ends no row."""
    end, is_quoted = start, False
    with path.open("rb") as file:
        file.seek(start)
        for line in file:
            is_quoted ^= line.count(b'"') % 2 == 1
            if line.endswith(b"\n") and not is_quoted:
                end = file.tell()
    if end < size_of(path):
        os.truncate(path, end)


def end_line(path: Path, line_break: bytes) -> None:
    """Add a line break to a file that lacks its last one, as an editor may have saved it."""
    if size := size_of(path):
        with path.open("rb") as file:
            file.seek(size - 1)
            is_open = file.read(1) != b"\n"
        if is_open:
            with path.open("ab") as file:
                file.write(line_break)
