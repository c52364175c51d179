"""The frontier alone on the embedded store, as it grows: the cost of a pop and of a link, memory and resuming.

``python -m benchmarks.frontier URLS HOSTS`` measures one other size.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from crawlproject.frontier.core import Frontier, Policy
from crawlproject.frontier.model import Links, Via, Visit
from crawlproject.frontier.sqlite import SqliteStore
from crawlproject.runtime.crawl import Crawl
from strategies import Context
from strategies.selection import STRATEGIES

SIZES = [(1_000_000, 1_000), (1_000_000, 100_000)]
PAGES, LINKS, NEW_LINKS, LOCAL_SHARE = 5000, 100, 10, 0.8


def open_frontier(path: Path) -> Frontier:
    store = SqliteStore.connect(path, create=not path.exists())
    return Frontier(store, STRATEGIES["opic"](Context()), Policy(), time.monotonic)


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(size: int, hosts: int) -> dict[str, float]:
    """Fill a frontier from link-rich pages, then time ordinary pages, and then pops of pages without links."""

    def url(number: int) -> str:
        return f"http://host{number % hosts}.test/section/{number % 97}/page-{number}.html"

    rng, clock, base = Random(0), time.process_time, peak_bytes()
    known, stall = hosts, 0.0

    def crawl(pages: int, new: int, old: int) -> float:
        """CPU seconds for each page: lease, links, scores, re-rankings and commits."""
        nonlocal known, stall
        total = 0.0
        for page in range(1, pages + 1):
            start = clock()
            lease = frontier.lease()
            spent = clock() - start
            host = int(lease.url.rpartition("-")[2].removesuffix(".html")) % hosts
            # Old links favour early pages, and most stay on the page's own host.
            seen = [int(known * rng.random() ** 3) for _ in range(old)]
            seen = [n - n % hosts + host if rng.random() < LOCAL_SHARE else n for n in seen]
            found = list(map(url, [*seen, *range(known, known + new)]))
            known += new
            start = clock()
            frontier.finish(lease, Visit(links=[Links(Via.LINK, found)] if found else []))
            if page % Crawl.COMMIT_PAGES == 0:
                frontier.commit()
            spent += clock() - start
            total, stall = total + spent, max(stall, spent)
        return total / pages

    with tempfile.TemporaryDirectory() as folder:
        frontier = open_frontier(Path(folder, "state"))
        for number in range(hosts):
            frontier.intake.add_seed(url(number))
        frontier.commit()
        crawl((size - hosts - PAGES * NEW_LINKS) // 200, new=200, old=0)
        link = crawl(PAGES, NEW_LINKS, LINKS - NEW_LINKS) / LINKS
        memory = (peak_bytes() - base) / size
        frontier.commit(closing=True)
        frontier.store.close()
        frontier = None
        start = clock()
        frontier = open_frontier(Path(folder, "state"))
        resume = clock() - start
        frontier.scoring._next_rerank = sys.maxsize  # its cost belongs to the links, where it has been counted
        crawl(Crawl.COMMIT_PAGES, 0, 0)
        pop = crawl(PAGES, 0, 0)
    return {"pop": pop * 1e6, "link": link * 1e6, "RAM": memory, "stall": stall, "resume": resume}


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
    print("      URLs    hosts  pop µs  stock pop µs  link µs  peak B/URL  longest step s  resume s")
    pops = []
    for size, hosts in SIZES:
        command = [sys.executable, "-m", "benchmarks.frontier", str(size), str(hosts)]  # for its own peak memory
        row = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        pops.append(row["pop"])
        print(
            f"{size:10,} {hosts:8,} {row['pop']:7.1f} {stock_pop(hosts):13,.0f} {row['link']:8.2f} "
            f"{row['RAM']:11.0f} {row['stall']:15.2f} {row['resume']:9.1f}",
            flush=True,
        )
    print(f"A pop at {SIZES[1][1]:,} hosts costs {pops[1] / pops[0]:.2f}x one at {SIZES[0][1]:,}.")


if __name__ == "__main__":
    print(json.dumps(measure(int(sys.argv[1]), int(sys.argv[2]))))
