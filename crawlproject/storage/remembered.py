"""The file in which a folder remembers its crawl's settings. ``cli/remembering.py`` decides what may be in it."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from crawlproject.model import CrawlError
from crawlproject.storage import disk, folder, versions

FILE = "settings.json"
FORMAT = 1


@dataclass(frozen=True)
class Remembered:
    settings: dict[str, Any] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    """The names of the crawl's other settings, each with the reason that it is not here."""
    private_seeds: list[str] = field(default_factory=list)
    """The hosts whose seeds came with a password."""


def exists(path: Path) -> bool:
    return (path / FILE).is_file()


def read(path: Path) -> Remembered | None:
    """Return what a folder remembers, or ``None`` if it has no such file."""
    with folder.explained(path):
        if not exists(path):
            return None
        data = (path / FILE).read_bytes()
    try:
        found = Remembered(**versions.load_json(path / FILE, data, FORMAT))
        has_tables = isinstance(found.settings, dict) and isinstance(found.left_out, dict)
        if has_tables and all(isinstance(host, str) for host in found.private_seeds):
            return found
    except (ValueError, TypeError, RecursionError):
        pass
    raise CrawlError(
        f"{path / FILE} is damaged. Crawl with your TOML file to write it anew, or delete it and give the settings."
    )


def write(path: Path, remembered: Remembered) -> None:
    draft = path / f"{FILE}.{os.getpid()}.new"  # workers share the folder
    with folder.explained(path):
        draft.unlink(missing_ok=True)
        with disk.replacing(path / FILE, draft), draft.open("x", encoding="ascii") as file:
            json.dump(versions.stamped(asdict(remembered), FORMAT), file, indent=2)
            file.write("\n")
        disk.sync(path)
