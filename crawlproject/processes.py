"""Keeps a helper process from outliving the one that started it, and from taking all memory."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress

CHECK_SECONDS = 0.5

_PR_SET_PDEATHSIG = 1  # prctl(2)


def follow_parent(parent: int) -> None:
    """End this process once its parent has gone, also by ``kill -9``. Ctrl-C is left to the parent."""

    def watch() -> None:
        _wait_for_end(parent)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def interrupts_blocked() -> Iterator[None]:
    """Hold back Ctrl-C from this thread until the block ends, and for good from the processes that it starts.

    They would print a traceback for one that came before they reach :func:`follow_parent`.
    """
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # else a pool would start it within the block, which unblocks the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _wait_for_end(parent: int) -> None:
    if sys.platform == "win32":
        # There an orphan keeps its parent's id, and a virtual environment's launcher stands between the two.
        import _winapi

        with suppress(OSError):  # it has gone already
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
            _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            time.sleep(CHECK_SECONDS)


def start_helper(command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """Start a process with pipes to its standard input and output. It may call :func:`die_with_starter`."""
    started = Future[subprocess.Popen[bytes]]()

    def run() -> None:
        try:
            pipe = subprocess.PIPE
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
        except Exception as error:
            started.set_exception(error)
        else:
            started.set_result(process)
            process.wait()

    threading.Thread(target=run, daemon=True).start()  # The caller's thread may end before the helper should.
    return started.result()


def die_with_starter() -> None:
    """On Linux, have the kernel kill this process when the thread that started it ends.

    Unlike :func:`follow_parent`, this works while native code holds the GIL.
    """
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def limit_memory(size: int) -> None:
    """On Linux, have allocations fail beyond this many bytes, and leave no core file if that ends in a crash."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (size, size))
