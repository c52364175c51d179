"""The cost of choosing the next page among many known ones, and a watch's memory over a hundred rounds.

``python -m benchmarks.revisit PAGES`` measures one other size.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from random import Random

from crawlproject.frontier.core import Frontier
from crawlproject.model import Change, Links, Mode, PageState, Presence, State, Via, Visit
from crawlproject.revisit.settings import DAY, RevisitSettings
from crawlproject.runtime.commits import COMMIT_PAGES
from crawlproject.storage.sqlite import SqliteStore
from tests.frontier.building import build_frontier
from tests.revisit.sites import Site, product
from tests.support.crawls import Crawls
from tests.support.server import Server

SIZES = [100_000, 1_000_000]
HOSTS, VISITS, LINKS = 1000, 30_000, 5
WATCHED, ROUNDS = 100, 100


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


def revisit(path: Path, mode: Mode, now: list[float]) -> dict[str, float]:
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
    return {"choice": choosing / VISITS * 1e6, "visit": whole / VISITS * 1e6, "stall": stall, "start": opened - start}


def measure(size: int) -> dict[str, dict[str, float]]:
    now = [1.8e9]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "state")
        fill(path, size, now)
        return {mode: revisit(path, mode, now) for mode in (Mode.WATCH, Mode.REFRESH)}


def watch_memory() -> None:
    """A real crawl of a site on which a tenth of the pages have a new price in each round, and are fetched twice."""
    site, asked = Site(WATCHED), Counter[str]()

    def restless(request):
        asked[request.path] += 1
        return product(request.path, price=f"{asked[request.path] // 2}.00")

    site.pages |= dict.fromkeys(site.paths[::-10], restless)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Server(site)) as server,
        closing(Crawls(Path(folder))) as crawl,
    ):
        server.start()
        run = crawl.start(server.url(), CRAWL_MODE="watch", CRAWL_WATCH_RATE="1000/s", CRAWL_REVISIT="uniform")
        for rounds in range(ROUNDS // 10, ROUNDS + 1, ROUNDS // 10):
            run.wait_until(lambda rounds=rounds: asked[site.paths[-1]] >= 2 * rounds)
            status = Path(f"/proc/{run.process.pid}/status").read_text()
            memory = int(status.partition("VmRSS:")[2].split()[0]) / 1024
            print(f"{rounds:5} rounds {len(server.requests):7,} requests {memory:7.1f} MB", flush=True)


def main() -> None:
    print("     pages     mode  choice µs  visit µs  longest step s  start s")
    for size in SIZES:
        command = [sys.executable, "-m", "benchmarks.revisit", str(size)]
        for mode, row in json.loads(subprocess.run(command, check=True, capture_output=True).stdout).items():
            figures = f"{row['choice']:10.0f} {row['visit']:9.0f} {row['stall']:15.2f} {row['start']:8.1f}"
            print(f"{size:10,} {mode:>8} {figures}", flush=True)
    print()
    watch_memory()


if __name__ == "__main__":
    print(json.dumps(measure(int(sys.argv[1]))))
