"""What the folder knows of the items that are on their way. It is committed together with their pages."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from crawlproject.runtime.delivery import items
from crawlproject.storage.delivery_tables import DeliveryTables

PIPELINE = "pipeline"


class Layout(StrEnum):
    """What a flush leaves of a feed, which decides how it survives a crash."""

    LINES = "lines"
    """JSON Lines. Each whole line stands."""
    ROWS = "rows"
    """CSV. Each whole row stands."""
    RECORDS = "records"
    """All that was flushed stands, but only our record tells where that ends."""
    WHOLE = "whole"
    """Nothing counts until it is closed and stored. So its items are kept, to be written again."""


@dataclass
class Output:
    """A feed or a pipeline, over all runs."""

    name: str
    """A feed's URI with its placeholders and without its credentials, or a pipeline's class."""
    format: str
    next_batch_id: int = 1
    columns: list[str] | None = None
    """Those that a CSV exporter has taken from its first item."""


@dataclass
class Batch:
    """The items that one process gives to one file, upload or pipeline."""

    output: str
    format: str
    run: int | None
    """``None`` once that run has failed to deliver: the command that mends this goes on with its files."""
    layout: str = Layout.WHOLE
    uri: str = ""
    is_due: bool = True
    """Whether the next process must send its items again."""
    path: str = ""
    """Its local file, if it has one."""
    start: int = 0
    """The file's size before the batch."""
    size: int = 0
    """The file's size at the last commit."""
    checksum: int | None = None
    id: int = 0


class Ledger:
    def __init__(self, tables: DeliveryTables, *, is_durable: bool) -> None:
        """Unless it ``is_durable`` there is no next run, so items are only counted."""
        self._tables = tables
        self._is_durable = is_durable
        self._reader = items.ItemReader()
        self._earlier_outputs = {name: Output(**state) for name, state in tables.outputs().items()}
        self._names: set[str] = set()
        self._batches = {number: Batch(**state) for number, state in tables.batches().items()}
        self._counts = Counter({number: tables.count_items(number) for number in self._batches})
        self._last_id = max(self._batches, default=0)
        self.earlier = list(self._batches.values())
        """The batches that earlier processes have left."""

    def output(self, name: str, format: str) -> Output:
        """Return what is known of one of this command's outputs. Two with one name are told apart by their order."""
        unique, number = name, 1
        while unique in self._names:
            number += 1
            unique = f"{name} ({number})"
        self._names.add(unique)
        output = self._earlier_outputs.get(unique) or Output(unique, format)
        output.format = format
        self.save_output(output)
        return output

    def save_output(self, output: Output) -> None:
        self._tables.put_output(output.name, vars(output))

    def is_new(self, output: Output) -> bool:
        return output.name not in self._earlier_outputs

    def forget_other_outputs(self) -> None:
        """Forget the outputs that this command lacks, unless they have something that a later one must go on from."""
        for name, output in self._earlier_outputs.items():
            if name not in self._names and output.next_batch_id == 1 and not output.columns:
                self._tables.remove_output(name)

    def add(self, batch: Batch) -> Batch:
        batch.id = self._last_id = self._last_id + 1
        self._batches[batch.id] = batch
        self.save(batch)
        return batch

    def save(self, batch: Batch) -> None:
        self._tables.put_batch(batch.id, vars(batch))

    def remove(self, batch: Batch) -> None:
        self._tables.remove_batch(batch.id)
        del self._batches[batch.id], self._counts[batch.id]

    def remove_delivered(self) -> None:
        for batch in [batch for batch in self._batches.values() if not batch.is_due]:
            self.remove(batch)

    def carry_over(self) -> None:
        """Let the next command go on with these batches, even as a new run, lest it overwrite them with nothing."""
        for batch in self._batches.values():
            batch.run = None
            self.save(batch)

    def snapshot(self, item: Any) -> str:
        """Return an item as it is now, for :meth:`keep`."""
        return items.dumps(item) if self._is_durable else ""

    def keep(self, batch: Batch, snapshot: str) -> None:
        self._counts[batch.id] += 1
        if self._is_durable:
            self._tables.add_item(batch.id, snapshot)

    def items(self, batch: Batch) -> Iterator[tuple[int, Any]]:
        """Yield a batch's items, each with its number for :meth:`release`."""
        return ((number, self._reader.loads(text)) for number, text in self._tables.items(batch.id))

    def release(self, batch: Batch, number: int) -> None:
        self._counts[batch.id] -= 1
        self._tables.remove_item(number)

    def count(self, batch: Batch) -> int:
        return self._counts[batch.id]

    def waiting(self) -> Counter[str]:
        """Return how many items are due, by the name of their output."""
        counts = Counter[str]()
        for batch in self._batches.values():
            if batch.is_due:
                counts[batch.output] += self._counts[batch.id]
        return +counts
