"""The time and the peak memory of each export, for a crawl and for one ten times as large.

``python -m benchmarks.export DIR ...`` measures these folders instead.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = (10_000, 100_000)
FORMATS = ("jsonl", "csv", "graphml", "edges", "cdxj", "wacz")


def measure(folder: Path) -> None:
    for form in FORMATS:
        with tempfile.TemporaryDirectory() as scratch:
            file, start = Path(scratch, f"export.{form}"), time.perf_counter()
            command = [sys.executable, "-m", "scrapy", "results", "export", str(folder), "-o", str(file)]
            _, status, used = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
            assert status == 0
            print(
                f"{folder.name:>12} {form:>8} {time.perf_counter() - start:6.1f} s, "
                f"{used.ru_utime + used.ru_stime:6.1f} s of CPU, {used.ru_maxrss >> 10:4} MB of memory, "
                f"{file.stat().st_size >> 20:4} MB written",
                flush=True,
            )


def main() -> None:
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, f"{size} pages")
            # In a process of its own, since a child's peak of memory starts at its parent's.
            subprocess.run([sys.executable, "-m", "benchmarks.folders", folder, str(size)], check=True)
            measure(folder)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        measure(Path(name))
    if not sys.argv[1:]:
        main()
