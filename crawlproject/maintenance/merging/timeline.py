"""One order for the runs, visits and records of several folders."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.store import Run
from crawlproject.maintenance.merging.parts import Part, places, split
from crawlproject.model import Change, Mode


def number_runs(parts: Sequence[Part]) -> list[Run]:
    """Workers share their runs. Those of different crawls are numbered anew, by their start."""
    views: defaultdict[tuple[str, int], list[Run]] = defaultdict(list)
    for part in parts:
        for run in part.runs:
            views[part.crawl, run.id].append(run)
    runs = {name: _joined(seen) for name, seen in views.items()}
    if len({crawl for crawl, _ in runs}) > 1:
        names = sorted(runs, key=lambda name: runs[name].started)
        runs = {name: runs[name]._replace(id=number) for number, name in enumerate(names, 1)}
    for part in parts:
        part.run_ids = np.arange(max([part.visits["run"].max(initial=0), *(run.id for run in part.runs)]) + 1)
        for run in part.runs:
            part.run_ids[run.id] = runs[part.crawl, run.id].id
    return sorted(runs.values())


def _joined(views: Sequence[Run]) -> Run:
    """A worker that was killed never learns that its run has ended."""
    last = max(views, key=lambda run: (run.ended or 0, bool(run.reason)))
    return last._replace(started=min(run.started for run in views))


def number_visits(parts: Sequence[Part]) -> None:
    times = [part.visits["time"] for part in parts]
    for part, numbers in zip(parts, _numbered(times), strict=True):
        part.visit_ids = _by_id(part, numbers)


def number_records(parts: Sequence[Part]) -> None:
    """A record without a visit, such as of a robots.txt, takes the time of the next that has one."""
    times = []
    for part in parts:
        known = np.full(part.records + 1, part.visits["time"].max(initial=0))
        known[part.visits["record"]] = part.visits["time"]
        times.append(np.minimum.accumulate(known[:0:-1])[::-1])
    for part, numbers in zip(parts, _numbered(times), strict=True):
        part.record_ids = np.concatenate([[0], numbers])


def _numbered(times: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    return split(places(np.argsort(np.concatenate(times), kind="stable")) + 1, [len(own) for own in times])


def _by_id(part: Part, values: NDArray[Any]) -> NDArray[Any]:
    found = np.zeros(part.visits["id"].max(initial=0) + 1, values.dtype)
    found[part.visits["id"]] = values
    return found


def reconcile(parts: Sequence[Part], runs: Sequence[Run], size: int) -> None:
    """Settle whose links are current, and report once what was found twice because of a crash."""
    visits = np.concatenate([part.visits for part in parts])
    numbers = np.concatenate([part.visit_ids[part.visits["id"]] for part in parts])
    urls = np.concatenate([part.url_ids[part.visits["url"]] for part in parts])
    run_ids = np.concatenate([part.run_ids[part.visits["run"]] for part in parts])
    sizes = [len(part.visits) for part in parts]

    last_read = np.zeros(size, np.int64)
    np.maximum.at(last_read, urls[visits["reads"]], numbers[visits["reads"]])
    for part, is_last in zip(parts, split(last_read[urls] == numbers, sizes), strict=True):
        part.read_last = np.zeros(part.size, bool)
        part.read_last[part.visits["url"][is_last]] = True

    change = visits["change"]
    order = np.lexsort((numbers, urls))
    order = order[np.isin(change[order], (Change.NEW, Change.CHANGED, Change.GONE))]
    earlier, later = order[:-1], order[1:]
    again = later[
        (urls[earlier] == urls[later]) & (run_ids[earlier] == run_ids[later]) & (change[earlier] == change[later])
    ]
    watched = np.isin(run_ids[again], [run.id for run in runs if run.mode == Mode.WATCH])
    again = again[~watched | (change[again] != Change.CHANGED)]  # only a watch sees a page change twice
    change[again] = np.where(change[again] == Change.GONE, Change.NONE, Change.UNCHANGED)
    for part, own in zip(parts, split(change, sizes), strict=True):
        part.changes = _by_id(part, own)
