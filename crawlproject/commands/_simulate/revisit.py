"""``scrapy simulate revisit``."""

import argparse
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from scrapy.exceptions import UsageError

from crawlproject import hints
from crawlproject.commands._rows import Column, number, say
from crawlproject.commands._simulate import common
from crawlproject.formats import durations
from crawlproject.model import CrawlError
from crawlproject.simulation import changefiles, revisit
from crawlproject.simulation.changes import SPREAD, Changes, generate
from crawlproject.simulation.revisit import Revisited
from strategies import RevisitPolicy
from strategies.revisit import POLICIES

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
    parser.epilog = (
        "Columns: 'freshness' is the share of time that a copy equals its page, and 'less stale' the share of "
        "uniform's stale time that is saved. 'age' is the average time since the first change that a copy lacks. A "
        "folder has changes.tsv or changes.csv, and may list all pages in urls.txt. Failures, politeness, sitemaps' "
        "dates and new pages are not simulated."
    )
    parser.usage = "%(prog)s (CHANGES | --generate PAGES) [--every TIME] [options]"
    add = parser.add_argument
    add("changes", nargs="?", type=Path, metavar="CHANGES", help="a file of page and time rows, or a folder with one")
    add("--every", type=_days, default="7d", metavar="TIME", help="a page's average time between visits (default: 7d)")
    add("--policies", metavar="NAMES", help="names or dotted paths, separated by commas (default: all)")
    add("--min", type=_days, default=0.0, metavar="TIME", help="the least interval, as CRAWL_REVISIT_MIN")
    add("--max", type=_days, default=math.inf, metavar="TIME", help="the greatest interval, as CRAWL_REVISIT_MAX")
    add("--weights", type=Path, metavar="FILE", help="page and importance rows (default: 1 for every page)")

    add = parser.add_argument_group("a generated history").add_argument
    count = number(int, 1, MAX_EVENTS, "a whole number, 1 or more")
    add("--generate", type=count, metavar="PAGES", help="generate the changes of this many pages")
    add("--period", type=_days, metavar="TIME", help="how long it lasts (default: 100 times --every)")
    add("--change-every", type=_days, metavar="TIME", help="the median page's pace (default: 10 times --every)")
    size = number(float, 1, 1e4, "a number from 1 to 10000")
    add("--burst", type=size, metavar="N", help="the average changes in a burst (default: 1, a Poisson process)")


def _days(text: str) -> float:
    """Parse a length of time into days. A unit is required, as a bare number could be seconds or days."""
    try:
        if text.strip()[-1:].isalpha() and (seconds := durations.seconds(text)):
            return seconds / durations.DAY
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a time above 0 with its unit, such as 30min, 12h or 7d")


def run(options: argparse.Namespace) -> bool:

    _check(options)
    policies = common.classes("policy", options.policies, POLICIES, POLICIES, RevisitPolicy)
    changes = _changes(options)
    importance = changefiles.weights(options.weights, changes) if options.weights else None
    conditions = {"least": options.min, "greatest": options.max, "importance": importance, "every": options.every}

    def simulate(policy: type[RevisitPolicy], show: Callable[[str], None]) -> Revisited:
        return revisit.simulate(changes, policy, progress=lambda day: show(f"{day / changes.days:.0%}"), **conditions)

    return common.compare(options, policies, simulate, revisit.PolicyError, _table, partial(_plot, options, changes))


def _check(options: argparse.Namespace) -> None:
    if (options.changes is None) == (options.generate is None):
        raise UsageError(f"Give either CHANGES or --generate PAGES. See: {hints.command('simulate')} revisit -h")
    if options.changes and (options.period or options.change_every or options.burst):
        raise UsageError("--period, --change-every and --burst go with --generate.")
    if options.min > options.max:
        raise UsageError("--min is longer than --max.")
    if options.max < options.every:
        say("Warning: --max is shorter than --every, so there are too few visits to keep it.")


def _changes(options: argparse.Namespace) -> Changes:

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


def _table(runs: dict[str, Revisited]) -> common.Table:
    rows = [_row(name, result, runs.get("uniform")) for name, result in runs.items()]
    return rows, [column for column in COLUMNS if "uniform" in runs or column.field != "less_stale"]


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
    from crawlproject.simulation import plots

    name = options.changes.absolute().name if options.changes else "A generated history"
    title = f"{name}: {len(changes):,} pages, each visited every {options.every:.3g} days on average"
    plots.draw_revisits(changes, runs, options.plot, title)
