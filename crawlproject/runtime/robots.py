"""The robots.txt files that a crawl has read."""

import time
import zlib
from collections.abc import Callable
from functools import lru_cache

from crawlproject.formats import robots, urls
from crawlproject.storage.sqlite import SqliteStore, StoredRobots

LIFETIME = 86_400.0  # RFC 9309, 2.4
CLOCK_ERROR = 120.0
PARSED_FILES = 4096


class RobotsCache:
    """Keeps each site's robots.txt, until a day has passed or a new run starts.

    A file that has not been used yet outlasts its run, and its day begins when its host may next be asked. Else a host
    whose Crawl-delay outlasts every run would be asked for robots.txt each time, and never for a page.
    """

    def __init__(
        self,
        store: SqliteStore,
        run: int,
        clock: Callable[[], float],
        on_change: Callable[[str, StoredRobots], None] = lambda origin, file: None,
        *,
        agent: str | None = None,
    ) -> None:
        """``agent`` is the crawl's own name in these files, or ``None`` if it does not obey them."""
        self._agent = agent
        self._store = store
        self._run = run
        self._clock = clock
        self._on_change = on_change
        self._files: dict[str, StoredRobots | None] = {}
        self._leads: dict[str, float] = {}
        """How far the system's clock was ahead of ours when each file came. Ours stops while the machine sleeps."""

    def _file(self, origin: str) -> StoredRobots | None:
        if origin not in self._files:
            self._files[origin], self._leads[origin] = self._store.robots(origin), self._lead()
        return self._files[origin]

    def _lead(self) -> float:
        return time.time() - self._clock()

    def expires(self, origin: str, gap: float = 0.0) -> float:
        """Return when a site's file must be read again. ``gap`` is the time between its host's requests."""
        file = self._file(origin)
        if file is None or (file.used and file.run != self._run) or file.time > self._clock() + CLOCK_ERROR:
            return 0.0
        expires = file.time + LIFETIME + (0.0 if file.used else gap)
        slept = self._lead() - self._leads[origin]
        return expires - slept if slept > CLOCK_ERROR else expires

    def known(self, origin: str) -> bool:
        return self._file(origin) is not None

    def rules(self, origin: str, agent: str) -> robots.Rules:
        file = self._file(origin)
        return _parse(file.body, agent) if file else robots.Rules()

    def allows(self, url: str) -> bool:
        """Return whether the crawl may ask for a URL, as far as is known without fetching its site's file."""
        return self._agent is None or self.rules(urls.origin(url), self._agent).allows(url)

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
        self._files[origin], self._leads[origin] = file, self._lead()
        self._store.put_robots(origin, file)


@lru_cache(PARSED_FILES)
def _parse(packed: bytes, agent: str) -> robots.Rules:
    return robots.parse(zlib.decompress(packed), agent)
