"""The folder ``orders/``, through which a command and a running crawl talk. It holds only JSON.

An order is in force for as long as its file ``N.json`` exists. The crawl writes ``N.answer`` once it has applied or
refused it, and removes that once it has undone it.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from crawlproject.model import CrawlError
from crawlproject.storage import disk
from crawlproject.storage.folder import ORDERS

LOCK_SECONDS = 30


class Answer(NamedTuple):
    is_applied: bool
    remark: str
    """Why the order was refused, or else what more the user should know."""
    run: float
    """When the run started that has answered. Its number would not do: each link check is run 1."""
    outlasts_run: bool = False


class OrderFiles:
    def __init__(self, folder: Path) -> None:
        self._path = folder / ORDERS
        if self._path.is_symlink():  # files there would be taken for damaged orders, and deleted
            raise CrawlError(f"{self._path} is a symbolic link, but must be a folder. Delete the link.")

    def add(self, values: dict[str, Any]) -> int:
        """Store an order, and return its number. No number is given twice."""
        self._path.mkdir(exist_ok=True)
        with FileLock(self._path / "adding.lock", timeout=LOCK_SECONDS):
            number = max([0, *self._numbers("last"), *self.numbers()]) + 1
            (self._path / f"{number}.last").touch()
            for earlier in self._numbers("last")[:-1]:
                (self._path / f"{earlier}.last").unlink()
            self._write(f"{number}.json", values)
        return number

    def numbers(self) -> list[int]:
        """Return the numbers of the orders, oldest first."""
        return self._numbers("json")

    def has(self, number: int) -> bool:
        return (self._path / f"{number}.json").exists()

    def read(self, number: int) -> bytes | None:
        """Return an order's JSON, or ``None`` if it has been removed."""
        with suppress(FileNotFoundError):
            return (self._path / f"{number}.json").read_bytes()
        return None

    def remove(self, number: int) -> None:
        (self._path / f"{number}.json").unlink(missing_ok=True)
        disk.sync(self._path)

    def answered(self) -> list[int]:
        return self._numbers("answer")

    def answer(self, number: int) -> Answer | None:
        """Return the crawl's answer to an order. A damaged one counts as none, so the crawl answers again."""
        with suppress(FileNotFoundError, ValueError, TypeError):
            return Answer(**json.loads((self._path / f"{number}.answer").read_bytes()))
        return None

    def put_answer(self, number: int, answer: Answer) -> None:
        self._write(f"{number}.answer", answer._asdict())

    def remove_answer(self, number: int) -> None:
        (self._path / f"{number}.answer").unlink(missing_ok=True)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Show that a crawl takes orders. The folder's own lock cannot: to try it might keep a crawl from starting."""
        with self._listener_lock(LOCK_SECONDS):
            yield

    def has_listener(self) -> bool:
        with suppress(Timeout), self._listener_lock(0):
            return False
        return True

    def _listener_lock(self, timeout: float) -> FileLock:
        # Not in orders/, which the user may delete to lift them all.
        return FileLock(self._path.with_suffix(".lock"), timeout=timeout, thread_local=False)

    def _numbers(self, suffix: str) -> list[int]:
        try:
            names = [file.name for file in self._path.iterdir()]
        except FileNotFoundError:
            return []
        return sorted(int(match[1]) for name in names if (match := re.fullmatch(rf"([1-9][0-9]*)\.{suffix}", name)))

    def _write(self, name: str, values: dict[str, Any]) -> None:
        with disk.replacing(self._path / name, self._path / f"{name}.new") as draft:
            draft.write_text(json.dumps(values) + "\n")
        disk.sync(self._path)
