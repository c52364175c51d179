"""``scrapy folder``: looks after crawl folders. Scrapy loads this for every command, so it imports lazily."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError
from scrapy.settings import BaseSettings

from crawlproject import hints
from crawlproject.commands import _rows
from crawlproject.commands.crawl import FAILED, FAULTS, INTERRUPTED
from crawlproject.model import CrawlError

if TYPE_CHECKING:
    from crawlproject.maintenance.rebuild import Rebuilt

_OPTIONS = {"verify": (), "rebuild": ("force", "spider"), "prune": ("keep", "yes"), "erase": ("site", "lift", "yes")}


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "verify DIR | rebuild DIR | prune DIR --keep AGE|N | erase DIR [URL ...] [--site HOST] [options]"

    def short_desc(self) -> str:
        return "Verify a crawl's folder, rebuild its state, prune old versions, or erase pages"

    def long_desc(self) -> str:
        return (
            "Verify a crawl's folder, rebuild its state from the archive, prune old versions, or erase pages. A "
            "rebuild keeps the old state as state.sqlite.damaged-N. An erase deletes the pages' records, titles and "
            "links, and the next export removes them. --site example.org takes that host with any scheme and port, "
            "but not its subdomains. Pruning and erasing need room for one WARC file, and erasing also for two copies "
            "of state.sqlite. After a kill, repeat the command."
        )

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--force", action="store_true", help="rebuild even a state that is sound")
        parser.add_argument("--spider", metavar="NAME", help="whose crawl it is, if the archive has format 1")
        parser.add_argument("--keep", metavar="AGE|N", help="what prune keeps: an age such as 90d, or N versions")
        parser.add_argument("--site", action="append", default=[], metavar="HOST", help="erase all of this site")
        parser.add_argument("--lift", action="store_true", help="let crawls fetch what was erased again")
        parser.add_argument("--yes", action="store_true", help="really prune or erase, and don't just show it")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) < 2 or args[0] not in _OPTIONS or (len(args) > 2 and args[0] != "erase"):
            raise UsageError
        for action, names in _OPTIONS.items():
            if any(getattr(opts, name, None) for name in names if name not in _OPTIONS[args[0]]):
                flags = " and ".join(f"--{name}" for name in names)
                raise UsageError(f"{flags} are for {action}.", print_help=False)
        assert self.settings is not None
        path = Path(args[1]).expanduser()
        try:
            with _rows.quiet_pipe():
                if args[0] == "rebuild":
                    _rebuild(path, self.settings, opts)
                elif args[0] != "verify":
                    for line in _remove(args[0], path, args[2:], self.settings, opts):
                        print(_rows.printable(line))
                elif not _verify(path, self.settings):
                    self.exitcode = FAULTS
        except CrawlError as error:
            _rows.say(f"Error: {error}")
            self.exitcode = FAILED
        except KeyboardInterrupt:
            self.exitcode = INTERRUPTED


def _remove(
    action: str, path: Path, urls: list[str], settings: BaseSettings, opts: argparse.Namespace
) -> Iterator[str]:
    from crawlproject.commands._folder import removal
    from crawlproject.maintenance.removal.versions import Keep
    from crawlproject.options.values import parsed

    if action == "prune":
        name, value = ("--keep", opts.keep) if opts.keep else ("CRAWL_KEEP", settings.get("CRAWL_KEEP"))
        if value in (None, ""):
            raise UsageError("Say what to keep: --keep 90d, or --keep 3 for three versions.", print_help=False)
        return removal.prune(path, parsed(name, value, Keep.parse), is_dry=not opts.yes)
    if not urls and not opts.site:
        raise UsageError("Name the URLs to erase, or a site with --site.", print_help=False)
    if opts.lift:
        return removal.lift(path, urls, opts.site)
    return removal.erase(path, urls, opts.site, is_dry=not opts.yes)


def _verify(path: Path, settings: BaseSettings) -> bool:
    """Print what is wrong with a folder, or with each worker's in it. Return whether all is sound."""
    from crawlproject.maintenance.verify import verify
    from crawlproject.options.values import Reader
    from crawlproject.results import folders

    is_archive_moved, is_sound = Reader(settings).flag("CRAWL_ARCHIVE_MOVED"), True
    for member in folders.find_even_damaged(path):
        is_damaged = False
        for problem in verify(member, is_archive_moved=is_archive_moved):
            is_damaged |= problem.is_damage
            print(_rows.printable(problem.text if problem.is_damage else f"Note: {problem.text}"), flush=True)
        if not is_damaged:
            print(_rows.printable(f"{member} is sound."))
        is_sound &= not is_damaged
    return is_sound


def _rebuild(path: Path, settings: BaseSettings, opts: argparse.Namespace) -> None:
    from scrapy.spiderloader import get_spider_loader

    from crawlproject.maintenance.rebuild import rebuild
    from crawlproject.options.profile import WEB
    from crawlproject.results import folders
    from crawlproject.runtime.rebuilding import build_crawler
    from crawlproject.runtime.spider import profile_of
    from crawlproject.steering.receiving import denied_patterns

    if (members := folders.find_even_damaged(path)) != [path]:
        raise CrawlError(f"{path} holds workers' folders. Name the one that is damaged, such as {members[-1]}.")
    try:
        profile = profile_of(get_spider_loader(settings).load(opts.spider)) if opts.spider else WEB
    except KeyError:
        raise CrawlError(f"This project has no spider {opts.spider!r}.") from None
    result = rebuild(path, partial(build_crawler, settings, profile, denied=denied_patterns(path)), force=opts.force)
    if result is None:
        print(_rows.printable(f"The state of {path} is sound. Only its crawl.json was damaged, and is written anew."))
        return
    for line in _summary(path, result, opts.spider or "web"):
        print(_rows.printable(line))


def _summary(path: Path, result: Rebuilt, spider: str) -> Iterator[str]:
    from crawlproject.wording import counted

    tally, info = result.tally, result.info
    yield f"Rebuilt  {path} from {counted(tally.visits, 'archived visit')}"
    yield f"Left     {counted(result.queued, 'URL')} queued"
    if tally.retracted:
        yield f"Skipped  {counted(tally.retracted, 'response')} that the crawl had doubted"
    for file in result.damaged:
        yield f"Lost     {file.damaged_bytes:,} damaged bytes of {file.path}"
    if tally.without_body:
        yield f"Lost     {counted(tally.without_body, 'response')} whose body is missing or cannot be decoded"
    if tally.inferred_seeds:
        yield f"Seeds    {counted(tally.inferred_seeds, 'page')} that nothing links to, as the archive names none"
    if result.old_state:
        yield f"Kept     the old state as {result.old_state}"
    yield "Marks    of earlier exports no longer hold"
    if info:
        spider = info.notes.get("spider", spider)
    folder = path.parent if info and "crawl" in info.notes else path
    yield f"Go on    with the crawl's own seeds and settings: {hints.run_folder(spider, folder)}"
