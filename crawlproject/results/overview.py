"""Sums up where a crawl stands: its state, counts, size, settings and runs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from crawlproject.model import Mode, Reason, State
from crawlproject.results import history, liveness
from crawlproject.results.survey import Survey, tally
from crawlproject.storage import folder
from crawlproject.wording import counted, moment

_ENDINGS = {
    "finished": "nothing is left to fetch",
    "budget_reached": "the page budget is reached",
    "incomplete": "some hosts stayed unreachable or asked for a long wait",
    "shutdown": "it was interrupted",
    "closespider_timeout": "the time limit is reached",
    "memusage_exceeded": "the memory limit is reached",
}
_DOING = {Mode.REFRESH.value: "refreshing", Mode.WATCH.value: "watching", Mode.RETRY.value: "retrying"}


@dataclass(frozen=True)
class RunOverview:
    number: int
    mode: str
    started_at: datetime
    ended_at: datetime | None
    seconds: float
    """From its start to its end, or else to its latest visit."""
    pages: int
    reason: str


@dataclass(frozen=True)
class Overview:
    state: str
    """``running``, ``stopped``, ``killed`` or ``finished``; ``open`` if it is either running or killed."""
    reason: str
    last_visit_at: datetime | None
    urls: int
    pages: int
    queued: int
    errors: int
    """URLs that failed, or answered with a status from 400."""
    duplicates: int
    sites: int
    statuses: dict[int, int]
    failed: dict[str, int]
    skipped: dict[str, int]
    archive_bytes: int
    state_bytes: int
    folders: dict[str, int]
    """How many are ``running``, ``killed`` and ``closed``."""
    settings: dict[str, Any]
    runs: list[RunOverview]


def overview(survey: Survey) -> Overview:
    paths, table = survey.source.folders, survey.table
    conditions, runs = Counter(map(liveness.condition, paths)), list(_runs(survey))
    state, reason = _state(survey, conditions)
    times = survey.visits["time"]

    def reasons(which: int) -> dict[str, int]:
        return {
            Reason(code).label: n
            for code, n in tally(survey.reason[(survey.state == which) & ~table.guesses()]).items()
        }

    return Overview(
        state=state,
        reason=reason,
        last_visit_at=moment(times.max()) if len(times) else None,
        urls=survey.size - int(table.guesses().sum()),
        pages=int(survey.fetched.sum()),
        queued=int(survey.queued.sum()),
        errors=int(survey.faulty.sum()),
        duplicates=int(np.count_nonzero(table.original[: survey.size][survey.fetched])),
        sites=len(np.unique(table.site[: survey.size][survey.fetched])),
        statuses=tally(survey.status[survey.status > 0]),
        failed=reasons(State.FAILED),
        skipped=reasons(State.SKIPPED),
        archive_bytes=sum(_bytes(path / folder.ARCHIVE, "*") for path in paths),
        state_bytes=sum(_bytes(path, f"{folder.STATE}*") for path in paths),
        folders=dict(conditions),
        settings=survey.settings,
        runs=runs,
    )


def _state(survey: Survey, conditions: Counter[str]) -> tuple[str, str]:
    """Return the crawl's state and its reason. ``conditions`` counts the folders by :func:`liveness.condition`."""
    runs = survey.store.runs()
    if not runs:
        return "stopped", "no run has begun"
    run, is_open = runs[-1], survey.meta.get("open")
    if conditions["running"] or (is_open and set(conditions) == {"closed"}):  # or it was, a moment ago
        workers = f", with {counted(conditions['running'], 'worker')}" if conditions.total() > 1 else ""
        return "running", f"{_DOING.get(run.mode, 'crawling')} in run {run.id}{workers}"
    if is_open and conditions["open"]:
        return "open", "it is running or was killed, and this system does not tell which"
    if is_open:
        return "killed", "its process was killed or failed, and all but the last moment's work is kept"
    if run.reason == "finished" and run.mode == Mode.RETRY and survey.queued.any():
        return "stopped", "a retry has finished, which fetches no queued URLs"
    state = "finished" if run.reason == "finished" else "stopped"
    return state, _ending(run.mode, run.reason) or "its run has not ended"


def _ending(mode: str, reason: str) -> str:
    if (mode, reason) == (Mode.RETRY, "finished"):
        return "nothing is left to retry"
    return _ENDINGS.get(reason, reason.replace("_", " "))


def _runs(survey: Survey) -> Iterator[RunOverview]:
    """Yield the runs. Pages are counted from the visits: the stored budget covers only one run of one worker."""
    pages = tally(survey.page_visits["run"])
    latest = dict(survey.visits[["run", "time"]][np.diff(survey.visits["run"], append=-1) != 0].tolist())
    for run in history.runs(survey.store):
        end = run.ended_at.timestamp() if run.ended_at else latest.get(run.number, 0.0)
        seconds, count = max(end - run.started_at.timestamp(), 0.0), pages.get(run.number, 0)
        yield RunOverview(
            run.number, run.mode, run.started_at, run.ended_at, seconds, count, _ending(run.mode, run.reason)
        )


def _bytes(path: Path, pattern: str) -> int:
    total = 0
    for file in path.glob(pattern):
        with suppress(FileNotFoundError):  # a journal goes when its crawl ends
            total += file.stat().st_size
    return total


def described(settings: dict[str, Any]) -> list[str]:
    """Return the settings that are in force, in words."""
    phrases = {
        "strategy": "strategy {}",
        "scope": "scope {}",
        "allow": "only {}",
        "deny": "never {}",
        "max_depth": "depth up to {}",
        "max_pages": "page budget {:,}",
        "max_pages_per_host": "budget for a host {:,}",
        "delay": "delay {:g} s",
    }
    given = {name: value for name in phrases if (value := settings.get(name))}
    words = [phrases[name].format(" or ".join(v) if isinstance(v, list) else v) for name, v in given.items()]
    if sites := settings.get("sites"):
        words.append(f"{counted(len(sites), 'site')} with settings of their own")
    return words
