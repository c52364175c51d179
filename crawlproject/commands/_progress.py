"""Progress on standard error, for work that turns out to be long."""

import sys
import time


class Progress:
    """Shows progress: one rewritten line on a terminal, a line now and then in a log, and nothing if work is quick."""

    QUIET_SECONDS = 2.0
    LOG_SECONDS = 10.0

    def __init__(self) -> None:
        self._due = time.monotonic() + self.QUIET_SECONDS
        self._width = 0

    def show(self, text: str) -> None:
        if (now := time.monotonic()) < self._due:
            return
        if sys.stderr.isatty():
            print(f"\r{text:{self._width}}", end="", file=sys.stderr, flush=True)
            self._due, self._width = now + 0.2, len(text)
        else:
            print(text, file=sys.stderr, flush=True)
            self._due = now + self.LOG_SECONDS

    def clear(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = 0
