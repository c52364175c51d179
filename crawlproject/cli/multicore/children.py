"""Starts the command's child processes."""

import multiprocessing
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

# A fork need not import everything again, which takes a second. On macOS the system's libraries don't survive one.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class Child:
    """A process that runs a function, whose first argument is the other end of ``connection``."""

    def __init__(self, function: Callable[..., None], *arguments: Any) -> None:
        self.connection: Connection
        self.connection, theirs = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(target=_run, args=(function, theirs, *arguments))
        with theirs:
            self._process.start()

    def send(self, message: object) -> None:
        with suppress(OSError):  # it has ended, which the next read shows
            self.connection.send(message)

    def terminate(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        self._process.kill()

    def join(self) -> int:
        """Wait for the end, and return the exit status, or minus the number of the signal that has killed it."""
        self._process.join()
        self.connection.close()
        return int(self._process.exitcode)


def _run(function: Callable[..., None], *arguments: Any) -> None:
    # A terminal sends Ctrl-C to all. The command passes it on, and Scrapy would take two signals for "stop at once".
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    function(*arguments)
