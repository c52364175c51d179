"""Keeps a graph's edges for later sweeps, which are then several times faster than reading the store."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from strategies.contract import Edges


class EdgeCache:
    """Yields the chunks that ``read`` does. After one whole sweep they come from a nameless file in ``folder``."""

    MEMORY_BYTES = 4 << 20
    """A smaller graph needs no file."""

    def __init__(self, read: Callable[[], Iterator[Edges]], folder: Path | None) -> None:
        self._read = read
        self._folder = None if folder is None else str(folder)
        self._file: IO[bytes] | None = None
        self._lengths: list[tuple[int, int]] = []
        """Each chunk's pages and links."""

    def __iter__(self) -> Iterator[Edges]:
        return self._fill() if self._file is None else self._replay(self._file)

    def _fill(self) -> Iterator[Edges]:
        file = SpooledTemporaryFile(self.MEMORY_BYTES, dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, _discard, file)
        lengths = []
        for chunk in self._read():
            if not file.closed:
                _append(file, chunk)
            lengths.append((len(chunk.sources), len(chunk.targets)))
            yield chunk
        if not file.closed:
            self._file, self._lengths = file, lengths

    def _replay(self, file: IO[bytes]) -> Iterator[Edges]:
        position = 0
        for pages, links in self._lengths:
            file.seek(position)  # another sweep may have moved it
            values = np.frombuffer(file.read(4 * (2 * pages + links)), np.int32)
            position += values.nbytes
            yield Edges(values[:pages], values[pages : 2 * pages], values[2 * pages :])


def _append(file: IO[bytes], chunk: Edges) -> None:
    """Write a chunk. If the disk has no room, close the file: the next sweep can read the store again."""
    try:
        file.write(np.concatenate(chunk, dtype=np.int32).data)
        file.flush()
    except OSError:
        _discard(file)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing tries a failed write again
        file.close()
