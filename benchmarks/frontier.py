"""The frontier alone on the embedded store, at ten million URLs: its memory, its re-ranking, stalls and resuming.

``python -m benchmarks.frontier [URLS]`` writes a made-up crawl straight into a store. Another process resumes it, and
crawls as fast as it can through one whole re-ranking. ``--no-filled`` crawls from the seeds instead, which is slow.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks import figures
from crawlproject.formats import urls
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.store import StoredLinks
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Flag, Links, Reason, State, Via, Visit
from crawlproject.runtime.commits import COMMIT_PAGES
from crawlproject.storage.sqlite import SqliteStore
from strategies.selection import DEFAULT, yields
from tests.frontier.building import build_frontier

LOCAL_SHARE = 0.8
DUPLICATE_SHARE = OUTSIDE_SHARE = 0.05
"""Of the fetched pages and of the other URLs, in a filled store."""
PAGES = 3200
"""Crawled before the re-ranking and after it, and without links to time a pop."""
BATCH = 100_000


@dataclass(frozen=True)
class Web:
    """The shape of a made-up crawl."""

    size: int
    hosts: int
    links: int
    new_links: int

    def url(self, number: int) -> str:
        return f"http://host{number % self.hosts}.test/section/{number % 97}/page-{number}.html"


def open_frontier(path: Path, strategy: str, executor: Executor | None = None) -> Frontier:
    store = SqliteStore.connect(path, create=not path.exists())
    return build_frontier(store, strategy, time.monotonic, executor)[0]


def peak_bytes() -> int:
    # Not getrusage, whose figure a process inherits from its parent.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def present_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


class TimedThread(ThreadPoolExecutor):
    """Notes how long its latest job has taken."""

    seconds = cpu_seconds = 0.0

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        def timed() -> Any:
            start, cpu = time.monotonic(), time.thread_time()
            result = function(*args, **kwargs)
            self.seconds, self.cpu_seconds = time.monotonic() - start, time.thread_time() - cpu
            return result

        return super().submit(timed)


class Walk:
    """A crawl of a made-up web, in which every page arrives at once."""

    def __init__(self, frontier: Frontier, web: Web) -> None:
        self.frontier = frontier
        self.web = web
        self.random = np.random.default_rng(0)
        self.pages = 0
        self.longest_step = self.waited = 0.0

    def _links(self, page: str) -> list[str]:
        """Old links favour early pages, and most stay on the page's own host. New ones lead to other hosts."""
        web, known = self.web, self.frontier.table.size
        host = int(page.rpartition("-")[2].removesuffix(".html")) % web.hosts
        old = (known * self.random.random(web.links - web.new_links) ** 3).astype(int)
        local = old - old % web.hosts + host
        old = np.where((self.random.random(len(old)) < LOCAL_SHARE) & (local < known), local, old)
        return list(map(web.url, [*old.tolist(), *range(known, known + web.new_links)]))

    def step(self, *, with_links: bool = True) -> float:
        """Lease a page, finish it and commit if that is due. Return this thread's CPU seconds."""
        clock, frontier = time.thread_time, self.frontier
        start = clock()
        while (lease := frontier.lease()) is None:  # a re-ranking is due, and still running
            time.sleep(0.01)
            self.waited += 0.01
        leased = clock()
        links = [Links(Via.LINK, self._links(lease.url))] if with_links else []
        making = clock() - leased
        frontier.finish(lease, Visit(links=links, is_novel=True, items=0))
        self.pages += 1
        if self.pages % COMMIT_PAGES == 0:
            frontier.commit()
        spent = clock() - start - making
        self.longest_step = max(self.longest_step, spent)
        return spent

    def run(self, pages: int, *, with_links: bool = True) -> float:
        """Return the CPU seconds of a page, in the median batch between two commits."""
        batches = range(pages // COMMIT_PAGES)
        times = [np.mean([self.step(with_links=with_links) for _ in range(COMMIT_PAGES)]) for _ in batches]
        return float(np.median(times))


def close(frontier: Frontier, pages: int, links: int) -> None:
    """Leave a crawl of so many pages and links in its store, just after a re-ranking."""
    frontier.scoring.restore({**frontier.scoring.save(), "counts": [pages, links, pages + 2 * PAGES]})
    frontier.commit(closing=True)
    frontier.store.close()


def crawl(path: Path, strategy: str, web: Web) -> None:
    with ThreadPoolExecutor(1) as executor:
        walk = Walk(frontier := open_frontier(path, strategy, executor), web)
        for number in range(web.hosts):
            frontier.intake.add_seed(web.url(number))
        while frontier.table.size < web.size:
            walk.step()
    close(frontier, walk.pages, walk.pages * web.links)


def fill(path: Path, strategy: str, web: Web) -> None:
    """Write a store like the one that :func:`crawl` leaves, with duplicates and URLs outside the scope too."""
    frontier, random = open_frontier(path, strategy), np.random.default_rng(0)
    table, store, pages = frontier.table, frontier.store, (web.size - web.hosts) // web.new_links
    for start in range(0, web.size, BATCH):
        texts = list(map(web.url, range(start, min(start + BATCH, web.size))))
        store.add_urls(start, texts)
        for _ in texts:
            table.append()
        table.key[start : table.size] = list(map(urls.key, texts))
    for number in range(web.hosts):
        frontier.hosts.site(urls.origin(web.url(number)))
    _fill_columns(table, web, pages, random)
    _fill_numbers(table, pages, random)
    visit = Visit()
    for page in range(pages):
        targets = (web.size * random.random(web.links) ** 3).astype(np.int32)
        store.add_visit(page, 1, 0, visit, [StoredLinks(Via.LINK, targets, ())])
    close(frontier, pages, pages * web.links)


def _fill_columns(table: UrlTable, web: Web, pages: int, random: np.random.Generator) -> None:
    size, ids = web.size, np.arange(web.size)
    table.site[:size], table.parent[:size] = ids % web.hosts, np.maximum((ids - web.hosts) // web.new_links, -1)
    table.depth[:size], table.boost[:size] = ids >= web.hosts, 1
    table.state[:size], table.flags[:size] = State.QUEUED, Flag.INCLUDED
    table.state[:pages], table.flags[:pages] = State.DONE, Flag.INCLUDED | Flag.VISITED | Flag.LINKS_SCORED
    duplicates = 1 + np.flatnonzero(random.random(pages - 1) < DUPLICATE_SHARE)
    table.original[duplicates] = duplicates  # each repeats the page before it
    outside = pages + np.flatnonzero(random.random(size - pages) < OUTSIDE_SHARE)
    table.state[outside], table.reason[outside], table.flags[outside] = State.SKIPPED, Reason.OUT_OF_SCOPE, 0


def _fill_numbers(table: UrlTable, pages: int, random: np.random.Generator) -> None:
    """Draw the strategy's numbers. Equal hashes make groups of ten URLs, but nearly each has a folder of its own."""
    size = table.size
    for name, column in table.numbers.items():
        if name == "outcome":
            column[:pages] = random.choice([yields.NOVEL, yields.NOT_NOVEL], pages) | yields.NO_ITEMS
        elif name == "parameters":
            column[:size] = random.random(size) < 0.1
        elif column.dtype.kind != "f":
            column[:size] = random.integers(0, 2**32 if name == "folder" else size // 10, size)
        elif name != "earlier":
            column[:size] = random.random(size)


def measure(path: Path, strategy: str, web: Web) -> dict[str, str]:
    """Resume a crawl, and take it through a re-ranking."""
    base, start = present_bytes(), time.monotonic()
    with TimedThread(1) as thread:
        walk = Walk(frontier := open_frontier(path, strategy, thread), web)
        frontier.has_ready()
        resuming = time.monotonic() - start
        page = walk.run(PAGES)
        size = frontier.table.size  # the peak comes soon after this
        before = (present_bytes() - base) / size

        frontier.scoring.rerank_anew()
        start, first = time.monotonic(), walk.pages
        walk.step()
        while frontier.scoring.is_reranking:
            walk.step()
        due = walk.pages - 1 - first
        pace = due / (time.monotonic() - start)

        walk.run(PAGES)
        after = (present_bytes() - base) / frontier.table.size
        pop = walk.run(PAGES, with_links=False)
    rows = {
        "Memory for a URL": f"{max(before, after):.0f} B",
        "Memory for a URL at the peak": f"{(peak_bytes() - base) / size:.0f} B",
        "Store for a URL": f"{path.stat().st_size / frontier.table.size:.0f} B",
        "Link": f"{page / web.links * 1e6:.1f} µs",
        "Pop": f"{pop * 1e6:.0f} µs",
        "Longest step": f"{walk.longest_step:.2f} s",
        "Resume": f"{resuming:.1f} s",
    }
    if thread.seconds:  # some strategies have nothing to re-rank
        rows |= {
            "Re-ranking beside the crawl": f"{thread.seconds:.1f} s ({thread.cpu_seconds:.1f} s of CPU)",
            "Its result is due after": f"{due:,} pages",
            "A crawl would wait above": f"{due / thread.seconds:,.0f} pages a second",
            "This one, until then": f"{pace:,.0f} pages a second, and waited {walk.waited:.1f} s",
        }
    return rows


def stock_pop(hosts: int) -> float:
    """Return the microseconds for a pop from Scrapy's default queue."""
    from scrapy import Request
    from scrapy.pqueues import DownloaderAwarePriorityQueue
    from scrapy.settings import Settings
    from scrapy.squeues import LifoMemoryQueue

    downloader = SimpleNamespace(slots={}, get_slot_key=lambda request: request.url.split("/")[2])
    crawler = SimpleNamespace(settings=Settings(), engine=SimpleNamespace(downloader=downloader))
    queue = DownloaderAwarePriorityQueue(crawler, LifoMemoryQueue, "")
    pops = 20
    for number in range(hosts + pops):
        queue.push(Request(f"http://host{number % hosts}.test/{number}"))
    start = time.process_time()
    for _ in range(pops):
        queue.pop()
    return (time.process_time() - start) / pops * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", metavar="URLS", type=int, nargs="?", default=10_000_000)
    parser.add_argument("--hosts", type=int, default=100_000)
    parser.add_argument("--links", type=int, default=100, help="on each page")
    parser.add_argument("--new-links", type=int, default=9, help="how many of those are new URLs")
    parser.add_argument("--strategies", default=DEFAULT, help="separated by commas")
    parser.add_argument("--filled", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    web = Web(options.size, options.hosts, options.links, options.new_links)
    # A process for each step, so that each has its own peak of memory.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for strategy in options.strategies.split(","):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "state")
                pool.submit(fill if options.filled else crawl, path, strategy, web).result()
                rows = pool.submit(measure, path, strategy, web).result()
            rows["Pop"] += f" (stock Scrapy: {stock_pop(web.hosts):,.0f})"
            figures.show([f"{web.size:,} URLs", f"`{strategy}`"], rows.items())


if __name__ == "__main__":
    main()
