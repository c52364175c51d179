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
LINKS, NEW_LINKS, LOCAL_SHARE = 100, 10, 0.8


def open_frontier(path: Path) -> Frontier:
    store = SqliteStore.connect(path, create=not path.exists())
    return Frontier(store, STRATEGIES["opic"](Context()), Policy(), time.monotonic)


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(size: int, hosts: int) -> dict[str, float]:
    """Crawl a made-up web until it has shown `size` URLs. Costs are those of the last fifth."""

    def url(number: int) -> str:
        return f"http://host{number % hosts}.test/section/{number % 97}/page-{number}.html"

    rng, clock, base = Random(0), time.process_time, peak_bytes()
    with tempfile.TemporaryDirectory() as folder:
        frontier = open_frontier(Path(folder, "state"))
        for number in range(hosts):
            frontier.intake.add_seed(url(number))
        known, pages, counted, pops, links, stall = hosts, 0, 0, 0.0, 0.0, 0.0
        while known < size:
            start = clock()
            lease = frontier.lease()
            popped = clock()
            host = int(lease.url.rpartition("-")[2].removesuffix(".html")) % hosts
            # Old links favour early pages, and most stay on the page's own host.
            old = [int(known * rng.random() ** 3) for _ in range(LINKS - NEW_LINKS)]
            old = [n - n % hosts + host if rng.random() < LOCAL_SHARE else n for n in old]
            found = list(map(url, dict.fromkeys([*old, *range(known, known + NEW_LINKS)])))
            known, pages = known + NEW_LINKS, pages + 1
            parsed = clock()
            frontier.finish(lease, Visit(links=[Links(Via.LINK, found)]))
            if pages % Crawl.COMMIT_PAGES == 0:
                frontier.commit()
            done = clock()
            stall = max(stall, popped - start + done - parsed)
            if known > 0.8 * size:
                counted, pops, links = counted + 1, pops + popped - start, links + (done - parsed) / len(found)
        memory = (peak_bytes() - base) / size
        frontier.commit(closing=True)
        frontier.store.close()
        del frontier
        start = clock()
        open_frontier(Path(folder, "state")).lease()
        resume = clock() - start
    return {"pop": pops / counted * 1e6, "link": links / counted * 1e6, "RAM": memory, "stall": stall, "resume": resume}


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
