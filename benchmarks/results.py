"""The questions about a large crawl: ``python -m benchmarks.results [DIR]``. Without DIR it builds two folders."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.folders import build
from crawlproject.storage import folder

CRAWLS = ((100_000, 30, 300_000), (20_000, 280, 5_000_000))
"""Pages, links on each, and the size of their web. The second comes to know a million URLs."""


def cost(*words: object) -> tuple[float, int]:
    """The CPU seconds and the megabytes of one ``scrapy results``."""
    env = os.environ | {"SCRAPY_SETTINGS_MODULE": "crawlproject.settings", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "scrapy", "results", *map(str, words)]
    process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


def measure(path: Path, scratch: Path) -> None:
    with closing(folder.read(path)) as store:
        size = store.meta()["urls"]
        url = store.url(size - 1)
    build(tiny := Path(tempfile.mkdtemp(dir=scratch)), 10)
    start_up, report = min(cost("status", tiny)[0] for _ in range(2)), scratch / "report.html"
    print(f"{size:,} known URLs; CPU seconds beyond a start-up of {start_up:.2f}")
    questions = {
        "status": ["status", path],
        "hosts": ["hosts", path],
        "why": ["why", path, url],
        "why, unknown": ["why", path, f"{url}x"],
        "top": ["top", path],
        "report": ["report", path, "-o", report],
    }
    for name, words in questions.items():
        seconds, memory = cost(*words)
        print(f"{name:>14} {seconds - start_up:6.2f} s {memory:5} MB", flush=True)
    print(f"The report has {report.stat().st_size // 1000} kB.")


def main(given: Path | None = None) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if given:
            measure(given, scratch)
        for pages, links, known in () if given else CRAWLS:
            with ProcessPoolExecutor(1) as process:  # a child's peak of memory would start from the builder's
                process.submit(build, scratch / str(known), pages, links, known).result()
            measure(scratch / str(known), scratch)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:2]))
