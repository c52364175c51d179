"""What a worker tells the command, besides the records of its log."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crawlproject.reporting.progress import Status
from crawlproject.reporting.tally import Tally

URL_ROW = np.dtype(
    [("key", "u8"), ("state", "u1"), ("reason", "u1"), ("is_owned", "?"), ("is_page", "?"), ("is_copy", "?")]
)
"""What the summary counts of a URL. The last two are false unless it has been fetched."""


class Joined(NamedTuple):
    """The worker has its folder and its place in the crawl. It waits for an answer before it fetches anything."""

    shared_as: str
    run: int
    is_new_run: bool
    """As far as its own folder knows."""
    is_resumed: bool
    spent: int
    """The pages that all workers have fetched in this run."""
    facts: list[str]


class Running(NamedTuple):
    status: Status
    hosts: list[str]
    """Up to two hosts that have had work."""


class Part(NamedTuple):
    """A worker's part of the summary."""

    folder: str
    reason: str
    headline: str
    tally: Tally
    urls: NDArray[np.void]
    remarks: list[str]
    next_step: list[str]


class Ended(NamedTuple):
    status: int
    error: str = ""
    is_logged: bool = False
    """Whether the log has the error."""
    part: Part | None = None
    """It is missing if the worker did not close its folder."""
