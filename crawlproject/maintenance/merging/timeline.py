"""Puts the runs, visits and records of several folders in one order."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.store import Run
from crawlproject.maintenance.merging.parts import NewIds, Numbers, Part, places, split
from crawlproject.model import Change, Mode


def number_runs(parts: Sequence[Part]) -> tuple[list[Run], list[Numbers]]:
    """Return the merged runs, and each folder's new run ids. Different crawls' runs are numbered by their start."""
    views: defaultdict[tuple[str, int], list[Run]] = defaultdict(list)
    for part in parts:
        for run in part.runs:
            views[part.crawl, run.id].append(run)
    runs = {name: _joined(seen) for name, seen in views.items()}
    if len({crawl for crawl, _ in runs}) > 1:
        names = sorted(runs, key=lambda name: runs[name].started)
        runs = {name: runs[name]._replace(id=number) for number, name in enumerate(names, 1)}
    new_ids = []
    for part in parts:
        ids = np.arange(max([part.visits["run"].max(initial=0), *(run.id for run in part.runs)]) + 1)
        for run in part.runs:
            ids[run.id] = runs[part.crawl, run.id].id
        new_ids.append(ids)
    return sorted(runs.values()), new_ids


def _joined(views: Sequence[Run]) -> Run:
    """Combine the workers' records of one run. A worker that was killed never learns that the run has ended."""
    last = max(views, key=lambda run: (run.ended or 0, bool(run.reason)))
    return last._replace(started=min(run.started for run in views))


def number_visits(parts: Sequence[Part]) -> list[Numbers]:
    return list(map(_by_id, parts, _numbered([part.visits["time"] for part in parts])))


def number_records(parts: Sequence[Part]) -> list[Numbers]:
    """Number the records by time. One without a visit, such as a robots.txt, takes the next visit's time."""
    times = []
    for part in parts:
        known = np.full(part.records + 1, part.visits["time"].max(initial=0))
        known[part.visits["record"]] = part.visits["time"]
        times.append(np.minimum.accumulate(known[:0:-1])[::-1])
    return [np.concatenate([[0], numbers]) for numbers in _numbered(times)]


def _numbered(times: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    return split(places(np.argsort(np.concatenate(times), kind="stable")) + 1, [len(own) for own in times])


def _by_id(part: Part, values: NDArray[Any]) -> NDArray[Any]:
    found = np.zeros(part.visits["id"].max(initial=0) + 1, values.dtype)
    found[part.visits["id"]] = values
    return found


def reconcile(
    parts: Sequence[Part], runs: Sequence[Run], new_ids: Sequence[NewIds]
) -> tuple[list[NDArray[np.bool_]], list[NDArray[np.int8]]]:
    """Return for each folder whether its links are the current ones, by URL, and the change found, by visit.

    A change that a crash made a run find twice is reported once.
    """
    pairs = list(zip(parts, new_ids, strict=True))
    visits = np.concatenate([part.visits for part in parts])
    numbers = np.concatenate([ids.visits[part.visits["id"]] for part, ids in pairs])
    urls = np.concatenate([ids.urls[part.visits["url"]] for part, ids in pairs])
    run_ids = np.concatenate([ids.runs[part.visits["run"]] for part, ids in pairs])
    sizes = [len(part.visits) for part in parts]

    last_read = np.zeros(urls.max(initial=0) + 1, np.int64)
    np.maximum.at(last_read, urls[visits["reads"]], numbers[visits["reads"]])
    read_last = [
        np.isin(np.arange(part.table.size), part.visits["url"][is_last])
        for part, is_last in zip(parts, split(last_read[urls] == numbers, sizes), strict=True)
    ]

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
    return read_last, list(map(_by_id, parts, split(change, sizes)))
