"""A crawl's start line, progress and summary."""

from __future__ import annotations

import logging
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Self

import numpy as np
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.asyncio import create_looping_call
from scrapy.utils.conf import closest_scrapy_cfg
from scrapy.utils.log import get_scrapy_root_handler

from crawlproject.formats import urls
from crawlproject.frontier.folder import ARCHIVE
from crawlproject.frontier.model import PASSING_REASONS, Change, Flag, Kind, Mode, Reason, State
from crawlproject.runtime import ending
from crawlproject.runtime.attempt import Attempt, printable
from crawlproject.runtime.crawl import Crawl
from strategies.selection import STRATEGIES

logger = logging.getLogger(__name__)

COMMAND = "_CRAWL_COMMAND"
"""The setting in which ``scrapy crawl`` leaves its own words. A crawl started from a script has none."""

_ENDINGS = {
    ending.FINISHED: "Finished: nothing is left to fetch",
    ending.BUDGET_REACHED: "Stopped: the page budget is reached",
    ending.INCOMPLETE: "Incomplete: some hosts stayed unreachable or asked us to wait",
    "shutdown": "Interrupted",
    "closespider_timeout": "Stopped: the time limit is reached",
}
_SECRET_SETTING = re.compile(r"PASS|PARAMS|SECRET|TOKEN|HEADERS|API_KEY|ACCESS_KEY", re.IGNORECASE)
_USER = re.compile(r"(?<=//)[^/\s]+@|(?<=[=,\s])[^/\s,=:@]+:(?!//)[^/\s]*@")  # a seed may have no scheme


class Reporter:
    FIRST_SECONDS = 5.0
    MAX_SECONDS = 60.0
    MAX_HOSTS = 10
    MAX_SEEDS = 20
    MAX_FINDINGS = 12

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._ticker = create_looping_call(self._progress)
        self._echo = _Echo(crawler.settings)
        self._reporting = False
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._closed, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _opened(self) -> None:
        crawl = self._crawl = Crawl.of(self._crawler)
        if crawl.folder is None:  # as in `scrapy fetch`
            return
        # A worker's own folder is inside it, or else temporary.
        self._folder, self._reporting = crawl.options.folder, True
        self._started = self._told_at = crawl.frontier.clock()
        self._spent_before = self._told_pages = crawl.frontier.budget.spent
        self._statuses, self._bad_seeds = Counter[int](), 0
        crawl.on_attempt_end.append(self._attempt_ended)
        if crawl.spider:  # other projects have their own log level, and Scrapy's lines of progress
            logging.root.addHandler(self._echo)
            self._ticker.start(self.FIRST_SECONDS, now=False)
        logger.info("%s", self._start_line())

    def _attempt_ended(self, attempt: Attempt) -> None:
        lease, visit = attempt.lease, attempt.visit
        if attempt.retry is not None or lease.kind != Kind.PAGE or visit.state == State.FAILED:
            return
        if is_error := (visit.status or 0) >= 400:
            self._statuses[visit.status or 0] += 1
        is_seed = self._crawl.spider and self._crawl.frontier.table.has(lease.id, Flag.SEED)
        if is_seed and (is_error or visit.state == State.SKIPPED) and self._bad_seeds < self.MAX_SEEDS:
            self._bad_seeds += 1
            why = f"it answers HTTP {visit.status}" if is_error else f"{visit.reason.label}: {visit.detail}"
            logger.warning("The seed %s leads nowhere (%s).", lease.url, printable(why))

    def _start_line(self) -> str:
        frontier, options = self._crawl.frontier, self._crawl.options
        policy, names = options.policy, {cls: name for name, cls in STRATEGIES.items()}
        limits, worker = [], self._crawl.worker
        if policy.max_pages:
            spent = worker.spent_at_start if worker else frontier.budget.spent
            limits.append(f"{_pages(max(policy.max_pages - spent, 0))} to go{' for all workers' if worker else ''}")
        if policy.max_pages_per_host:
            limits.append(f"at most {_pages(policy.max_pages_per_host)} a host")
        facts = [
            f"strategy {names.get(options.strategy, options.strategy.__name__)}",
            f"scope {','.join(policy.scope.suffixes) or policy.scope.form}",
            *(limits or ["no page budget"]),
            f"at least {policy.manners.delay:g} s between requests to a host" if policy.manners.delay else "no delay",
        ]
        if frontier.mode == Mode.WATCH:
            facts.append(_rate(policy.revisits.rate))
        if worker and self._crawl.folder:
            server = worker.session.server
            verb = {Mode.CONTINUE: "Working on", Mode.REFRESH: "Refreshing", Mode.WATCH: "Watching"}[frontier.mode]
            into = f", into {self._crawl.folder.path}" if self._folder else ""
            crawl = f"the crawl {server.name!r} in Redis at {server.address} (run {frontier.run})"
            return f"{verb} {crawl}{into}: {', '.join(facts)}."
        if frontier.mode == Mode.WATCH:
            return f"Watching {self._folder} until stopped (run {frontier.run}): {', '.join(facts)}."
        if frontier.resumed:
            refresh = "Refreshing" if frontier.new_run else "Resuming the refresh of"
            verb = "Resuming" if frontier.mode == Mode.CONTINUE else refresh
            return f"{verb} {self._folder} (run {frontier.run}, {self._queued()}): {', '.join(facts)}."
        return f"Crawling into {self._folder}: {', '.join(facts)}."

    def _queued(self) -> str:
        return f"{self._crawl.frontier.pending:,} queued" + (" on this worker's hosts" if self._crawl.worker else "")

    def _by_all(self) -> str:
        budget = self._crawl.frontier.budget
        return f" ({budget.spent + budget.elsewhere:,} by all workers in this run)" if self._crawl.worker else ""

    def _progress(self) -> None:
        frontier = self._crawl.frontier
        now, pages = frontier.clock(), frontier.budget.spent
        # Often at first, then once a minute.
        is_idle = self._crawl.worker is not None and not frontier.pending
        is_asleep = (frontier.mode == Mode.WATCH or is_idle) and pages == self._told_pages
        if now - self._told_at >= min((now - self._started) / 5, self.MAX_SECONDS) and not is_asleep:
            rate = (pages - self._told_pages) / (now - self._told_at)
            logger.info("%s%s, %.1f a second; %s.", _pages(pages), self._by_all(), rate, self._queued())
            self._told_at, self._told_pages = now, pages

    def _closed(self, reason: str) -> None:
        if self._ticker.running:
            self._ticker.stop()
        self.finish(reason)

    def finish(self, reason: str | None = None) -> None:
        """Give the summary, unless it has been given. After a second Ctrl-C the spider never closes."""
        if self._reporting:
            self._reporting = False
            lines = self._cut_short() if self._crawl.error or reason is None else self._summary(reason)
            logger.info("%s", "\n  ".join(lines))
            logging.root.removeHandler(self._echo)

    def _cut_short(self) -> Iterator[str]:
        """No figures: those in memory are ahead of the folder."""
        yield "Failed." if self._crawl.error else "Interrupted."
        worker = self._crawl.worker
        if self._crawl.frontier.table.size and not (worker and worker.session.is_gone):
            yield "Kept     all but the last moment's work, which will be repeated"
            yield f"Go on    {self._command()}"

    def _summary(self, reason: str) -> Iterator[str]:
        frontier = self._crawl.frontier
        table, now, worker = frontier.table, frontier.clock(), self._crawl.worker
        state, why = table.state[: table.size], table.reason[: table.size]
        if reason == ending.BUDGET_REACHED and frontier.scoring.satisfied:
            yield "Stopped: the strategy has reached its goal."
        else:
            yield f"{_ENDINGS.get(reason, f'Stopped: {reason}')}."

        fetched = np.isin(state, (State.DONE, State.AWAITING, State.FAILED)) & (why != Reason.REDIRECTED)
        fetched |= table.flagged(Flag.REVISIT) & table.flagged(Flag.VOTED)  # it is queued, but not for the first time
        total = int((fetched & (table.kind[: table.size] == Kind.PAGE)).sum())
        in_all = self._by_all() or (f" ({total:,} in all)" if frontier.resumed else "")
        yield f"Fetched  {_pages(frontier.budget.spent - self._spent_before)} in {_time(now - self._started)}{in_all}"
        if frontier.revisits:
            found = self._crawl.changes_found
            news = ", ".join(
                f"{found[kind]:,} {kind.name.lower()}" for kind in (Change.NEW, Change.CHANGED, Change.GONE)
            )
            where = "seen by this worker" if worker else "in this run"
            more = f": scrapy results changes {shlex.quote(str(self._folder))}" if self._folder else ""
            yield f"Changes  {news} {where}{more}"
        if self._statuses:
            yield "Errors   " + ", ".join(f"{n:,} HTTP {status}" for status, n in self._statuses.most_common())
        yield f"Left     {self._queued()}"
        for title, which in (("Failed ", State.FAILED), ("Skipped", State.SKIPPED)):
            if counts := Counter(dict(zip(*np.unique(why[state == which], return_counts=True), strict=True))):
                yield f"{title}  " + ", ".join(f"{n:,} {Reason(r).label}" for r, n in counts.most_common())
        if copies := np.count_nonzero(table.original[: table.size][fetched]):
            yield f"Copies   {copies:,} of the fetched pages"
        yield from self._findings()
        if reason == ending.INCOMPLETE:
            waits = [wait for wait in frontier.queues.waits() if wait.trouble]
            yield from (f"Deferred {ending.describe(wait, now)}" for wait in waits[: self.MAX_HOSTS])
            if len(waits) > self.MAX_HOSTS:
                yield f"         and {len(waits) - self.MAX_HOSTS:,} more hosts"

        yield from self._results()
        if frontier.queues.pending and frontier.scoring.satisfied:
            yield f"Go on    with a higher CRAWL_COVERAGE or none, and -s CRAWL_DIR={self._folder}"
        elif frontier.pending or reason == "shutdown" or (worker and reason != ending.FINISHED):
            yield f"Go on    {self._command()}"
        elif np.isin(why[state == State.FAILED], PASSING_REASONS).any():
            yield f"Retry    {self._command()}"

    def _results(self) -> Iterator[str]:
        own, places = self._crawl.folder, []
        if self._folder and own:
            archive = own.path / ARCHIVE
            places.append(f"pages in {archive}" if archive.exists() else f"URLs and links in {own.path}")
        if feeds := ", ".join(urls.redact(str(uri)) for uri in self._crawler.settings.getdict("FEEDS")):
            places.append(f"items in {feeds}")
        if places:
            yield f"Results  {', '.join(places)}"
        if self._folder and self._crawl.worker:
            yield f"         `scrapy results` reads {self._folder}, with the other workers' folders, as one crawl"

    def _findings(self) -> Iterator[str]:
        found = self._crawl.findings
        for one in found[: self.MAX_FINDINGS]:
            title, verb = ("Rule  ", "saved") if one.kind == "rule" else ("Parked", "kept")
            yield printable(f"{title}   {one.text}: {one.saved:,} {verb} ({one.evidence})")
        if len(found) > self.MAX_FINDINGS:
            where = f": scrapy results rules {self._folder}" if self._folder else ""
            yield f"         and {len(found) - self.MAX_FINDINGS:,} more{where}"
        if any(one.kind != "rule" for one in found):
            yield "         If the parked URLs are real pages, resume with -s CRAWL_DUPLICATES=False."

    def _command(self) -> str:
        """The command that resumes this crawl, without any password that was typed."""
        if not (words := self._crawler.settings.getlist(COMMAND)):
            return "run it again" + (f" with CRAWL_DIR={self._folder}" if self._folder else "")
        for place, (option, feed) in enumerate(pairwise(words), 1):
            if option == "-o":  # these formats cannot be appended to
                words[place] = re.sub(r"(?:-part\d+)?(\.(?:json|xml))$", rf"-part{_parts(feed) + 1}\1", feed)
        command = shlex.join([*map(_hidden, words), *(["-s", f"CRAWL_DIR={self._folder}"] if self._folder else [])])
        if not closest_scrapy_cfg() and (module := os.environ.get("SCRAPY_SETTINGS_MODULE")):
            command = f"SCRAPY_SETTINGS_MODULE={module} {command}"  # it may have been set for one command only
        return printable(command)


class _Echo(logging.StreamHandler):  # type: ignore[type-arg]  # not subscriptable in every Python 3.11
    """Shows our own INFO lines while ``LOG_LEVEL`` is the project's quiet default, and beside a log file."""

    def __init__(self, settings: BaseSettings) -> None:
        super().__init__()
        is_default = (settings.getpriority("LOG_LEVEL") or 0) <= SETTINGS_PRIORITIES["project"]
        quiet = is_default and settings["LOG_LEVEL"] == "WARNING"
        enabled, has_file = settings.getbool("LOG_ENABLED"), bool(settings["LOG_FILE"])
        self._to_file = quiet and has_file
        self._to_terminal = enabled and (quiet or has_file)

    def emit(self, record: logging.LogRecord) -> None:
        # Without Scrapy's line about a signal, Ctrl-C would seem ignored until the pages in flight are in.
        is_signal = record.name == "scrapy.crawler" and str(record.msg).startswith("Received")
        if record.levelno == logging.INFO and (record.name.startswith("crawlproject.") or is_signal):
            if self._to_terminal:
                super().emit(record)
            if self._to_file and (log := get_scrapy_root_handler()):
                log.handle(record)


def _hidden(word: str) -> str:
    name, equals, _ = word.partition("=")
    if name == "REDIS_URL":  # its password may hold a space, or stand in the query
        return re.sub(r"(?<=//).*@", "...@", re.sub(r"(?<=password=)[^&]*", "...", word))
    return f"{name}=..." if equals and _SECRET_SETTING.search(name) else _USER.sub("...@", word)


def _parts(feed: str) -> int:
    return int(match[1]) if (match := re.search(r"-part(\d+)\.\w+$", feed)) else 1


def _pages(count: int) -> str:
    return f"{count:,} page{'s' * (count != 1)}"


def _rate(per_second: float) -> str:
    units = {"a second": 1, "a minute": 60, "an hour": 3600, "a day": 86_400}
    unit = next((unit for unit, seconds in units.items() if per_second * seconds >= 1), "a day")
    return f"up to {per_second * units[unit]:.4g} {unit}"


def _time(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
