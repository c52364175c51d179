"""The account of what a run has not delivered."""

import logging
from dataclasses import dataclass, field

logger = logging.getLogger(__name__)


@dataclass
class Undelivered:
    """What has not reached the feeds and pipelines when a run ends."""

    failures: list[str] = field(default_factory=list)
    """A message for each feed that could not be stored, and each pipeline that could not be closed."""
    waiting: list[str] = field(default_factory=list)
    """For each output: how many items wait for it, and where."""
    pages: int = 0
    """How many pages' callbacks have raised ``NotDone``."""

    def fail(self, message: str) -> None:
        """Log a failure, and have the run end with an error."""
        self.failures.append(message)
        logger.error("%s", message)
