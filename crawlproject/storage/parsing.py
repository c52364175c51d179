"""The file that names the pages which the spider is parsing. It is outside any commit: one may kill the process."""

import mmap
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

MAX_KEYS = 1024
_SIZE = 21 * MAX_KEYS  # 20 digits, and a space or the line's end


class ParsingFile:
    """One line of URLs' keys. It changes twice for each page, so it is mapped, as SQLite maps its journal's index."""

    def __init__(self, path: Path) -> None:
        if path.is_symlink():  # it could lead to any file of the user's
            path.unlink()
        with path.open("a+b") as file:
            file.write(b"\n" * (_SIZE - file.tell()))  # now, since a full disk would turn a later write into a signal
            file.flush()
            self._map = mmap.mmap(file.fileno(), _SIZE)

    def read(self) -> list[int]:
        return [int(word) for word in self._map[:].partition(b"\n")[0].split() if word.isdigit()]

    def write(self, keys: Iterable[int]) -> None:
        """Replace the line by the first ``MAX_KEYS`` of these."""
        line = f"{' '.join(map(str, islice(keys, MAX_KEYS)))}\n".encode()
        self._map[: len(line)] = line

    def close(self) -> None:
        self._map.close()
