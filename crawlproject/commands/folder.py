"""``scrapy folder``: looks after crawl folders."""

import argparse
from pathlib import Path

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from crawlproject.commands import _rows
from crawlproject.commands._exits import DONE, FAULTS, reporting_errors

_ACTIONS = ("verify", "rebuild", "prune", "erase")
_OPTIONS = {
    "force": ["rebuild"],
    "spider": ["rebuild"],
    "keep": ["prune"],
    "site": ["erase"],
    "lift": ["erase"],
    "yes": ["prune", "erase"],
}
"""The actions that each option is for."""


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
        if len(args) < 2 or args[0] not in _ACTIONS or (len(args) > 2 and args[0] != "erase"):
            raise UsageError
        action, path = args[0], Path(args[1]).expanduser()
        for name, actions in _OPTIONS.items():
            if getattr(opts, name) and action not in actions:
                raise UsageError(f"--{name} is for {' and '.join(actions)}.", print_help=False)
        from crawlproject.commands._folder import rebuild, removal, verify

        assert self.settings is not None
        with reporting_errors(self):
            if action == "verify":
                self.exitcode = DONE if verify.run(path, self.settings) else FAULTS
            elif action == "rebuild":
                _rows.print_lines(rebuild.run(path, self.settings, opts))
            elif action == "prune":
                _rows.print_lines(removal.prune(path, removal.keep(opts.keep, self.settings), is_dry=not opts.yes))
            elif not args[2:] and not opts.site:
                raise UsageError("Name the URLs to erase, or a site with --site.", print_help=False)
            elif opts.lift:
                _rows.print_lines(removal.lift(path, args[2:], opts.site))
            else:
                _rows.print_lines(removal.erase(path, args[2:], opts.site, is_dry=not opts.yes))
