"""The state that is kept of each page for its next visit. It shares the store's transaction, and so its commits."""

import sqlite3
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Final

import numpy as np
from numpy.typing import NDArray

from strategies import History
from strategies.revisit.contract import HISTORY

SCHEMA = """
CREATE TABLE copies (url INTEGER PRIMARY KEY, run INTEGER NOT NULL, tried REAL NOT NULL, seen REAL NOT NULL,
    standing INTEGER NOT NULL, rate REAL NOT NULL, gaps BLOB NOT NULL, etag TEXT NOT NULL, modified TEXT NOT NULL,
    fresh_for REAL NOT NULL, listed REAL, listed_then REAL, digest INTEGER NOT NULL, noindex INTEGER NOT NULL,
    fingerprint BLOB NOT NULL, noise BLOB NOT NULL, downloaded REAL NOT NULL, visit INTEGER, payload INTEGER);
"""


class Standing:
    """What a URL last answered. These numbers are stored."""

    ABSENT: Final = 0
    """No page: not yet, or no longer."""
    PRESENT: Final = 1
    DETOURED: Final = 2
    """A redirect that may only be starting a session, and lead back."""
    MOVED: Final = 3


@dataclass(slots=True)
class PageState:
    """A page's validators and history. ``tried`` and ``seen`` are on the crawl's clock, which never goes back."""

    run: int = 0
    tried: float = 0.0
    """When its latest visit ended, however it ended."""
    seen: float = 0.0
    """When a visit last showed whether it had changed."""
    standing: int = Standing.ABSENT
    rate: float = 0.0
    gaps: bytes = b""
    """The days between its latest visits as 32-bit floats, with the sign bit set where it had changed."""
    etag: str = ""
    modified: str = ""
    fresh_for: float = 0.0
    """The seconds for which its cache headers call it fresh."""
    listed: float | None = None
    """Its date in the latest sitemap or feed that had one."""
    listed_then: float | None = None
    """``listed`` as it was at the latest visit. Comparing the two needs no clock."""
    digest: int = 0
    """A hash of its body, or of its redirect's target."""
    noindex: bool = False
    fingerprint: bytes = b""
    """Stands in for the content where the archive may not have it."""
    noise: bytes = b""
    downloaded: float = 0.0
    """The Unix time of its latest whole response."""
    visit: int | None = None
    """The visit that read its title and links."""
    payload: int | None = None
    """The digest by which the archive finds its body."""

    @property
    def history(self) -> History:
        return history(self.gaps)

    def observe(self, days: float, *, changed: bool) -> None:
        self.gaps = self.gaps[-4 * (HISTORY - 1) :] + np.array(-days if changed else days, "<f4").tobytes()


def history(gaps: bytes) -> History:
    values = np.frombuffer(gaps, "<f4")
    return History(np.abs(values).tolist(), np.signbit(values).tolist())


_NAMES = [field.name for field in fields(PageState)]
_values = attrgetter(*_NAMES)
_PUT = f"REPLACE INTO copies VALUES (?{', ?' * len(_NAMES)})"
# After a failed visit a listing's date is ignored, or a broken page would go first again and again.
_CLAIM = "CASE WHEN listed IS NULL OR tried > seen THEN 0 WHEN listed = listed_then THEN -1 ELSE 1 END"
SUMMARY = np.dtype(
    [
        ("id", "i4"),
        ("run", "i4"),
        ("tried", "f8"),
        ("rate", "f4"),
        ("fresh_for", "f4"),
        ("standing", "u1"),
        ("claim", "i1"),
    ]
)
"""What planning needs. ``claim`` is 1 if a listing says that the page has changed, and -1 if that it has not."""


class PageStateTable:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def get(self, url_id: int) -> PageState | None:
        row = self._db.execute("SELECT * FROM copies WHERE url = ?", (url_id,)).fetchone()
        return PageState(*row[1:]) if row else None

    def put(self, url_id: int, state: PageState) -> None:
        self._db.execute(_PUT, (url_id, *_values(state)))

    def remove(self, ids: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM copies WHERE url = ?", zip(ids))

    def summaries(self, ids: Iterable[int] | None = None) -> NDArray[np.void]:
        query = f"SELECT url, run, tried, rate, fresh_for, standing, {_CLAIM} FROM copies"
        if ids is None:
            return np.fromiter(self._db.execute(query), SUMMARY)
        return np.fromiter((row for i in ids for row in self._db.execute(f"{query} WHERE url = ?", (i,))), SUMMARY)

    def list(self, dates: Iterable[tuple[int, float]], offset: float) -> None:
        """Note the dates of a sitemap or feed. ``offset`` turns a Unix time into one on the crawl's clock."""
        # Only a page's first date has to be compared with a clock.
        then = "coalesce(listed_then, CASE WHEN ?2 + ?3 <= seen THEN ?2 ELSE 0 END)"
        query = f"UPDATE copies SET listed = ?2, listed_then = {then} WHERE url = ?1 AND listed IS NOT ?2"
        self._db.executemany(query, ((url_id, date, offset) for url_id, date in dates))

    def estimate_again(self, rate: Callable[[bytes], float]) -> None:
        rates = array("d", (rate(gaps) for (gaps,) in self._db.execute("SELECT gaps FROM copies ORDER BY url")))
        ids = array("i", (url for (url,) in self._db.execute("SELECT url FROM copies ORDER BY url")))
        self._db.executemany("UPDATE copies SET rate = ? WHERE url = ?", zip(rates, ids, strict=True))
