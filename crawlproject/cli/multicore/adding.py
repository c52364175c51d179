"""Adds up the workers' reports to one progress line and one summary."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from crawlproject.cli.multicore.messages import Part
from crawlproject.model import State
from crawlproject.reporting.progress import Status
from crawlproject.reporting.summary import ANOTHERS_FAULT, usual_headline
from crawlproject.reporting.tally import Tally, by_reason
from crawlproject.results.news import News
from crawlproject.wording import counted

_QUEUED = (State.QUEUED, State.DEFERRED)


def status(own: Sequence[Status]) -> Status:
    # Each knows of the others' pages, also of those on other machines, but hears of them a moment later.
    pages = max(sum(one.pages for one in own), *(one.pages + (one.elsewhere or 0) for one in own))
    return Status(
        pages=pages,
        elsewhere=None,
        queued=sum(one.queued for one in own),
        budget=own[0].budget,
        waiting=max((one.waiting for one in own), key=len),  # the longest text is one that names a trouble
        is_idle=all(one.is_idle for one in own),
    )


def summary(parts: Sequence[Part], folder: Path, feeds: Sequence[str], *, is_resumed: bool) -> Iterator[str]:
    """Yield the summary's lines. The last of the ``parts`` says why the run has ended."""
    alike = [part for part in reversed(parts) if part.reason == parts[-1].reason]
    usual = usual_headline(parts[-1].reason)
    yield next((part.headline for part in alike if part.headline not in (usual, ANOTHERS_FAULT)), usual)
    yield from _tally(parts, is_resumed=is_resumed).lines(folder)
    for part in sorted(parts, key=lambda part: part.folder):
        if part.remarks:  # they are about its hosts
            yield f"{part.folder}:"
            yield from (f"  {line}" for line in part.remarks)
    yield f"Results  pages in {folder}" + (f", items in {', '.join(feeds)}" if feeds else "")
    yield from dict.fromkeys(line for part in alike for line in part.next_step)


def _tally(parts: Sequence[Part], *, is_resumed: bool) -> Tally:
    own = [part.tally for part in parts]
    # Several workers know a URL that is out of scope, or whose host has moved. Its last owner knows best.
    known = np.concatenate([part.urls for part in reversed(parts)])
    known = known[np.argsort(~known["is_owned"], kind="stable")]
    urls = known[np.unique(known["key"], return_index=True)[1]]
    # A worker that stops later takes over the queue of one that has left.
    queued, queued_once = (np.count_nonzero(np.isin(rows["state"], _QUEUED)) for rows in (known, urls))
    in_all = f" ({np.count_nonzero(urls['is_page']):,} in all)" if is_resumed else ""
    return Tally(
        mode=own[0].mode,
        pages=sum(one.pages for one in own),
        seconds=max(one.seconds for one in own),
        in_all=f" with {counted(len(parts), 'worker')}{in_all}",
        repeats=sum(one.repeats for one in own),
        recovered=sum(one.recovered for one in own),
        not_recovered=sum(one.not_recovered for one in own),
        postponed=sum(one.postponed for one in own),
        news=News(
            sum(one.news.new for one in own),
            sum(one.news.changed for one in own),
            sum((one.news.gone for one in own), Counter()),
        ),
        statuses=sum((one.statuses for one in own), Counter()),
        queued=max(sum(one.queued for one in own) - int(queued - queued_once), 0),
        failed=by_reason(urls["reason"][urls["state"] == State.FAILED]),
        skipped=by_reason(urls["reason"][urls["state"] == State.SKIPPED]),
        copies=int(np.count_nonzero(urls["is_copy"])),
    )
