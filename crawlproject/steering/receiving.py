"""The crawl's side: applies new orders, undoes lifted ones, and answers."""

import logging
import re
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crawlproject.formats.printing import one_line
from crawlproject.steering import orders
from crawlproject.steering.controls import Controls, Refused
from crawlproject.steering.files import Answer, OrderFiles
from crawlproject.storage import versions

logger = logging.getLogger(__name__)


class _Standing(NamedTuple):
    order: orders.Order
    subject: Hashable


def denied_patterns(folder: Path) -> list[re.Pattern[str]]:
    """Return the patterns that a folder's orders deny. A frontier needs them before it judges its stored URLs.

    Raise for an order of a newer format: a crawl must not start without one that may be in force.
    """
    files, patterns = OrderFiles(folder), []
    for data in filter(None, map(files.read, files.numbers())):
        with suppress(Refused):  # the receiver reports it
            if isinstance(order := orders.load(data), orders.Deny):
                patterns.append(re.compile(order.pattern))
    return patterns


class Receiver:
    def __init__(self, files: OrderFiles, controls: Controls, run: float, commit: Callable[[], bool]) -> None:
        """``run`` is when the run started. ``commit`` makes the crawl durable, and returns whether it could."""
        self._files = files
        self._controls = controls
        self._run = run
        self._commit = commit
        self._standing: dict[int, _Standing] = {}
        for number in set(files.answered()).difference(files.numbers()):  # nobody waits for these any more
            files.remove_answer(number)

    def poll(self) -> bool:
        """Bring the crawl in step with the files. Return whether any had changed."""
        numbers = set(self._files.numbers())
        lifted, new = sorted(self._standing.keys() - numbers), sorted(numbers - self._standing.keys())
        for number in lifted:
            order = self._standing[number].order
            order.undo(self._controls)
            self._commit()
            self._forget(number, order, "is lifted")
        for number in new:
            if (data := self._files.read(number)) is None:
                continue
            try:
                self._take(number, orders.load(data))
            except (Refused, versions.NewerFormat) as error:  # its sender is waiting for the answer
                logger.warning("%s", one_line(f"Order {number} is refused. {error}"))
                self._files.put_answer(number, Answer(False, str(error), self._run))
                self._files.remove(number)
        return bool(lifted or new)

    def _take(self, number: int, order: orders.Order) -> None:
        controls, earlier = self._controls, self._files.answer(number)
        outlasts_run = order.outlasts_run(controls)
        if earlier and earlier.run != self._run and not (earlier.outlasts_run and outlasts_run):
            self._forget(number, order, "has ended with its run")
            return
        remark = order.apply(controls)
        if earlier is None and not self._commit():
            return
        verb = "still holds" if earlier else "is applied"
        logger.info("%s", one_line(f"Order {number} {verb}: {order.describe()}. {remark}".rstrip()))
        if order.stands:  # before the answer, after which its sender may list the orders
            self._let_stand(number, order)
        if (answer := Answer(True, remark, self._run, outlasts_run)) != earlier:
            self._files.put_answer(number, answer)
        if not order.stands:
            self._files.remove(number)

    def _let_stand(self, number: int, order: orders.Order) -> None:
        """Keep an order in force, in place of an earlier one on the same subject."""
        subject = order.kind, order.subject(self._controls)
        for other, standing in list(self._standing.items()):
            if standing.subject == subject:
                self._forget(other, standing.order, f"is replaced by order {number}")
        self._standing[number] = _Standing(order, subject)

    def _forget(self, number: int, order: orders.Order, why: str) -> None:
        self._files.remove(number)
        self._files.remove_answer(number)
        self._standing.pop(number, None)
        logger.info("%s", one_line(f"Order {number} {why}: {order.describe()}."))
