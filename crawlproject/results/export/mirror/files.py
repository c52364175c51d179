"""Reads, writes and deletes the folder's files. It follows no link, so nothing outside the folder is touched."""

import os
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from crawlproject.results.export.mirror import front_matter, names

_JUNCTION = 0xA0000003  # IO_REPARSE_TAG_MOUNT_POINT, Windows' other kind of link to a folder


class Found(Enum):
    """What a file's place holds, if not a file as we wrote it."""

    NOTHING = auto()
    EMPTIED = auto()
    """Our file without its content, as a power cut can leave it."""
    FOREIGN = auto()
    """A file that the user made or edited, a folder or a link; or a file or link in place of one of its folders."""


class Files:
    """The files below ``root``. Each is first written as ``draft``, so that a reader finds it whole or not at all."""

    def __init__(self, root: Path, draft: Path) -> None:
        self._root = root
        self._draft = draft

    def look(self, path: str, *, was_written: bool) -> str | Found:
        """Return the checksum of our file at a path, or else what is there."""
        place = self._root
        *folders, name = path.split("/")
        try:
            for folder in folders:
                place /= folder
                if not _is_real_folder(place):
                    return Found.FOREIGN
            place /= name
            status = place.lstat()
        except FileNotFoundError:
            return Found.NOTHING
        if not stat.S_ISREG(status.st_mode):
            return Found.FOREIGN
        if was_written and not status.st_size:
            return Found.EMPTIED
        try:
            with place.open("rb") as file:
                return front_matter.verified_checksum(file, path) or Found.FOREIGN
        except PermissionError:
            return Found.FOREIGN

    def stamp(self, path: str) -> str:
        """Return a text that changes when the file does, or "" if there is no file."""
        try:
            status = (self._root / path).lstat()
        except OSError:
            return ""
        return f"{status.st_size} {status.st_mtime_ns}"

    def write(self, path: str, data: bytes) -> None:
        """Write a file at a place that :meth:`look` has not found foreign."""
        with self._draft.open("xb") as file:
            file.write(data)
        place = self._root / path
        place.parent.mkdir(parents=True, exist_ok=True)
        self._draft.replace(place)

    def delete(self, path: str) -> None:
        """Delete a file that :meth:`look` has not found foreign, and the folders that this leaves empty."""
        (self._root / path).unlink(missing_ok=True)
        for folder in Path(path).parents[:-1]:
            with suppress(OSError):
                (self._root / folder).rmdir()

    def walk(self) -> Iterator[str]:
        """Yield the path of each file that could be ours."""
        folders = [self._root]
        while folders:
            folder = folders.pop()
            if not os.access(folder, os.R_OK | os.X_OK):  # such as lost+found
                continue
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name.startswith(".") or not entry.name.isprintable():
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(Path(entry.path))
                    elif entry.name.endswith(names.SUFFIX):
                        # HFS+ gives names back with their accents apart.
                        yield unicodedata.normalize("NFC", Path(entry.path).relative_to(self._root).as_posix())


def _is_real_folder(place: Path) -> bool:
    status = place.lstat()
    is_junction = getattr(status, "st_reparse_tag", 0) == _JUNCTION
    return stat.S_ISDIR(status.st_mode) and not is_junction
