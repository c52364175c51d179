"""The CPU time and peak memory of searches, exports and questions about a made-up crawl, each as a whole command."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import figures

URL = "http://h0.example.test/no-such-page"
#: Each row's name, and what follows ``crawlproject COMMAND DIR``.
COMMANDS = {
    "`search`, building its index": ["search", "the"],
    "`search`, five commonest words": ["search", "the", "of", "and", "to", "in"],
    "`export`, with main text": ["export", "-o", "pages.jsonl"],
    "`export`, WACZ": ["export", "-o", "crawl.wacz"],
    "`report`": ["report"],
}
OTHER_COMMANDS = {
    **{f"`export`, {form}": ["export", "-o", f"export.{form}"] for form in ("csv", "graphml", "edges", "cdxj")},
    **{f"`{name}`": [name] for name in ("status", "hosts", "top")},
    "`why`, of an unknown URL": ["why", URL],
}


def cost(folder: Path, command: str, *words: str) -> list[str]:
    """Run a command beside the folder, and return its CPU seconds and megabytes."""
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "OPENBLAS_NUM_THREADS": "1"}
    line = [sys.executable, "-m", "crawlproject", command, folder.name, *words]
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(line, cwd=folder.parent, env=env, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            raise SystemExit(f"This failed: {' '.join(line)}\n{errors.read()[-3000:]}")
    return [f"{usage.ru_utime + usage.ru_stime:.1f}", f"{usage.ru_maxrss >> 10:,}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.results", description=__doc__)
    parser.add_argument("--pages", type=int, default=5_000, help="default: %(default)s")
    parser.add_argument("--all", action="store_true", help="the other formats and questions too")
    options = parser.parse_args()
    commands = COMMANDS | OTHER_COMMANDS if options.all else COMMANDS
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "crawl")
        # In a process of its own, since a child's peak of memory starts at its parent's.
        subprocess.run([sys.executable, "-m", "benchmarks.folders", folder, str(options.pages)], check=True)
        rows = [[name, *cost(folder, *words)] for name, words in commands.items()]
    figures.show([f"{options.pages:,} pages", "CPU seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
