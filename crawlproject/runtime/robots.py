"""The robots.txt files that a crawl has read."""

import zlib
from collections.abc import Callable
from functools import lru_cache

from crawlproject.formats import robots
from crawlproject.storage.sqlite import SqliteStore, StoredRobots

LIFETIME = 86_400.0  # RFC 9309, 2.4
UNUSED_LIFETIME = 30 * LIFETIME
PARSED_FILES = 4096


class RobotsCache:
    """Keeps each site's robots.txt, until a day has passed or a new run starts.

    A file that has not been used yet is kept longer: a host whose Crawl-delay outlasts every run would be
    asked for robots.txt each time, and never for a page.
    """

    def __init__(
        self,
        store: SqliteStore,
        run: int,
        clock: Callable[[], float],
        on_change: Callable[[str, StoredRobots], None] = lambda origin, file: None,
    ) -> None:
        self._store = store
        self._run = run
        self._clock = clock
        self._on_change = on_change
        self._files: dict[str, StoredRobots | None] = {}

    def _file(self, origin: str) -> StoredRobots | None:
        if origin not in self._files:
            self._files[origin] = self._store.robots(origin)
        return self._files[origin]

    def expires(self, origin: str) -> float:
        file = self._file(origin)
        if file is None or (file.used and file.run != self._run) or file.time > self._clock() + LIFETIME:
            return 0.0
        return file.time + (LIFETIME if file.used else UNUSED_LIFETIME)

    def known(self, origin: str) -> bool:
        return self._file(origin) is not None

    def rules(self, origin: str, agent: str) -> robots.Rules:
        file = self._file(origin)
        return _parse(file.body, agent) if file else robots.Rules()

    def put(self, origin: str, body: bytes) -> None:
        # Packed, since a broad crawl holds one for each site. One byte more tells the parser that it was cut.
        self._save(origin, StoredRobots(self._run, self._clock(), False, zlib.compress(body[: robots.MAX_SIZE + 1])))

    def use(self, origin: str) -> None:
        if (file := self._file(origin)) and not file.used:
            self._save(origin, file._replace(used=True))

    def _save(self, origin: str, file: StoredRobots) -> None:
        self.keep(origin, file)
        self._on_change(origin, file)

    def keep(self, origin: str, file: StoredRobots) -> None:
        self._files[origin] = file
        self._store.put_robots(origin, file)


@lru_cache(PARSED_FILES)
def _parse(packed: bytes, agent: str) -> robots.Rules:
    return robots.parse(zlib.decompress(packed), agent)
