"""The user's side: hands orders to a crawl and waits for its answer, and lists and lifts them."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from crawlproject.model import CrawlError
from crawlproject.results import folders
from crawlproject.steering import orders
from crawlproject.steering.controls import Refused
from crawlproject.steering.files import Answer, OrderFiles
from crawlproject.storage import folder

WAIT_SECONDS = 20.0
POLL_SECONDS = 0.05


class Listed(NamedTuple):
    number: int
    order: str
    holds: str


class Sender:
    def __init__(self, path: Path) -> None:
        """Raise :class:`CrawlError` unless ``path`` is the folder of a crawl that can be steered."""
        if folders.find([path]) != [path] or folder.has_workers(_meta(path).get("notes", {})):
            raise CrawlError(
                f"{path} belongs to a crawl that workers share through Redis, which cannot be steered: an order in "
                "one folder would not reach the others, and their hosts move between them. Stop the workers and "
                "start them with other settings."
            )
        self._path = path
        self._files = OrderFiles(path)

    def is_running(self) -> bool:
        return self._files.has_listener()

    def send(self, order: orders.Order) -> tuple[int, Answer | None]:
        """Return an order's number and the crawl's answer. Without an answer, the order waits in the folder."""
        files = self._files
        number = files.add(order.values())
        self._wait(lambda: files.answer(number) is not None or not files.has(number))
        answer = files.answer(number)
        if answer is None and not files.has(number):
            raise CrawlError(f"Order {number} has been lifted or replaced meanwhile.")
        if answer and not (answer.is_applied and order.stands):
            files.remove(number)  # first, or a crawl that starts now would take it for a new one
            files.remove_answer(number)
        return number, answer

    def lift(self, number: int) -> bool:
        """Remove an order. Return false if a running crawl has yet to undo it."""
        if not self._files.has(number):
            raise CrawlError(f"{self._path} has no order {number}. The action `list` shows those that it has.")
        self._files.remove(number)
        self._wait(lambda: self._files.answer(number) is None)
        return self._files.answer(number) is None or not self.is_running()

    def listed(self) -> Iterator[Listed]:
        """Yield the orders that are in force or waiting, oldest first."""
        meta = _meta(self._path)
        open_run = None if meta.get("ended", True) else meta["started"]
        for number in self._files.numbers():
            if (data := self._files.read(number)) is None:
                continue
            try:
                text = orders.load(data).describe()
            except Refused as error:
                yield Listed(number, str(error), "will be refused")
                continue
            if (answer := self._files.answer(number)) is None:
                yield Listed(number, text, "waiting")
            elif answer.outlasts_run or answer.run == open_run:
                yield Listed(number, text, how_long(answer))

    def _wait(self, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while not is_done() and self.is_running() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)


def how_long(answer: Answer) -> str:
    return "until it is lifted" if answer.outlasts_run else "until this run ends"


def _meta(path: Path) -> dict[str, Any]:
    with folder.reading(path) as store:
        return store.meta()
