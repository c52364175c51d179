"""``scrapy results status``."""

import argparse
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from crawlproject.commands import _moments, _rows
from crawlproject.results.advice import next_step
from crawlproject.results.overview import Overview, described, overview
from crawlproject.results.source import opened
from crawlproject.results.survey import Survey
from crawlproject.wording import counted, duration, size

SUMMARY = "Tell whether a crawl is running, how far it has come, and what to do next."
MAX_RUNS = 10


def run(opts: argparse.Namespace) -> None:
    paths = [Path(path).expanduser() for path in opts.folders]
    with opened(paths) as source:
        survey = Survey(source)
        found = overview(survey)
        advice, command = next_step(survey, found, list(map(str, paths)))
    if opts.format == "text":
        lines = [*_lines(found), ("Next", f"{advice}:"), ("", command)]
        _rows.print_lines(f"{title:<9} {value}" for title, value in lines)
    else:
        _rows.print_rows([asdict(found) | {"next": advice, "command": command}], opts.format)


def _lines(found: Overview) -> Iterator[tuple[str, str]]:
    yield "State", f"{found.state}: {found.reason}"
    if sum(found.folders.values()) > 1:
        yield "Folders", _listed(found.folders)
    if settings := described(found.settings):
        yield "Settings", ", ".join(settings)
    latest = f", the latest at {_moments.shown(found.last_visit_at)}" if found.last_visit_at and found.pages else ""
    yield "Fetched", f"{counted(found.pages, 'page')} from {counted(found.sites, 'site')}{latest}"
    yield "Left", f"{found.queued:,} queued, of {counted(found.urls, 'known URL')}"
    statuses = {f"HTTP {status}": count for status, count in found.statuses.items()}
    for title, counts in (("Answers", statuses), ("Failed", found.failed), ("Skipped", found.skipped)):
        if counts:
            yield title, _listed(counts)
    if found.duplicates:
        yield "Copies", f"{found.duplicates:,} of the fetched pages"
    yield "Size", f"{size(found.archive_bytes)} of archive, {size(found.state_bytes)} of state"
    if len(found.runs) > MAX_RUNS:
        yield "Runs", f"{len(found.runs) - MAX_RUNS:,} earlier ones are left out; --format jsonl has all"
    for one in found.runs[-MAX_RUNS:]:
        work = f"{counted(one.pages, 'page')} in {duration(one.seconds)}"
        yield f"Run {one.number}", f"{_moments.shown(one.started_at)}, {one.mode}: {work}; {one.reason or 'not ended'}"


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
