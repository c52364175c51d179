"""Line charts. Positions are percentages, so that a chart fills any width while its text keeps its size."""

from dataclasses import dataclass
from itertools import islice
from math import floor, log10
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crawlproject.model import NO_PARENT
from crawlproject.results.report.content import Fetches, Outcome
from crawlproject.results.survey import Survey

POINTS = 240
MAX_MARKS = 8
LINK_ROWS = 10_000
_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))


class Line(NamedTuple):
    name: str
    style: str
    points: str


class Tick(NamedTuple):
    place: float
    text: str


@dataclass(frozen=True)
class Chart:
    lines: list[Line]
    across: list[Tick]
    up: list[Tick]
    marks: list[Tick]


def progress(survey: Survey) -> Chart | None:
    """Chart the URLs found and fetched over the time spent crawling, without the pauses between runs."""
    visits, pages = survey.visits, survey.page_visits
    if len(pages) < 2:
        return None
    steps = np.diff(visits["time"], prepend=visits["time"][0]).clip(0)
    starts = np.flatnonzero(np.diff(np.maximum.accumulate(visits["run"]))) + 1
    steps[starts] = 0
    clock = np.cumsum(steps)
    length = clock.item(-1) or 1.0
    visited = np.full(survey.size, np.inf)
    np.minimum.at(visited, visits["url"], clock)
    repeats = clock[visits["id"].searchsorted(np.delete(pages["id"], np.unique(pages["url"], return_index=True)[1]))]
    events = {
        ("Found in scope", "found"): _found(survey, clock)[survey.fetched | survey.queued],
        ("Fetched", "main"): visited[survey.fetched],
        ("Fetched again", "again"): repeats,
        ("Errors", "bad"): visited[survey.faulty],
    }
    times = np.linspace(0, length, POINTS)
    counts = {name: np.sort(at).searchsorted(times, "right") for name, at in events.items() if len(at)}
    top = max((int(values[-1]) for values in counts.values()), default=1) * 1.08 or 1
    unit, word = next((pair for pair in _UNITS if length >= 3 * pair[0]), _UNITS[-1])
    marks = [Tick(100 * clock.item(n) / length, f"run {visits['run'][n]}") for n in starts[-MAX_MARKS:].tolist()]
    return Chart(
        [Line(*name, _points(times / length, values / top)) for name, values in counts.items()],
        [Tick(place, f"{value:g} {word}") for place, value in _ticks(length / unit, 0)],
        [Tick(place, _short(value)) for place, value in _ticks(top, 1)],
        marks,
    )


def _found(survey: Survey, clock: NDArray[Any]) -> NDArray[Any]:
    """Return when each URL was first linked to. Its parent's first visit won't do: the link may be newer."""
    found = np.where(survey.table.parent[: survey.size] == NO_PARENT, 0, clock[-1])
    rows = survey.store.select("SELECT visit, targets FROM links")
    while chunk := list(islice(rows, LINK_ROWS)):
        numbers, blobs = zip(*chunk, strict=True)
        times = np.repeat(clock[survey.visits["id"].searchsorted(numbers)], [len(blob) // 4 for blob in blobs])
        np.minimum.at(found, np.frombuffer(b"".join(blobs), "<i4"), times)
    np.minimum.at(found, survey.visits["url"], clock)
    return found


def content_found(fetches: Fetches) -> Chart | None:
    """Chart the pages of content after each fetch, beside the best order of the same fetches."""
    total = len(fetches.ids)
    if total < 2:
        return None
    counts = np.unique(np.linspace(0, total, POINTS).round().astype(int))
    found = np.append(0, np.cumsum(fetches.having(Outcome.CONTENT)))[counts]
    most = found.item(-1)
    top = max(most, 1) * 1.08
    lines = [
        Line("Best order", "chance", _points(counts / total, counts.clip(max=most) / top)),
        Line("This crawl", "main", _points(counts / total, found / top)),
    ]
    across = [Tick(place, _short(value)) for place, value in _ticks(total, 1)]
    return Chart(lines, across, [Tick(place, _short(value)) for place, value in _ticks(top, 1)], [])


def gathered(survey: Survey) -> Chart | None:
    """Chart the share of PageRank after each page, beside the best order and a random one."""
    ids, first = np.unique(survey.page_visits["url"], return_index=True)
    order, rank = ids[np.argsort(first)], survey.rank
    order = order[survey.fetched[order]]
    if len(order) < 2 or not rank.any():
        return None
    counts = np.unique(np.linspace(0, len(order), POINTS).round().astype(int))
    best = np.append(0, np.cumsum(np.sort(rank)[::-1]))[counts]
    curves = {
        ("Best possible", "found"): best,
        ("This crawl", "main"): np.append(0, np.cumsum(rank[order]))[counts],
        ("At random", "chance"): (counts / np.count_nonzero(rank)).clip(max=1),
    }
    top = best.item(-1) * 1.08
    return Chart(
        [Line(*name, _points(counts / len(order), values / top)) for name, values in curves.items()],
        [Tick(place, _short(value)) for place, value in _ticks(len(order), 1)],
        [Tick(place, f"{value:g}%") for place, value in _ticks(100 * top, 0)],
        [],
    )


def _points(across: NDArray[Any], up: NDArray[Any]) -> str:
    return " ".join(f"{100 * x:.2f},{100 - 100 * y:.2f}" for x, y in zip(across.tolist(), up.tolist(), strict=True))


def _ticks(top: float, least: float) -> list[tuple[float, float]]:
    """Return up to six round values from 0, with their positions."""
    power = 10.0 ** floor(log10(top / 6))
    step = max(next(n * power for n in (1, 2, 5, 10, 20) if top / (n * power) < 6), least)
    return [(round(100 * n * step / top, 2), n * step) for n in range(int(top / step) + 1)]


def _short(count: float) -> str:
    if count >= 1e6:
        return f"{count / 1e6:g}M"
    return f"{count / 1e3:g}k" if count >= 1e4 else f"{count:,.0f}"
