"""Has a child process convert documents, within limits of time and memory."""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec

from crawlproject import processes
from crawlproject.formats.documents import messages
from crawlproject.formats.documents.converted import DAMAGED, NOT_CONVERTED, TOO_LARGE, Converted

MAX_SECONDS = 60.0
MAX_MEMORY = 2 << 30
START_SECONDS = 60.0

NEEDS_EXTRA = f'{NOT_CONVERTED}: it needs pip install "scrapy-crawl-strategies[documents]"'
NOT_STARTED = f"{NOT_CONVERTED}: the converter does not start"
_LIBRARIES = ("pypdfium2", "office_oxide")


def is_installed() -> bool:
    """Return whether the libraries of the ``documents`` extra can be imported."""
    return all(map(find_spec, _LIBRARIES))


class Converter:
    """Converts one document at a time. Its process is started on first use, and again after a failure."""

    def __init__(self, seconds: float = MAX_SECONDS, memory: int = MAX_MEMORY) -> None:
        self._seconds = seconds
        self._memory = memory
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def convert(self, body: bytes) -> Converted:
        """Return what a document gives. A bad file raises nothing: ``detail`` says what is wrong with it."""
        with self._lock:
            if not self._is_running() and (problem := self._start()):
                return Converted(detail=problem)
            try:
                return Converted(**json.loads(self._ask(body, self._seconds)))
            except TimeoutError:
                return Converted(detail=f"{TOO_LARGE}: it takes more than {self._seconds:g} s to convert")
            except EOFError:
                # Native code that is refused memory aborts, which looks like any other crash.
                limit = f"{self._memory >> 20:,} MiB"
                return Converted(detail=f"{DAMAGED}: it crashed the converter, or needs more than {limit} of memory")

    def close(self) -> None:
        """End the process, if there is one."""
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            with suppress(OSError), process:  # which closes the pipes, and waits
                pass

    def _is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _start(self) -> str:
        """Start the process. Return why that failed, or ""."""
        self.close()
        if not is_installed():
            return NEEDS_EXTRA
        # It finds modules where this process does, and (-P) nowhere else.
        command = [sys.executable, "-P", "-m", f"{__package__}.child"]
        limits = [str(os.getpid()), str(self._seconds), str(self._memory)]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        try:
            self._process = processes.start_helper(command + limits, environment)
            problem = self._ask(b"", START_SECONDS).decode()
        except (OSError, EOFError) as error:
            problem = str(error) or type(error).__name__
        if not problem:
            return ""
        self.close()
        return f"{NOT_STARTED}: {problem}"

    def _ask(self, message: bytes, seconds: float) -> bytes:
        """Return the answer to a message. Raise ``TimeoutError`` if it is late, and ``EOFError`` if the child dies."""
        process, is_late = self._process, threading.Event()
        assert process and process.stdin and process.stdout

        def give_up() -> None:
            is_late.set()
            process.kill()

        timer = threading.Timer(seconds, give_up)  # Windows has no timeouts on pipes
        timer.daemon = True
        timer.start()
        try:
            messages.send(process.stdin, message)
            answer = messages.receive(process.stdout)
        except (OSError, EOFError):
            self.close()
            if is_late.is_set():
                raise TimeoutError from None
            raise EOFError from None
        except BaseException:  # after Ctrl-C, the next file must not get this one's answer
            self.close()
            raise
        finally:
            timer.cancel()
        timer.join()
        if is_late.is_set():  # it answered as it was being killed
            self.close()
        return answer


_converters: dict[int, Converter] = {}
"""By process id, since a forked process must not share its parent's pipes."""


def convert(body: bytes) -> Converted:
    """Convert a document with this process's :class:`Converter`."""
    return _converters.setdefault(os.getpid(), Converter()).convert(body)


@atexit.register
def _close() -> None:
    if converter := _converters.get(os.getpid()):
        converter.close()
