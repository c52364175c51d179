"""Finds the crawl folders that a user's paths stand for."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from crawlproject import hints
from crawlproject.model import CrawlError
from crawlproject.storage import archive, folder

_WORKER = re.compile(f"{folder.WORKER}[0-9]+")


def find(paths: Iterable[Path]) -> list[Path]:
    """Return each crawl folder once, with a parent replaced by its workers' folders."""
    found: dict[Path, Path] = {}
    for path in paths:
        with folder.explained(path):
            members = [member for member in (path, *_workers(path)) if folder.check(member)]
            if not members:
                lack = f"it has no {folder.MARKER}, and no worker's folder" if path.exists() else "it does not exist"
                raise CrawlError(f"{path} is not a crawl folder: {lack}. {_instead(path)}")
            for member in members:
                found.setdefault(member.resolve(), member)
    return [found[real] for real in sorted(found)]


def find_even_damaged(path: Path) -> list[Path]:
    """Return a crawl's folder, or the workers' folders in it, whatever state they are in."""
    with folder.explained(path):
        return [member for member in (path, *sorted(_workers(path))) if _has_remains(member)] or find([path])


def _has_remains(path: Path) -> bool:
    return _has_state(path) or bool(archive.files(path / folder.ARCHIVE))


def _has_state(path: Path) -> bool:
    return (path / folder.MARKER).exists() or (path / folder.STATE).exists()


def _instead(path: Path) -> str:
    """Suggest another path. People often name ``crawls``, the folder that holds their crawls."""
    if inside := sorted(marker.parent for marker in path.glob(f"*/{folder.MARKER}")):
        return f"Name a crawl in it, such as {inside[-1]}."
    return f"Name a crawl's CRAWL_DIR, or make one: {hints.new_crawl(folder='DIR')}"


def holds_crawl(path: Path) -> bool:
    """Return whether a path is a crawl's folder or a parent of workers' folders, even if they are damaged."""
    return any(map(_has_state, (path, *_workers(path))))


def listed(path: Path) -> list[Path]:
    """Split a setting that names several folders at its commas, unless a folder has that very name."""
    with suppress(OSError):  # a long list is no valid name
        if path.exists():
            return [path]
    parts = [part.strip() for part in str(path).split(",")]
    return [Path(part).expanduser() for part in parts if part] or [path]


def _workers(path: Path) -> list[Path]:
    return [member for member in path.glob(f"{folder.WORKER}*") if _WORKER.fullmatch(member.name) and member.is_dir()]
