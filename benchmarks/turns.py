"""Runs two series of processes in short turns on one core, so that both meet the same machine.

A shared machine's speed can halve from one second to the next, and then runs made one after the other do not compare.
"""

import os
import signal
import time
from collections.abc import Generator, Sequence
from itertools import cycle

from tests.support.crawls import Run

TURN_SECONDS = 0.1  # long enough that refilling the caches costs nothing

Series = Generator[Run, float, None]
"""Starts and yields one process after the other. When one has ended, it is sent that one's CPU seconds."""


def take_turns(all_series: Sequence[Series]) -> None:
    """Run each series to its end."""
    core = max(os.sched_getaffinity(0))
    running = {series: _held(next(series), core) for series in all_series}
    for series in cycle(all_series):
        if not running:
            return
        if series in running and (seconds := _turn(running[series])) is not None:
            try:
                running[series] = _held(series.send(seconds), core)
            except StopIteration:
                del running[series]


def _held(run: Run, core: int) -> Run:
    os.kill(run.process.pid, signal.SIGSTOP)
    os.sched_setaffinity(run.process.pid, {core})
    return run


def _turn(run: Run) -> float | None:
    """Let a process run for a turn. If it has ended, return its CPU seconds."""
    pid = run.process.pid
    os.kill(pid, signal.SIGCONT)
    time.sleep(TURN_SECONDS)
    os.kill(pid, signal.SIGSTOP)
    ended, status, usage = os.wait4(pid, os.WNOHANG)
    if not ended:
        return None
    run.process.returncode = os.waitstatus_to_exitcode(status)
    if run.status:
        raise SystemExit(f"A crawl failed: {run}")
    return usage.ru_utime + usage.ru_stime
