"""Keeps a page that kills the process from doing so for ever."""

from crawlproject.frontier.run import CurrentRun
from crawlproject.frontier.table import UrlTable
from crawlproject.storage.folder import Folder

MAX_CRASHES = 3


class Crashes:
    """Counts, for each page, the times that the process died while parsing it.

    Pages with a count are then fetched one at a time, so that only the one at fault is given up.
    """

    def __init__(self, table: UrlTable, run: CurrentRun, folder: Folder | None) -> None:
        self._table = table
        self._folder = folder
        self._counts: dict[str, int] = run.notes.setdefault("strikes", {})
        self._parsing: dict[int, None] = {}
        if folder and run.crashed:
            for key in map(str, folder.parsing.read()):
                self._counts[key] = self._counts.get(key, 0) + 1
        self._note()

    def count(self, url_id: int) -> int:
        return self._counts.get(str(self._table.key.item(url_id)), 0) if self._counts else 0

    def parsing(self, url_id: int) -> None:
        self._parsing[self._table.key.item(url_id)] = None
        self._note()

    def survived(self, url_id: int) -> None:
        key = self._table.key.item(url_id)
        if key in self._parsing:
            del self._parsing[key]
            self._note()

    def clear(self, url_id: int) -> None:
        if self._counts:
            self._counts.pop(str(self._table.key.item(url_id)), None)

    def _note(self) -> None:
        if self._folder:
            self._folder.parsing.write(reversed(self._parsing))  # the latest is the likeliest to be at fault
