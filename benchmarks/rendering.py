"""The CPU time of ``CRAWL_RENDER=auto`` and ``always`` on 90 plain pages and 10 scripted ones, with the browser's."""

import ctypes
import os
import resource
import sys
from contextlib import suppress

from benchmarks import figures, rig
from crawlproject import open_crawl
from tests.support import applications

_PR_SET_CHILD_SUBREAPER = 36


def _descendants_cpu() -> float:
    """Wait for every process that a crawl has left, and return the CPU time of all so far."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(mode: str) -> list[str]:
    routes, paths = applications.mostly_plain()
    with rig.serving(routes) as server, rig.crawls() as crawl:
        before = _descendants_cpu()
        run = crawl(server.url(), timeout=900, CRAWL_RENDER=mode)
        seconds = _descendants_cpu() - before
        if run.status:
            raise SystemExit(f"A crawl failed: {run}")
        with open_crawl(crawl.folder) as results:
            texts = {row.url: row.text or "" for row in results.pages()}
        whole = sum(applications.text_of(path) in texts.get(server.url(path), "") for path in paths)
    return [f"`{mode}`", str(whole), f"{seconds:.1f}"]


def main() -> None:
    rig.need("chromium", "chromium")
    if not applications.BUILT.is_dir():
        raise SystemExit("This needs npm, and: make .venv/applications/built")
    # A process that outlives its parent is then ours to wait for. Otherwise its time would not be counted.
    if sys.platform != "linux" or ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise SystemExit("This needs Linux, to count the time of all of the browser's processes.")
    figures.show(["`--render`", "Pages with their text", "CPU seconds"], map(measure, ("never", "auto", "always")))


if __name__ == "__main__":
    main()
