"""``python -m benchmarks [NAME ...]``"""

import argparse
from importlib import import_module

NAMES = [
    "speed",
    "frontier",
    "politeness",
    "order",
    "duplicates",
    "revisit",
    "changes",
    "workers",
    "merge",
    "check",
    "search",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; by default all")
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    for name in names:
        print(f"\n## {name}\n", flush=True)
        import_module(f"benchmarks.{name}").main()


main()
