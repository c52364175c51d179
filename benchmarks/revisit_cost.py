"""The cost of choosing the next page to revisit among many known ones.

``python -m benchmarks.revisit_cost [PAGES ...]``
"""

import sys
import tempfile
import time
from pathlib import Path
from random import Random

from benchmarks import figures
from crawlproject.frontier.core import Frontier
from crawlproject.model import Change, Links, Mode, PageState, Presence, State, Via, Visit
from crawlproject.revisit.settings import DAY, RevisitSettings
from crawlproject.runtime.commits import COMMIT_PAGES
from crawlproject.storage.sqlite import SqliteStore
from tests.frontier.building import build_frontier

SIZES = [100_000, 1_000_000]
HOSTS, VISITS, LINKS = 1000, 30_000, 5


def open_frontier(path: Path, mode: Mode, now: list[float]) -> Frontier:
    store = SqliteStore.connect(path, create=not path.exists())
    return build_frontier(store, "bfs", lambda: now[0], mode=mode)[0]


def fill(path: Path, size: int, now: list[float]) -> None:
    """Write what a finished crawl would have left, without the time that it would take."""
    frontier, rng = open_frontier(path, Mode.CONTINUE, now), Random(0)
    store, texts = frontier.store, [f"http://host{n % HOSTS}.test/page-{n}.html" for n in range(size)]
    frontier.intake.add_links(frontier.intake.add_seed(texts[0]), Links(Via.LINK, texts[1:]))
    for url_id in range(size):
        links = Links(Via.LINK, ids=list({int(size * rng.random() ** 3) for _ in range(LINKS)}))
        store.add_visit(url_id, 1, now[0], Visit(), [frontier.intake.add_links(url_id, links)])
        seen, rate = now[0] - 7 * DAY * rng.random(), rng.lognormvariate(-3, 1.5)
        store.page_states.put(url_id, PageState(run=1, tried=seen, seen=seen, standing=Presence.PRESENT, rate=rate))
    frontier.table.state[:size] = State.DONE
    frontier.table.touch_all()
    frontier.run.ended = True
    frontier.commit(closing=True)
    store.close()


def revisit(path: Path, mode: Mode, now: list[float]) -> list[str]:
    clock, choosing, stall = time.process_time, 0.0, 0.0
    start = clock()
    frontier = open_frontier(path, mode, now)
    frontier.commit()  # as a crawl does before its first request
    opened = clock()
    for page in range(1, VISITS + 1):
        now[0] += 1 / RevisitSettings.rate
        start_of_step = clock()
        lease = frontier.lease()
        choosing += clock() - start_of_step
        copy = frontier.store.page_states.get(lease.id)
        frontier.finish(lease, Visit(change=Change.UNCHANGED, keeps_links=True, page_state=copy))
        if page % COMMIT_PAGES == 0:
            frontier.commit()
        stall = max(stall, clock() - start_of_step)
    whole = clock() - opened
    frontier.store.close()
    return [f"{choosing / VISITS * 1e6:.0f}", f"{whole / VISITS * 1e6:.0f}", f"{stall:.2f}", f"{opened - start:.1f}"]


def main() -> None:
    rows = []
    for size in list(map(int, sys.argv[1:])) or SIZES:
        with tempfile.TemporaryDirectory() as folder:
            path, now = Path(folder, "state"), [1.8e9]
            fill(path, size, now)
            rows += [[mode, f"{size:,}", *revisit(path, mode, now)] for mode in (Mode.WATCH, Mode.REFRESH)]
    figures.show(["Mode", "Known pages", "Choice, µs", "Visit, µs", "Longest step, s", "Start-up, s"], rows)


if __name__ == "__main__":
    main()
