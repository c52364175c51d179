"""Writes files so that a kill or a power cut leaves either the old one or the new one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def sync(path: Path) -> None:
    """Make a file's content, or the names in a folder, survive a power cut."""
    with suppress(OSError):  # Windows and some network file systems cannot
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(file: Path, draft: Path) -> Iterator[Path]:
    """Yield ``draft`` to write to. If the block ends without an error, it replaces ``file``."""
    if draft.is_symlink():  # in a stranger's folder, it could lead to any file of the user's
        draft.unlink()
    try:
        yield draft
        sync(draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
