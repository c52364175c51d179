"""Makes a folder's state anew from its archive, by taking each stored response through the steps of a crawl.

What the archive lacks is lost or begun anew: visits without a response, pauses, budgets, learned noise, scores, waiting
items, export marks and other projects' requests. An archived soft 404 is taken for a page.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crawlproject.maintenance import verify
from crawlproject.maintenance.replay import Clock, Crawler, Replay, ReplayCounts
from crawlproject.maintenance.survey import SurveyedFile, survey
from crawlproject.model import CrawlError, Flag, Mode, State
from crawlproject.storage import archive, folder
from crawlproject.storage.archive import Archive
from crawlproject.storage.crawl_info import CrawlInfo
from crawlproject.storage.sqlite import SqliteStore

REBUILT = "rebuilt"
"""Stands for the reason why a run ended, which the archive doesn't hold."""


class Session(NamedTuple):
    """What a crawler is built from, to replay one archive file."""

    store: SqliteStore
    archive: Archive
    info: CrawlInfo | None
    """The file's own, or else that of the nearest file that has one."""
    run: int
    mode: Mode
    clock: Callable[[], float]


@dataclass
class Rebuilt:
    counts: ReplayCounts = field(default_factory=ReplayCounts)
    queued: int = 0
    damaged: list[SurveyedFile] = field(default_factory=list)
    info: CrawlInfo | None = None
    """The latest in the archive."""
    old_state: Path | None = None
    """Where the state that was replaced is kept."""


def rebuild(path: Path, build: Callable[[Session], Crawler], *, force: bool) -> Rebuilt | None:
    """Replace a folder's state. A kill leaves the old one, or none: either way the same call can be repeated.

    Without ``force`` a sound state is kept. If only ``crawl.json`` was damaged, write that and return ``None``.
    """
    with folder.explained(path), folder.locked(path):
        folder.refuse_newer(path)
        if not force and verify.is_state_sound(path):
            if folder.mend_marker(path):
                return None
            raise CrawlError(
                f"{path / folder.STATE} is sound, and knows more than the archive. To replace it anyway, add --force."
            )
        files = survey(archive.latest_files(path / folder.ARCHIVE))
        if not any(file.responses for file in files):
            raise CrawlError(f"{path} has no archived responses to rebuild from. Restore a backup, or crawl anew.")
        with folder.drafted_state(path) as draft:
            with closing(SqliteStore.connect(draft, create=True)) as store:
                result = _replay_all(files, store, build)
            result.old_state = folder.replace_state(path, draft)
        return result


def _replay_all(files: Sequence[SurveyedFile], store: SqliteStore, build: Callable[[Session], Crawler]) -> Rebuilt:
    result = Rebuilt(damaged=[file for file in files if file.damaged_bytes])
    result.info = next((file.info for file in files if file.info), None)
    reader = Archive(files[0].path.parent, store, lambda name: b"")  # it never writes
    clock, run, recorded_run, is_whole = Clock(), 0, None, True
    for number, file in enumerate(files, 1):
        # Seeds are told by their place in a whole archive, and only if none were recorded.
        is_whole &= archive.order(file.path.name)[0] == number and not file.damaged_bytes
        if not file.size:
            continue
        if file.info is None or file.info.run != recorded_run:
            run = max(run + 1, file.info.run if file.info else 0)
        recorded_run = file.info.run if file.info else None
        result.info = file.info or result.info
        clock.advance(file.started)
        # A watch's plan waits for time to pass. A refresh's knows as well which visits are revisits.
        mode = Mode.CONTINUE if file.mode == Mode.CONTINUE else Mode.REFRESH
        crawler = build(Session(store, reader, result.info, run, mode, clock))
        frontier = crawler.frontier
        frontier.run.mode = file.mode
        if result.info:
            for seed in result.info.seeds:
                frontier.intake.add_seed(seed)
        store.archive_index.put_file(file.path.name, file.size)
        infers_seeds = file.info is None and is_whole
        Replay(crawler, store, file, clock, result.counts, infers_seeds=infers_seeds).run()
        while frontier.catch_up():
            pass
        frontier.run.ended, frontier.run.stop_reason = True, REBUILT
        frontier.commit(closing=True)
        table = frontier.table
        result.queued = int(np.sum((table.state[: table.size] == State.QUEUED) & ~table.flagged(Flag.REVISIT)))
    return result
