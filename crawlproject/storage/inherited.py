"""The referrer policies and import maps of pages. The requests that need them are built later, perhaps after a 304."""

import json
import sqlite3

from crawlproject.model import NOTHING_INHERITED, Inherited

TABLE = "inherited (url INTEGER PRIMARY KEY, state TEXT NOT NULL)"


class InheritedTable:
    """Has a row for each page that passes anything on. Most crawls have none, and then make no query for a page."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._has_rows: bool | None = None

    def put(self, url_id: int, inherited: Inherited) -> None:
        if any(inherited):
            self._db.execute("REPLACE INTO inherited VALUES (?, ?)", (url_id, json.dumps(inherited)))
            self._has_rows = True
        elif self._is_used():
            self._db.execute("DELETE FROM inherited WHERE url = ?", (url_id,))

    def get(self, url_id: int) -> Inherited:
        if not self._is_used():
            return NOTHING_INHERITED
        row = self._db.execute("SELECT state FROM inherited WHERE url = ?", (url_id,)).fetchone()
        return Inherited(*json.loads(row[0])) if row else NOTHING_INHERITED

    def _is_used(self) -> bool:
        if self._has_rows is None:
            self._has_rows = self._db.execute("SELECT 1 FROM inherited LIMIT 1").fetchone() is not None
        return self._has_rows
