"""``scrapy simulate``, in any project or none. Every ``scrapy`` command loads this module, so it imports little."""

from __future__ import annotations

import argparse
import sys
from importlib import import_module
from types import ModuleType

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from crawlproject.commands import _rows

FAILED, INTERRUPTED = 1, 130
SIMULATIONS = ("order", "revisit")


def _simulation(name: str) -> ModuleType:
    """It has a ``SUMMARY``, ``add_options(parser)``, and ``run(options)``, which says whether all went well."""
    return import_module(f"crawlproject.commands._simulate_{name}")


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return f"{'|'.join(SIMULATIONS)} [options]"

    def short_desc(self) -> str:
        return "Compare crawl strategies or revisit policies on a recorded or generated web"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        choices = parser.add_subparsers(
            title="simulations", dest="simulation", prog="scrapy simulate", parser_class=argparse.ArgumentParser
        )
        for name in SIMULATIONS:
            module = _simulation(name)
            own = choices.add_parser(name, help=module.SUMMARY, description=module.SUMMARY)
            module.add_options(own)
            super().add_options(own)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlproject.model import CrawlError

        if opts.simulation is None:
            raise UsageError
        hint = f"See: scrapy simulate {opts.simulation} -h"
        if args:
            raise UsageError(f"unrecognized arguments: {' '.join(args)}. {hint}")
        for setting in opts.set:
            if setting.startswith(("CRAWL_", "CONCURRENT_", "DOWNLOAD_", "DEPTH_")):
                raise UsageError(f"-s {setting} would have no effect, as the simulator takes options. {hint}")
        try:
            with _rows.quiet_pipe():
                self.exitcode = 0 if _simulation(opts.simulation).run(opts) else FAILED
        except CrawlError as error:
            print(f"Error: {_rows.printable(str(error))}", file=sys.stderr)
            self.exitcode = FAILED
        except MemoryError:
            print("Error: There is not enough memory for this simulation.", file=sys.stderr)
            self.exitcode = FAILED
        except KeyboardInterrupt:
            self.exitcode = INTERRUPTED
