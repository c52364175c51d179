"""Writes a file whole or not at all, and never over a crawl's own files."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from crawlproject.model import CrawlError
from crawlproject.results.source import SENT
from crawlproject.storage import disk, erasures, folder, remembered

_OWN = (folder.MARKER, folder.ARCHIVE, folder.CACHE, folder.ORDERS, SENT, erasures.FILE, remembered.FILE)
_LOCKS = ("lock", f"{folder.ORDERS}.lock", "parsing")


@contextmanager
def whole(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for writing. An existing one is replaced only when the block ends without an error."""
    with explained(str(path)):
        if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
            with path.open("wb") as file:
                yield file
            return
        real = path.resolve()
        refuse_own(real)
        draft = real.with_name(f".{real.name[:50]}.{secrets.token_hex(4)}.part")
        real.parent.mkdir(parents=True, exist_ok=True)
        with disk.replacing(real, draft), draft.open("xb") as file:
            if real.exists():
                shutil.copymode(real, draft)
            yield file


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn an error of writing into a message that names the file. A closed pipe passes through."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CrawlError(f"Cannot write {name}: {error.strerror or error}.") from error


def refuse_own(path: Path) -> None:
    """Raise if a path is one of a crawl's own files, or within one of its folders."""
    for part in (path, *path.parents):
        name = part.name.lower()  # as some file systems compare them
        if (name in _OWN + _LOCKS or name.startswith(folder.STATE)) and (part.parent / folder.MARKER).exists():
            raise CrawlError(f"{part} is part of a crawl, and is left as it is. Choose another name or folder.")
