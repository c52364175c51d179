"""What a check has found, for its summary."""

import json
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from crawlproject import hints
from crawlproject.formats.printing import printable
from crawlproject.frontier.scope import ScopeSettings
from crawlproject.reporting.words import and_more
from crawlproject.results import broken
from crawlproject.results.link_status import BROKEN, NOT_LIVE
from crawlproject.runtime.totals import CheckTotals
from crawlproject.wording import counted

MAX_FAULTS = 10


def lines(outcome: CheckTotals, folder: Path | None, scope: ScopeSettings) -> Iterator[str]:
    if not outcome.faults and not outcome.has_read:
        yield "Broken   unknown: no page could be read"
    elif outcome.faults:
        yield f"Broken   {counted(len(outcome.faults), 'link')}"
    else:
        yield f"Broken   {broken.none_broken(outcome.unverified, 'none')}"
    for fault in outcome.faults[:MAX_FAULTS]:
        yield printable(f"         {fault.url}: {fault.reason}")
        if fault.sources:
            more = f" and {len(fault.sources) - 1:,} more" if len(fault.sources) > 1 else ""
            yield printable(f"           on {fault.sources[0].url}{more}")
    yield from and_more(len(outcome.faults), MAX_FAULTS)
    if others := broken.others(outcome.counts, [BROKEN]):
        yield f"Also     {others}"
    if outcome.counts:
        option = "" if outcome.faults else " --all"
        yield f"Details  {hints.question('broken', str(folder))}{option}"
    yield from _live_site(outcome, scope)
    denied = [pattern.pattern for pattern in scope.deny]
    for kind in outcome.large_kinds:
        yield printable(f"Many     {kind.urls:,} of the {kind.total:,} URLs asked for are like {kind.template}")
        yield f"         If they need no check, add: {_option('--deny', 'CRAWL_DENY', denied, kind.pattern)}"


def _live_site(outcome: CheckTotals, scope: ScopeSettings) -> Iterator[str]:
    if count := sum(row.reason.startswith(NOT_LIVE) for row in outcome.unverified):
        yield f"Not live {counted(count, 'link')} to what only this build has so far, counted as unverified"
    if outcome.suggested_map:
        given = [f"{live}={build}" for live, build in scope.check_map.pairs]
        option = _option("--map", "CRAWL_CHECK_MAP", given, outcome.suggested_map)
        yield "Live     pages name another site as their own address"
        yield f"         If this is a build of it, check links to it here with: {option}"


def _option(flag: str, setting: str, given: Sequence[str], value: str) -> str:
    """Return the words that add a value to a setting. ``-s`` replaces the values that are ``given``, so it has all."""
    if hints.is_console() and not given:
        return printable(shlex.join([flag, value]))
    values = json.dumps([*given, value]) if given else value
    return printable(shlex.join(["-s", f"{setting}={values}"]))
