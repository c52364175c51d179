"""What our being installed adds to ``scrapy --help``, and how soon a crawl's first request leaves."""

import statistics
import time

from benchmarks import rig, stock
from tests.support.crawls import Crawls

ROUNDS = 7

# Both runs read the entry points. The second then leaves ours out.
HELP = """
import sys, scrapy.cmdline as cmdline
found = cmdline.entry_points
cmdline.entry_points = lambda group: [one for one in found(group=group) if {ours} or "crawlproject" not in one.value]
cmdline.execute(["scrapy", "--help"])
"""


def help_seconds(crawl: Crawls, *, ours: bool) -> float:
    start = time.monotonic()
    run = crawl.python("-c", HELP.format(ours=ours))
    if run.status or ("simulate" in run.stdout) != ours:
        raise SystemExit(f"This needs the package installed: {run}")
    return time.monotonic() - start


def first_request_seconds(crawl: Crawls, *, ours: bool) -> float:
    with rig.serving({"/": "<title>One page</title>"}) as server:
        folder, start = f"crawl-{len(crawl.runs)}", time.monotonic()
        if ours:
            run = crawl(server.url(), CRAWL_DIR=folder)
        else:
            run = crawl.python("-m", "scrapy", "runspider", stock.__file__, "-a", f"seeds={server.url()}")
        if run.status or not server.requests:
            raise SystemExit(f"A crawl failed: {run}")
        return server.requests[0].arrived - start


def main() -> None:
    print(f"{f'Seconds (median of {ROUNDS})':28} {'stock':>6} {'ours':>6}")
    with rig.crawls() as crawl:
        for name, measure in (("scrapy --help", help_seconds), ("until the first request", first_request_seconds)):
            rounds = [[measure(crawl, ours=ours) for ours in (False, True)] for _ in range(ROUNDS + 1)]
            theirs, ours = map(statistics.median, zip(*rounds[1:], strict=True))  # the first round compiles
            print(f"  {name:26} {theirs:6.3f} {ours:6.3f}  {ours / theirs:5.2f}x", flush=True)


if __name__ == "__main__":
    main()
