"""The frontier alone on the embedded store, as it grows: the cost of a link and of a pop, memory, stalls and resuming.

``python -m benchmarks.frontier [URLS] [--strategies opic,auto]`` crawls until it knows that many URLs, and prints a row
at one million and at the end. ``--filled`` writes all but the last pages straight into the store, which is quicker.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from crawlproject.formats import urls
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.store import StoredLinks
from crawlproject.model import Flag, Links, State, Via, Visit
from crawlproject.runtime.commits import COMMIT_PAGES
from crawlproject.storage.sqlite import SqliteStore
from tests.frontier.building import build_frontier

HOSTS, FIRST_ROW = 100_000, 1_000_000
LINKS, NEW_LINKS, LOCAL_SHARE = 100, 9, 0.8  # so ten links or more are seen for each URL
POPS, FILLED_PAGES = 4000, 10_000


def url(number: int) -> str:
    return f"http://host{number % HOSTS}.test/section/{number % 97}/page-{number}.html"


def open_frontier(path: Path, strategy: str, executor: Executor | None = None) -> Frontier:
    store = SqliteStore.connect(path, create=not path.exists())
    return build_frontier(store, strategy, time.monotonic, executor)[0]


def peak_bytes() -> int:
    # Not getrusage, whose figure a process inherits from its parent.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def present_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


class Walk:
    """A crawl of a made-up web, in which every page arrives at once."""

    def __init__(self, frontier: Frontier) -> None:
        self.frontier = frontier
        self.random = np.random.default_rng(0)
        self.pages = self.links = 0
        self.making = 0.0
        """CPU seconds that went into making up the links."""
        self.longest_step = self.longest_wait = 0.0
        for number in range(0 if frontier.run.resumed else HOSTS):
            frontier.intake.add_seed(url(number))
        frontier.commit()

    def _links(self, page: str) -> list[str]:
        """Old links favour early pages, and most stay on the page's own host. New ones lead to other hosts."""
        known, host = self.frontier.table.size, int(page.rpartition("-")[2].removesuffix(".html")) % HOSTS
        old = (known * self.random.random(LINKS - NEW_LINKS) ** 3).astype(int)
        local = old - old % HOSTS + host
        old = np.where((self.random.random(len(old)) < LOCAL_SHARE) & (local < known), local, old)
        return list(map(url, [*old.tolist(), *range(known, known + NEW_LINKS)]))

    def step(self, *, with_links: bool) -> float:
        """Lease a page, finish it and commit if that is due. Return this thread's CPU seconds."""
        clock, frontier = time.thread_time, self.frontier
        start, asked = clock(), time.monotonic()
        while (lease := frontier.lease()) is None:  # a re-ranking is due, and still running
            time.sleep(0.01)
            self.longest_wait = max(self.longest_wait, time.monotonic() - asked)
        leased = clock()
        found = self._links(lease.url) if with_links else []
        making = clock() - leased
        frontier.finish(lease, Visit(links=[Links(Via.LINK, found)] if found else []))
        self.pages, self.links, self.making = self.pages + 1, self.links + len(found), self.making + making
        if self.pages % COMMIT_PAGES == 0:
            frontier.commit()
        spent = clock() - start - making
        self.longest_step = max(self.longest_step, spent)
        return spent

    def pop(self) -> float:
        """The median of many batches leaves out the re-rankings, which are counted with the links."""
        batches = range(POPS // COMMIT_PAGES)
        times = [np.mean([self.step(with_links=False) for _ in range(COMMIT_PAGES)]) for _ in batches]
        return float(np.median(times))


def fill(path: Path, strategy: str, size: int) -> None:
    """A store like the one that a walk leaves, with random scores, just after a re-ranking."""
    frontier, random = open_frontier(path, strategy), np.random.default_rng(0)
    table, store, pages = frontier.table, frontier.store, (size - HOSTS) // NEW_LINKS
    for start in range(0, size, HOSTS):
        texts = list(map(url, range(start, min(start + HOSTS, size))))
        store.add_urls(start, texts)
        for _ in texts:
            table.append()
        table.key[start : table.size] = list(map(urls.key, texts))
    for number in range(HOSTS):
        frontier.hosts.site(urls.origin(url(number)))
    ids = np.arange(size)
    table.site[:size], table.parent[:size] = ids % HOSTS, np.maximum((ids - HOSTS) // NEW_LINKS, -1)
    table.depth[:size], table.boost[:size] = ids >= HOSTS, 1
    table.state[:size], table.flags[:size] = State.QUEUED, Flag.INCLUDED
    table.state[:pages], table.flags[:pages] = State.DONE, Flag.INCLUDED | Flag.VISITED | Flag.LINKS_SCORED
    for column in table.numbers.values():
        column[:size] = random.random(size) if column.dtype.kind == "f" else random.integers(0, size // 10, size)
    if "earlier" in table.numbers:
        table.numbers["earlier"][:size] = 0
    for page in range(pages):
        targets = (size * random.random(LINKS) ** 3).astype(np.int32)
        store.add_visit(page, 1, 0, Visit(), [StoredLinks(Via.LINK, targets, ())])
    counts = [pages, pages * LINKS, pages + FILLED_PAGES + POPS]
    frontier.scoring.restore({**frontier.scoring.save(), "counts": counts})
    frontier.commit(closing=True)
    store.close()


def grow(path: Path, strategy: str, size: int) -> None:
    base, spent = present_bytes(), 0.0
    with ThreadPoolExecutor(1) as executor:
        walk = Walk(frontier := open_frontier(path, strategy, executor))
        for goal in [size] if frontier.run.resumed else sorted({min(FIRST_ROW, size), size}):
            start, usual = time.process_time(), []
            while frontier.table.size < goal:
                walk.step(with_links=True)
                if walk.pages % 100 == 0:
                    usual.append(present_bytes())
            spent += time.process_time() - start
            link, pop = (spent - walk.making) / walk.links, walk.pop()
            between = min(usual[-len(usual) // 12 :])  # that long a time holds a pause between two re-rankings
            print(
                f"{strategy:8} {goal:10,} {walk.links:11,} {link * 1e6:7.2f} {pop * 1e6:6.0f} "
                f"{(between - base) / goal:6.0f} {(peak_bytes() - base) / goal:10.0f} "
                f"{walk.longest_step:14.2f} {walk.longest_wait:14.2f}",
                flush=True,
            )
        frontier.commit(closing=True)
    frontier.store.close()


def resume(path: Path, strategy: str) -> None:
    base, start, cpu = present_bytes(), time.monotonic(), time.process_time()
    with ThreadPoolExecutor(1) as executor:
        frontier = open_frontier(path, strategy, executor)
        peak = (peak_bytes() - base) / frontier.table.size
        frontier.has_ready()
        print(
            f"{strategy:8} resumes in {time.monotonic() - start:.1f} s ({time.process_time() - cpu:.1f} s of CPU), "
            f"at a peak of {peak:.0f} B/URL, from a file of {path.stat().st_size / frontier.table.size:.0f} B/URL",
            flush=True,
        )
        frontier.scoring.rerank_anew()
        cpu, steps = time.process_time(), [time.thread_time()]
        frontier.lease()
        steps.append(time.thread_time())
    frontier.scoring._pages += frontier.table.size  # so that it is due
    frontier.lease()
    steps.append(time.thread_time())
    frontier.commit()
    start, end, commit = np.diff([*steps, time.thread_time()])
    print(
        f"{strategy:8} re-ranks in {time.process_time() - cpu:.1f} s of CPU: {start:.2f} s to start, {end:.2f} s to "
        f"apply, {commit:.2f} s to commit, at a peak of {(peak_bytes() - base) / frontier.table.size:.0f} B/URL",
        flush=True,
    )


def stock_pop(hosts: int) -> float:
    """Microseconds for a pop from Scrapy's default queue."""
    from types import SimpleNamespace

    from scrapy import Request
    from scrapy.pqueues import DownloaderAwarePriorityQueue
    from scrapy.settings import Settings
    from scrapy.squeues import LifoMemoryQueue

    downloader = SimpleNamespace(slots={}, get_slot_key=lambda request: request.url.split("/")[2])
    crawler = SimpleNamespace(settings=Settings(), engine=SimpleNamespace(downloader=downloader))
    queue = DownloaderAwarePriorityQueue(crawler, LifoMemoryQueue, "")
    for number in range(2 * hosts):
        queue.push(Request(f"http://host{number % hosts}.test/{number}"))
    start = time.process_time()
    for _ in range(100):
        queue.pop()
    return (time.process_time() - start) / 100 * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", metavar="URLS", type=int, nargs="?", default=FIRST_ROW)
    parser.add_argument("--strategies", default="opic,auto")
    parser.add_argument("--filled", action="store_true")
    options = parser.parse_args()
    print("strategy       URLs       links link µs pop µs  B/URL peak B/URL longest step s longest wait s", flush=True)
    # A process for each, so that each has its own peak of memory.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for strategy in options.strategies.split(","):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "state")
                if options.filled:
                    pool.submit(fill, path, strategy, options.size - FILLED_PAGES * NEW_LINKS).result()
                pool.submit(grow, path, strategy, options.size).result()
                pool.submit(resume, path, strategy).result()
    print(f"Stock Scrapy's pop at {HOSTS:,} hosts: {stock_pop(HOSTS):,.0f} µs")


if __name__ == "__main__":
    main()
