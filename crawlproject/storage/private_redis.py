"""Where a folder keeps the files of the Redis server that ``--workers`` starts for it."""

import json
import shutil
from pathlib import Path

from crawlproject.model import CrawlError
from crawlproject.storage import disk, versions

FORMAT = 1
"""Of this arrangement of files. The keys in the server have a format of their own."""
HOME = "redis"
MARKER = "format.json"
LOG = "appendonlydir"
"""The server's append-only files, which hold all that it knows."""


def exists(path: Path) -> bool:
    return (path / HOME / MARKER).is_file()


def prepare(path: Path) -> Path:
    """Return the server's place in a folder, which is made if need be. Raise if this version cannot use it."""
    marker = path / HOME / MARKER
    if not exists(path):
        marker.parent.mkdir(exist_ok=True)
        with disk.replacing(marker, marker.with_suffix(".new")) as draft:
            draft.write_text(json.dumps(versions.stamped({}, FORMAT)) + "\n")
        disk.sync(marker.parent)
        disk.sync(path)
    try:
        versions.load_json(marker.parent, marker.read_bytes(), FORMAT)
    except (ValueError, TypeError):
        raise CrawlError(f"{marker} is damaged: it names no format version. Restore it from a backup.") from None
    return marker.parent


def erase(path: Path) -> None:
    """Delete all that a folder's server knows. The server must not be running."""
    if (path / HOME / LOG).exists():
        shutil.rmtree(path / HOME / LOG)
