"""Runs the benchmarks, and can write their tables into docs/figures.md."""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks import figures

#: Those that docs/figures.md quotes, in its order.
QUOTED = [
    "speed",
    "workers",
    "frontier",
    "politeness",
    "order",
    "applications",
    "duplicates",
    "revisit",
    "changes",
    "main_text",
    "metadata",
    "rendering",
    "results",
]
OTHERS = ["check", "endurance", "many_sites", "markup", "merge", "retention", "revisit_cost", "search", "startup"]


def run(name: str) -> list[str] | None:
    """Run a benchmark, and pass its output on. Return its lines, or None if it failed.

    Each has a process of its own, so that one's memory and failure don't reach the next.
    """
    lines = []
    command = [sys.executable, "-u", "-X", "utf8", "-m", f"benchmarks.{name}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    return None if process.returncode else lines


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text() if cpuinfo.exists() else "")
    processor = model[1] if model else platform.machine()
    software = f"Python {platform.python_version()} and Scrapy {version('scrapy')}"
    return f"The machine has {os.cpu_count()} cores ({processor}), {software}."


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=f"The page quotes {', '.join(QUOTED)}. The others are {', '.join(OTHERS)}. "
        "Some take options when they are run as python -m benchmarks.NAME.",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", default=QUOTED, help="default: all that the page quotes")
    parser.add_argument("--write", action="store_true", help="put the tables of those that succeed into the page")
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - {*QUOTED, *OTHERS}:
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    if options.write and (unquoted := set(options.names) - set(QUOTED)):
        parser.error(f"the page has no table of {', '.join(sorted(unquoted))}")
    return options


def main() -> None:
    options, failed = parse_options(), []
    for name in options.names:
        print(f"\n## {name}\n", flush=True)
        started = time.monotonic()
        lines = run(name)
        if lines is None:
            failed.append(name)
        elif name in QUOTED and not figures.tables(lines):
            print(f"{name} printed no table.", file=sys.stderr)
            failed.append(name)
        elif options.write:
            figures.write(name, figures.tables(lines))
            figures.write("machine", machine())
        print(f"({name} took {time.monotonic() - started:.0f} s)", flush=True)
    if failed:
        raise SystemExit(f"Failed, for the reasons given above: {' '.join(failed)}")


if __name__ == "__main__":
    main()
