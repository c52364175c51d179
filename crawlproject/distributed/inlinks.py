"""Links to this worker's pages from pages that are not in its folder."""

from array import array
from collections.abc import Callable, Iterator

import numpy as np

from strategies.contract import Edges


class Inlinks:
    """Holds other workers' links to our pages, only in memory, since Redis gives them with each partition."""

    CHUNK = 20_000

    def __init__(self) -> None:
        self._pages: dict[int, tuple[int, dict[int, bytes]]] = {}
        """By source: its degree, and its targets in each partition."""

    def put(self, source: int, partition: int, degree: int, targets: list[int]) -> None:
        known = self._pages[source][1] if source in self._pages else {}
        self._pages[source] = degree, {**known, partition: array("i", targets).tobytes()}

    def discard(self, source: int) -> None:
        self._pages.pop(source, None)

    def snapshot(self, rest: int) -> Callable[[], Iterator[Edges]]:
        """Return a reader of the links as they are now.

        A page's other links lead to the id ``rest``, so that each of these carries only its true share.
        """
        sources, pages = np.fromiter(self._pages, np.int32), list(self._pages.values())
        filler = np.int32(rest).tobytes()

        def edges() -> Iterator[Edges]:
            for start in range(0, len(pages), self.CHUNK):
                rows = [(degree, b"".join(parts.values())) for degree, parts in pages[start : start + self.CHUNK]]
                blobs = [known + filler * (degree - len(known) // 4) for degree, known in rows]
                degrees = np.fromiter(map(len, blobs), np.int32) // 4
                yield Edges(sources[start : start + self.CHUNK], degrees, np.frombuffer(b"".join(blobs), np.int32))

        return edges
