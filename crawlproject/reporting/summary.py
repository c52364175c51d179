"""What a run has done, and what to do next."""

import json
import logging
import shlex
from collections import Counter
from collections.abc import Iterator

import numpy as np

from crawlproject import hints
from crawlproject.formats.passwords import redact_feed
from crawlproject.formats.printing import printable
from crawlproject.model import PASSING_REASONS, Flag, Kind, Mode, Reason, State
from crawlproject.reporting import again, blocked, doubts, faults
from crawlproject.reporting.assets import FailedAssets
from crawlproject.reporting.cached import CachedAnswers
from crawlproject.reporting.nofollow import Nofollow
from crawlproject.reporting.repairs import Repairs
from crawlproject.reporting.tally import Tally, by_reason, fetched
from crawlproject.reporting.words import and_more, by_all
from crawlproject.revisit.retries import Retries
from crawlproject.revisit.step import GONE
from crawlproject.runtime import ending
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.guard import ERROR
from crawlproject.storage.folder import ARCHIVE
from crawlproject.wording import counted

logger = logging.getLogger(__name__)

ANOTHERS_FAULT = "Incomplete: another worker has pages left, and its summary says why."
_ENDINGS = {
    ending.FINISHED: "Finished: nothing is left to fetch",
    ending.BUDGET_REACHED: "Stopped: the page budget is reached",
    ending.INCOMPLETE: "Incomplete: some hosts stayed unreachable or asked us to wait",
    ERROR: "Failed: not all items were delivered",
    "shutdown": "Interrupted",
    "closespider_timeout": "Stopped: the time limit is reached",
}


def usual_headline(reason: str) -> str:
    """Return the summary's first line for a finish reason, when there is no more to say of it."""
    return f"{_ENDINGS.get(reason, f'Stopped: {reason}')}."


class Summary:
    MAX_HOSTS = 10
    MAX_SEEDS = 20
    MAX_FINDINGS = 12

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._folder = crawl.options.folder  # a worker's own folder is inside it, or else temporary
        self._started = crawl.frontier.clock()
        self._spent_before = crawl.frontier.budget.spent
        self._statuses, self._bad_seeds = Counter[int](), 0
        self._repeats = 0
        self._retries = plan if isinstance(plan := crawl.frontier.revisits, Retries) else None
        crawl.components.recorders.append(self._attempt_ended)
        self._repairs = Repairs(crawl)
        self._cached = CachedAnswers(crawl)
        self._nofollow = Nofollow(crawl)
        self._assets = FailedAssets(crawl)

    def _attempt_ended(self, attempt: Attempt) -> None:
        lease, visit = attempt.lease, attempt.visit
        if attempt.retry is not None or lease.kind != Kind.PAGE or visit.state == State.FAILED:
            return
        self._repeats += self._crawl.frontier.table.has(lease.id, Flag.COUNTED)
        if is_error := (visit.status or 0) >= 400:
            self._statuses[visit.status or 0] += 1
        is_seed = attempt.is_read and self._crawl.frontier.table.has(lease.id, Flag.SEED)
        if is_seed and (is_error or visit.state == State.SKIPPED) and self._bad_seeds < self.MAX_SEEDS:
            self._bad_seeds += 1
            why = f"it answers HTTP {visit.status}" if is_error else f"{visit.reason.label}: {visit.detail}"
            logger.warning("The seed %s leads nowhere (%s).", lease.url, printable(why))

    def lines(self, reason: str | None) -> Iterator[str]:
        return self._cut_short() if self._crawl.guard.error or reason is None else self._summary(reason)

    def _cut_short(self) -> Iterator[str]:
        """Yield the summary of a run that did not close. It has no figures, as those in memory were not stored."""
        yield "Failed." if self._crawl.guard.error else "Interrupted."
        if self._crawl.frontier.table.size and not self._crawl.coordinator.is_lost():
            yield "Kept     all but the last moment's work, which will be repeated"
            yield f"Go on    {self._command()}"

    def _summary(self, reason: str) -> Iterator[str]:
        yield self.headline(reason)
        yield from self.tally().lines(self._folder)
        yield from self.remarks(reason)
        yield from self._results()
        yield from (f"Waiting  {items}" for items in self._crawl.undelivered.waiting)
        frontier = self._crawl.frontier
        if check := self._crawl.totals.check:
            yield from faults.lines(check, self._folder, frontier.scope.settings)
        if not (check and frontier.run.ended):  # the same command would start a check over
            yield from self.next_step(reason)

    def headline(self, reason: str) -> str:
        frontier = self._crawl.frontier
        if reason == ending.INCOMPLETE and self._crawl.sessions.refused:
            return "Incomplete: a login was refused."
        if reason == ending.INCOMPLETE and frontier.hosts.doubted():
            return "Incomplete: some sites gave one answer in place of their pages."
        if reason == ending.INCOMPLETE and (pages := self._crawl.undelivered.pages):
            return f"Incomplete: the spider has left {counted(pages, 'page')} for the next run."
        if reason == ending.INCOMPLETE and self._crawl.options.worker and not frontier.pending:
            return ANOTHERS_FAULT
        if reason == ending.BUDGET_REACHED and frontier.scoring.satisfied:
            return "Stopped: the strategy has reached its goal."
        if reason == ending.FINISHED and self._retries:
            return "Finished: nothing is left to retry."
        if reason == ending.FINISHED and self._nofollow.finding():
            return "Finished early: nofollow forbids the links that are left."
        return usual_headline(reason)

    def remarks(self, reason: str) -> Iterator[str]:
        """Yield what the features have to say, and which hosts were not finished."""
        frontier = self._crawl.frontier
        doubted, refused = frontier.hosts.doubted(), self._crawl.sessions.refused
        nofollow = self._nofollow.finding() if reason == ending.FINISHED else ""
        yield from self._assets.lines()
        yield from self._moved_seeds()
        yield from self._rendered()
        yield from self._spent_sites()
        yield from self._repairs.lines()
        yield from self._cached.lines()
        yield from self._findings()
        yield from self._unrendered()
        if nofollow:
            yield f"Nofollow {nofollow}. If the site is yours, or its owner agrees:"
            yield f"         {self._command(CRAWL_OBEY_NOFOLLOW='False')}"
        yield from doubts.lines(doubted)
        yield from (f"Refused  {session.name}: {session.refusal}" for session in refused[: self.MAX_HOSTS])
        if reason == ending.INCOMPLETE:
            origins = {site.origin for site in doubted}.union(*(session.origins for session in refused))
            waits = [wait for wait in frontier.queues.waits() if wait.trouble and wait.who not in origins]
            yield from (f"Deferred {ending.describe(wait, frontier.clock())}" for wait in waits[: self.MAX_HOSTS])
            yield from and_more(len(waits), self.MAX_HOSTS, " hosts")

    def _moved_seeds(self) -> Iterator[str]:
        seeds = self._crawl.frontier.intake.seeds
        yield from (printable(f"Scope    {news}") for news in seeds.first[: self.MAX_HOSTS])
        yield from and_more(seeds.count, self.MAX_HOSTS, " seeds that led out of the scope")
        if seeds.count:
            yield "         For more of such a site, add it as a seed. For less, use CRAWL_ALLOW or CRAWL_DENY."

    def _unrendered(self) -> Iterator[str]:
        crawler = self._crawl.crawler
        if not (count := crawler.stats.get_value("crawl/needs_scripts")):
            return
        verb = "needs" if count == 1 else "need"
        yield f"Scripts  {counted(count, 'page')} {verb} JavaScript, so text and links may be missing"
        mode = "always" if crawler.settings.get("CRAWL_RENDER") == "auto" else "auto"
        yield f"         To render in a browser: {self._command(CRAWL_RENDER=mode, CRAWL_MODE=Mode.REFRESH)}"

    def _rendered(self) -> Iterator[str]:
        if not self._crawl.options.renders:
            return
        pages, renderings, partly, failed = (
            self._crawl.crawler.stats.get_value(f"render/{name}", 0)
            for name in ("pages", "renderings", "partly_rendered", "not_rendered")
        )
        line = f"Rendered {counted(pages, 'page')}, in {counted(renderings, 'rendering')}"
        if partly:
            line += f"; {partly:,} only in part"
        if failed:
            line += f"; {counted(failed, 'page')} could not be rendered"
        yield line
        yield from blocked.lines(self._crawl.crawler.stats)

    def _spent_sites(self) -> Iterator[str]:
        budgets = self._crawl.frontier.budget.sites
        stopped = [site for site in budgets.limits if site in budgets.stopped and site in budgets.exhausted]
        for site in stopped[: self.MAX_HOSTS]:
            yield f"Budget   {site.name} stopped at its max_pages of {budgets.limits[site]:,}"
        yield from and_more(len(stopped), self.MAX_HOSTS, " sites")

    def tally(self) -> Tally:
        frontier, retries = self._crawl.frontier, self._retries
        table, budget, is_worker = frontier.table, frontier.budget, bool(self._crawl.coordinator.shared_as)
        state, why, is_fetched = table.state[: table.size], table.reason[: table.size], fetched(table)
        in_all = ""
        if is_worker:
            in_all = by_all(budget.spent + budget.elsewhere)
        elif frontier.run.resumed:
            in_all = f" ({np.count_nonzero(is_fetched & (table.kind[: table.size] == Kind.PAGE)):,} in all)"
        guesses = frontier.pending_guesses()
        return Tally(
            mode=frontier.run.mode,
            pages=budget.spent - self._spent_before,
            seconds=frontier.clock() - self._started,
            in_all=in_all,
            repeats=self._repeats,
            recovered=retries.recovered if retries else 0,
            not_recovered=retries.not_recovered if retries else 0,
            postponed=retries.postponed if retries else 0,
            news=self._crawl.totals.news,
            statuses=self._statuses,
            queued=frontier.pending - guesses,
            guesses=guesses,
            failed=by_reason(why[(state == State.FAILED) & ~table.guesses()]),
            skipped=by_reason(why[(state == State.SKIPPED) & ~table.guesses()]),
            copies=int(np.count_nonzero(table.original[: table.size][is_fetched])),
            is_partial=is_worker,
        )

    def next_step(self, reason: str) -> Iterator[str]:
        frontier, worker = self._crawl.frontier, self._crawl.coordinator.shared_as
        table = frontier.table
        failures = table.reason[: table.size][table.state[: table.size] == State.FAILED]
        not_rendered = self._crawl.crawler.stats.get_value("render/not_rendered")
        if frontier.queues.pending and frontier.scoring.satisfied:
            place = ["--dir", str(self._folder)] if hints.is_console() else ["-s", f"CRAWL_DIR={self._folder}"]
            yield f"Go on    with a higher CRAWL_COVERAGE or none, and {shlex.join(place)}"
        elif frontier.pending or reason in ("shutdown", ERROR) or (worker and reason != ending.FINISHED):
            yield f"Go on    {self._command()}"
        elif self._retries:
            yield from self._after_retry(self._retries)
        elif np.isin(failures, PASSING_REASONS).any() or self._statuses.keys() - GONE or not_rendered:
            yield f"Retry    {self._command(CRAWL_MODE=Mode.RETRY, CRAWL_ALLOW='')}"

    def _after_retry(self, retries: Retries) -> Iterator[str]:
        if missed := retries.not_made_again:
            yield f"Missed   {counted(missed, 'failed request')} that could not be stored, and that nothing made again"
        if retries.postponed:
            allow = self._crawl.options.summary()["allow"]  # the crawl's own, in place of the retry's
            yield f"Go on    {self._command(CRAWL_MODE=Mode.CONTINUE, CRAWL_ALLOW=json.dumps(allow) if allow else '')}"

    def _results(self) -> Iterator[str]:
        own, places = self._crawl.folder, []
        if self._folder and own:
            archive = own.path / ARCHIVE
            places.append(f"pages in {archive}" if archive.exists() else f"URLs and links in {own.path}")
        feeds = ", ".join(redact_feed(str(uri)) for uri in self._crawl.crawler.settings.getdict("FEEDS"))
        if feeds and not self._crawl.undelivered.failures:
            places.append(f"items in {feeds}")
        if places:
            yield f"Results  {', '.join(places)}"
        if self._folder and self._crawl.coordinator.shared_as:
            reader = hints.command("results")
            yield f"         `{reader}` reads {self._folder}, with the other workers' folders, as one crawl"

    def _findings(self) -> Iterator[str]:
        found = self._crawl.totals.findings
        for one in found[: self.MAX_FINDINGS]:
            title, verb = ("Rule  ", "saved") if one.kind == "rule" else ("Parked", "kept")
            yield printable(f"{title}   {one.text}: {one.saved:,} {verb} ({one.evidence})")
        where = f": {hints.question('rules', self._folder)}" if self._folder else ""
        yield from and_more(len(found), self.MAX_FINDINGS, where)
        if any(one.kind != "rule" for one in found):
            yield "         If the parked URLs are real pages, resume with -s CRAWL_DUPLICATES=False."
            yield "         For only some of them, give -s CRAWL_DUPLICATES_EXEMPT=PATTERN instead."
        yield from self._actions()

    def _actions(self) -> Iterator[str]:
        table = self._crawl.frontier.table
        if count := np.count_nonzero(table.reason[: table.size] == Reason.ACTION_LINK):
            links = counted(int(count), "link")
            yield f"Actions  {links} left alone, whose address reads like a command to log out, add to a cart or delete"
            yield "         If any is only a page, resume with -s CRAWL_DUPLICATES_EXEMPT=PATTERN."

    def _command(self, **changes: str) -> str:
        return again.command(self._crawl.crawler.settings, self._folder, **changes)
