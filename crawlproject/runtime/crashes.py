"""Keeps a page that kills the process from doing so for ever."""

from crawlproject.frontier.core import Frontier
from crawlproject.storage.folder import Folder

MAX_STRIKES = 3


class Crashes:
    """A page gets a strike when the process dies while parsing it.

    Suspects are then fetched one at a time, so that an innocent neighbour clears its name.
    """

    def __init__(self, frontier: Frontier, folder: Folder | None) -> None:
        self._table = frontier.table
        self._folder = folder
        self._strikes: dict[str, int] = frontier.run.notes.setdefault("strikes", {})
        self._parsing: set[int] = set()
        if folder and frontier.run.crashed:
            for key in map(str, folder.were_parsing()):
                self._strikes[key] = self._strikes.get(key, 0) + 1
        self._note()

    def strikes(self, url_id: int) -> int:
        return self._strikes.get(str(self._table.key.item(url_id)), 0) if self._strikes else 0

    def parsing(self, url_id: int) -> None:
        self._parsing.add(self._table.key.item(url_id))
        self._note()

    def survived(self, url_id: int) -> None:
        key = self._table.key.item(url_id)
        if key in self._parsing:
            self._parsing.remove(key)
            self._note()

    def clear(self, url_id: int) -> None:
        self._strikes.pop(str(self._table.key.item(url_id)), None)

    def _note(self) -> None:
        if self._folder:
            self._folder.note_parsing(list(self._parsing))
