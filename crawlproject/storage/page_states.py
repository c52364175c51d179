"""The state that is kept of each page for its next visit. It shares the store's transaction, and so its commits."""

import sqlite3
from array import array
from collections.abc import Callable, Iterable
from dataclasses import fields
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from crawlproject.model import PageState, Presence

SCHEMA = """
CREATE TABLE copies (url INTEGER PRIMARY KEY, run INTEGER NOT NULL, tried REAL NOT NULL, seen REAL NOT NULL,
    standing INTEGER NOT NULL, rate REAL NOT NULL, gaps BLOB NOT NULL, etag TEXT NOT NULL, modified TEXT NOT NULL,
    fresh_for REAL NOT NULL, listed REAL, listed_then REAL, digest INTEGER NOT NULL, noindex INTEGER NOT NULL,
    fingerprint BLOB NOT NULL, noise BLOB NOT NULL, downloaded REAL NOT NULL, visit INTEGER, payload INTEGER);
"""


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
        ("noindex", "?"),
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
        query = f"SELECT url, run, tried, rate, fresh_for, standing, noindex, {_CLAIM} FROM copies"
        if ids is None:
            return np.fromiter(self._db.execute(query), SUMMARY)
        return np.fromiter((row for i in ids for row in self._db.execute(f"{query} WHERE url = ?", (i,))), SUMMARY)

    def without_answer(self) -> NDArray[np.int32]:
        """Return the URLs whose latest visit showed neither a page nor a redirect."""
        query = f"SELECT url FROM copies WHERE standing = {Presence.ABSENT} OR tried > seen"
        return np.fromiter((url_id for (url_id,) in self._db.execute(query)), np.int32)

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
