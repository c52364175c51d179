"""The items that have yet to reach a feed or a pipeline, and what is known of these outputs. All of it is JSON."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any

TABLES = (
    "outputs (name TEXT PRIMARY KEY, state TEXT NOT NULL)",
    "batches (id INTEGER PRIMARY KEY, state TEXT NOT NULL)",
    "waiting_items (id INTEGER PRIMARY KEY, batch INTEGER NOT NULL, item TEXT NOT NULL)",
)
INDEXES = ("waiting_items_by_batch ON waiting_items (batch)",)


class DeliveryTables:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def outputs(self) -> dict[str, dict[str, Any]]:
        return {name: json.loads(state) for name, state in self._db.execute("SELECT name, state FROM outputs")}

    def put_output(self, name: str, state: dict[str, Any]) -> None:
        self._db.execute("REPLACE INTO outputs VALUES (?, ?)", (name, json.dumps(state)))

    def remove_output(self, name: str) -> None:
        self._db.execute("DELETE FROM outputs WHERE name = ?", (name,))

    def batches(self) -> dict[int, dict[str, Any]]:
        return {number: json.loads(state) for number, state in self._db.execute("SELECT id, state FROM batches")}

    def put_batch(self, number: int, state: dict[str, Any]) -> None:
        self._db.execute("REPLACE INTO batches VALUES (?, ?)", (number, json.dumps(state)))

    def remove_batch(self, number: int) -> None:
        """Forget a batch and its items."""
        self._db.execute("DELETE FROM waiting_items WHERE batch = ?", (number,))
        self._db.execute("DELETE FROM batches WHERE id = ?", (number,))

    def add_item(self, batch: int, item: str) -> None:
        self._db.execute("INSERT INTO waiting_items VALUES (NULL, ?, ?)", (batch, item))

    def remove_item(self, number: int) -> None:
        self._db.execute("DELETE FROM waiting_items WHERE id = ?", (number,))

    def count_items(self, batch: int) -> int:
        return int(self._db.execute("SELECT count(*) FROM waiting_items WHERE batch = ?", (batch,)).fetchone()[0])

    def items(self, batch: int) -> Iterator[tuple[int, str]]:
        """Yield a batch's items with their numbers, oldest first. The table may be written to meanwhile."""
        query = "SELECT id, item FROM waiting_items WHERE batch = ? AND id > ? ORDER BY id LIMIT 1"
        number = 0
        while row := self._db.execute(query, (batch, number)).fetchone():
            number = row[0]
            yield row
