"""``scrapy simulate revisit``. numpy and the policies are imported only once it runs."""

from __future__ import annotations

import argparse
import math
import sys
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scrapy.exceptions import UsageError
from scrapy.utils.misc import load_object

from crawlproject.commands import _rows
from crawlproject.commands._progress import Progress
from crawlproject.commands._rows import Column, say
from crawlproject.commands._simulate_order import PLOT_SUFFIXES, _number
from crawlproject.formats import durations

if TYPE_CHECKING:
    from crawlproject.simulation.changes import Changes
    from crawlproject.simulation.revisit import Revisited
    from strategies import RevisitPolicy

SUMMARY = "Compare how fresh each revisit policy keeps the copies of pages that change."
MAX_EVENTS = 10**8
"""More visits would take hours, and more generated changes gigabytes."""
COLUMNS = (
    Column("policy"),
    Column("freshness", spec=".4f"),
    Column("less_stale", "less stale", "z.0%"),
    Column("age_days", "age (days)", "#.3g"),
    Column("longest_gap_days", "longest gap (days)", "#.4g"),
    Column("visits", spec=","),
    Column("changes_found", "found a change", ","),
)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (CHANGES | --generate PAGES) [--every TIME] [options]"
    add = parser.add_argument
    add("changes", nargs="?", type=Path, metavar="CHANGES", help="a file of page and time rows, or a folder with one")
    add("--every", type=_days, default="7d", metavar="TIME", help="a page's average time between visits (default: 7d)")
    add("--policies", metavar="NAMES", help="names or dotted paths, separated by commas (default: all)")
    add("--min", type=_days, default=0.0, metavar="TIME", help="the least interval, as CRAWL_REVISIT_MIN")
    add("--max", type=_days, default=math.inf, metavar="TIME", help="the greatest interval, as CRAWL_REVISIT_MAX")
    add("--weights", type=Path, metavar="FILE", help="page and importance rows (default: 1 for every page)")
    _rows.add_format_option(parser)
    add("--plot", type=Path, metavar="FILE", help="also draw the results into a .png, .svg or .pdf file")

    add = parser.add_argument_group("a generated history").add_argument
    count = _number(int, 1, MAX_EVENTS, "a whole number, 1 or more")
    add("--generate", type=count, metavar="PAGES", help="generate the changes of this many pages")
    add("--period", type=_days, metavar="TIME", help="how long it lasts (default: 100 times --every)")
    add("--change-every", type=_days, metavar="TIME", help="the median page's pace (default: 10 times --every)")
    size = _number(float, 1, 1e4, "a number from 1 to 10000")
    add("--burst", type=size, metavar="N", help="the average changes in a burst (default: 1, a Poisson process)")
    whole = _number(int, 0, math.inf, "a whole number, 0 or more")
    add("--random-seed", type=whole, default=0, metavar="N", help="for all that is drawn by chance (default: 0)")


def _days(text: str) -> float:
    """Settings take a bare number as seconds. Here it would more likely mean days, so a unit is required."""
    try:
        if text.strip()[-1:].isalpha() and (seconds := durations.seconds(text)):
            return seconds / durations.DAY
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a time above 0 with its unit, such as 30min, 12h or 7d")


def run(options: argparse.Namespace) -> bool:
    """A policy that fails is named, and the others are still compared."""
    from crawlproject.simulation import changefiles, revisit

    _check(options)
    policies = _policies(options.policies)
    changes = _changes(options)
    importance = changefiles.weights(options.weights, changes) if options.weights else None
    conditions = {"least": options.min, "greatest": options.max, "importance": importance}
    runs: dict[str, Revisited] = {}
    progress = Progress()
    for place, (name, policy) in enumerate(policies.items(), 1):

        def report(day: float, label: str = f"{name} ({place} of {len(policies)})") -> None:
            progress.show(f"{label}: {day / changes.days:.0%}")

        try:
            runs[name] = revisit.simulate(changes, policy, options.every, progress=report, **conditions)
        except revisit.PolicyError as error:
            progress.clear()
            say(f"Error: {error}")
        finally:
            progress.clear()
    rows = [_row(name, result, runs.get("uniform")) for name, result in runs.items()]
    columns = [column for column in COLUMNS if "uniform" in runs or column.field != "less_stale"]
    try:
        _rows.print_rows(rows, options.format, columns)
    finally:  # also if nobody reads the rows
        if options.plot and runs:
            _plot(options, changes, runs)
    return len(runs) == len(policies)


def _check(options: argparse.Namespace) -> None:
    from crawlproject.model import CrawlError

    if (options.changes is None) == (options.generate is None):
        raise UsageError("Give either CHANGES or --generate PAGES. See: scrapy simulate revisit -h")
    if options.changes and (options.period or options.change_every or options.burst):
        raise UsageError("--period, --change-every and --burst go with --generate.")
    if options.min > options.max:
        raise UsageError("--min is longer than --max.")
    if options.max < options.every:
        say("Warning: --max is shorter than --every, so there are too few visits to keep it.")
    if options.plot:
        if options.plot.suffix.lower() not in PLOT_SUFFIXES:
            raise UsageError(f"--plot takes a file whose name ends in one of {', '.join(PLOT_SUFFIXES)}.")
        if not options.plot.parent.is_dir():
            raise CrawlError(f"Cannot write {options.plot}: there is no folder {options.plot.parent}.")
        if find_spec("matplotlib") is None:
            raise CrawlError("--plot needs matplotlib: install it, or this package's plot extra.")


def _policies(names: str | None) -> dict[str, type[RevisitPolicy]]:
    from crawlproject.model import CrawlError
    from strategies import RevisitPolicy
    from strategies.revisit import POLICIES

    found = {}
    for name in (names or "").replace(",", " ").split() or POLICIES:
        if name.lower() in POLICIES:
            found[name.lower()] = POLICIES[name.lower()]
            continue
        if "." not in name:
            raise CrawlError(
                f"There is no policy called {name!r}. Did you mean {get_close_matches(name, POLICIES, 1, 0)[0]!r}? "
                f"Choices: {', '.join(POLICIES)}, or the dotted path of a class."
            )
        sys.path.append(str(Path.cwd()))  # outside a project, Scrapy doesn't look for modules here
        try:
            found[name] = load_object(name)
        except Exception as error:
            raise CrawlError(f"The policy {name} cannot be loaded: {type(error).__name__}: {error}") from error
        if not (isinstance(found[name], type) and issubclass(found[name], RevisitPolicy)):
            raise CrawlError(f"The policy {name} is not a subclass of strategies.RevisitPolicy.")
    return found


def _changes(options: argparse.Namespace) -> Changes:
    from crawlproject.model import CrawlError
    from crawlproject.simulation import changefiles
    from crawlproject.simulation.changes import SPREAD, generate

    if options.generate:
        days, gap = options.period or 100 * options.every, options.change_every or 10 * options.every
        if options.generate * days / gap * math.exp(SPREAD**2 / 2) > MAX_EVENTS:
            raise CrawlError("That is too many changes to generate. Take fewer pages or a shorter --period.")
        changes = generate(options.generate, days, gap, options.burst or 1, options.random_seed)
    else:
        changes = changefiles.load(options.changes)
    if options.every > changes.days:
        raise CrawlError(f"The history lasts only {changes.days:.4g} days. Give a shorter --every.")
    if (visits := len(changes) * changes.days / options.every) > MAX_EVENTS:
        raise CrawlError(f"That would be {visits:,.0f} visits in {changes.days:,.0f} days. Give a longer --every.")
    if options.format == "text":
        say(f"{len(changes):,} pages changed {sum(map(len, changes.times)):,} times in {changes.days:,.5g} days")
    return changes


def _row(name: str, result: Revisited, uniform: Revisited | None) -> dict[str, Any]:
    stale = 1 - uniform.freshness if uniform else 0
    return {
        "policy": name,
        "freshness": result.freshness,
        "less_stale": 1 - (1 - result.freshness) / stale if stale else None,
        "age_days": result.age,
        "longest_gap_days": result.longest_gap,
        "visits": int(result.visits.sum()),
        "changes_found": result.found,
    }


def _plot(options: argparse.Namespace, changes: Changes, runs: dict[str, Revisited]) -> None:
    from crawlproject.model import CrawlError
    from crawlproject.simulation import plots

    name = options.changes.absolute().name if options.changes else "A generated history"
    title = f"{name}: {len(changes):,} pages, each visited every {options.every:.3g} days on average"
    try:
        plots.draw_revisits(changes, runs, options.plot, title)
    except OSError as error:
        raise CrawlError(f"Cannot write {options.plot}: {error.strerror}.") from error
