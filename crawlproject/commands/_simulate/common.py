"""The options and the run loop that the two simulations share."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from scrapy.exceptions import UsageError

from crawlproject.commands import _rows
from crawlproject.commands._progress import Progress
from crawlproject.model import CrawlError

T = TypeVar("T")
R = TypeVar("R")
Table = tuple[list[dict[str, Any]], Sequence[_rows.Column]]

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_options(parser: argparse.ArgumentParser) -> None:
    _rows.add_format_option(parser)
    add, whole = parser.add_argument, _rows.number(int, 0, math.inf, "a whole number, 0 or more")
    add("--plot", type=Path, metavar="FILE", help="also draw the results into a .png, .svg or .pdf file")
    add("--random-seed", type=whole, default=0, metavar="N", help="for all that is drawn by chance (default: 0)")


def check_plot(path: Path) -> None:
    """Raise now if the plot could not be written after the run."""
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise UsageError(f"--plot takes a file whose name ends in one of {', '.join(PLOT_SUFFIXES)}.")
    if not path.parent.is_dir():
        raise CrawlError(f"Cannot write {path}: there is no folder {path.parent}.")
    if find_spec("matplotlib") is None:
        raise CrawlError("--plot needs matplotlib: install it, or this package's plot extra.")


def classes(
    noun: str, names: str | None, default: Iterable[str], known: Mapping[str, type[T]], base: type[T]
) -> dict[str, type[T]]:
    """Return the strategies or policies that `names` lists, by name or by dotted path."""
    from crawlproject.options.values import as_class

    found = {}
    for name in (names or "").replace(",", " ").split() or default:
        if name.lower() in known:
            found[name.lower()] = known[name.lower()]
        elif "." in name:
            sys.path.append(str(Path.cwd()))  # outside a project, Scrapy doesn't look for modules here
            found[name] = as_class(f"The {noun}", name, known, base)
        else:
            raise CrawlError(
                f"There is no {noun} called {name!r}. Did you mean {get_close_matches(name, known, 1, 0)[0]!r}? "
                f"Choices: {', '.join(known)}, or the dotted path of a class."
            )
    return found


def compare(
    options: argparse.Namespace,
    candidates: Mapping[str, T],
    simulate: Callable[[T, Callable[[str], None]], R],
    failure: type[Exception],
    table: Callable[[dict[str, R]], Table],
    plot: Callable[[dict[str, R]], None],
) -> bool:
    """Simulate each candidate, print the table and draw the plot. Return whether every candidate ran.

    `simulate` gets a function that shows its progress. If it raises `failure`, the others are still compared.
    """
    results: dict[str, R] = {}
    progress = Progress()

    def show(label: str, text: str) -> None:
        progress.show(f"{label}: {text}")

    for place, (name, candidate) in enumerate(candidates.items(), 1):
        try:
            results[name] = simulate(candidate, partial(show, f"{name} ({place} of {len(candidates)})"))
        except failure as error:
            progress.clear()
            _rows.say(f"Error: {error}")
        finally:
            progress.clear()
    rows, columns = table(results)
    try:
        _rows.print_rows(rows, options.format, columns)
    finally:  # also if nobody reads the rows
        if options.plot and results:
            try:
                plot(results)
            except OSError as error:
                raise CrawlError(f"Cannot write {options.plot}: {error.strerror}.") from error
    return len(results) == len(candidates)
