"""Each stored file names its format, so that a release refuses what a later one wrote, and never misreads it."""

import json
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crawlproject.model import CrawlError


class NewerFormat(CrawlError):
    """Something was stored by a later release."""


def refuse_newer(what: Path | str, found: int, known: int) -> None:
    if found > known:
        raise NewerFormat(
            f"{what} has format {found}, which is newer than this version reads ({known}). "
            "Upgrade scrapy-crawl-strategies to open it."
        )


def stamped(values: Mapping[str, Any], known: int) -> dict[str, Any]:
    """Return the values of a JSON object, with its format."""
    return {"format": known, **values}


def load_json(what: Path | str, data: bytes | str, known: int) -> dict[str, Any]:
    """Return the other values of a :func:`stamped` object. Raise ``ValueError`` or ``TypeError`` if it is damaged."""
    values = json.loads(data)
    if not isinstance(values, dict):
        raise ValueError("it is no JSON object")
    refuse_newer(what, values.pop("format", 1), known)
    return values


def of_database(database: sqlite3.Connection) -> int:
    """Return a database's format, or 0 if it names none."""
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def stamp_database(what: Path, database: sqlite3.Connection, known: int) -> None:
    """Record the format of a database that is about to be used. Raise if it has a newer one."""
    found = of_database(database)
    refuse_newer(what, found, known)
    if not found:
        database.execute(f"PRAGMA user_version = {known}")
